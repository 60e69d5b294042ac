"""What is compared with PyTorch. After adding a row, run `python -m tests.reference.generate`.

`ours` makes the nnlib object. `theirs` takes the `torch` module first, so that this file does not
import it. The rows of one family share the file `<family>.npz`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import nnlib

STEP_COUNT = 25


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    ours: Callable
    theirs: Callable
    inputShape: tuple[int, ...] = (5, 3)
    indexCount: int = 0  # If not 0, a layer's input or a loss's targets are integers below it.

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


# theirs(torch, parameters) -> the optimizer. Each trains `network` on the mean squared error.
OPTIMIZERS = [
    sgd("plain"),
    sgd("momentum", momentum=0.9),
    sgd("decay", weightDecay=0.1),
    sgd("momentumAndDecay", momentum=0.9, weightDecay=0.1),
]
