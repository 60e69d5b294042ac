"""Rules that turn gradients into steps (lessons 04 and 08)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

from nnlib.arrays import Array, requireRange
from nnlib.sharing import HasParameters, pairGradients, storageKey


class BaseOptimizer(ABC):
    """Visits each distinct parameter once, with its total gradient and a memory of its own."""

    def __init__(self, learningRate: float) -> None:
        requireRange(self, "[0, inf)", learningRate=learningRate)
        self.learningRate = learningRate
        self.states: dict[Hashable, tuple[Array, dict[str, Any]]] = {}

    def step(self, model: HasParameters) -> None:
        for parameter, gradient in pairGradients(model):
            # Holding the parameter keeps its key from passing to another array.
            _, state = self.states.setdefault(storageKey(parameter), (parameter, {}))
            self.update(parameter, gradient, state)

    @abstractmethod
    def update(self, parameter: Array, gradient: Array, state: dict[str, Any]) -> None:
        """Change `parameter` in place. `state` starts empty and is kept from step to step."""


class SGDOptimizer(BaseOptimizer):
    """v = momentum v + (g + weightDecay p), then p = p - learningRate v."""

    def __init__(
        self, learningRate: float = 0.01, momentum: float = 0.0, weightDecay: float = 0.0
    ) -> None:
        super().__init__(learningRate)
        requireRange(self, "[0, 1)", momentum=momentum)
        requireRange(self, "[0, inf)", weightDecay=weightDecay)
        self.momentum, self.weightDecay = float(momentum), float(weightDecay)

    def update(self, parameter: Array, gradient: Array, state: dict[str, Any]) -> None:
        if self.weightDecay:
            gradient = gradient + self.weightDecay * parameter
        if self.momentum:
            gradient = state["velocity"] = self.momentum * state.get("velocity", 0.0) + gradient
        parameter -= float(self.learningRate) * gradient
