"""What is compared with PyTorch. After adding a row, run `python -m tests.reference.generate`.

`ours` makes the nnlib object. `theirs` takes the `torch` module first, so that this file does not
import it. The rows of one family share the file `<family>.npz`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nnlib

STEP_COUNT, BATCH_COUNT = 25, 4


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    ours: Callable
    theirs: Callable
    inputShape: tuple[int, ...] = (5, 3)
    indexCount: int = 0  # If not 0, a layer's input or a loss's targets are integers below it.
    hasTies: bool = False  # If so, the input is rounded to whole numbers.

    @property
    def path(self):
        return Path(__file__).with_name(f"{self.family}.npz")


def linear(torch, X, W, b=None):
    return torch.nn.functional.linear(X, W.T, None if b is None else b[0])


def makeNetwork():
    return nnlib.SequentialModel(
        [nnlib.LinearLayer(3, 4), nnlib.TanhLayer(), nnlib.LinearLayer(4, 2)]
    )


def network(torch, X, W1, b1, W2, b2):
    return linear(torch, linear(torch, X, W1, b1).tanh(), W2, b2)


def fullConnection(torch, X, W, b):
    for parameter in (W, b):
        parameter.register_hook(lambda gradient: gradient / len(X))
    return linear(torch, X, W, b)


def residual(torch, X, W, b):
    return X + linear(torch, X, W, b)


def batchNorm(torch, X, gain, shift):
    return torch.nn.functional.batch_norm(X, None, None, gain, shift, training=True)


def layerNorm(torch, X, gain, shift):
    return torch.nn.functional.layer_norm(X, gain.shape, gain, shift)


def convolution(kernelSize, stride, padding, useBias=True, shape=(2, 2, 5, 6)):
    def theirs(torch, X, W, b=None):
        return torch.nn.functional.conv2d(X, W, b, stride, padding)

    ours = partial(nnlib.Conv2DLayer, shape[1], 3, kernelSize, stride, padding, useBias)
    return Case(
        "convolution", f"kernel{kernelSize}-stride{stride}-pad{padding}", ours, theirs, shape
    )


def pooling(size, stride, hasTies):
    def theirs(torch, X):
        return torch.nn.functional.max_pool2d(X, size, stride)

    name = f"size{size}-stride{stride}" + "-ties" * hasTies
    ours = partial(nnlib.MaxPool2DLayer, size, stride)
    return Case("pooling", name, ours, theirs, (2, 2, 5, 7), hasTies=hasTies)


def embedding(torch, indices, W):
    return torch.nn.functional.embedding(indices, W)


def positions(torch, X, W):
    return X + embedding(torch, torch.arange(X.shape[1]), W)


def recurrent(kind, torch, X, inputWeights, hiddenWeights, bias):
    module = getattr(torch.nn, kind)(len(inputWeights), len(hiddenWeights), batch_first=True)
    names = ["weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"]
    values = [inputWeights.T, hiddenWeights.T, bias, torch.zeros_like(bias)]
    return torch.func.functional_call(module, dict(zip(names, values, strict=True)), X)[0]


def hideLater(torch, X, isCausal):
    return torch.ones(X.shape[1], X.shape[1], dtype=bool).triu(1) if isCausal else None


def nameParameters(names, parameters):
    """PyTorch keeps a matrix transposed, and a bias flat."""
    pairs = zip(names, parameters, strict=True)
    return {name: each.flatten() if "bias" in name else each.t() for name, each in pairs}


ATTENTION_NAMES = ["in_proj_weight", "in_proj_bias", "out_proj.weight", "out_proj.bias"]
BLOCK_NAMES = [
    *("norm1.weight", "norm1.bias"),
    *(f"self_attn.{name}" for name in ATTENTION_NAMES),
    *(f"{part}.{name}" for part in ("norm2", "linear1", "linear2") for name in ("weight", "bias")),
]


def attention(headCount, isCausal, torch, X, *parameters):
    module = torch.nn.MultiheadAttention(X.shape[-1], headCount, batch_first=True)
    named, mask = nameParameters(ATTENTION_NAMES, parameters), hideLater(torch, X, isCausal)
    return torch.func.functional_call(module, named, (X, X, X), {"attn_mask": mask})[0]


def block(isCausal, torch, X, *parameters):
    module = torch.nn.TransformerEncoderLayer(6, 2, 5, 0.0, batch_first=True, norm_first=True)
    named = nameParameters(BLOCK_NAMES, parameters)
    return torch.func.functional_call(module, named, (X, hideLater(torch, X, isCausal)))


def overSequences(family, name, ours, theirs, width):
    """An ordinary batch, a batch of one step, and a batch of one sample."""
    shapes = {"batch": (2, 4, width), "oneStep": (2, 1, width), "oneSample": (1, 3, width)}
    return [Case(family, f"{name}-{key}", ours, theirs, shape) for key, shape in shapes.items()]


def makePositionwise():
    return nnlib.PositionwiseLayer(nnlib.LinearLayer(3, 4))


# theirs(torch, input, *parameters) -> the output, with parameters as `getParameters` gives them.
LAYERS = [
    Case("linear", "withBias", lambda: nnlib.LinearLayer(3, 4), linear),
    Case("linear", "withoutBias", lambda: nnlib.LinearLayer(3, 4, useBias=False), linear),
    Case("linear", "fullConnection", lambda: nnlib.FullConnectionLayer(3, 4), fullConnection),
    Case("activation", "relu", nnlib.ReLULayer, lambda torch, X: X.relu()),
    Case("activation", "sigmoid", nnlib.SigmoidLayer, lambda torch, X: X.sigmoid()),
    Case("activation", "tanh", nnlib.TanhLayer, lambda torch, X: X.tanh()),
    Case("softmax", "lastAxis", nnlib.SoftmaxLayer, lambda torch, X: X.softmax(-1), (2, 3, 4)),
    Case("container", "sequential", makeNetwork, network),
    Case("container", "residual", lambda: nnlib.ResidualLayer(nnlib.LinearLayer(3, 3)), residual),
    *overSequences("container", "positionwise", makePositionwise, linear, 3),
    Case("norm", "batch", lambda: nnlib.BatchNormLayer(3), batchNorm),
    Case("norm", "batchOfTwo", lambda: nnlib.BatchNormLayer(3), batchNorm, (2, 3)),
    Case("norm", "batchOfImages", lambda: nnlib.BatchNormLayer(3), batchNorm, (2, 3, 2, 4)),
    Case("norm", "oneImage", lambda: nnlib.BatchNormLayer(3), batchNorm, (1, 3, 3, 3)),
    Case("norm", "layerOfVector", lambda: nnlib.LayerNormLayer(3), layerNorm, (3,)),
    *overSequences("norm", "layer", lambda: nnlib.LayerNormLayer(3), layerNorm, 3),
    *(convolution(k, s, (k + s) % 3) for k in (1, 2, 3) for s in (1, 2, 3)),
    convolution(3, 1, 0, useBias=False),
    convolution(4, 2, 1, shape=(1, 1, 7, 4)),
    convolution(5, 1, 1, shape=(2, 1, 3, 4)),
    *(
        pooling(size, stride, hasTies)
        for size, stride in ((2, None), (2, 1), (3, 2), (2, 3))
        for hasTies in (False, True)
    ),
    Case("pooling", "flatten", nnlib.FlattenLayer, lambda torch, X: X.flatten(1), (2, 2, 3, 2)),
    *(
        Case("embedding", name, lambda: nnlib.EmbeddingLayer(4, 3), embedding, shape, indexCount)
        for name, shape, indexCount in (
            ("repeated", (3, 5), 4),
            ("allTheSame", (2, 3), 1),
            ("oneStep", (5, 1), 4),
            ("oneSample", (1, 5), 4),
        )
    ),
    *overSequences(
        "embedding", "position", lambda: nnlib.PositionEmbeddingLayer(4, 3), positions, 3
    ),
    *overSequences("recurrent", "rnn", lambda: nnlib.RNNLayer(3, 2), partial(recurrent, "RNN"), 3),
    *overSequences(
        "recurrent", "lstm", lambda: nnlib.LSTMLayer(3, 2), partial(recurrent, "LSTM"), 3
    ),
    *overSequences(
        "attention",
        "causal",
        lambda: nnlib.AttentionLayer(6, 2, True),
        partial(attention, 2, True),
        6,
    ),
    *overSequences(
        "attention", "oneHead", lambda: nnlib.AttentionLayer(3, 1), partial(attention, 1, False), 3
    ),
    *overSequences(
        "block", "causal", lambda: nnlib.TransformerBlock(6, 2, 5, True), partial(block, True), 6
    ),
    Case(
        "block", "open", lambda: nnlib.TransformerBlock(6, 2, 5), partial(block, False), (2, 4, 6)
    ),
]

# theirs(torch) -> a batch norm. Each sees `BATCH_COUNT` batches in training, and one in eval mode.
STATISTICS = [
    Case("norm", "running", lambda: nnlib.BatchNormLayer(3), lambda torch: torch.nn.BatchNorm1d(3)),
    Case(
        "norm",
        "runningOfImages",
        lambda: nnlib.BatchNormLayer(3, momentum=0.3, epsilon=0.01),
        lambda torch: torch.nn.BatchNorm2d(3, momentum=0.3, eps=0.01),
        (2, 3, 2, 4),
    ),
]


def mse(reduction):
    def theirs(torch, Y, T):
        return torch.nn.functional.mse_loss(Y, T, reduction=reduction)

    return Case("loss", f"mse-{reduction}", lambda: nnlib.MSELoss(reduction), theirs)


def crossEntropy(reduction, shape):
    def theirs(torch, Z, labels):
        return torch.nn.functional.cross_entropy(Z.movedim(-1, 1), labels, reduction=reduction)

    name = f"crossEntropy-{reduction}-{len(shape)}d"
    return Case("loss", name, lambda: nnlib.CrossEntropyLoss(reduction), theirs, shape, shape[-1])


# theirs(torch, predictions, targets) -> the loss.
LOSSES = [
    mse("mean"),
    mse("sum"),
    crossEntropy("mean", (5, 3)),
    crossEntropy("sum", (5, 3)),
    crossEntropy("mean", (2, 3, 4)),
]


def sgd(name, momentum=0.0, weightDecay=0.0):
    def theirs(torch, parameters):
        return torch.optim.SGD(parameters, lr=0.05, momentum=momentum, weight_decay=weightDecay)

    return Case("sgd", name, lambda: nnlib.SGDOptimizer(0.05, momentum, weightDecay), theirs)


def adam(name, beta1=0.9, beta2=0.999, epsilon=1e-8, weightDecay=0.0):
    def theirs(torch, parameters):
        return torch.optim.AdamW(parameters, 0.05, (beta1, beta2), epsilon, weightDecay)

    ours = partial(nnlib.AdamOptimizer, 0.05, beta1, beta2, epsilon, weightDecay)
    return Case("adam", name, ours, theirs)


# theirs(torch, parameters) -> the optimizer. Each trains `network` on the mean squared error.
OPTIMIZERS = [
    sgd("plain"),
    sgd("momentum", momentum=0.9),
    sgd("decay", weightDecay=0.1),
    sgd("momentumAndDecay", momentum=0.9, weightDecay=0.1),
    adam("plain"),
    adam("decay", weightDecay=0.1),
    adam("otherSettings", beta1=0.5, beta2=0.9, epsilon=0.01),
]
