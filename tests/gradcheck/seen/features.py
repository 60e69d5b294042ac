"""Mistakes that students make in the backward passes of feature layers and losses."""

import numpy as np

import nnlib


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


# Activations


class Sigmoid(nnlib.BaseLayer):
    def forward(self, x):
        self.out = sigmoid(x)
        return self.out

    def backward(self, outputGradient):
        return outputGradient * self.out * (1 - self.out)


class SigmoidA(Sigmoid):
    def backward(self, outputGradient):
        return outputGradient * sigmoid(self.out) * (1 - sigmoid(self.out))  # WRONG


class Elu(nnlib.BaseLayer):
    alpha = 0.7

    def forward(self, x):
        y = np.where(x > 0, x, self.alpha * np.expm1(x))
        self.cache = (x, y)
        return y

    def backward(self, dout):
        x, y = self.cache
        slope = np.where(x > 0, 1.0, y + self.alpha)
        return dout * slope


class EluA(Elu):
    def backward(self, dout):
        x, y = self.cache
        slope = np.where(x > 0, 1.0, y + 1.0)  # WRONG
        return dout * slope


class Gelu(nnlib.BaseLayer):
    c = np.sqrt(2 / np.pi)

    def forward(self, x):
        self.x = x
        return 0.5 * x * (1 + np.tanh(self.c * (x + 0.044715 * x**3)))

    def backward(self, grad):
        x = self.x
        t = np.tanh(self.c * (x + 0.044715 * x**3))
        dInner = self.c * (1 + 3 * 0.044715 * x**2)
        left = 0.5 * (1 + t)
        right = 0.5 * x * (1 - t**2) * dInner
        return grad * (left + right)


class GeluA(Gelu):
    def backward(self, grad):
        x = self.x
        t = np.tanh(self.c * (x + 0.044715 * x**3))
        dInner = self.c * (1 + 0.044715 * x**2)  # WRONG
        left = 0.5 * (1 + t)
        right = 0.5 * x * (1 - t**2) * dInner
        return grad * (left + right)


class Swish(nnlib.BaseLayer):
    def forward(self, x):
        self.x, self.s = x, sigmoid(x)
        return x * self.s

    def backward(self, g):
        return g * (self.s + self.x * self.s * (1 - self.s))


class SwishA(Swish):
    def backward(self, g):
        return g * self.s + self.x * self.s * (1 - self.s)  # WRONG


class PRelu(nnlib.BaseLayer):
    def __init__(self):
        self.slopes = np.linspace(0.1, 0.4, 5)
        self.gradSlopes = np.zeros(5)

    def forward(self, x):
        self.inputCache = x
        return np.where(x > 0, x, self.slopes * x)

    def backward(self, outputGradient):
        x = self.inputCache
        self.gradSlopes = np.sum(outputGradient * np.minimum(x, 0), axis=0)
        return outputGradient * np.where(x > 0, 1.0, self.slopes)

    def getParameters(self):
        return [self.slopes]

    def getGradients(self):
        return [self.gradSlopes]


class PReluA(PRelu):
    def backward(self, outputGradient):
        x = self.inputCache
        dx = outputGradient  # WRONG
        dx *= np.where(x > 0, 1.0, self.slopes)
        self.gradSlopes = np.sum(outputGradient * np.minimum(x, 0), axis=0)
        return dx


class Relu6(nnlib.BaseLayer):
    def forward(self, z):
        self.z = z
        return np.clip(z, 0, 6)

    def backward(self, dA):
        isActive = (self.z > 0) & (self.z < 6)
        return dA * isActive


class Relu6A(Relu6):
    def backward(self, dA):
        isActive = (self.z > 0) | (self.z < 6)  # WRONG
        return dA * isActive


class LeakyRelu(nnlib.BaseLayer):
    def forward(self, x):
        self.positive = x > 0
        return np.maximum(x, 0.01 * x)

    def backward(self, delta):
        slope = np.ones_like(delta)
        slope[~self.positive] = 0.01
        return delta * slope


class LeakyReluA(LeakyRelu):
    def backward(self, delta):
        slope = np.ones_like(self.positive, dtype=int)  # WRONG
        slope[~self.positive] = 0.01
        return delta * slope


class TemperatureSoftmax(nnlib.BaseLayer):
    temperature = 2.5

    def forward(self, logits):
        self.probs = softmax(logits / self.temperature)
        return self.probs

    def backward(self, dProbs):
        p = self.probs
        dScaled = p * (dProbs - np.sum(dProbs * p, axis=1, keepdims=True))
        return dScaled / self.temperature


class TemperatureSoftmaxA(TemperatureSoftmax):
    def backward(self, dProbs):
        p = self.probs
        dScaled = dProbs * p * (1 - p)  # WRONG
        return dScaled / self.temperature


class TemperatureSoftmaxB(TemperatureSoftmax):
    def backward(self, dProbs):
        dLogits = np.empty_like(dProbs)
        for i, p in enumerate(self.probs):
            jacobian = np.diag(p) - np.outer(p, p)
            dLogits[i] = jacobian @ dProbs[i]  # WRONG
        return dLogits


# Gated units


class Glu(nnlib.BaseLayer):
    def forward(self, x):
        value, gate = np.split(x, 2, axis=-1)
        self.saved = {"value": value, "gate": sigmoid(gate)}
        return value * self.saved["gate"]

    def backward(self, dy):
        value, gate = self.saved["value"], self.saved["gate"]
        dValue = dy * gate
        dGate = dy * value * gate * (1 - gate)
        return np.concatenate([dValue, dGate], axis=-1)


class GluA(Glu):
    def backward(self, dy):
        value, gate = self.saved["value"], self.saved["gate"]
        dValue = dy * gate
        dGate = dy * value * gate * (1 - gate)
        return np.concatenate([dValue, dGate])  # WRONG


class Highway(nnlib.BaseLayer):
    def __init__(self):
        self.params = {"wH": 0.5 * normal(1, 4, 4), "wT": 0.5 * normal(2, 4, 4)}
        self.grads = {name: np.zeros_like(p) for name, p in self.params.items()}

    def forward(self, x):
        h = np.tanh(x @ self.params["wH"])
        t = sigmoid(x @ self.params["wT"])
        self.cache = (x, h, t)
        return t * h + (1 - t) * x

    def backward(self, dout):
        x, h, t = self.cache
        dzH = dout * t * (1 - h**2)
        dzT = dout * (h - x) * t * (1 - t)
        self.grads["wH"] = x.T @ dzH
        self.grads["wT"] = x.T @ dzT
        return dzH @ self.params["wH"].T + dzT @ self.params["wT"].T + dout * (1 - t)

    def getParameters(self):
        return list(self.params.values())

    def getGradients(self):
        return list(self.grads.values())


class HighwayA(Highway):
    def backward(self, dout):
        x, h, t = self.cache
        dzH = dout * t * (1 - h**2)
        dt = dout * h + dout * x  # WRONG
        dzT = dt * t * (1 - t)
        self.grads["wH"] = x.T @ dzH
        self.grads["wT"] = x.T @ dzT
        return dzH @ self.params["wH"].T + dzT @ self.params["wT"].T + dout * (1 - t)


class HighwayB(Highway):
    def backward(self, dout):
        x, h, t = self.cache
        dzH = dout * t * (1 - h**2)
        dzT = dout * (h - x) * t * (1 - t)
        self.grads["wH"] = x.T @ dzH
        self.grads["wT"] = x.T @ dzT
        dx = dout * (1 - t)
        dx += dzH @ self.params["wH"].T
        dx += dzT @ self.params["wT"]  # WRONG
        return dx


class SwiGlu(nnlib.BaseLayer):
    def __init__(self):
        self.w, self.v = 0.5 * normal(3, 4, 6), 0.5 * normal(4, 4, 6)
        self.dW, self.dV = np.zeros((4, 6)), np.zeros((4, 6))

    def forward(self, x):
        a, b = x @ self.w, x @ self.v
        self.cache = x, a, b
        return a * sigmoid(a) * b

    def backward(self, g):
        x, a, b = self.cache
        s = sigmoid(a)
        da = g * b * s * (1 + a * (1 - s))
        db = g * a * s
        self.dW, self.dV = x.T @ da, x.T @ db
        return da @ self.w.T + db @ self.v.T

    def getParameters(self):
        return [self.w, self.v]

    def getGradients(self):
        return [self.dW, self.dV]


class SwiGluA(SwiGlu):
    def backward(self, g):
        x, a, b = self.cache
        s = sigmoid(a)
        da = g * b * s * (1 + a * (1 - s))
        db = g * a * s
        self.dW = x.T @ da
        dx = da @ self.w.T
        self.dV = x.T @ db
        dx = db @ self.v.T  # WRONG
        return dx


# Dense and low-rank layers


class Dense(nnlib.BaseLayer):
    def __init__(self):
        self.weights, self.bias = normal(5, 4, 3), normal(6, 3)
        self.gradWeights, self.gradBias = np.zeros((4, 3)), np.zeros(3)

    def forward(self, x):
        self.inputCache = x
        return x @ self.weights + self.bias

    def backward(self, outputGradient):
        self.gradWeights = self.inputCache.T @ outputGradient
        self.gradBias = outputGradient.sum(axis=0)
        return outputGradient @ self.weights.T

    def getParameters(self):
        return [self.weights, self.bias]

    def getGradients(self):
        return [self.gradWeights, self.gradBias]


class DenseA(Dense):
    def backward(self, outputGradient):
        self.gradWeights = np.dot(self.inputCache.T, outputGradient)
        self.gradBias = np.mean(outputGradient, axis=0)  # WRONG
        return np.dot(outputGradient, self.weights.T)


class DenseB(Dense):
    def backward(self, outputGradient):
        self.gradBias = outputGradient.sum(axis=0)
        for row, delta in zip(self.inputCache, outputGradient, strict=True):
            self.gradWeights += np.outer(row, delta)  # WRONG
        return outputGradient @ self.weights.T


class DenseC(Dense):
    def backward(self, outputGradient):
        self.gradWeights = self.inputCache.T @ outputGradient
        self.gradBias = outputGradient.sum(axis=0)
        self.weights -= 0.01 * self.gradWeights  # WRONG
        return outputGradient @ self.weights.T


class Lora(nnlib.BaseLayer):
    def __init__(self):
        self.base = normal(7, 5, 4)
        self.down, self.up = normal(8, 5, 2), normal(9, 2, 4)
        self.scaling = 8 / 2
        self.gradDown, self.gradUp = np.zeros((5, 2)), np.zeros((2, 4))

    def forward(self, x):
        self.x, self.hidden = x, x @ self.down
        return x @ self.base + self.scaling * self.hidden @ self.up

    def backward(self, dy):
        self.gradUp = self.scaling * np.einsum("btr,bto->ro", self.hidden, dy)
        dHidden = self.scaling * dy @ self.up.T
        self.gradDown = np.einsum("bti,btr->ir", self.x, dHidden)
        return dy @ self.base.T + dHidden @ self.down.T

    def getParameters(self):
        return [self.down, self.up]

    def getGradients(self):
        return [self.gradDown, self.gradUp]


class LoraA(Lora):
    def backward(self, dy):
        self.gradUp = self.scaling * np.einsum("btr,bto->ro", self.hidden, dy)
        dHidden = dy @ self.up.T  # WRONG
        self.gradDown = np.einsum("bti,btr->ir", self.x, dHidden)
        return dy @ self.base.T + dHidden @ self.down.T


class LoraB(Lora):
    def backward(self, dy):
        flatDy = dy.reshape(-1, 4)
        self.gradUp = self.scaling * self.hidden.reshape(-1, 2).T @ flatDy
        dHidden = self.scaling * flatDy @ self.up.T
        self.gradDown = self.x.reshape(5, -1) @ dHidden  # WRONG
        dx = flatDy @ self.base.T + dHidden @ self.down.T
        return dx.reshape(self.x.shape)


# Normalisations


class BatchNorm(nnlib.BaseLayer):
    eps = 1e-5

    def __init__(self):
        self.gamma, self.beta = 1 + 0.3 * normal(10, 4), 0.3 * normal(11, 4)
        self.dGamma, self.dBeta = np.zeros(4), np.zeros(4)

    def forward(self, x):
        centred = x - x.mean(axis=0)
        var = x.var(axis=0)
        xHat = centred / np.sqrt(var + self.eps)
        self.cache = (centred, var, xHat)
        return self.gamma * xHat + self.beta

    def backward(self, dout):
        centred, var, xHat = self.cache
        n = dout.shape[0]
        self.dBeta = dout.sum(axis=0)
        self.dGamma = np.sum(dout * xHat, axis=0)
        dxHat = dout * self.gamma
        dVar = np.sum(dxHat * centred, axis=0) * -0.5 * (var + self.eps) ** -1.5
        dCentred = dxHat / np.sqrt(var + self.eps) + dVar * 2 * centred / n
        dMean = -dCentred.sum(axis=0)
        return dCentred + dMean / n

    def getParameters(self):
        return [self.gamma, self.beta]

    def getGradients(self):
        return [self.dGamma, self.dBeta]


class BatchNormA(BatchNorm):
    def backward(self, dout):
        centred, var, xHat = self.cache
        n = dout.shape[0]
        self.dBeta = dout.sum(axis=0)
        self.dGamma = np.sum(dout * xHat, axis=0)
        dxHat = dout * self.gamma
        dVar = np.sum(dxHat * centred, axis=0) * -0.5 * (var + self.eps) ** -0.5  # WRONG
        dCentred = dxHat / np.sqrt(var + self.eps) + dVar * 2 * centred / n
        dMean = -dCentred.sum(axis=0)
        return dCentred + dMean / n


class BatchNormB(BatchNorm):
    def getGradients(self):
        return [self.dBeta, self.dGamma]  # WRONG


class LayerNorm(nnlib.BaseLayer):
    def __init__(self):
        self.gain, self.shift = 1 + 0.3 * normal(12, 6), 0.3 * normal(13, 6)
        self.gradGain, self.gradShift = np.zeros(6), np.zeros(6)

    def forward(self, x):
        self.inputCache = x
        self.invStd = 1 / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        self.normed = (x - x.mean(axis=1, keepdims=True)) * self.invStd
        return self.gain * self.normed + self.shift

    def backward(self, dy):
        self.gradGain = (dy * self.normed).sum(axis=0)
        self.gradShift = dy.sum(axis=0)
        n = dy.shape[1]
        g = dy * self.gain
        total = g.sum(axis=1, keepdims=True)
        overlap = (g * self.normed).sum(axis=1, keepdims=True)
        return self.invStd / n * (n * g - total - self.normed * overlap)

    def getParameters(self):
        return [self.gain, self.shift]

    def getGradients(self):
        return [self.gradGain, self.gradShift]


class LayerNormA(LayerNorm):
    def backward(self, dy):
        self.gradGain = (dy * self.normed).sum(axis=0)
        self.gradShift = dy.sum(axis=0)
        n = dy.shape[0]  # WRONG
        g = dy * self.gain
        total = g.sum(axis=1, keepdims=True)
        overlap = (g * self.normed).sum(axis=1, keepdims=True)
        return self.invStd / n * (n * g - total - self.normed * overlap)


class LayerNormB(LayerNorm):
    def backward(self, dy):
        def rowMean(a):
            return a.mean(axis=1, keepdims=True)

        self.gradGain = (dy * self.inputCache).sum(axis=0)  # WRONG
        self.gradShift = dy.sum(axis=0)
        g = dy * self.gain
        return self.invStd * (g - rowMean(g) - self.normed * rowMean(g * self.normed))


class RmsNorm(nnlib.BaseLayer):
    def __init__(self):
        self.scale = 1 + 0.2 * normal(14, 5)
        self.gradScale = np.zeros(5)

    def forward(self, x):
        self.rms = np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + 1e-6)
        self.unit = x / self.rms
        return self.unit * self.scale

    def backward(self, upstream):
        self.gradScale = np.sum(upstream * self.unit, axis=(0, 1))
        dUnit = upstream * self.scale
        radial = np.mean(dUnit * self.unit, axis=-1, keepdims=True)
        return (dUnit - self.unit * radial) / self.rms

    def getParameters(self):
        return [self.scale]

    def getGradients(self):
        return [self.gradScale]


class RmsNormA(RmsNorm):
    def backward(self, upstream):
        self.gradScale = np.sum(upstream * self.unit, axis=0)  # WRONG
        dUnit = upstream * self.scale
        radial = np.mean(dUnit * self.unit, axis=-1, keepdims=True)
        return (dUnit - self.unit * radial) / self.rms


class RmsNormB(RmsNorm):
    def backward(self, upstream):
        self.gradScale = np.sum(upstream * self.unit, axis=(0, 1))
        dUnit = upstream * self.scale
        radial = np.mean(upstream * self.unit, axis=-1, keepdims=True)  # WRONG
        return (dUnit - self.unit * radial) / self.rms


class UnitLength(nnlib.BaseLayer):
    def forward(self, v):
        self.length = np.linalg.norm(v, axis=1, keepdims=True)
        self.u = v / self.length
        return self.u

    def backward(self, du):
        return (du - self.u * (du * self.u).sum(axis=1, keepdims=True)) / self.length


class UnitLengthA(UnitLength):
    def backward(self, du):
        return du / self.length  # WRONG


# Losses


class SquaredError(nnlib.BaseLoss):
    def forward(self, predictions, targets):
        self.yHat, self.y = predictions, targets
        return float(np.mean((targets - predictions) ** 2))

    def backward(self):
        return -2 * (self.y - self.yHat) / self.y.size


class SquaredErrorA(SquaredError):
    def backward(self):
        return 2 * (self.y - self.yHat) / self.y.size  # WRONG


class SquaredErrorB(SquaredError):
    def backward(self):
        m = len(self.y)  # WRONG
        error = self.yHat - self.y
        return 2 * error / m


class SoftmaxCrossEntropy(nnlib.BaseLoss):
    def forward(self, scores, labels):
        self.probs, self.labels = softmax(scores), labels
        return float(-np.log(self.probs[np.arange(len(labels)), labels]).mean())

    def backward(self):
        n = len(self.labels)
        dScores = self.probs.copy()
        dScores[np.arange(n), self.labels] -= 1
        return dScores / n


class SoftmaxCrossEntropyA(SoftmaxCrossEntropy):
    def backward(self):
        n = len(self.labels)
        dScores = self.probs.copy()
        dScores[:, self.labels] -= 1  # WRONG
        return dScores / n


class SoftmaxCrossEntropyB(SoftmaxCrossEntropy):
    def backward(self):
        oneHot = np.eye(self.probs.shape[1])[self.labels]
        return self.probs - oneHot  # WRONG


class Huber(nnlib.BaseLoss):
    delta = 0.8

    def forward(self, predictions, targets):
        self.residual = predictions - targets
        size = np.abs(self.residual)
        terms = np.where(size <= self.delta, 0.5 * size**2, self.delta * (size - self.delta / 2))
        return float(terms.mean())

    def backward(self):
        r = self.residual
        isSmall = np.abs(r) <= self.delta
        return np.where(isSmall, r, self.delta * np.sign(r)) / r.size


class HuberA(Huber):
    def backward(self):
        r = self.residual
        isSmall = r <= self.delta  # WRONG
        return np.where(isSmall, r, self.delta * np.sign(r)) / r.size


class MulticlassHinge(nnlib.BaseLoss):
    def forward(self, scores, y):
        rows = np.arange(len(y))
        margins = np.maximum(0, scores - scores[rows, y][:, None] + 1)
        margins[rows, y] = 0
        self.cache = (margins, rows, y)
        return float(margins.sum() / len(y))

    def backward(self):
        margins, rows, y = self.cache
        ds = (margins > 0).astype(float)
        ds[rows, y] = -ds.sum(axis=1)
        return ds / len(y)


class MulticlassHingeA(MulticlassHinge):
    def backward(self):
        margins, rows, y = self.cache
        ds = (margins > 0).astype(float)
        ds[rows, y] = -1  # WRONG
        return ds / len(y)


class MeanDistance(nnlib.BaseLoss):
    eps = 1e-4

    def forward(self, predictions, targets):
        self.diff = predictions - targets
        return float(np.sqrt((self.diff**2).sum(axis=1) + self.eps).mean())

    def backward(self):
        squared = (self.diff**2).sum(axis=1, keepdims=True)
        distance = np.sqrt(squared + self.eps)
        return self.diff / distance / len(self.diff)


class MeanDistanceA(MeanDistance):
    def backward(self):
        distance = np.linalg.norm(self.diff, axis=1, keepdims=True)  # WRONG
        return self.diff / distance / len(self.diff)


class Focal(nnlib.BaseLoss):
    gamma = 2.0

    def forward(self, logits, targets):
        self.signs = 2 * targets - 1
        self.pt = sigmoid(self.signs * logits)
        return float(np.mean(-((1 - self.pt) ** self.gamma) * np.log(self.pt)))

    def backward(self):
        pt, gamma = self.pt, self.gamma
        dPt = -((1 - pt) ** gamma) / pt + gamma * (1 - pt) ** (gamma - 1) * np.log(pt)
        return dPt * pt * (1 - pt) * self.signs / pt.size


class FocalA(Focal):
    def backward(self):
        pt, gamma = self.pt, self.gamma
        dPt = -((1 - pt) ** gamma) / pt  # WRONG
        return dPt * pt * (1 - pt) * self.signs / pt.size


# Blocks


class Residual(nnlib.BaseLayer):
    def __init__(self):
        self.fc1 = nnlib.LinearLayer(4, 6, randomSeed=0)
        self.act = nnlib.TanhLayer()
        self.fc2 = nnlib.LinearLayer(6, 4, randomSeed=1)
        self.relu = nnlib.ReLULayer()

    def forward(self, x):
        branch = self.fc2.forward(self.act.forward(self.fc1.forward(x)))
        return self.relu.forward(x + branch)

    def backward(self, outputGradient):
        dSum = self.relu.backward(outputGradient)
        dBranch = self.fc1.backward(self.act.backward(self.fc2.backward(dSum)))
        return dBranch + dSum

    def getParameters(self):
        return self.fc1.getParameters() + self.fc2.getParameters()

    def getGradients(self):
        return self.fc1.getGradients() + self.fc2.getGradients()


class ResidualA(Residual):
    def backward(self, outputGradient):
        dSum = self.relu.backward(outputGradient)
        dBranch = self.fc1.backward(self.act.backward(self.fc2.backward(dSum)))
        return dBranch + outputGradient  # WRONG


class Mlp(nnlib.BaseLayer):
    def __init__(self):
        self.first = nnlib.LinearLayer(3, 6, randomSeed=2)
        self.second = nnlib.LinearLayer(6, 6, randomSeed=3)
        self.tanh1, self.tanh2 = nnlib.TanhLayer(), nnlib.TanhLayer()

    def forward(self, x):
        h = self.tanh1.forward(self.first.forward(x))
        return self.tanh2.forward(self.second.forward(h))

    def backward(self, grad):
        for layer in (self.tanh2, self.second, self.tanh1, self.first):
            grad = layer.backward(grad)
        return grad

    def getParameters(self):
        return [*self.first.getParameters(), *self.second.getParameters()]

    def getGradients(self):
        return [*self.first.getGradients(), *self.second.getGradients()]


class MlpA(Mlp):
    def backward(self, grad):
        grad = self.tanh2.backward(grad)
        grad = self.second.backward(grad)
        grad = self.tanh2.backward(grad)  # WRONG
        return self.first.backward(grad)


class TiedAutoencoder(nnlib.BaseLayer):
    def __init__(self):
        self.w, self.b = 0.5 * normal(15, 5, 3), 0.1 * normal(16, 3)
        self.gradW, self.gradB = np.zeros((5, 3)), np.zeros(3)
        self.tanh = nnlib.TanhLayer()

    def forward(self, x):
        self.x = x
        self.code = self.tanh.forward(x @ self.w + self.b)
        return self.code @ self.w.T

    def backward(self, dRecon):
        dPre = self.tanh.backward(dRecon @ self.w)
        self.gradW = self.x.T @ dPre + dRecon.T @ self.code
        self.gradB = dPre.sum(axis=0)
        return dPre @ self.w.T

    def getParameters(self):
        return [self.w, self.b]

    def getGradients(self):
        return [self.gradW, self.gradB]


class TiedAutoencoderA(TiedAutoencoder):
    def backward(self, dRecon):
        dPre = self.tanh.backward(dRecon @ self.w)
        self.gradW = self.x.T @ dPre + dRecon.T @ self.code
        self.gradb = dPre.sum(axis=0)  # WRONG
        return dPre @ self.w.T


def pointsWithOneHit():
    predictions, targets = normal(60, 5, 3), normal(61, 5, 3)
    predictions[2] = targets[2]
    return predictions, targets


CASES = [
    (
        SigmoidA,
        Sigmoid,
        (normal(20, 3, 5),),
        "wrong-cache",
        "The sigmoid is applied again to the kept output, as if that were the input.",
    ),
    (
        EluA,
        Elu,
        (normal(21, 4, 5),),
        None,
        "The negative slope is y + 1, which holds only for alpha = 1.",
    ),
    (GeluA, Gelu, (normal(22, 3, 7),), None, "The cubic's derivative lacks its factor 3."),
    (
        SwishA,
        Swish,
        (normal(23, 4, 3),),
        "upstream",
        "Without brackets, the upstream gradient multiplies only the first term.",
    ),
    (
        PReluA,
        PRelu,
        (normal(24, 4, 5),),
        "mutation",
        "The upstream gradient is scaled in place before the slopes' gradient uses it.",
    ),
    (
        Relu6A,
        Relu6,
        (4 * normal(25, 5, 6),),
        "passthrough",
        "The two bounds are joined by or, so the mask is always true.",
    ),
    (
        LeakyReluA,
        LeakyRelu,
        (normal(26, 4, 6),),
        None,
        "The slopes are kept in an integer array, which truncates 0.01 to 0.",
    ),
    (
        TemperatureSoftmaxA,
        TemperatureSoftmax,
        (normal(27, 3, 5),),
        "missing-path",
        "Only the diagonal of the softmax Jacobian is used.",
    ),
    (
        TemperatureSoftmaxB,
        TemperatureSoftmax,
        (normal(28, 4, 3),),
        "scale",
        "The division by the temperature is left out.",
    ),
    (GluA, Glu, (normal(29, 3, 8),), "shape", "The two halves are joined along the batch axis."),
    (
        HighwayA,
        Highway,
        (normal(30, 5, 4),),
        "sign",
        "The carry term enters the gate's gradient with a plus instead of a minus.",
    ),
    (
        HighwayB,
        Highway,
        (normal(31, 3, 4),),
        "transpose",
        "The square gate matrix is not transposed in the input gradient.",
    ),
    (
        SwiGluA,
        SwiGlu,
        (normal(32, 5, 4),),
        "missing-path",
        "The second branch overwrites the first one's input gradient.",
    ),
    (
        DenseA,
        Dense,
        (normal(33, 6, 4),),
        "batch-scale",
        "The bias gradient is averaged over the batch instead of summed.",
    ),
    (
        DenseB,
        Dense,
        (normal(34, 5, 4),),
        "accumulates",
        "The loop adds to a weight gradient that is never reset.",
    ),
    (
        DenseC,
        Dense,
        (normal(35, 7, 4),),
        "mutation",
        "The weights are updated inside backward, before the input gradient is computed.",
    ),
    (
        LoraA,
        Lora,
        (normal(36, 3, 6, 5),),
        "scale",
        "The factor alpha / rank is left out of the hidden gradient.",
    ),
    (
        LoraB,
        Lora,
        (normal(37, 3, 6, 5),),
        "transpose",
        "A reshape stands in for the transpose of the flattened input.",
    ),
    (
        BatchNormA,
        BatchNorm,
        (normal(38, 7, 4),),
        None,
        "The variance's gradient uses the power -1/2 instead of -3/2.",
    ),
    (
        BatchNormB,
        BatchNorm,
        (normal(39, 6, 4),),
        "order",
        "The gradients are listed as beta, gamma, and the parameters as gamma, beta.",
    ),
    (
        LayerNormA,
        LayerNorm,
        (normal(40, 4, 6),),
        None,
        "The count is the batch size, as in batch norm, instead of the number of features.",
    ),
    (
        LayerNormB,
        LayerNorm,
        (normal(41, 5, 6),),
        "wrong-cache",
        "The gain's gradient uses the raw input instead of the normalised one.",
    ),
    (
        RmsNormA,
        RmsNorm,
        (normal(42, 2, 3, 5),),
        "shape",
        "The scale's gradient is summed over the batch but not over time.",
    ),
    (
        RmsNormB,
        RmsNorm,
        (normal(43, 3, 4, 5),),
        None,
        "The radial term uses the upstream gradient without the learned scale.",
    ),
    (
        UnitLengthA,
        UnitLength,
        (normal(44, 3, 4),),
        "missing-path",
        "The length is treated as a constant.",
    ),
    (
        SquaredErrorA,
        SquaredError,
        (normal(50, 5, 3), normal(51, 5, 3)),
        "sign",
        "The minus from the derivative of target - prediction is lost.",
    ),
    (
        SquaredErrorB,
        SquaredError,
        (normal(52, 6, 4), normal(53, 6, 4)),
        "scale",
        "The divisor is the number of rows, though the mean is over all entries.",
    ),
    (
        SoftmaxCrossEntropyA,
        SoftmaxCrossEntropy,
        (normal(54, 4, 6), np.array([2, 0, 5, 2])),
        None,
        "A slice in place of arange subtracts 1 from every label's column in every row.",
    ),
    (
        SoftmaxCrossEntropyB,
        SoftmaxCrossEntropy,
        (normal(55, 5, 3), np.array([1, 0, 2, 2, 1])),
        "batch-scale",
        "The gradient of the mean loss is not divided by the batch size.",
    ),
    (
        HuberA,
        Huber,
        (normal(56, 6, 3), normal(57, 6, 3)),
        None,
        "Without the absolute value, large negative residuals count as small.",
    ),
    (
        MulticlassHingeA,
        MulticlassHinge,
        (normal(58, 6, 4), np.array([3, 1, 0, 2, 1, 3])),
        None,
        "The true class gets -1 instead of minus the number of violated margins.",
    ),
    (
        MeanDistanceA,
        MeanDistance,
        pointsWithOneHit(),
        "not-finite",
        "Backward drops the epsilon, so an exact prediction gives 0 / 0.",
    ),
    (
        ResidualA,
        Residual,
        (normal(52, 5, 4),),
        "passthrough",
        "The skip path takes the gradient from before the final ReLU's mask.",
    ),
    (
        MlpA,
        Mlp,
        (normal(53, 4, 3),),
        "wrong-cache",
        "The second tanh's backward is called in place of the first one's.",
    ),
    (
        TiedAutoencoderA,
        TiedAutoencoder,
        (normal(54, 4, 5),),
        "zero",
        "A misspelt attribute leaves the bias gradient at zero.",
    ),
    (
        FocalA,
        Focal,
        (normal(62, 5, 3), (normal(63, 5, 3) > 0).astype(float)),
        "missing-path",
        "The focusing weight is treated as a constant.",
    ),
]
