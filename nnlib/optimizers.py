"""Rules that turn gradients into steps (lessons 04 and 08)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np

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


class AdamOptimizer(BaseOptimizer):
    """Step by the gradient's running mean, over the root of its running mean square.

    p = p - learningRate mHat / (sqrt(vHat) + epsilon), where a hat divides by 1 - beta^t.
    Weight decay shrinks the parameter directly, and stays out of both means (AdamW).
    """

    def __init__(
        self,
        learningRate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weightDecay: float = 0.0,
    ) -> None:
        super().__init__(learningRate)
        requireRange(self, "[0, 1)", beta1=beta1, beta2=beta2)
        requireRange(self, "(0, inf)", epsilon=epsilon)
        requireRange(self, "[0, inf)", weightDecay=weightDecay)
        self.beta1, self.beta2 = float(beta1), float(beta2)
        self.epsilon, self.weightDecay = float(epsilon), float(weightDecay)

    def update(self, parameter: Array, gradient: Array, state: dict[str, Any]) -> None:
        if not state:
            state.update(t=0, m=np.zeros_like(parameter), v=np.zeros_like(parameter))
        state["t"] += 1
        t, m, v, rate = state["t"], state["m"], state["v"], float(self.learningRate)
        if self.weightDecay:
            parameter *= 1 - rate * self.weightDecay
        # Every result goes into `work`, because a new array costs more than the arithmetic on it.
        work = np.empty_like(parameter)
        m *= self.beta1
        m += np.multiply(1 - self.beta1, gradient, out=work)
        v *= self.beta2
        v += np.multiply(1 - self.beta2, np.square(gradient, out=work), out=work)
        # Both means started at zero, so they are too small by 1 - beta^t.
        meanScale, rootScale = 1 - self.beta1**t, (1 - self.beta2**t) ** 0.5
        root = np.add(np.sqrt(v, out=work), self.epsilon * rootScale, out=work)
        step = np.divide(m, root, out=work)
        step *= rate * rootScale / meanScale
        parameter -= step


def clipGradients(model: HasParameters, maxNorm: float) -> float:
    """Shrink all gradients by one factor, to a joint norm of at most `maxNorm`.

    Returns the norm before clipping. If that is not finite, no factor helps and none is applied.
    """
    requireRange("clipGradients", "(0, inf]", maxNorm=maxNorm)
    squares = (np.square(gradient, dtype=float).sum() for _, gradient in pairGradients(model))
    norm = float(np.sqrt(sum(squares)))
    if maxNorm < norm < np.inf:
        for gradient in {storageKey(each): each for each in model.getGradients()}.values():
            gradient *= maxNorm / norm
    return norm
