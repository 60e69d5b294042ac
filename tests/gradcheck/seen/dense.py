"""Student mistakes in activations, dense layers, normalisation and losses."""

import numpy as np

import nnlib
from nnlib import BaseLayer


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


class Gelu(BaseLayer):
    def forward(self, x):
        self.x = x
        self.t = np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))
        return 0.5 * x * (1 + self.t)

    def backward(self, dy):
        x, t = self.x, self.t
        du = np.sqrt(2 / np.pi) * (1 + 3 * 0.044715 * x**2)
        slope = 0.5 * (1 + t) + 0.5 * x * (1 - t**2) * du
        return dy * slope


class GeluCubic(Gelu):
    def backward(self, dy):
        x, t = self.x, self.t
        du = np.sqrt(2 / np.pi) * (1 + 0.044715 * x**2)  # WRONG
        slope = 0.5 * (1 + t) + 0.5 * x * (1 - t**2) * du
        return dy * slope


class GeluGateOnly(Gelu):
    def backward(self, dy):
        t = self.t
        slope = 0.5 * (1 + t)  # WRONG
        return dy * slope


class Softplus(BaseLayer):
    def forward(self, x):
        self.inp = x
        self.out = np.logaddexp(0, x)
        return self.out

    def backward(self, grad):
        return grad * sigmoid(self.inp)


class SoftplusAtOutput(Softplus):
    def backward(self, grad):
        return grad * sigmoid(self.out)  # WRONG


class SoftplusSlopeOnly(Softplus):
    def backward(self, grad):
        return sigmoid(self.inp)  # WRONG


class LeakyRelu(BaseLayer):
    alpha = 0.01

    def forward(self, x):
        self.cache = x
        return np.where(x > 0, x, self.alpha * x)

    def backward(self, dout):
        dx = dout.copy()
        dx[self.cache <= 0] *= self.alpha
        return dx


class LeakyReluAssigns(LeakyRelu):
    def backward(self, dout):
        dx = dout.copy()
        dx[self.cache <= 0] = self.alpha  # WRONG
        return dx


class LeakyReluNoCopy(LeakyRelu):
    def backward(self, dout):
        dx = dout  # WRONG
        dx[self.cache <= 0] *= self.alpha
        return dx


class LeakyReluMasksByGradient(LeakyRelu):
    def backward(self, dout):
        dx = dout.copy()
        dx[dout <= 0] *= self.alpha  # WRONG
        return dx


class Softmax(BaseLayer):
    def forward(self, x):
        self.probs = softmax(x)
        return self.probs

    def backward(self, dy):
        p = self.probs
        return p * (dy - np.sum(dy * p, axis=1, keepdims=True))


class SoftmaxDiagonal(Softmax):
    def backward(self, dy):
        p = self.probs
        return dy * p * (1 - p)  # WRONG


class SoftmaxLeftToLoss(Softmax):
    def backward(self, dy):
        return dy  # WRONG


class LogSoftmax(BaseLayer):
    def forward(self, z):
        shifted = z - z.max(axis=1, keepdims=True)
        self.logp = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        return self.logp

    def backward(self, g):
        total = g.sum(axis=1, keepdims=True)
        return g - np.exp(self.logp) * total


class LogSoftmaxNoExp(LogSoftmax):
    def backward(self, g):
        total = g.sum(axis=1, keepdims=True)
        return g - self.logp * total  # WRONG


class LogSoftmaxBatchAxis(LogSoftmax):
    def backward(self, g):
        total = g.sum(axis=0, keepdims=True)  # WRONG
        return g - np.exp(self.logp) * total


class Dense(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(10)
        self.W = rng.normal(size=(4, 4)) * 0.5
        self.b = np.zeros(4)
        self.dW = np.zeros_like(self.W)
        self.db = np.zeros_like(self.b)

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dy):
        self.dW = self.x.T @ dy
        self.db = dy.sum(axis=0)
        return dy @ self.W.T

    def getParameters(self):
        return [self.W, self.b]

    def getGradients(self):
        return [self.dW, self.db]


class DenseAverages(Dense):
    def backward(self, dy):
        m = self.x.shape[0]
        self.dW = self.x.T @ dy / m  # WRONG
        self.db = dy.sum(axis=0) / m  # WRONG
        return dy @ self.W.T


class DenseNoTranspose(Dense):
    def backward(self, dy):
        self.dW = self.x.T @ dy
        self.db = dy.sum(axis=0)
        return dy @ self.W  # WRONG


class DenseBiasAxis(Dense):
    def backward(self, dy):
        self.dW = self.x.T @ dy
        self.db = dy.sum(axis=1)  # WRONG
        return dy @ self.W.T


class DenseUpdatesItself(Dense):
    def backward(self, dy):
        self.dW = self.x.T @ dy
        self.db = dy.sum(axis=0)
        self.W -= 0.01 * self.dW  # WRONG
        self.b -= 0.01 * self.db  # WRONG
        return dy @ self.W.T


class Bilinear(BaseLayer):
    def __init__(self):
        super().__init__()
        self.A = np.random.default_rng(11).normal(size=(2, 3, 3))
        self.grad_A = np.zeros_like(self.A)

    def forward(self, x):
        self.x = x
        return np.einsum("ni,kij,nj->nk", x, self.A, x)

    def backward(self, g):
        self.grad_A[...] = np.einsum("nk,ni,nj->kij", g, self.x, self.x)
        both = self.A + self.A.transpose(0, 2, 1)
        return np.einsum("nk,kij,nj->ni", g, both, self.x)

    def getParameters(self):
        return [self.A]

    def getGradients(self):
        return [self.grad_A]


class BilinearSymmetric(Bilinear):
    def backward(self, g):
        self.grad_A[...] = np.einsum("nk,ni,nj->kij", g, self.x, self.x)
        both = 2 * self.A  # WRONG
        return np.einsum("nk,kij,nj->ni", g, both, self.x)


class Dropout(BaseLayer):
    def __init__(self):
        super().__init__()
        self.p = 0.3
        self.rng = np.random.default_rng(12)

    def forward(self, x):
        # The same mask at every call, so that a run can be repeated.
        self.mask = np.random.default_rng(13).random(x.shape) >= self.p
        return x * self.mask / (1 - self.p)

    def backward(self, dy):
        return dy * self.mask / (1 - self.p)


class DropoutUnscaled(Dropout):
    def backward(self, dy):
        return dy * self.mask  # WRONG


class DropoutNewMask(Dropout):
    def backward(self, dy):
        mask = self.rng.random(dy.shape) >= self.p  # WRONG
        return dy * mask / (1 - self.p)


class BatchNorm(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(14)
        self.gamma, self.beta = rng.uniform(0.5, 1.5, 4), rng.normal(size=4)
        self.dgamma, self.dbeta = np.zeros(4), np.zeros(4)
        self.eps = 1e-5

    def forward(self, x):
        xmu = x - x.mean(axis=0)
        var = x.var(axis=0)
        xhat = xmu / np.sqrt(var + self.eps)
        self.cache = (x, xmu, var, xhat)
        return self.gamma * xhat + self.beta

    def backward(self, dout):
        x, xmu, var, xhat = self.cache
        N = x.shape[0]
        self.dbeta = dout.sum(axis=0)
        self.dgamma = np.sum(dout * xhat, axis=0)
        dxhat = dout * self.gamma
        dvar = np.sum(dxhat * xmu, axis=0) * -0.5 * (var + self.eps) ** -1.5
        dmu = -dxhat.sum(axis=0) / np.sqrt(var + self.eps)
        return dxhat / np.sqrt(var + self.eps) + dvar * 2 * xmu / N + dmu / N

    def getParameters(self):
        return [self.gamma, self.beta]

    def getGradients(self):
        return [self.dgamma, self.dbeta]


class BatchNormFixedStatistics(BatchNorm):
    def backward(self, dout):
        x, xmu, var, xhat = self.cache
        self.dbeta = dout.sum(axis=0)
        self.dgamma = np.sum(dout * xhat, axis=0)
        dxhat = dout * self.gamma
        return dxhat / np.sqrt(var + self.eps)  # WRONG


class BatchNormRawInput(BatchNorm):
    def backward(self, dout):
        x, xmu, var, xhat = self.cache
        N = x.shape[0]
        self.dbeta = dout.sum(axis=0)
        self.dgamma = np.sum(dout * x, axis=0)  # WRONG
        dxhat = dout * self.gamma
        dvar = np.sum(dxhat * xmu, axis=0) * -0.5 * (var + self.eps) ** -1.5
        dmu = -dxhat.sum(axis=0) / np.sqrt(var + self.eps)
        return dxhat / np.sqrt(var + self.eps) + dvar * 2 * xmu / N + dmu / N


class BatchNormExponent(BatchNorm):
    def backward(self, dout):
        x, xmu, var, xhat = self.cache
        N = x.shape[0]
        self.dbeta = dout.sum(axis=0)
        self.dgamma = np.sum(dout * xhat, axis=0)
        dxhat = dout * self.gamma
        dvar = np.sum(dxhat * xmu, axis=0) * -0.5 * (var + self.eps) ** -0.5  # WRONG
        dmu = -dxhat.sum(axis=0) / np.sqrt(var + self.eps)
        return dxhat / np.sqrt(var + self.eps) + dvar * 2 * xmu / N + dmu / N


class BatchNormGetters(BatchNorm):
    def getGradients(self):
        return [self.dbeta, self.dgamma]  # WRONG


class LayerNorm(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(16)
        self.gain, self.shift = 1 + 0.2 * rng.normal(size=5), np.zeros(5)
        self.gainGrad, self.shiftGrad = np.zeros(5), np.zeros(5)

    def forward(self, x):
        self.std = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        self.normed = (x - x.mean(axis=1, keepdims=True)) / self.std
        return self.gain * self.normed + self.shift

    def backward(self, dy):
        self.gainGrad[:] = (dy * self.normed).sum(axis=0)
        self.shiftGrad[:] = dy.sum(axis=0)
        h = dy * self.gain
        n = dy.shape[1]
        first = h.sum(axis=1, keepdims=True) / n
        second = (h * self.normed).sum(axis=1, keepdims=True) / n
        return (h - first - self.normed * second) / self.std

    def getParameters(self):
        return [self.gain, self.shift]

    def getGradients(self):
        return [self.gainGrad, self.shiftGrad]


class LayerNormCountsRows(LayerNorm):
    def backward(self, dy):
        self.gainGrad[:] = (dy * self.normed).sum(axis=0)
        self.shiftGrad[:] = dy.sum(axis=0)
        h = dy * self.gain
        n = dy.shape[0]  # WRONG
        first = h.sum(axis=1, keepdims=True) / n
        second = (h * self.normed).sum(axis=1, keepdims=True) / n
        return (h - first - self.normed * second) / self.std


class LayerNormGainOutside(LayerNorm):
    def backward(self, dy):
        self.gainGrad[:] = (dy * self.normed).sum(axis=0)
        self.shiftGrad[:] = dy.sum(axis=0)
        h = dy  # WRONG
        n = dy.shape[1]
        first = h.sum(axis=1, keepdims=True) / n
        second = (h * self.normed).sum(axis=1, keepdims=True) / n
        return self.gain * (h - first - self.normed * second) / self.std  # WRONG


class RmsNorm(BaseLayer):
    def __init__(self):
        super().__init__()
        self.w = np.random.default_rng(18).uniform(0.5, 1.5, 6)
        self.dw = np.zeros(6)

    def forward(self, x):
        r = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
        self.saved = x, r
        return x * r * self.w

    def backward(self, g):
        x, r = self.saved
        self.dw[:] = (g * x * r).sum((0, 1))
        gw = g * self.w
        return gw * r - x * r**3 * (gw * x).mean(-1, keepdims=True)

    def getParameters(self):
        return [self.w]

    def getGradients(self):
        return [self.dw]


class RmsNormPlus(RmsNorm):
    def backward(self, g):
        x, r = self.saved
        self.dw[:] = (g * x * r).sum((0, 1))
        gw = g * self.w
        return gw * r + x * r**3 * (gw * x).mean(-1, keepdims=True)  # WRONG


class RmsNormBatchOnly(RmsNorm):
    def backward(self, g):
        x, r = self.saved
        self.dw = (g * x * r).sum(0)  # WRONG
        gw = g * self.w
        return gw * r - x * r**3 * (gw * x).mean(-1, keepdims=True)


class CrossEntropy:
    def forward(self, logits, labels):
        self.probs, self.labels = softmax(logits), labels
        return float(-np.log(self.probs[np.arange(len(labels)), labels]).mean())

    def backward(self):
        n = len(self.labels)
        grad = self.probs.copy()
        grad[np.arange(n), self.labels] -= 1
        return grad / n


class CrossEntropyNotAveraged(CrossEntropy):
    def backward(self):
        n = len(self.labels)
        grad = self.probs.copy()
        grad[np.arange(n), self.labels] -= 1
        return grad  # WRONG


class CrossEntropyColumns(CrossEntropy):
    def backward(self):
        n = len(self.labels)
        grad = self.probs.copy()
        grad[:, self.labels] -= 1  # WRONG
        return grad / n


class Focal:
    gamma = 2.0

    def forward(self, scores, y):
        self.p = softmax(scores)
        self.onehot = np.eye(scores.shape[1])[y]
        self.pt = (self.p * self.onehot).sum(axis=1, keepdims=True)
        return float(np.mean(-((1 - self.pt) ** self.gamma) * np.log(self.pt)))

    def backward(self):
        pt, gamma = self.pt, self.gamma
        d_pt = gamma * (1 - pt) ** (gamma - 1) * np.log(pt) - (1 - pt) ** gamma / pt
        return d_pt * pt * (self.onehot - self.p) / len(pt)


class FocalFixedWeight(Focal):
    def backward(self):
        pt, gamma = self.pt, self.gamma
        d_pt = -((1 - pt) ** gamma) / pt  # WRONG
        return d_pt * pt * (self.onehot - self.p) / len(pt)


class Hinge:
    def forward(self, scores, y):
        rows = np.arange(len(y))
        margins = np.maximum(0, scores - scores[rows, y][:, None] + 1)
        margins[rows, y] = 0
        self.cache = (margins, y)
        return float(margins.sum() / len(y))

    def backward(self):
        margins, y = self.cache
        ds = (margins > 0).astype(float)
        for i in range(len(y)):
            ds[i, y[i]] = -ds[i].sum()
        return ds / len(y)


class HingeCountsOnce(Hinge):
    def backward(self):
        margins, y = self.cache
        ds = (margins > 0).astype(float)
        for i in range(len(y)):
            ds[i, y[i]] = -1  # WRONG
        return ds / len(y)


class Huber:
    delta = 1.5

    def forward(self, pred, target):
        self.err = target - pred
        a = np.abs(self.err)
        each = np.where(a <= self.delta, 0.5 * a**2, self.delta * (a - 0.5 * self.delta))
        return float(each.mean())

    def backward(self):
        small = np.abs(self.err) <= self.delta
        slope = np.where(small, self.err, self.delta * np.sign(self.err))
        return -slope / self.err.size


class HuberSign(Huber):
    def backward(self):
        small = np.abs(self.err) <= self.delta
        slope = np.where(small, self.err, self.delta * np.sign(self.err))
        return slope / self.err.size  # WRONG


class HuberNoDelta(Huber):
    def backward(self):
        small = np.abs(self.err) <= self.delta
        slope = np.where(small, self.err, np.sign(self.err))  # WRONG
        return -slope / self.err.size


class Cosine:
    def forward(self, a, b):
        na = np.linalg.norm(a, axis=1, keepdims=True)
        nb = np.linalg.norm(b, axis=1, keepdims=True)
        cos = (a * b).sum(axis=1, keepdims=True) / (na * nb)
        self.cache = a, b, na, nb, cos
        return float(np.mean(1 - cos))

    def backward(self):
        a, b, na, nb, cos = self.cache
        dcos = b / (na * nb) - cos * a / na**2
        return -dcos / len(a)


class CosineNormPower(Cosine):
    def backward(self):
        a, b, na, nb, cos = self.cache
        dcos = b / (na * nb) - cos * a / na  # WRONG
        return -dcos / len(a)


class BceWithLogits:
    def forward(self, z, t):
        self.z, self.t = z, t
        return float(np.mean(np.logaddexp(0, z) - z * t))

    def backward(self):
        p = sigmoid(self.z)
        return (p - self.t) / p.size


class BceRowsOnly(BceWithLogits):
    def backward(self):
        p = sigmoid(self.z)
        return (p - self.t) / p.shape[0]  # WRONG


class BceWrtProbability(BceWithLogits):
    def backward(self):
        p = sigmoid(self.z)
        return (p - self.t) / (p * (1 - p)) / p.size  # WRONG


class L2Pool(BaseLayer):
    """The smoothed length of each pair of features, used after a ReLU."""

    def forward(self, x):
        self.pairs = x.reshape(len(x), -1, 2)
        self.squares = (self.pairs**2).sum(axis=2, keepdims=True)
        return np.sqrt(self.squares + 1e-4)[:, :, 0]

    def backward(self, dy):
        unit = self.pairs / np.sqrt(self.squares + 1e-4)
        return (unit * dy[:, :, None]).reshape(len(dy), -1)


class L2PoolNoEpsilon(L2Pool):
    def backward(self, dy):
        unit = self.pairs / np.sqrt(self.squares)  # WRONG
        return (unit * dy[:, :, None]).reshape(len(dy), -1)


class ResidualMlp(BaseLayer):
    def __init__(self):
        super().__init__()
        self.fc1 = nnlib.LinearLayer(4, 6, randomSeed=0)
        self.act = nnlib.TanhLayer()
        self.fc2 = nnlib.LinearLayer(6, 4, randomSeed=1)

    def forward(self, x):
        return x + self.fc2.forward(self.act.forward(self.fc1.forward(x)))

    def backward(self, dy):
        d = self.fc2.backward(dy)
        d = self.act.backward(d)
        d = self.fc1.backward(d)
        return d + dy

    def getParameters(self):
        return self.fc1.getParameters() + self.fc2.getParameters()

    def getGradients(self):
        return self.fc1.getGradients() + self.fc2.getGradients()


class ResidualNoSkip(ResidualMlp):
    def backward(self, dy):
        d = self.fc2.backward(dy)
        d = self.act.backward(d)
        d = self.fc1.backward(d)
        return d  # WRONG


class ResidualDropsResult(ResidualMlp):
    def backward(self, dy):
        d = self.fc2.backward(dy)
        self.act.backward(d)  # WRONG
        d = self.fc1.backward(d)
        return d + dy


CASES = [
    (
        GeluCubic,
        Gelu,
        (normal(1, 4, 5),),
        None,
        "The derivative of the cubic term loses its factor of three.",
    ),
    (
        GeluGateOnly,
        Gelu,
        (normal(1, 4, 5),),
        "missing-path",
        "The gate is treated as a constant, so half the product rule is lost.",
    ),
    (
        SoftplusAtOutput,
        Softplus,
        (normal(2, 3, 6),),
        "wrong-cache",
        "The slope is evaluated at the output instead of the input.",
    ),
    (
        SoftplusSlopeOnly,
        Softplus,
        (normal(2, 3, 6),),
        "upstream",
        "The local slope is returned without the upstream gradient.",
    ),
    (
        LeakyReluAssigns,
        LeakyRelu,
        (normal(3, 5, 4),),
        "upstream",
        "On the negative side the gradient is set to alpha, not scaled by it.",
    ),
    (
        LeakyReluNoCopy,
        LeakyRelu,
        (normal(3, 5, 4),),
        "mutation",
        "The caller's upstream gradient is scaled in place.",
    ),
    (
        LeakyReluMasksByGradient,
        LeakyRelu,
        (normal(3, 5, 4),),
        "upstream",
        "The mask tests the sign of the gradient, not of the input.",
    ),
    (
        SoftmaxDiagonal,
        Softmax,
        (normal(4, 3, 5),),
        "missing-path",
        "Only the diagonal of the Jacobian is used, as for a sigmoid.",
    ),
    (
        SoftmaxLeftToLoss,
        Softmax,
        (normal(4, 3, 5),),
        "passthrough",
        "The gradient is passed on as if the loss had handled the softmax.",
    ),
    (
        LogSoftmaxNoExp,
        LogSoftmax,
        (normal(5, 4, 6),),
        "wrong-cache",
        "The kept log-probabilities are used as if they were probabilities.",
    ),
    (
        LogSoftmaxBatchAxis,
        LogSoftmax,
        (normal(5, 4, 6),),
        "shape",
        "The upstream gradient is summed over the batch, not the classes.",
    ),
    (
        DenseAverages,
        Dense,
        (normal(6, 6, 4),),
        "batch-scale",
        "The parameter gradients are divided by the batch size.",
    ),
    (
        DenseNoTranspose,
        Dense,
        (normal(6, 6, 4),),
        "transpose",
        "The square weight matrix is not transposed on the way back.",
    ),
    (
        DenseBiasAxis,
        Dense,
        (normal(6, 6, 4),),
        "shape",
        "The bias gradient is summed over the features instead of the batch.",
    ),
    (
        DenseUpdatesItself,
        Dense,
        (normal(6, 6, 4),),
        "mutation",
        "Backward takes a descent step before it computes the input gradient.",
    ),
    (
        BilinearSymmetric,
        Bilinear,
        (normal(7, 5, 3),),
        "transpose",
        "The rule 2Ax is used for a matrix that is not symmetric.",
    ),
    (
        DropoutUnscaled,
        Dropout,
        (normal(8, 5, 6),),
        "scale",
        "The division by the keep probability is missing from backward.",
    ),
    (
        DropoutNewMask,
        Dropout,
        (normal(8, 5, 6),),
        "random",
        "Backward draws a new mask instead of using the one from forward.",
    ),
    (
        BatchNormFixedStatistics,
        BatchNorm,
        (2 * normal(9, 6, 4) + 1,),
        "missing-path",
        "The batch mean and variance are treated as constants.",
    ),
    (
        BatchNormRawInput,
        BatchNorm,
        (2 * normal(9, 6, 4) + 1,),
        "wrong-cache",
        "The gradient of gamma uses the raw input, not the normalised one.",
    ),
    (
        BatchNormExponent,
        BatchNorm,
        (2 * normal(9, 6, 4) + 1,),
        None,
        "The power rule leaves the exponent at -0.5 instead of -1.5.",
    ),
    (
        BatchNormGetters,
        BatchNorm,
        (2 * normal(9, 6, 4) + 1,),
        "order",
        "The gradients are listed as beta, gamma.",
    ),
    (
        LayerNormCountsRows,
        LayerNorm,
        (normal(15, 3, 5),),
        "shape",
        "The means divide by the batch size, as they did in batch norm.",
    ),
    (
        LayerNormGainOutside,
        LayerNorm,
        (normal(15, 3, 5),),
        None,
        "The gain is pulled out of the sums, which only batch norm allows.",
    ),
    (
        RmsNormPlus,
        RmsNorm,
        (normal(17, 2, 3, 6),),
        "sign",
        "The term through the root mean square is added instead of subtracted.",
    ),
    (
        RmsNormBatchOnly,
        RmsNorm,
        (normal(17, 2, 3, 6),),
        "shape",
        "The weight gradient is summed over the batch but not over time.",
    ),
    (
        CrossEntropyNotAveraged,
        CrossEntropy,
        (normal(19, 5, 4), np.array([2, 0, 3, 3, 1])),
        "batch-scale",
        "The loss is a mean, but its gradient is that of a sum.",
    ),
    (
        CrossEntropyColumns,
        CrossEntropy,
        (normal(19, 5, 4), np.array([2, 0, 3, 3, 1])),
        None,
        "A colon in the index subtracts one from whole columns.",
    ),
    (
        FocalFixedWeight,
        Focal,
        (normal(20, 6, 3), np.array([0, 2, 1, 1, 0, 2])),
        "missing-path",
        "The focusing weight is treated as a constant.",
    ),
    (
        HingeCountsOnce,
        Hinge,
        (normal(21, 5, 4), np.array([1, 3, 0, 2, 1])),
        None,
        "The true class gets -1 however many margins are violated.",
    ),
    (
        HuberSign,
        Huber,
        (normal(22, 6, 3), normal(23, 6, 3)),
        "sign",
        "The error is target minus prediction, and its inner minus sign is lost.",
    ),
    (
        HuberNoDelta,
        Huber,
        (normal(22, 6, 3), normal(23, 6, 3)),
        None,
        "The linear branch has slope one instead of delta.",
    ),
    (
        CosineNormPower,
        Cosine,
        (normal(24, 4, 5), normal(25, 4, 5)),
        None,
        "The second term divides by the norm instead of its square.",
    ),
    (
        BceRowsOnly,
        BceWithLogits,
        (2 * normal(26, 5, 3), (normal(27, 5, 3) > 0).astype(float)),
        "scale",
        "The mean is over all entries, but backward divides by the rows only.",
    ),
    (
        BceWrtProbability,
        BceWithLogits,
        (2 * normal(26, 5, 3), (normal(27, 5, 3) > 0).astype(float)),
        "passthrough",
        "The gradient stops at the probability, without the sigmoid's slope.",
    ),
    (
        L2PoolNoEpsilon,
        L2Pool,
        (np.maximum(normal(28, 5, 4), 0),),
        "not-finite",
        "Backward omits the epsilon, so a pair of zeros gives 0 / 0.",
    ),
    (
        ResidualNoSkip,
        ResidualMlp,
        (normal(29, 5, 4),),
        "missing-path",
        "The gradient through the skip connection is left out.",
    ),
    (
        ResidualDropsResult,
        ResidualMlp,
        (normal(29, 5, 4),),
        "passthrough",
        "The result of the activation's backward is thrown away.",
    ),
]
