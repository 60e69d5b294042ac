"""Mistakes that students make in hand-written backward passes on sequences and images."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import nnlib


def randn(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z, axis=-1):
    e = np.exp(z - z.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


class Conv2d(nnlib.BaseLayer):
    def __init__(self):
        self.w, self.b = 0.4 * randn(1, 4, 3, 3, 3), 0.1 * randn(2, 4)
        self.dw, self.db = np.zeros_like(self.w), np.zeros_like(self.b)
        self.stride, self.pad = 2, 1

    def forward(self, x):
        N, _, H, W = x.shape
        F, _, HH, WW = self.w.shape
        s, p = self.stride, self.pad
        xPad = np.pad(x, ((0, 0), (0, 0), (p, p), (p, p)))
        out = np.zeros((N, F, (H + 2 * p - HH) // s + 1, (W + 2 * p - WW) // s + 1))
        for i in range(out.shape[2]):
            for j in range(out.shape[3]):
                window = xPad[:, :, i * s : i * s + HH, j * s : j * s + WW]
                out[:, :, i, j] = np.tensordot(window, self.w, ([1, 2, 3], [1, 2, 3])) + self.b
        self.cache = (x, xPad)
        return out

    def backward(self, dout):
        x, xPad = self.cache
        H, W = x.shape[2:]
        HH, WW = self.w.shape[2:]
        s, p = self.stride, self.pad
        dxPad = np.zeros_like(xPad)
        self.dw = np.zeros_like(self.w)
        self.db = dout.sum(axis=(0, 2, 3))
        for i in range(dout.shape[2]):
            for j in range(dout.shape[3]):
                top, left = i * s, j * s
                g = dout[:, :, i, j]
                window = xPad[:, :, top : top + HH, left : left + WW]
                self.dw += np.tensordot(g.T, window, 1)
                dxPad[:, :, top : top + HH, left : left + WW] += np.tensordot(g, self.w, 1)
        return dxPad[:, :, p : p + H, p : p + W]

    def getParameters(self):
        return [self.w, self.b]

    def getGradients(self):
        return [self.dw, self.db]


class Conv1d(nnlib.BaseLayer):
    def __init__(self):
        self.kernel, self.bias = 0.5 * randn(3, 4, 2, 3), 0.1 * randn(4, 4)
        self.kernelGrad, self.biasGrad = np.zeros_like(self.kernel), np.zeros_like(self.bias)

    def forward(self, signal):
        self.windows = sliding_window_view(signal, self.kernel.shape[2], axis=2)
        return np.einsum("bctk,ock->bot", self.windows, self.kernel) + self.bias[:, None]

    def backward(self, outputGradient):
        size = self.kernel.shape[2]
        self.kernelGrad = np.einsum("bctk,bot->ock", self.windows, outputGradient)
        self.biasGrad = outputGradient.sum(axis=2).sum(axis=0)
        padded = np.pad(outputGradient, ((0, 0), (0, 0), (size - 1, size - 1)))
        gradWindows = sliding_window_view(padded, size, axis=2)
        return np.einsum("botk,ock->bct", gradWindows, self.kernel[:, :, ::-1])

    def getParameters(self):
        return [self.kernel, self.bias]

    def getGradients(self):
        return [self.kernelGrad, self.biasGrad]


class Im2colConv(nnlib.BaseLayer):
    def __init__(self):
        self.filters = 0.5 * randn(5, 3, 2, 2, 2)
        self.dFilters = np.zeros_like(self.filters)

    def im2col(self, images):
        patches = sliding_window_view(images, (2, 2), axis=(2, 3))
        return patches.transpose(0, 2, 3, 1, 4, 5).reshape(-1, self.filters[0].size)

    def col2im(self, cols):
        n, c, h, w = self.shape
        patches = cols.reshape(n, h - 1, w - 1, c, 2, 2)
        images = np.zeros(self.shape)
        for row, col in np.ndindex(h - 1, w - 1):
            images[:, :, row : row + 2, col : col + 2] += patches[:, row, col]
        return images

    def forward(self, images):
        n, _, h, w = self.shape = images.shape
        self.cols = self.im2col(images)
        flat = self.cols @ self.filters.reshape(len(self.filters), -1).T
        return flat.reshape(n, h - 1, w - 1, -1).transpose(0, 3, 1, 2)

    def backward(self, grad):
        numFilters = len(self.filters)
        flat = grad.transpose(0, 2, 3, 1).reshape(-1, numFilters)
        self.dFilters = (flat.T @ self.cols).reshape(self.filters.shape)
        return self.col2im(flat @ self.filters.reshape(numFilters, -1))

    def getParameters(self):
        return [self.filters]

    def getGradients(self):
        return [self.dFilters]


class MaxPool2d(nnlib.BaseLayer):
    def forward(self, aPrev):
        m, nH, nW, nC = aPrev.shape
        self.aPrev = aPrev
        return aPrev.reshape(m, nH // 2, 2, nW // 2, 2, nC).max(axis=(2, 4))

    def backward(self, dA):
        dAPrev = np.zeros(self.aPrev.shape)
        for i, h, w, c in np.ndindex(dA.shape):
            vert, horiz = slice(2 * h, 2 * h + 2), slice(2 * w, 2 * w + 2)
            aSlice = self.aPrev[i, vert, horiz, c]
            mask = aSlice == np.max(aSlice)
            dAPrev[i, vert, horiz, c] += mask / mask.sum() * dA[i, h, w, c]
        return dAPrev


class MaxOverTime(nnlib.BaseLayer):
    def forward(self, states):
        self.states = states
        self.pooled = states.max(axis=1)
        return self.pooled

    def backward(self, dPooled):
        winners = (self.states == self.pooled[:, None, :]).astype(float)
        share = dPooled / winners.sum(axis=1)
        return winners * share[:, None, :]


class AvgPool2d(nnlib.BaseLayer):
    poolSize = 2

    def forward(self, x):
        n, c, h, w = x.shape
        k = self.poolSize
        return x.reshape(n, c, h // k, k, w // k, k).mean(axis=(3, 5))

    def backward(self, dy):
        spread = dy.repeat(self.poolSize, axis=2).repeat(self.poolSize, axis=3)
        return spread / self.poolSize**2


class ReflectPad1d(nnlib.BaseLayer):
    width = 2

    def forward(self, x):
        return np.pad(x, ((0, 0), (0, 0), (self.width, self.width)), mode="reflect")

    def backward(self, gradOut):
        p = self.width
        gradIn = gradOut[..., p:-p].copy()
        gradIn[..., 1 : p + 1] += gradOut[..., :p][..., ::-1]
        gradIn[..., -p - 1 : -1] += gradOut[..., -p:][..., ::-1]
        return gradIn


class Upsample2d(nnlib.BaseLayer):
    factor = 2

    def forward(self, image):
        self.inShape = image.shape
        return image.repeat(self.factor, axis=2).repeat(self.factor, axis=3)

    def backward(self, delta):
        n, c, h, w = self.inShape
        f = self.factor
        return delta.reshape(n, c, h, f, w, f).sum(axis=(3, 5))


class Embedding(nnlib.BaseLayer):
    def __init__(self):
        self.table = randn(6, 7, 3)
        self.tableGrad = np.zeros_like(self.table)

    def forward(self, tokenIds):
        self.tokenIds = tokenIds
        return self.table[tokenIds]

    def backward(self, outputGradient):
        self.tableGrad.fill(0.0)
        np.add.at(self.tableGrad, self.tokenIds, outputGradient)
        return None

    def getParameters(self):
        return [self.table]

    def getGradients(self):
        return [self.tableGrad]


class LearnedPositions(nnlib.BaseLayer):
    def __init__(self):
        self.positions = 0.1 * randn(7, 8, 4)
        self.dPositions = np.zeros_like(self.positions)

    def forward(self, x):
        _, length, dModel = x.shape
        return x * np.sqrt(dModel) + self.positions[:length]

    def backward(self, dOut):
        length = dOut.shape[1]
        self.dPositions[:] = 0
        self.dPositions[:length] = dOut.sum(axis=0)
        return dOut * np.sqrt(dOut.shape[2])

    def getParameters(self):
        return [self.positions]

    def getGradients(self):
        return [self.dPositions]


class Rotary(nnlib.BaseLayer):
    def forward(self, x):
        _, steps, dim = x.shape
        angles = np.outer(np.arange(steps), 100.0 ** (-np.arange(0, dim, 2) / dim))
        self.cos, self.sin = np.cos(angles), np.sin(angles)
        x1, x2 = np.split(x, 2, axis=-1)
        return np.concatenate([x1 * self.cos - x2 * self.sin, x1 * self.sin + x2 * self.cos], -1)

    def backward(self, g):
        g1, g2 = np.split(g, 2, axis=-1)
        cos, sin = self.cos, self.sin
        return np.concatenate([g1 * cos + g2 * sin, g2 * cos - g1 * sin], -1)


class Rnn(nnlib.BaseLayer):
    def __init__(self):
        self.Wxh, self.Whh, self.bh = 0.5 * randn(8, 3, 4), 0.5 * randn(9, 4, 4), 0.1 * randn(10, 4)
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())

    def forward(self, xs):
        self.xs, self.hs = xs, {-1: np.zeros((len(xs), len(self.bh)))}
        for t in range(xs.shape[1]):
            self.hs[t] = np.tanh(xs[:, t] @ self.Wxh + self.hs[t - 1] @ self.Whh + self.bh)
        return np.stack([self.hs[t] for t in range(xs.shape[1])], axis=1)

    def backward(self, dhs):
        xs, hs = self.xs, self.hs
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs, dhNext = np.zeros_like(xs), np.zeros_like(hs[0])
        for t in reversed(range(xs.shape[1])):
            dh = dhs[:, t] + dhNext
            dRaw = (1 - hs[t] ** 2) * dh
            self.dbh += dRaw.sum(axis=0)
            self.dWxh += xs[:, t].T @ dRaw
            self.dWhh += hs[t - 1].T @ dRaw
            dxs[:, t] = dRaw @ self.Wxh.T
            dhNext = dRaw @ self.Whh.T
        return dxs

    def getParameters(self):
        return [self.Wxh, self.Whh, self.bh]

    def getGradients(self):
        return [self.dWxh, self.dWhh, self.dbh]


class Gru(nnlib.BaseLayer):
    def __init__(self):
        shapes = {
            "Wz": (3, 5),
            "Wr": (3, 5),
            "Wn": (3, 5),
            "Uz": (5, 5),
            "Ur": (5, 5),
            "Un": (5, 5),
        }
        self.params = {k: 0.5 * randn(20 + i, *s) for i, (k, s) in enumerate(shapes.items())}
        self.grads = {k: np.zeros_like(v) for k, v in self.params.items()}

    def forward(self, inputs):
        p, self.steps, outputs = self.params, [], []
        h = np.zeros((inputs.shape[1], 5))
        for x in inputs:
            z = sigmoid(x @ p["Wz"] + h @ p["Uz"])
            r = sigmoid(x @ p["Wr"] + h @ p["Ur"])
            n = np.tanh(x @ p["Wn"] + (r * h) @ p["Un"])
            self.steps.append((x, h, z, r, n))
            h = (1 - z) * n + z * h
            outputs.append(h)
        return np.array(outputs)

    def backward(self, dOutputs):
        p, dInputs, carry = self.params, [], 0.0
        g = {name: np.zeros_like(value) for name, value in p.items()}
        for t in range(len(self.steps) - 1, -1, -1):
            x, hPrev, z, r, n = self.steps[t]
            dh = dOutputs[t] + carry
            dn = dh * (1 - z) * (1 - n**2)
            dz = dh * (hPrev - n) * z * (1 - z)
            dGated = dn @ p["Un"].T
            dr = dGated * hPrev * r * (1 - r)
            for gate, d, state in (("z", dz, hPrev), ("r", dr, hPrev), ("n", dn, r * hPrev)):
                g["W" + gate] += x.T @ d
                g["U" + gate] += state.T @ d
            dInputs.append(dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T)
            carry = dh * z + dGated * r + dz @ p["Uz"].T + dr @ p["Ur"].T
        self.grads = g
        return np.array(dInputs[::-1])

    def getParameters(self):
        return list(self.params.values())

    def getGradients(self):
        return [self.grads[name] for name in self.params]


class Lstm(nnlib.BaseLayer):
    hiddenSize = 3

    def __init__(self):
        self.W, self.b = 0.6 * randn(30, 8, 12), 0.2 * randn(31, 12)
        self.dW, self.db = np.zeros_like(self.W), np.zeros_like(self.b)

    def forward(self, x):
        N, T, _ = x.shape
        h, c = np.zeros((N, self.hiddenSize)), np.zeros((N, self.hiddenSize))
        self.caches, out = [], np.zeros((N, T, self.hiddenSize))
        for t in range(T):
            concat, prevC = np.hstack([h, x[:, t]]), c
            ai, af, ao, ag = np.split(concat @ self.W + self.b, 4, axis=1)
            i, f, o, g = sigmoid(ai), sigmoid(af), sigmoid(ao), np.tanh(ag)
            c = f * prevC + i * g
            h = o * np.tanh(c)
            out[:, t] = h
            self.caches.append((concat, i, f, o, g, prevC, c))
        return out

    def stepBackward(self, dNextH, dNextC, cache):
        concat, i, f, o, g, prevC, nextC = cache
        dc = dNextC + dNextH * o * (1 - np.tanh(nextC) ** 2)
        dai = dc * g * i * (1 - i)
        daf = dc * prevC * f * (1 - f)
        dao = dNextH * np.tanh(nextC) * o * (1 - o)
        dag = dc * i * (1 - g**2)
        da = np.hstack([dai, daf, dao, dag])
        dPrevH, dx = np.split(da @ self.W.T, [self.hiddenSize], axis=1)
        return dx, dPrevH, dc * f, concat.T @ da, da.sum(axis=0)

    def backward(self, dh):
        self.dW, self.db = np.zeros_like(self.W), np.zeros_like(self.b)
        dPrevH, dPrevC, dxs = np.zeros_like(dh[:, 0]), np.zeros_like(dh[:, 0]), []
        for t in reversed(range(dh.shape[1])):
            total = dh[:, t] + dPrevH
            dx, dPrevH, dPrevC, dW, db = self.stepBackward(total, dPrevC, self.caches[t])
            self.dW += dW
            self.db += db
            dxs.insert(0, dx)
        return np.stack(dxs, axis=1)

    def getParameters(self):
        return [self.W, self.b]

    def getGradients(self):
        return [self.dW, self.db]


class SelfAttention(nnlib.BaseLayer):
    def __init__(self):
        self.wQ, self.wK, self.wV = (0.5 * randn(40 + i, 5, 3) for i in range(3))
        self.dwQ, self.dwK, self.dwV = (np.zeros((5, 3)) for _ in range(3))

    def forward(self, x):
        q, k, v = x @ self.wQ, x @ self.wK, x @ self.wV
        attn = softmax(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1]))
        self.saved = {"x": x, "q": q, "k": k, "v": v, "attn": attn}
        return attn @ v

    def backward(self, dContext):
        x, q, k, v, attn = (self.saved[name] for name in ("x", "q", "k", "v", "attn"))
        dV = attn.swapaxes(1, 2) @ dContext
        dAttn = dContext @ v.swapaxes(1, 2)
        dScores = attn * (dAttn - (dAttn * attn).sum(axis=-1, keepdims=True))
        dQ = dScores @ k / np.sqrt(q.shape[-1])
        dK = dScores.swapaxes(1, 2) @ q / np.sqrt(q.shape[-1])
        self.dwQ, self.dwK, self.dwV = (np.einsum("btd,bte->de", x, d) for d in (dQ, dK, dV))
        return dQ @ self.wQ.T + dK @ self.wK.T + dV @ self.wV.T

    def getParameters(self):
        return [self.wQ, self.wK, self.wV]

    def getGradients(self):
        return [self.dwQ, self.dwK, self.dwV]


class CausalMultiHead(nnlib.BaseLayer):
    nHead = 2

    def __init__(self):
        self.wQkv, self.wProj = 0.4 * randn(50, 8, 24), 0.4 * randn(51, 8, 8)
        self.gQkv, self.gProj = np.zeros_like(self.wQkv), np.zeros_like(self.wProj)

    def splitHeads(self, a):
        return a.reshape(*a.shape[:2], self.nHead, -1).transpose(0, 2, 1, 3)

    def mergeHeads(self, a):
        return a.transpose(0, 2, 1, 3).reshape(a.shape[0], a.shape[2], -1)

    def forward(self, x):
        T = x.shape[1]
        q, k, v = map(self.splitHeads, np.split(x @ self.wQkv, 3, axis=-1))
        logits = np.einsum("bhid,bhjd->bhij", q, k) * q.shape[-1] ** -0.5
        att = softmax(np.where(np.tri(T, dtype=bool), logits, -1e9))
        y = self.mergeHeads(att @ v)
        self.ctx = x, q, k, v, att, y
        return y @ self.wProj

    def backward(self, gOut):
        x, q, k, v, att, y = self.ctx
        self.gProj = np.einsum("btc,bte->ce", y, gOut)
        gY = self.splitHeads(gOut @ self.wProj.T)
        gAtt = np.einsum("bhid,bhjd->bhij", gY, v)
        gLogits = att * (gAtt - np.sum(att * gAtt, axis=-1, keepdims=True))
        gLogits *= q.shape[-1] ** -0.5
        gQ = np.einsum("bhij,bhjd->bhid", gLogits, k)
        gK = np.einsum("bhij,bhid->bhjd", gLogits, q)
        gV = np.einsum("bhij,bhid->bhjd", att, gY)
        gAll = np.concatenate([self.mergeHeads(g) for g in (gQ, gK, gV)], axis=-1)
        self.gQkv = np.einsum("btc,bte->ce", x, gAll)
        return gAll @ self.wQkv.T

    def getParameters(self):
        return [self.wQkv, self.wProj]

    def getGradients(self):
        return [self.gQkv, self.gProj]


class AttentionPooling(nnlib.BaseLayer):
    def __init__(self):
        self.proj, self.query = 0.6 * randn(60, 4, 3), randn(61, 3)
        self.projGrad, self.queryGrad = np.zeros_like(self.proj), np.zeros_like(self.query)

    def forward(self, memory):
        self.memory = memory
        self.energy = np.tanh(memory @ self.proj)
        self.alpha = softmax(self.energy @ self.query)
        return np.sum(self.alpha[..., None] * memory, axis=1)

    def backward(self, summaryGrad):
        alphaGrad = np.sum(self.memory * summaryGrad[:, None], axis=2)
        scoreGrad = self.alpha * (alphaGrad - np.sum(self.alpha * alphaGrad, 1, keepdims=True))
        self.queryGrad = np.tensordot(scoreGrad, self.energy, 2)
        hiddenGrad = scoreGrad[..., None] * self.query * (1 - self.energy**2)
        self.projGrad = np.tensordot(self.memory, hiddenGrad, ([0, 1], [0, 1]))
        return self.alpha[..., None] * summaryGrad[:, None] + hiddenGrad @ self.proj.T

    def getParameters(self):
        return [self.proj, self.query]

    def getGradients(self):
        return [self.projGrad, self.queryGrad]


class SpatialBatchNorm(nnlib.BaseLayer):
    def __init__(self):
        self.gamma, self.beta = 1 + 0.3 * randn(70, 3), 0.1 * randn(71, 3)
        self.dGamma, self.dBeta = np.zeros(3), np.zeros(3)

    def forward(self, x):
        self.std = np.sqrt(x.var(axis=(0, 2, 3), keepdims=True) + 1e-5)
        self.xHat = (x - x.mean(axis=(0, 2, 3), keepdims=True)) / self.std
        return self.gamma[:, None, None] * self.xHat + self.beta[:, None, None]

    def backward(self, dout):
        axes = (0, 2, 3)
        m = dout.shape[0] * dout.shape[2] * dout.shape[3]
        self.dGamma, self.dBeta = (dout * self.xHat).sum(axes), dout.sum(axes)
        dxHat = dout * self.gamma[:, None, None]
        sum1, sum2 = dxHat.sum(axes, keepdims=True), (dxHat * self.xHat).sum(axes, keepdims=True)
        return (m * dxHat - sum1 - self.xHat * sum2) / (m * self.std)

    def getParameters(self):
        return [self.gamma, self.beta]

    def getGradients(self):
        return [self.dGamma, self.dBeta]


class Conv2dAttemptA(Conv2d):
    def backward(self, dout):
        x, xPad = self.cache
        H, W = x.shape[2:]
        HH, WW = self.w.shape[2:]
        p = self.pad
        dxPad = np.zeros_like(xPad)
        self.dw = np.zeros_like(self.w)
        self.db = dout.sum(axis=(0, 2, 3))
        for i in range(dout.shape[2]):
            for j in range(dout.shape[3]):
                top, left = i, j  # WRONG
                g = dout[:, :, i, j]
                window = xPad[:, :, top : top + HH, left : left + WW]
                self.dw += np.tensordot(g.T, window, 1)
                dxPad[:, :, top : top + HH, left : left + WW] += np.tensordot(g, self.w, 1)
        return dxPad[:, :, p : p + H, p : p + W]


class Conv2dAttemptB(Conv2d):
    def backward(self, dout):
        x, xPad = self.cache
        H, W = x.shape[2:]
        HH, WW = self.w.shape[2:]
        s = self.stride
        dxPad = np.zeros_like(xPad)
        self.dw = np.zeros_like(self.w)
        self.db = dout.sum(axis=(0, 2, 3))
        for i in range(dout.shape[2]):
            for j in range(dout.shape[3]):
                top, left = i * s, j * s
                g = dout[:, :, i, j]
                window = xPad[:, :, top : top + HH, left : left + WW]
                self.dw += np.tensordot(g.T, window, 1)
                dxPad[:, :, top : top + HH, left : left + WW] += np.tensordot(g, self.w, 1)
        return dxPad[:, :, :H, :W]  # WRONG


class Conv1dAttemptA(Conv1d):
    def backward(self, outputGradient):
        size = self.kernel.shape[2]
        self.kernelGrad = np.einsum("bctk,bot->ock", self.windows, outputGradient)
        self.biasGrad = outputGradient.sum(axis=2).sum(axis=0)
        padded = np.pad(outputGradient, ((0, 0), (0, 0), (size - 1, size - 1)))
        gradWindows = sliding_window_view(padded, size, axis=2)
        return np.einsum("botk,ock->bct", gradWindows, self.kernel)  # WRONG


class Conv1dAttemptB(Conv1d):
    def backward(self, outputGradient):
        size = self.kernel.shape[2]
        self.kernelGrad = np.einsum("bctk,bot->ock", self.windows, outputGradient)
        self.biasGrad = outputGradient.sum(axis=2).mean(axis=0)  # WRONG
        padded = np.pad(outputGradient, ((0, 0), (0, 0), (size - 1, size - 1)))
        gradWindows = sliding_window_view(padded, size, axis=2)
        return np.einsum("botk,ock->bct", gradWindows, self.kernel[:, :, ::-1])


class Im2colConvAttemptA(Im2colConv):
    def col2im(self, cols):
        n, c, h, w = self.shape
        patches = cols.reshape(n, h - 1, w - 1, c, 2, 2)
        images = np.zeros(self.shape)
        for row, col in np.ndindex(h - 1, w - 1):
            images[:, :, row : row + 2, col : col + 2] = patches[:, row, col]  # WRONG
        return images


class Im2colConvAttemptB(Im2colConv):
    def backward(self, grad):
        numFilters = len(self.filters)
        flat = grad.reshape(-1, numFilters)  # WRONG
        self.dFilters = (flat.T @ self.cols).reshape(self.filters.shape)
        return self.col2im(flat @ self.filters.reshape(numFilters, -1))


class MaxPool2dAttemptA(MaxPool2d):
    def backward(self, dA):
        dAPrev = np.zeros(self.aPrev.shape)
        for i, h, w, c in np.ndindex(dA.shape):
            vert, horiz = slice(2 * h, 2 * h + 2), slice(2 * w, 2 * w + 2)
            aSlice = self.aPrev[i, vert, horiz, c]
            mask = aSlice == np.max(aSlice)
            dAPrev[i, vert, horiz, c] += mask / mask.sum() * aSlice  # WRONG
        return dAPrev


class MaxOverTimeAttemptA(MaxOverTime):
    def backward(self, dPooled):
        winners = (self.states == self.pooled[:, None, :]).astype(float)
        share = dPooled  # WRONG
        return winners * share[:, None, :]


class AvgPool2dAttemptA(AvgPool2d):
    def backward(self, dy):
        spread = dy.repeat(self.poolSize, axis=2).repeat(self.poolSize, axis=3)
        return spread / self.poolSize  # WRONG


class ReflectPad1dAttemptA(ReflectPad1d):
    def backward(self, gradOut):
        p = self.width
        gradIn = gradOut[..., p:-p].copy()
        return gradIn  # WRONG


class Upsample2dAttemptA(Upsample2d):
    def backward(self, delta):
        n, c, h, w = self.inShape
        f = self.factor
        return delta.reshape(n, c, h, w, f, f).sum(axis=(4, 5))  # WRONG


class EmbeddingAttemptA(Embedding):
    def backward(self, outputGradient):
        self.tableGrad.fill(0.0)
        self.tableGrad[self.tokenIds] += outputGradient  # WRONG
        return None


class EmbeddingAttemptB(Embedding):
    def backward(self, outputGradient):
        np.add.at(self.tableGrad, self.tokenIds, outputGradient)  # WRONG
        return None


class LearnedPositionsAttemptA(LearnedPositions):
    def backward(self, dOut):
        length = dOut.shape[1]
        self.dPositions[:] = 0
        self.dPositions[:length] = dOut.sum(axis=0)
        return dOut  # WRONG


class RotaryAttemptA(Rotary):
    def backward(self, g):
        g1, g2 = np.split(g, 2, axis=-1)
        cos, sin = self.cos, self.sin
        return np.concatenate([g1 * cos - g2 * sin, g1 * sin + g2 * cos], -1)  # WRONG


class RnnAttemptA(Rnn):
    def backward(self, dhs):
        xs, hs = self.xs, self.hs
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs, dhNext = np.zeros_like(xs), np.zeros_like(hs[0])
        for t in reversed(range(xs.shape[1])):
            dh = dhs[:, t] + dhNext
            dRaw = (1 - hs[t] ** 2) * dh
            self.dbh += dRaw.sum(axis=0)
            self.dWxh += xs[:, t].T @ dRaw
            self.dWhh += hs[t].T @ dRaw  # WRONG
            dxs[:, t] = dRaw @ self.Wxh.T
            dhNext = dRaw @ self.Whh.T
        return dxs


class RnnAttemptB(Rnn):
    def backward(self, dhs):
        xs, hs = self.xs, self.hs
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs, dhNext = np.zeros_like(xs), np.zeros_like(hs[0])
        for t in reversed(range(xs.shape[1])):
            dh = dhs[:, t] + dhNext
            dRaw = (1 - hs[t] ** 2) * dh
            self.dbh += dRaw.sum(axis=0)
            self.dWxh += xs[:, t].T @ dRaw
            self.dWhh += hs[t - 1].T @ dRaw
            dxs[:, t] = dRaw @ self.Wxh.T
            dhNext = dRaw @ self.Whh  # WRONG
        return dxs


class RnnAttemptC(Rnn):
    def backward(self, dhs):
        xs, hs = self.xs, self.hs
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs, dhNext = np.zeros_like(xs), np.zeros_like(hs[0])
        for t in reversed(range(xs.shape[1])):
            dh = dhs[:, t] + dhNext
            dRaw = (1 - np.tanh(hs[t]) ** 2) * dh  # WRONG
            self.dbh += dRaw.sum(axis=0)
            self.dWxh += xs[:, t].T @ dRaw
            self.dWhh += hs[t - 1].T @ dRaw
            dxs[:, t] = dRaw @ self.Wxh.T
            dhNext = dRaw @ self.Whh.T
        return dxs


class GruAttemptA(Gru):
    def backward(self, dOutputs):
        p, dInputs, carry = self.params, [], 0.0
        g = {name: np.zeros_like(value) for name, value in p.items()}
        for t in range(len(self.steps) - 1, -1, -1):
            x, hPrev, z, r, n = self.steps[t]
            dh = dOutputs[t] + carry
            dn = dh * (1 - z) * (1 - n**2)
            dz = dh * (hPrev - n) * z * (1 - z)
            dGated = dn @ p["Un"].T
            dr = dGated * hPrev * r * (1 - r)
            for gate, d, state in (("z", dz, hPrev), ("r", dr, hPrev), ("n", dn, r * hPrev)):
                g["W" + gate] += x.T @ d
                g["U" + gate] += state.T @ d
            dInputs.append(dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T)
            carry = dh * z + dz @ p["Uz"].T + dr @ p["Ur"].T  # WRONG
        self.grads = g
        return np.array(dInputs[::-1])


class GruAttemptB(Gru):
    def backward(self, dOutputs):
        p, dInputs, carry = self.params, [], 0.0
        g = {name: np.zeros_like(value) for name, value in p.items()}
        for t in range(len(self.steps) - 1, -1, -1):
            x, hPrev, z, r, n = self.steps[t]
            dh = dOutputs[t] + carry
            dn = dh * (1 - z) * (1 - n**2)
            dz = dh * (n - hPrev) * z * (1 - z)  # WRONG
            dGated = dn @ p["Un"].T
            dr = dGated * hPrev * r * (1 - r)
            for gate, d, state in (("z", dz, hPrev), ("r", dr, hPrev), ("n", dn, r * hPrev)):
                g["W" + gate] += x.T @ d
                g["U" + gate] += state.T @ d
            dInputs.append(dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T)
            carry = dh * z + dGated * r + dz @ p["Uz"].T + dr @ p["Ur"].T
        self.grads = g
        return np.array(dInputs[::-1])


class GruAttemptC(Gru):
    def backward(self, dOutputs):
        p, dInputs, carry = self.params, [], 0.0
        g = {name: np.zeros_like(value) for name, value in p.items()}
        for t in range(len(self.steps) - 1, -1, -1):
            x, hPrev, z, r, n = self.steps[t]
            dh = dOutputs[t] + carry
            dn = dh * (1 - z) * (1 - n**2)
            dz = dh * (hPrev - n) * z * (1 - z)
            dGated = dn @ p["Un"].T
            dr = dGated * hPrev * r * (1 - r)
            for gate, d, state in (("z", dz, hPrev), ("r", dr, hPrev), ("n", dn, r * hPrev)):
                g["W" + gate] += x.T @ d
                g["U" + gate] += state.T @ d
            dInputs.append(dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T)
            carry = dh * z + dGated * r + dz @ p["Uz"].T + dr @ p["Ur"].T
        self.grads = g
        return np.array(dInputs)  # WRONG


class LstmAttemptA(Lstm):
    def stepBackward(self, dNextH, dNextC, cache):
        concat, i, f, o, g, prevC, nextC = cache
        dc = dNextC + dNextH * o  # WRONG
        dai = dc * g * i * (1 - i)
        daf = dc * prevC * f * (1 - f)
        dao = dNextH * np.tanh(nextC) * o * (1 - o)
        dag = dc * i * (1 - g**2)
        da = np.hstack([dai, daf, dao, dag])
        dPrevH, dx = np.split(da @ self.W.T, [self.hiddenSize], axis=1)
        return dx, dPrevH, dc * f, concat.T @ da, da.sum(axis=0)


class LstmAttemptB(Lstm):
    def forward(self, x):
        N, T, _ = x.shape
        h, c = np.zeros((N, self.hiddenSize)), np.zeros((N, self.hiddenSize))
        self.caches, out = [], np.zeros((N, T, self.hiddenSize))
        for t in range(T):
            concat, prevC = np.hstack([h, x[:, t]]), c
            ai, af, ao, ag = np.split(concat @ self.W + self.b, 4, axis=1)
            i, f, o, g = sigmoid(ai), sigmoid(af), sigmoid(ao), np.tanh(ag)
            c[:] = f * prevC + i * g  # WRONG
            h = o * np.tanh(c)
            out[:, t] = h
            self.caches.append((concat, i, f, o, g, prevC, c))
        return out


class LstmAttemptC(Lstm):
    def backward(self, dh):
        self.dW, self.db = np.zeros_like(self.W), np.zeros_like(self.b)
        dPrevH, dPrevC, dxs = np.zeros_like(dh[:, 0]), np.zeros_like(dh[:, 0]), []
        for t in reversed(range(dh.shape[1])):
            total = dh[:, t] + dPrevH
            dx, dPrevH, dPrevC, dW, db = self.stepBackward(total, dPrevC, self.caches[t])
            self.dW += dW
            self.db = db  # WRONG
            dxs.insert(0, dx)
        return np.stack(dxs, axis=1)


class SelfAttentionAttemptA(SelfAttention):
    def backward(self, dContext):
        x, q, k, v, attn = (self.saved[name] for name in ("x", "q", "k", "v", "attn"))
        dV = attn.swapaxes(1, 2) @ dContext
        dAttn = dContext @ v.swapaxes(1, 2)
        dScores = dAttn * attn * (1 - attn)  # WRONG
        dQ = dScores @ k / np.sqrt(q.shape[-1])
        dK = dScores.swapaxes(1, 2) @ q / np.sqrt(q.shape[-1])
        self.dwQ, self.dwK, self.dwV = (np.einsum("btd,bte->de", x, d) for d in (dQ, dK, dV))
        return dQ @ self.wQ.T + dK @ self.wK.T + dV @ self.wV.T


class SelfAttentionAttemptB(SelfAttention):
    def backward(self, dContext):
        x, q, k, v, attn = (self.saved[name] for name in ("x", "q", "k", "v", "attn"))
        dV = attn.swapaxes(1, 2) @ dContext
        dAttn = dContext @ v.swapaxes(1, 2)
        dScores = attn * (dAttn - (dAttn * attn).sum(axis=-1, keepdims=True))
        dQ = dScores @ k / np.sqrt(q.shape[-1])
        dK = dScores @ q / np.sqrt(q.shape[-1])  # WRONG
        self.dwQ, self.dwK, self.dwV = (np.einsum("btd,bte->de", x, d) for d in (dQ, dK, dV))
        return dQ @ self.wQ.T + dK @ self.wK.T + dV @ self.wV.T


class CausalMultiHeadAttemptA(CausalMultiHead):
    def backward(self, gOut):
        x, q, k, v, att, y = self.ctx
        self.gProj = np.einsum("btc,bte->ce", y, gOut)
        gY = self.splitHeads(gOut @ self.wProj.T)
        gAtt = np.einsum("bhid,bhjd->bhij", gY, v)
        gLogits = att * (gAtt - np.sum(att * gAtt, axis=-1, keepdims=True))
        gLogits *= x.shape[-1] ** -0.5  # WRONG
        gQ = np.einsum("bhij,bhjd->bhid", gLogits, k)
        gK = np.einsum("bhij,bhid->bhjd", gLogits, q)
        gV = np.einsum("bhij,bhid->bhjd", att, gY)
        gAll = np.concatenate([self.mergeHeads(g) for g in (gQ, gK, gV)], axis=-1)
        self.gQkv = np.einsum("btc,bte->ce", x, gAll)
        return gAll @ self.wQkv.T


class CausalMultiHeadAttemptB(CausalMultiHead):
    def backward(self, gOut):
        x, q, k, v, att, y = self.ctx
        self.gProj = np.einsum("btc,bte->ce", y, gOut)
        gY = self.splitHeads(gOut @ self.wProj.T)
        gAtt = np.einsum("bhid,bhjd->bhij", gY, v)
        gLogits = att * (gAtt - np.sum(att * gAtt, axis=-1, keepdims=True))
        gLogits *= q.shape[-1] ** -0.5
        gQ = np.einsum("bhij,bhjd->bhid", gLogits, k)
        gK = np.einsum("bhij,bhid->bhjd", gLogits, q)
        gV = np.einsum("bhij,bhid->bhjd", att, gY)
        gAll = np.concatenate([g.reshape(x.shape) for g in (gQ, gK, gV)], axis=-1)  # WRONG
        self.gQkv = np.einsum("btc,bte->ce", x, gAll)
        return gAll @ self.wQkv.T


class AttentionPoolingAttemptA(AttentionPooling):
    def backward(self, summaryGrad):
        alphaGrad = np.sum(self.memory * summaryGrad[:, None], axis=2)
        scoreGrad = self.alpha * (alphaGrad - np.sum(self.alpha * alphaGrad, 1, keepdims=True))
        self.queryGrad = np.tensordot(scoreGrad, self.energy, 2)
        hiddenGrad = scoreGrad[..., None] * self.query * (1 - self.energy**2)
        self.projGrad = np.tensordot(self.memory, hiddenGrad, ([0, 1], [0, 1]))
        return self.alpha[..., None] * summaryGrad[:, None]  # WRONG


class SpatialBatchNormAttemptA(SpatialBatchNorm):
    def backward(self, dout):
        axes = (0, 2, 3)
        m = dout.shape[0]  # WRONG
        self.dGamma, self.dBeta = (dout * self.xHat).sum(axes), dout.sum(axes)
        dxHat = dout * self.gamma[:, None, None]
        sum1, sum2 = dxHat.sum(axes, keepdims=True), (dxHat * self.xHat).sum(axes, keepdims=True)
        return (m * dxHat - sum1 - self.xHat * sum2) / (m * self.std)


CASES = [
    (
        Conv2dAttemptA,
        Conv2d,
        (randn(100, 2, 3, 5, 6),),
        None,
        "The backward pass places its windows without the stride.",
    ),
    (
        Conv2dAttemptB,
        Conv2d,
        (randn(100, 2, 3, 5, 6),),
        None,
        "The padded gradient is cropped from the corner, so it is shifted by the padding.",
    ),
    (
        Conv1dAttemptA,
        Conv1d,
        (randn(101, 5, 2, 8),),
        None,
        "The kernel is not flipped in the full convolution that gives the input gradient.",
    ),
    (
        Conv1dAttemptB,
        Conv1d,
        (randn(101, 5, 2, 8),),
        "batch-scale",
        "The bias gradient is averaged over the batch instead of summed.",
    ),
    (
        Im2colConvAttemptA,
        Im2colConv,
        (randn(102, 3, 2, 5, 6),),
        "repeated-index",
        "Overlapping patches overwrite one another in col2im.",
    ),
    (
        Im2colConvAttemptB,
        Im2colConv,
        (randn(102, 3, 2, 5, 6),),
        "transpose",
        "The upstream gradient is flattened without first moving the channels last.",
    ),
    (
        MaxPool2dAttemptA,
        MaxPool2d,
        (randn(103, 2, 4, 6, 3),),
        "upstream",
        "The mask multiplies the input window instead of the upstream gradient.",
    ),
    (
        MaxOverTimeAttemptA,
        MaxOverTime,
        (np.repeat(randn(104, 2, 4, 3), [1, 1, 1, 2], axis=1),),
        "ties",
        "Every step tied for the maximum gets the whole gradient.",
    ),
    (
        AvgPool2dAttemptA,
        AvgPool2d,
        (randn(105, 2, 3, 4, 6),),
        "scale",
        "The gradient is divided by the side of the window instead of its area.",
    ),
    (
        ReflectPad1dAttemptA,
        ReflectPad1d,
        (randn(106, 2, 3, 7),),
        "missing-path",
        "The border is cropped as for zero padding, and its gradient is never folded back.",
    ),
    (
        Upsample2dAttemptA,
        Upsample2d,
        (randn(107, 2, 3, 4, 5),),
        "shape",
        "The reshape groups four consecutive entries instead of each two-by-two block.",
    ),
    (
        EmbeddingAttemptA,
        Embedding,
        (np.array([[1, 4, 1, 6], [0, 4, 2, 5]]),),
        "repeated-index",
        "A fancy-indexed += keeps only one use of a repeated token.",
    ),
    (
        EmbeddingAttemptB,
        Embedding,
        (np.array([[1, 4, 1, 6], [0, 4, 2, 5]]),),
        "accumulates",
        "The table's gradient is not cleared between calls.",
    ),
    (
        LearnedPositionsAttemptA,
        LearnedPositions,
        (randn(108, 3, 5, 4),),
        "scale",
        "The forward factor sqrt(dModel) is left out of the input gradient.",
    ),
    (
        RotaryAttemptA,
        Rotary,
        (randn(109, 2, 5, 6),),
        "sign",
        "The gradient is rotated by the forward angle instead of its opposite.",
    ),
    (
        RnnAttemptA,
        Rnn,
        (randn(110, 2, 5, 3),),
        "wrong-cache",
        "The recurrent weights' gradient uses the current state instead of the previous one.",
    ),
    (
        RnnAttemptB,
        Rnn,
        (randn(110, 2, 5, 3),),
        "transpose",
        "The square recurrent matrix is not transposed on the way back.",
    ),
    (
        RnnAttemptC,
        Rnn,
        (randn(110, 2, 5, 3),),
        "wrong-cache",
        "The slope of tanh is taken at the state, which has already been through tanh.",
    ),
    (
        GruAttemptA,
        Gru,
        (randn(111, 4, 2, 3),),
        "missing-path",
        "The previous state's gradient omits the path through the candidate.",
    ),
    (
        GruAttemptB,
        Gru,
        (randn(111, 4, 2, 3),),
        "sign",
        "The update gate's gradient follows the opposite convention from the forward pass.",
    ),
    (
        GruAttemptC,
        Gru,
        (randn(111, 4, 2, 3),),
        None,
        "The input gradients are collected from last step to first and never reversed.",
    ),
    (
        LstmAttemptA,
        Lstm,
        (randn(112, 2, 4, 5),),
        "passthrough",
        "The slope of the tanh on the cell state is missing.",
    ),
    (
        LstmAttemptB,
        Lstm,
        (randn(112, 2, 4, 5),),
        "mutation",
        "The cell state is updated in place, so every cached cell state is the last one.",
    ),
    (
        LstmAttemptC,
        Lstm,
        (randn(112, 2, 4, 5),),
        "repeated-index",
        "Each time step overwrites the bias gradient instead of adding to it.",
    ),
    (
        SelfAttentionAttemptA,
        SelfAttention,
        (randn(113, 2, 4, 5),),
        "missing-path",
        "Softmax is differentiated like a sigmoid, with only the diagonal of its Jacobian.",
    ),
    (
        SelfAttentionAttemptB,
        SelfAttention,
        (randn(113, 2, 4, 5),),
        "transpose",
        "The scores' gradient is not transposed for the keys.",
    ),
    (
        CausalMultiHeadAttemptA,
        CausalMultiHead,
        (randn(114, 3, 5, 8),),
        "scale",
        "The backward pass scales by the model's width instead of the head's.",
    ),
    (
        CausalMultiHeadAttemptB,
        CausalMultiHead,
        (randn(114, 3, 5, 8),),
        "transpose",
        "The heads are merged by a bare reshape, without swapping heads and time back.",
    ),
    (
        AttentionPoolingAttemptA,
        AttentionPooling,
        (randn(115, 2, 5, 4),),
        "missing-path",
        "The input gradient treats the attention weights as constants.",
    ),
    (
        SpatialBatchNormAttemptA,
        SpatialBatchNorm,
        (randn(116, 2, 3, 4, 5),),
        "scale",
        "The count is the batch size, as in dense batch norm, instead of N * H * W.",
    ),
]
