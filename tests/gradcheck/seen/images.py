"""Student mistakes in convolutions, pooling, upsampling and other layers for images."""

import numpy as np

import nnlib
from nnlib import BaseLayer


def randn(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def im2col(x, k):
    n, c, h, w = x.shape
    oh, ow = h - k + 1, w - k + 1
    cols = np.zeros((n, oh, ow, c, k, k))
    for u in range(k):
        for v in range(k):
            cols[..., u, v] = x[:, :, u : u + oh, v : v + ow].transpose(0, 2, 3, 1)
    return cols.reshape(n * oh * ow, -1)


class LoopConv(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(30)
        self.w, self.b = 0.3 * rng.normal(size=(3, 2, 3, 3)), 0.1 * rng.normal(size=3)
        self.dw, self.db = np.zeros_like(self.w), np.zeros_like(self.b)

    def forward(self, x):
        N, _, H, W = x.shape
        self.xp = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
        out = np.zeros((N, 3, H, W))
        for n, f, i, j in np.ndindex(out.shape):
            out[n, f, i, j] = np.sum(self.xp[n, :, i : i + 3, j : j + 3] * self.w[f]) + self.b[f]
        return out

    def backward(self, dout):
        dxp = np.zeros_like(self.xp)
        self.dw = np.zeros_like(self.w)
        self.db = dout.sum(axis=(0, 2, 3))
        for n, f, i, j in np.ndindex(dout.shape):
            g = dout[n, f, i, j]
            self.dw[f] += g * self.xp[n, :, i : i + 3, j : j + 3]
            dxp[n, :, i : i + 3, j : j + 3] += g * self.w[f]
        return dxp[:, :, 1:-1, 1:-1]

    def getParameters(self):
        return [self.w, self.b]

    def getGradients(self):
        return [self.dw, self.db]


class LoopConvOverwrites(LoopConv):
    def backward(self, dout):
        dxp = np.zeros_like(self.xp)
        self.dw = np.zeros_like(self.w)
        self.db = dout.sum(axis=(0, 2, 3))
        for n, f, i, j in np.ndindex(dout.shape):
            g = dout[n, f, i, j]
            self.dw[f] += g * self.xp[n, :, i : i + 3, j : j + 3]
            dxp[n, :, i : i + 3, j : j + 3] = g * self.w[f]  # WRONG
        return dxp[:, :, 1:-1, 1:-1]


class LoopConvKeepsPadding(LoopConv):
    def backward(self, dout):
        dxp = np.zeros_like(self.xp)
        self.dw = np.zeros_like(self.w)
        self.db = dout.sum(axis=(0, 2, 3))
        for n, f, i, j in np.ndindex(dout.shape):
            g = dout[n, f, i, j]
            self.dw[f] += g * self.xp[n, :, i : i + 3, j : j + 3]
            dxp[n, :, i : i + 3, j : j + 3] += g * self.w[f]
        return dxp  # WRONG


class LoopConvNeverCleared(LoopConv):
    def backward(self, dout):
        dxp = np.zeros_like(self.xp)
        self.db = dout.sum(axis=(0, 2, 3))  # WRONG
        for n, f, i, j in np.ndindex(dout.shape):
            g = dout[n, f, i, j]
            self.dw[f] += g * self.xp[n, :, i : i + 3, j : j + 3]
            dxp[n, :, i : i + 3, j : j + 3] += g * self.w[f]
        return dxp[:, :, 1:-1, 1:-1]


class LoopConvFlips(LoopConv):
    def backward(self, dout):
        dxp = np.zeros_like(self.xp)
        self.dw = np.zeros_like(self.w)
        self.db = dout.sum(axis=(0, 2, 3))
        for n, f, i, j in np.ndindex(dout.shape):
            g = dout[n, f, i, j]
            self.dw[f] += g * self.xp[n, :, i : i + 3, j : j + 3]
            dxp[n, :, i : i + 3, j : j + 3] += g * self.w[f, :, ::-1, ::-1]  # WRONG
        return dxp[:, :, 1:-1, 1:-1]


class ColConv(BaseLayer):
    def __init__(self):
        super().__init__()
        self.kernel = 0.4 * np.random.default_rng(31).normal(size=(3, 2, 2, 2))
        self.bias = np.zeros(3)
        self.grad_kernel, self.grad_bias = np.zeros_like(self.kernel), np.zeros(3)

    def forward(self, x):
        n, _, h, w = x.shape
        cols = im2col(x, 2)
        self.cache = (x.shape, cols)
        out = cols @ self.kernel.reshape(3, -1).T + self.bias
        return out.reshape(n, h - 1, w - 1, 3).transpose(0, 3, 1, 2)

    def backward(self, grad_out):
        (n, c, h, w), cols = self.cache
        flat = grad_out.transpose(0, 2, 3, 1).reshape(-1, 3)
        self.grad_kernel = (flat.T @ cols).reshape(self.kernel.shape)
        self.grad_bias = flat.sum(axis=0)
        dcols = (flat @ self.kernel.reshape(3, -1)).reshape(n, h - 1, w - 1, c, 2, 2)
        grad_in = np.zeros((n, c, h, w))
        for u, v in np.ndindex(2, 2):
            grad_in[:, :, u : u + h - 1, v : v + w - 1] += dcols[..., u, v].transpose(0, 3, 1, 2)
        return grad_in

    def getParameters(self):
        return [self.kernel, self.bias]

    def getGradients(self):
        return [self.grad_kernel, self.grad_bias]


class ColConvBareReshape(ColConv):
    def backward(self, grad_out):
        (n, c, h, w), cols = self.cache
        flat = grad_out.reshape(-1, 3)  # WRONG
        self.grad_kernel = (flat.T @ cols).reshape(self.kernel.shape)
        self.grad_bias = flat.sum(axis=0)
        dcols = (flat @ self.kernel.reshape(3, -1)).reshape(n, h - 1, w - 1, c, 2, 2)
        grad_in = np.zeros((n, c, h, w))
        for u, v in np.ndindex(2, 2):
            grad_in[:, :, u : u + h - 1, v : v + w - 1] += dcols[..., u, v].transpose(0, 3, 1, 2)
        return grad_in


class ColConvKernelLayout(ColConv):
    def backward(self, grad_out):
        (n, c, h, w), cols = self.cache
        flat = grad_out.transpose(0, 2, 3, 1).reshape(-1, 3)
        self.grad_kernel = (cols.T @ flat).reshape(self.kernel.shape)  # WRONG
        self.grad_bias = flat.sum(axis=0)
        dcols = (flat @ self.kernel.reshape(3, -1)).reshape(n, h - 1, w - 1, c, 2, 2)
        grad_in = np.zeros((n, c, h, w))
        for u, v in np.ndindex(2, 2):
            grad_in[:, :, u : u + h - 1, v : v + w - 1] += dcols[..., u, v].transpose(0, 3, 1, 2)
        return grad_in


class ColConvLocalBias(ColConv):
    def backward(self, grad_out):
        (n, c, h, w), cols = self.cache
        flat = grad_out.transpose(0, 2, 3, 1).reshape(-1, 3)
        self.grad_kernel = (flat.T @ cols).reshape(self.kernel.shape)
        self.grad_b = flat.sum(axis=0)  # WRONG
        dcols = (flat @ self.kernel.reshape(3, -1)).reshape(n, h - 1, w - 1, c, 2, 2)
        grad_in = np.zeros((n, c, h, w))
        for u, v in np.ndindex(2, 2):
            grad_in[:, :, u : u + h - 1, v : v + w - 1] += dcols[..., u, v].transpose(0, 3, 1, 2)
        return grad_in


class StridedConv(BaseLayer):
    def __init__(self):
        super().__init__()
        self.stride = 2
        self.K = 0.3 * np.random.default_rng(32).normal(size=(2, 2, 3, 3))
        self.dK = np.zeros_like(self.K)

    def forward(self, X):
        self.X, s = X, self.stride
        Y = np.zeros((len(X), 2, (X.shape[2] - 3) // s + 1, (X.shape[3] - 3) // s + 1))
        for i in range(Y.shape[2]):
            for j in range(Y.shape[3]):
                patch = X[:, :, i * s : i * s + 3, j * s : j * s + 3]
                Y[:, :, i, j] = np.einsum("ncuv,fcuv->nf", patch, self.K)
        return Y

    def backward(self, dY):
        dX = np.zeros_like(self.X)
        self.dK.fill(0)
        for i in range(dY.shape[2]):
            for j in range(dY.shape[3]):
                r, c = i * self.stride, j * self.stride
                g = dY[:, :, i, j]
                self.dK += np.einsum("nf,ncuv->fcuv", g, self.X[:, :, r : r + 3, c : c + 3])
                dX[:, :, r : r + 3, c : c + 3] += np.einsum("nf,fcuv->ncuv", g, self.K)
        return dX

    def getParameters(self):
        return [self.K]

    def getGradients(self):
        return [self.dK]


class StridedConvNoStride(StridedConv):
    def backward(self, dY):
        dX = np.zeros_like(self.X)
        self.dK.fill(0)
        for i in range(dY.shape[2]):
            for j in range(dY.shape[3]):
                r, c = i, j  # WRONG
                g = dY[:, :, i, j]
                self.dK += np.einsum("nf,ncuv->fcuv", g, self.X[:, :, r : r + 3, c : c + 3])
                dX[:, :, r : r + 3, c : c + 3] += np.einsum("nf,fcuv->ncuv", g, self.K)
        return dX


class StridedConvSquare(StridedConv):
    def backward(self, dY):
        dX = np.zeros_like(self.X)
        self.dK.fill(0)
        for i in range(dY.shape[2]):
            for j in range(dY.shape[2]):  # WRONG
                r, c = i * self.stride, j * self.stride
                g = dY[:, :, i, j]
                self.dK += np.einsum("nf,ncuv->fcuv", g, self.X[:, :, r : r + 3, c : c + 3])
                dX[:, :, r : r + 3, c : c + 3] += np.einsum("nf,fcuv->ncuv", g, self.K)
        return dX


class Conv1d(BaseLayer):
    def __init__(self):
        super().__init__()
        self.taps = np.random.default_rng(33).normal(size=3)
        self.dtaps = np.zeros(3)

    def forward(self, signal):
        self.signal = signal
        return np.array([np.correlate(row, self.taps, "valid") for row in signal])

    def backward(self, delta):
        self.dtaps = np.zeros(3)
        result = np.zeros_like(self.signal)
        for n in range(len(delta)):
            self.dtaps += np.correlate(self.signal[n], delta[n], "valid")
            result[n] = np.convolve(delta[n], self.taps, "full")
        return result

    def getParameters(self):
        return [self.taps]

    def getGradients(self):
        return [self.dtaps]


class Conv1dUnflipped(Conv1d):
    def backward(self, delta):
        self.dtaps = np.zeros(3)
        result = np.zeros_like(self.signal)
        for n in range(len(delta)):
            self.dtaps += np.correlate(self.signal[n], delta[n], "valid")
            result[n] = np.correlate(delta[n], self.taps, "full")  # WRONG
        return result


class Conv1dLastSample(Conv1d):
    def backward(self, delta):
        self.dtaps = np.zeros(3)
        result = np.zeros_like(self.signal)
        for n in range(len(delta)):
            self.dtaps = np.correlate(self.signal[n], delta[n], "valid")  # WRONG
            result[n] = np.convolve(delta[n], self.taps, "full")
        return result


class Deconv(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(34)
        self.weight, self.bias = 0.4 * rng.normal(size=(2, 2, 3, 3)), rng.normal(size=2)
        self.gw, self.gb = np.zeros_like(self.weight), np.zeros(2)

    def forward(self, x):
        self.x = x
        b, _, h, w = x.shape
        y = np.zeros((b, 2, 2 * h + 1, 2 * w + 1))
        for p, q in np.ndindex(h, w):
            stamp = np.einsum("bi,iouv->bouv", x[:, :, p, q], self.weight)
            y[:, :, 2 * p : 2 * p + 3, 2 * q : 2 * q + 3] += stamp
        return y + self.bias[:, None, None]

    def backward(self, gy):
        gx = np.zeros_like(self.x)
        self.gw = np.zeros_like(self.weight)
        self.gb = gy.sum(axis=(0, 2, 3))
        for p, q in np.ndindex(gx.shape[2:]):
            window = gy[:, :, 2 * p : 2 * p + 3, 2 * q : 2 * q + 3]
            gx[:, :, p, q] = np.einsum("bouv,iouv->bi", window, self.weight)
            self.gw += np.einsum("bi,bouv->iouv", self.x[:, :, p, q], window)
        return gx

    def getParameters(self):
        return [self.weight, self.bias]

    def getGradients(self):
        return [self.gw, self.gb]


class DeconvChannelOrder(Deconv):
    def backward(self, gy):
        gx = np.zeros_like(self.x)
        self.gw = np.zeros_like(self.weight)
        self.gb = gy.sum(axis=(0, 2, 3))
        for p, q in np.ndindex(gx.shape[2:]):
            window = gy[:, :, 2 * p : 2 * p + 3, 2 * q : 2 * q + 3]
            gx[:, :, p, q] = np.einsum("bouv,iouv->bi", window, self.weight)
            self.gw += np.einsum("bi,bouv->oiuv", self.x[:, :, p, q], window)  # WRONG
        return gx


class DeconvBiasMean(Deconv):
    def backward(self, gy):
        gx = np.zeros_like(self.x)
        self.gw = np.zeros_like(self.weight)
        self.gb = gy.mean(axis=(2, 3)).sum(axis=0)  # WRONG
        for p, q in np.ndindex(gx.shape[2:]):
            window = gy[:, :, 2 * p : 2 * p + 3, 2 * q : 2 * q + 3]
            gx[:, :, p, q] = np.einsum("bouv,iouv->bi", window, self.weight)
            self.gw += np.einsum("bi,bouv->iouv", self.x[:, :, p, q], window)
        return gx


class MaxPool(BaseLayer):
    """Windows of 3 by 3 at a stride of 2."""

    def forward(self, x):
        self.x = x
        views = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(2, 3))
        return views[:, :, ::2, ::2].max(axis=(4, 5))

    def backward(self, dy):
        dx = np.zeros_like(self.x)
        for n, c, i, j in np.ndindex(dy.shape):
            window = self.x[n, c, 2 * i : 2 * i + 3, 2 * j : 2 * j + 3]
            a, b = np.unravel_index(window.argmax(), window.shape)
            dx[n, c, 2 * i + a, 2 * j + b] += dy[n, c, i, j]
        return dx


class MaxPoolAssigns(MaxPool):
    def backward(self, dy):
        dx = np.zeros_like(self.x)
        for n, c, i, j in np.ndindex(dy.shape):
            window = self.x[n, c, 2 * i : 2 * i + 3, 2 * j : 2 * j + 3]
            a, b = np.unravel_index(window.argmax(), window.shape)
            dx[n, c, 2 * i + a, 2 * j + b] = dy[n, c, i, j]  # WRONG
        return dx


class MaxPoolNoOffset(MaxPool):
    def backward(self, dy):
        dx = np.zeros_like(self.x)
        for n, c, i, j in np.ndindex(dy.shape):
            window = self.x[n, c, 2 * i : 2 * i + 3, 2 * j : 2 * j + 3]
            a, b = np.unravel_index(window.argmax(), window.shape)
            dx[n, c, a, b] += dy[n, c, i, j]  # WRONG
        return dx


class MaskPool(BaseLayer):
    def forward(self, img):
        n, c, h, w = img.shape
        self.shape = img.shape
        self.blocks = img.reshape(n, c, h // 2, 2, w // 2, 2)
        return self.blocks.max(axis=(3, 5))

    def backward(self, up):
        mask = self.blocks == self.blocks.max(axis=(3, 5), keepdims=True)
        share = mask / mask.sum(axis=(3, 5), keepdims=True)
        return (share * up[:, :, :, None, :, None]).reshape(self.shape)


class MaskPoolTies(MaskPool):
    def backward(self, up):
        mask = self.blocks == self.blocks.max(axis=(3, 5), keepdims=True)
        share = mask.astype(float)  # WRONG
        return (share * up[:, :, :, None, :, None]).reshape(self.shape)


class AvgPool(BaseLayer):
    size = 2

    def forward(self, x):
        n, c, h, w = x.shape
        k = self.size
        return x.reshape(n, c, h // k, k, w // k, k).mean(axis=(3, 5))

    def backward(self, dy):
        k = self.size
        spread = dy.repeat(k, axis=2).repeat(k, axis=3)
        return spread / (k * k)


class AvgPoolSide(AvgPool):
    def backward(self, dy):
        k = self.size
        spread = dy.repeat(k, axis=2).repeat(k, axis=3)
        return spread / k  # WRONG


class AvgPoolTiles(AvgPool):
    def backward(self, dy):
        k = self.size
        spread = np.tile(dy, (1, 1, k, k))  # WRONG
        return spread / (k * k)


class Upsample(BaseLayer):
    def forward(self, x):
        return x.repeat(2, axis=2).repeat(2, axis=3)

    def backward(self, g):
        n, c, h, w = g.shape
        return g.reshape(n, c, h // 2, 2, w // 2, 2).sum(axis=(3, 5))


class UpsampleCorner(Upsample):
    def backward(self, g):
        return g[:, :, ::2, ::2]  # WRONG


class UpsampleMean(Upsample):
    def backward(self, g):
        n, c, h, w = g.shape
        return g.reshape(n, c, h // 2, 2, w // 2, 2).mean(axis=(3, 5))  # WRONG


class GroupNorm(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(35)
        self.groups = 2
        self.scale = rng.uniform(0.5, 1.5, (1, 4, 1, 1))
        self.offset = 0.1 * rng.normal(size=(1, 4, 1, 1))
        self.d_scale, self.d_offset = np.zeros((1, 4, 1, 1)), np.zeros((1, 4, 1, 1))

    def forward(self, x):
        grouped = x.reshape(len(x), self.groups, -1)
        var = grouped.var(axis=2, keepdims=True) + 1e-5
        z = (grouped - grouped.mean(axis=2, keepdims=True)) / np.sqrt(var)
        self.memo = (z, var)
        return z.reshape(x.shape) * self.scale + self.offset

    def backward(self, dy):
        z, var = self.memo
        self.d_scale = (dy * z.reshape(dy.shape)).sum(axis=(0, 2, 3), keepdims=True)
        self.d_offset = dy.sum(axis=(0, 2, 3), keepdims=True)
        dz = (dy * self.scale).reshape(z.shape)
        dx = dz - dz.mean(axis=2, keepdims=True) - z * (dz * z).mean(axis=2, keepdims=True)
        return (dx / np.sqrt(var)).reshape(dy.shape)

    def getParameters(self):
        return [self.scale, self.offset]

    def getGradients(self):
        return [self.d_scale, self.d_offset]


class GroupNormVariance(GroupNorm):
    def backward(self, dy):
        z, var = self.memo
        self.d_scale = (dy * z.reshape(dy.shape)).sum(axis=(0, 2, 3), keepdims=True)
        self.d_offset = dy.sum(axis=(0, 2, 3), keepdims=True)
        dz = (dy * self.scale).reshape(z.shape)
        dx = dz - dz.mean(axis=2, keepdims=True) - z * (dz * z).mean(axis=2, keepdims=True)
        return (dx / var).reshape(dy.shape)  # WRONG


class GroupNormNoScale(GroupNorm):
    def backward(self, dy):
        z, var = self.memo
        self.d_scale = (dy * z.reshape(dy.shape)).sum(axis=(0, 2, 3), keepdims=True)
        self.d_offset = dy.sum(axis=(0, 2, 3), keepdims=True)
        dz = dy.reshape(z.shape)  # WRONG
        dx = dz - dz.mean(axis=2, keepdims=True) - z * (dz * z).mean(axis=2, keepdims=True)
        return (dx / np.sqrt(var)).reshape(dy.shape)


class SqueezeExcite(BaseLayer):
    def __init__(self):
        super().__init__()
        self.fc = nnlib.LinearLayer(4, 4, randomSeed=0)
        self.squash = nnlib.SigmoidLayer()

    def forward(self, x):
        self.x = x
        self.gate = self.squash.forward(self.fc.forward(x.mean(axis=(2, 3))))
        return x * self.gate[:, :, None, None]

    def backward(self, dy):
        dgate = (dy * self.x).sum(axis=(2, 3))
        dmean = self.fc.backward(self.squash.backward(dgate))
        dx = dy * self.gate[:, :, None, None]
        dx += dmean[:, :, None, None] / (dy.shape[2] * dy.shape[3])
        return dx

    def getParameters(self):
        return self.fc.getParameters()

    def getGradients(self):
        return self.fc.getGradients()


class SqueezeExciteNoArea(SqueezeExcite):
    def backward(self, dy):
        dgate = (dy * self.x).sum(axis=(2, 3))
        dmean = self.fc.backward(self.squash.backward(dgate))
        dx = dy * self.gate[:, :, None, None]
        dx += dmean[:, :, None, None]  # WRONG
        return dx


CASES = [
    (
        LoopConvOverwrites,
        LoopConv,
        (randn(1, 2, 2, 4, 5),),
        "repeated-index",
        "Overlapping windows overwrite each other's input gradient.",
    ),
    (
        LoopConvKeepsPadding,
        LoopConv,
        (randn(1, 2, 2, 4, 5),),
        "shape",
        "The padding is not cut off the input gradient.",
    ),
    (
        LoopConvNeverCleared,
        LoopConv,
        (randn(1, 2, 2, 4, 5),),
        "accumulates",
        "The kernel gradient is not cleared before the loop adds to it.",
    ),
    (
        LoopConvFlips,
        LoopConv,
        (randn(1, 2, 2, 4, 5),),
        None,
        "The kernel is rotated, though scattering needs no rotation.",
    ),
    (
        ColConvBareReshape,
        ColConv,
        (randn(2, 2, 2, 4, 4),),
        "transpose",
        "The gradient is flattened without moving the channels last.",
    ),
    (
        ColConvKernelLayout,
        ColConv,
        (randn(2, 2, 2, 4, 4),),
        "transpose",
        "The kernel gradient is reshaped from its transpose.",
    ),
    (
        ColConvLocalBias,
        ColConv,
        (randn(2, 2, 2, 4, 4),),
        "zero",
        "The bias gradient goes to a misspelt attribute.",
    ),
    (
        StridedConvNoStride,
        StridedConv,
        (randn(3, 2, 2, 5, 7),),
        None,
        "Backward places its windows as if the stride were one.",
    ),
    (
        StridedConvSquare,
        StridedConv,
        (randn(3, 2, 2, 5, 7),),
        "shape",
        "The column loop runs over the height, so the last column is missed.",
    ),
    (
        Conv1dUnflipped,
        Conv1d,
        (randn(4, 3, 9),),
        None,
        "The input gradient correlates with the taps instead of convolving.",
    ),
    (
        Conv1dLastSample,
        Conv1d,
        (randn(4, 3, 9),),
        "missing-path",
        "Each sample overwrites the tap gradient, so only the last counts.",
    ),
    (
        DeconvChannelOrder,
        Deconv,
        (randn(5, 2, 2, 3, 3),),
        "transpose",
        "The kernel gradient is laid out (out, in), as in a convolution.",
    ),
    (
        DeconvBiasMean,
        Deconv,
        (randn(5, 2, 2, 3, 3),),
        "scale",
        "The bias gradient is averaged over the pixels instead of summed.",
    ),
    (
        MaxPoolAssigns,
        MaxPool,
        (randn(6, 2, 2, 5, 5),),
        "repeated-index",
        "A pixel that wins several windows keeps only the last gradient.",
    ),
    (
        MaxPoolNoOffset,
        MaxPool,
        (randn(6, 2, 2, 5, 5),),
        None,
        "The position within the window is used as a position in the image.",
    ),
    (
        MaskPoolTies,
        MaskPool,
        (np.random.default_rng(7).integers(0, 6, (2, 1, 4, 4)) / 5,),
        "ties",
        "Every pixel that equals the maximum gets the whole gradient.",
    ),
    (
        AvgPoolSide,
        AvgPool,
        (randn(8, 3, 2, 4, 4),),
        "scale",
        "The gradient is divided by the window's side instead of its area.",
    ),
    (
        AvgPoolTiles,
        AvgPool,
        (randn(8, 3, 2, 4, 4),),
        None,
        "The gradient is tiled where each entry should be repeated.",
    ),
    (
        UpsampleCorner,
        Upsample,
        (randn(9, 2, 2, 3, 3),),
        "missing-path",
        "Only one of the four copies of a pixel sends its gradient back.",
    ),
    (
        UpsampleMean,
        Upsample,
        (randn(9, 2, 2, 3, 3),),
        "scale",
        "The gradients of the four copies are averaged instead of summed.",
    ),
    (
        GroupNormVariance,
        GroupNorm,
        (randn(10, 2, 4, 3, 3),),
        "wrong-cache",
        "The kept variance is used as if it were the standard deviation.",
    ),
    (
        GroupNormNoScale,
        GroupNorm,
        (randn(10, 2, 4, 3, 3),),
        "passthrough",
        "The learned scale is left out of the input gradient.",
    ),
    (
        SqueezeExciteNoArea,
        SqueezeExcite,
        (randn(11, 2, 4, 3, 3),),
        "scale",
        "The path through the global mean is not divided by the area.",
    ),
]
