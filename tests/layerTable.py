"""The layers that the contract and property tests run over. A new layer is one more row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

import nnlib


@dataclass(frozen=True)
class LayerCase:
    """N is the batch size and D is a width of the test's choosing."""

    name: str
    make: Callable  # (D, randomSeed) -> a layer
    inputShape: Callable = lambda N, D: (N, D)
    outputShape: Callable | None = None  # (N, D) -> a shape; None means the input's.
    badShapes: Callable = lambda N, D: []  # Inputs that `forward` must refuse.
    badSettings: tuple[Callable, ...] = ()  # Constructor calls that must be refused.
    takesIndices: bool = False  # If so, the input is whole numbers below D.
    smallestBatch: int = 1

    def makeInput(self, N=5, D=3, randomSeed=0):
        generator, shape = np.random.default_rng(randomSeed), self.inputShape(N, D)
        return (
            generator.integers(0, D, shape) if self.takesIndices else generator.normal(size=shape)
        )

    def getOutputShape(self, N=5, D=3):
        return (self.outputShape or self.inputShape)(N, D)

    def makeGradient(self, N=5, D=3, randomSeed=1):
        return np.random.default_rng(randomSeed).normal(size=self.getOutputShape(N, D))


def makeNetwork(D, seed):
    inner = nnlib.SequentialModel([nnlib.TanhLayer(), nnlib.LinearLayer(4, D + 1, randomSeed=seed)])
    return nnlib.SequentialModel([nnlib.LinearLayer(D, 4, randomSeed=seed), inner])


WIDENS_A_MATRIX = {
    "outputShape": lambda N, D: (N, D + 1),
    "badShapes": lambda N, D: [(), (D,), (N, D + 1), (N, 2, D)],
}

LAYERS = [
    LayerCase(
        "linear",
        lambda D, seed: nnlib.LinearLayer(D, D + 1, randomSeed=seed),
        badSettings=(lambda: nnlib.LinearLayer(0, 2), lambda: nnlib.LinearLayer(2, 1.5)),
        **WIDENS_A_MATRIX,
    ),
    LayerCase(
        "linearWithoutBias",
        lambda D, seed: nnlib.LinearLayer(D, D + 1, useBias=False, randomSeed=seed),
        **WIDENS_A_MATRIX,
    ),
    LayerCase(
        "fullConnection",
        lambda D, seed: nnlib.FullConnectionLayer(D, D + 1, randomSeed=seed),
        badSettings=(lambda: nnlib.FullConnectionLayer(2, -1),),
        **WIDENS_A_MATRIX,
    ),
    LayerCase("relu", lambda D, seed: nnlib.ReLULayer()),
    LayerCase("sigmoid", lambda D, seed: nnlib.SigmoidLayer()),
    LayerCase("tanh", lambda D, seed: nnlib.TanhLayer(), lambda N, D: (N, 2, D)),
    LayerCase(
        "softmax",
        lambda D, seed: nnlib.SoftmaxLayer(),
        lambda N, D: (N, 2, D),
        badShapes=lambda N, D: [()],
    ),
    LayerCase(
        "sequential",
        makeNetwork,
        badSettings=(
            lambda: nnlib.SequentialModel([]),
            lambda: nnlib.SequentialModel([nnlib.ReLULayer]),
            lambda: nnlib.SequentialModel(nnlib.ReLULayer()),
        ),
        **WIDENS_A_MATRIX,
    ),
]


def forLayers(condition=lambda case: True):
    """Run a test once for each row that meets the condition, passed as `case`."""
    return pytest.mark.parametrize("case", list(filter(condition, LAYERS)), ids=lambda c: c.name)
