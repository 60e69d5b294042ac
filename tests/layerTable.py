"""The layers that the contract and property tests run over. A new layer is one more row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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


def makeResidual(D, seed):
    inner = nnlib.SequentialModel([nnlib.LinearLayer(D, D, randomSeed=seed), nnlib.TanhLayer()])
    return nnlib.ResidualLayer(inner)


def refusals(kind, *argumentLists):
    return tuple(partial(kind, *arguments) for arguments in argumentLists)


def sequence(N, D):
    return (N, 4, D)


def image(N, D):
    return (N, D, 5, 6)


def badSequences(N, D):
    return [(), (N, D), (N, 4, D + 1), (N, 1, 4, D)]


WIDENS_A_SEQUENCE = {
    "inputShape": sequence,
    "outputShape": lambda N, D: (N, 4, D + 1),
    "badShapes": badSequences,
}
TWO_HEADS = {
    "inputShape": lambda N, D: sequence(N, 2 * D),
    "badShapes": lambda N, D: badSequences(N, 2 * D),
}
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
    LayerCase(
        "residual", makeResidual, badSettings=refusals(nnlib.ResidualLayer, [nnlib.ReLULayer])
    ),
    LayerCase(
        "positionwise",
        lambda D, seed: nnlib.PositionwiseLayer(nnlib.LinearLayer(D, D + 1, randomSeed=seed)),
        sequence,
        lambda N, D: (N, 4, D + 1),
        badShapes=lambda N, D: [(), (N, D + 1)],
        badSettings=refusals(nnlib.PositionwiseLayer, [None]),
    ),
    LayerCase(
        "dropout",
        lambda D, seed: nnlib.DropoutLayer(0.3, seed),
        sequence,
        badSettings=refusals(nnlib.DropoutLayer, [1], [-0.1], [np.nan], ["0.5"]),
    ),
    LayerCase(
        "batchNorm",
        lambda D, seed: nnlib.BatchNormLayer(D),
        badShapes=lambda N, D: [(), (D,), (N, D + 1), (N, D, 2), (1, D), (0, D)],
        badSettings=refusals(nnlib.BatchNormLayer, [0], [3, 1.5], [3, 0.1, 0]),
        smallestBatch=2,
    ),
    LayerCase(
        "batchNormOfImages",
        lambda D, seed: nnlib.BatchNormLayer(D),
        image,
        badShapes=lambda N, D: [(N, 5, 6, D), (1, D, 1, 1)],
    ),
    LayerCase(
        "layerNorm",
        lambda D, seed: nnlib.LayerNormLayer(D),
        sequence,
        badShapes=lambda N, D: [(), (N, 1), (N, D, D + 1)],
        badSettings=refusals(nnlib.LayerNormLayer, [0], [3, -1e-5]),
    ),
    LayerCase(
        "convolution",
        lambda D, seed: nnlib.Conv2DLayer(D, D + 1, 3, stride=2, padding=1, randomSeed=seed),
        image,
        lambda N, D: (N, D + 1, 3, 3),
        badShapes=lambda N, D: [(D, 5, 6), (N, 5, 6, D), (N, D, 0, 6)],
        badSettings=refusals(
            nnlib.Conv2DLayer, [0, 1, 3], [1, 0, 3], [1, 1, (3, 3)], [1, 1, 3, 0], [1, 1, 3, 1, -1]
        ),
    ),
    LayerCase(
        "convolutionWithoutBias",
        lambda D, seed: nnlib.Conv2DLayer(D, 2, 2, useBias=False, randomSeed=seed),
        image,
        lambda N, D: (N, 2, 4, 5),
        badShapes=lambda N, D: [(N, D, 1, 6), (N, D, 5, 1)],
    ),
    LayerCase(
        "maxPool",
        lambda D, seed: nnlib.MaxPool2DLayer(2),
        image,
        lambda N, D: (N, D, 2, 3),
        badShapes=lambda N, D: [(N, 5, 6), (N, 5, 6, 1)],
        badSettings=refusals(nnlib.MaxPool2DLayer, [0], [2, 0], [2.0]),
    ),
    LayerCase(
        "overlappingMaxPool",
        lambda D, seed: nnlib.MaxPool2DLayer(3, stride=1),
        image,
        lambda N, D: (N, D, 3, 4),
    ),
    LayerCase(
        "flatten",
        lambda D, seed: nnlib.FlattenLayer(),
        image,
        lambda N, D: (N, 30 * D),
        badShapes=lambda N, D: [()],
    ),
    LayerCase(
        "embedding",
        lambda D, seed: nnlib.EmbeddingLayer(D, 2, seed),
        lambda N, D: (N, 4),
        lambda N, D: (N, 4, 2),
        badSettings=refusals(nnlib.EmbeddingLayer, [0, 2], [2, 0]),
        takesIndices=True,
    ),
    LayerCase(
        "positionEmbedding",
        lambda D, seed: nnlib.PositionEmbeddingLayer(6, D, seed),
        sequence,
        badShapes=badSequences,
        badSettings=refusals(nnlib.PositionEmbeddingLayer, [0, 2], [2, 0]),
    ),
    LayerCase(
        "rnn",
        lambda D, seed: nnlib.RNNLayer(D, D + 1, seed),
        badSettings=refusals(nnlib.RNNLayer, [0, 2], [2, 0]),
        **WIDENS_A_SEQUENCE,
    ),
    LayerCase(
        "lstm",
        lambda D, seed: nnlib.LSTMLayer(D, D + 1, seed),
        badSettings=refusals(nnlib.LSTMLayer, [0, 2], [2, 0.5]),
        **WIDENS_A_SEQUENCE,
    ),
    LayerCase(
        "attention",
        lambda D, seed: nnlib.AttentionLayer(2 * D, 2, randomSeed=seed),
        badSettings=refusals(nnlib.AttentionLayer, [0, 1], [4, 0], [6, 4]),
        **TWO_HEADS,
    ),
    LayerCase(
        "causalAttention",
        lambda D, seed: nnlib.AttentionLayer(2 * D, 2, True, seed),
        **TWO_HEADS,
    ),
    LayerCase(
        "transformerBlock",
        lambda D, seed: nnlib.TransformerBlock(2 * D, 2, 5, True, seed),
        badSettings=refusals(nnlib.TransformerBlock, [0, 1, 2], [4, 2, 0], [6, 4, 2]),
        **TWO_HEADS,
    ),
]


def forLayers(condition=lambda case: True):
    """Run a test once for each row that meets the condition, passed as `case`."""
    return pytest.mark.parametrize("case", list(filter(condition, LAYERS)), ids=lambda c: c.name)
