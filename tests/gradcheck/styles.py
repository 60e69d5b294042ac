"""Layers in other styles: caches in tuples, dicts and objects, rebound gradients, inner layers."""

from types import SimpleNamespace

import numpy as np

import nnlib as nn
from tests.gradcheck.students import Squares, Student, normal, sigmoid


class Gru(Student):
    """Parameters in a dict, a tuple of values for each step, and new gradient arrays each time."""

    def __init__(self, *mistakes, D=3, H=4):
        self.mistakes, generator = mistakes, np.random.default_rng(0)
        shapes = {"W": (D, H), "U": (H, H), "b": (H,)}
        self.p = {k + g: generator.normal(0, 0.6, s) for k, s in shapes.items() for g in "zrn"}
        self.grads = {name: np.zeros_like(value) for name, value in self.p.items()}

    def forward(self, x):
        p, h, states = self.p, np.zeros((len(x), len(self.p["Uz"]))), []
        self.steps = self.pick([], appends=getattr(self, "steps", []))
        for xt in x.swapaxes(0, 1):
            z, r = (sigmoid(xt @ p["W" + g] + h @ p["U" + g] + p["b" + g]) for g in "zr")
            n = np.tanh(xt @ p["Wn"] + (r * h) @ p["Un"] + p["bn"])
            self.steps.append((xt, h, z, r, n))
            h = z * h + (1 - z) * n
            states.append(h)
        return np.stack(states, 1)

    def backward(self, dout):
        p, carry, dx = self.p, 0, []
        if not self.makes("adds"):
            self.grads = {name: np.zeros_like(value) for name, value in p.items()}
        for t in reversed(range(dout.shape[1])):
            xt, h, z, r, n = self.steps[t]
            dh = dout[:, t] + carry
            dn = dh * (1 - z) * (1 - self.pick(n, twice=np.tanh(n)) ** 2)
            dz = dh * self.pick(h - n, backwards=n - h) * z * (1 - z)
            dr = dn @ self.pick(p["Un"].T, plain=p["Un"]) * h * r * (1 - r)
            for gate, d, state in (("z", dz, h), ("r", dr, h), ("n", dn, r * h)):
                for kind, part in (("W", xt.T @ d), ("U", state.T @ d), ("b", d.sum(0))):
                    self.grads[kind + gate] = self.pick(self.grads[kind + gate], assigns=0) + part
            dx.append(dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T)
            carry = self.pick(dh * z, noDirect=0) + dz @ p["Uz"].T + dr @ p["Ur"].T
            carry += self.pick(dn @ self.pick(p["Un"].T, plain=p["Un"]) * r, noReset=0)
            carry *= self.pick(1, noCarry=0)
        return np.stack(self.pick(dx[::-1], reversed=dx), 1)

    def getParameters(self):
        return list(self.p.values())

    def getGradients(self):
        return [self.grads[name] for name in self.pick(list(self.p), order=sorted(self.p))]


class Lstm(Student):
    """One matrix for the input and the state side by side."""

    def forward(self, x):
        h = c = np.zeros((len(x), 3))
        self.cache, states = [], []
        for t in range(x.shape[1]):
            z, before = np.hstack([x[:, t], h]), c
            *gates, u = np.split(z @ self.W, 4, axis=1)
            (i, f, o), u = map(sigmoid, gates), np.tanh(u)
            c = f * c + i * u
            h = o * np.tanh(c)
            self.cache.append({"z": z, "i": i, "f": f, "o": o, "u": u, "before": before, "c": c})
            states.append(h)
        return np.stack(states, 1)

    def backward(self, g):
        self.dW, dx, nextH, nextC = 0, [], 0, 0
        for t in reversed(range(g.shape[1])):
            z, i, f, o, u, before, c = self.cache[t].values()
            dh = g[:, t] + self.pick(nextH, noState=0)
            dc = self.pick(nextC, noCell=0) + dh * o * (1 - np.tanh(c) ** 2)
            slopes = [u * i * (1 - i), before * f * (1 - f), np.tanh(c) * o * (1 - o)]
            da = np.hstack([dc * slopes[0], dc * slopes[1], dh * slopes[2], dc * i * (1 - u**2)])
            self.dW += z.T @ da
            dz = da @ self.W.T
            dx.insert(0, dz[:, :-3])
            nextH, nextC = dz[:, -3:], dc * self.pick(f, noForget=1)
        return np.stack(dx, 1)


class Highway(Student):
    def forward(self, x):
        self.x, self.t = x, sigmoid(x @ self.A)
        return (1 - self.t) * x

    def backward(self, g):
        d = -g * self.x * self.t * (1 - self.t)
        self.dA = self.x.T @ d
        return d @ self.A.T + self.pick(g * (1 - self.t), noSkip=0, noGate=g)


class RunningSum(Student):
    def forward(self, x):
        return x.cumsum(1)

    def backward(self, g):
        return self.pick(g[:, ::-1].cumsum(1)[:, ::-1], sameWay=g.cumsum(1))


class Positions(Student):
    def forward(self, ids):
        return np.eye(6)[ids] + self.P

    def backward(self, g):
        self.dP = self.pick(g.sum(0), lastSample=g[-1])


class Turn(Student):
    """It takes batches of two only, which is no reason to suspect a square shape."""

    def forward(self, x):
        return x.mT

    def backward(self, g):
        return self.pick(g.mT, reshapes=lambda: g.reshape(2, 3, 4))


class LastState(Student):
    """A recurrent layer that returns its last state only."""

    def forward(self, x):
        self.xs, self.hs = x, {-1: np.zeros((len(x), len(self.Whh)))}
        for t in range(x.shape[1]):
            self.hs[t] = np.tanh(x[:, t] @ self.Wxh + self.hs[t - 1] @ self.Whh + self.bh)
        return self.hs[t]

    def backward(self, dh):
        self.zeroGrad()
        dx, T = np.zeros_like(self.xs), self.xs.shape[1]
        for t in self.pick(range(T)[::-1], lastOnly=[T - 1], stopsEarly=range(T - 1, 0, -1)):
            raw = dh * (1 - self.hs[t] ** 2)
            self.dWxh += self.xs[:, t].T @ raw
            self.dWhh += self.hs[t - 1].T @ raw
            self.dbh[...] = self.pick(self.dbh, assignsBias=0) + raw.sum(0)
            dx[:, t], dh = raw @ self.Wxh.T, raw @ self.Whh.T
        self.dWhh /= self.pick(1, overSteps=T)
        return dx


class RmsNorm(Student):
    def forward(self, x):
        rms = np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6)
        self.cache = x, rms, x / rms
        return self.gain * x / rms

    def backward(self, dy):
        x, rms, unit = self.cache
        self.dgain = (dy * self.pick(unit, raw=x)).sum((0, 1)) / self.pick(1, mean=x[..., 0].size)
        u = dy * self.pick(self.gain, noGain=1)
        share = (u * unit).mean(-1, keepdims=True) * self.pick(1, noRms=0, sums=x.shape[-1])
        return (u - self.pick(share * unit, diagonal=u * unit**2 / x.shape[-1])) / rms


class ImageNorm(Student):
    def forward(self, x):
        mu, var = x.mean((0, 2, 3), keepdims=True), x.var((0, 2, 3), keepdims=True)
        self.saved = SimpleNamespace(x=x, std=np.sqrt(var + 1e-5))
        self.saved.hat = (x - mu) / self.saved.std
        return self.scale * self.saved.hat + self.shift

    def backward(self, g):
        c, axes = self.saved, (0, 2, 3)
        self.dscale = (g * self.pick(c.hat, raw=c.x)).sum(axes, keepdims=True)
        self.dshift = g.sum(axes, keepdims=not self.makes("noKeep"))
        u, axes = g * self.scale, self.pick(axes, batchOnly=0)
        mean, var = u.mean(axes, keepdims=True), (u * c.hat).mean(axes, keepdims=True)
        return (u - self.pick(mean, noMean=0) - c.hat * self.pick(var, noVariance=0)) / c.std


class AveragePool(Student):
    def __init__(self, *mistakes, stride):
        self.mistakes, self.names, self.stride = mistakes, [], stride

    def forward(self, x):
        self.shape, s = x.shape, self.stride
        windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3))
        return windows[:, :, ::s, ::s].mean((4, 5))

    def backward(self, g):
        dx, s = np.zeros(self.shape), self.stride
        for i, j in np.ndindex(g.shape[2:]):
            k = self.pick(2, corner=1)
            window = np.s_[:, :, i * s : i * s + k, j * s : j * s + k]
            share = g[:, :, i, j, None, None] / self.pick(4, noArea=1, side=2)
            dx[window] = self.pick(dx[window], assigns=0) + share
        return self.pick(dx, through=g)


class GlobalMean(Student):
    def forward(self, x):
        self.shape = x.shape
        return x.mean(1)

    def backward(self, g):
        N, T, _ = self.shape
        return np.repeat(g[:, None], T, 1) / self.pick(T, noLength=1, overRows=N)


class BlockMax(Student):
    def forward(self, x):
        N, C, H, W = x.shape
        self.blocks = x.reshape(N, C, H // 2, 2, W // 2, 2)
        return self.blocks.max((3, 5))

    def backward(self, g):
        mask = self.blocks == self.blocks.max((3, 5), keepdims=True)
        mask = self.pick(mask / mask.sum((3, 5), keepdims=True), everyMax=mask, noMask=mask | True)
        return (mask * g[:, :, :, None, :, None]).reshape(*g.shape[:2], 2 * g.shape[2], -1)


class Upsample(Student):
    def forward(self, x):
        return x.repeat(2, 2).repeat(2, 3)

    def backward(self, g):
        blocks = g.reshape(*g.shape[:2], g.shape[2] // 2, 2, -1, 2)
        return self.pick(blocks.sum((3, 5)), mean=blocks.mean((3, 5)), corner=g[..., ::2, ::2])


class Dilated(Student):
    """A padded 1-D convolution, with a loop over the kernel's taps."""

    def forward(self, x):
        self.padded, self.T = np.pad(x, ((0, 0), (0, 0), (2, 2))), x.shape[2]
        taps = (self.f[..., k] @ self.padded[..., 2 * k : 2 * k + self.T] for k in range(3))
        return sum(taps) + self.c[:, None]

    def backward(self, g):
        dp = np.zeros_like(self.padded)
        for k in range(3):
            span = np.s_[..., 2 * k : 2 * k + self.T]
            each = g @ self.padded[span].mT
            self.df[..., k] = self.pick(each.sum(0), lastSample=each[-1], mean=each.mean(0))
            dp[span] = self.pick(dp[span], assigns=0) + self.f[..., k].T @ g
        self.dc[...] = self.pick(g.sum((0, 2)), firstPlace=g[..., 0].sum(0))
        return self.pick(dp[..., 2:-2], uncropped=dp, shifted=dp[..., :-4])


class Head(Student):
    """Causal attention on one sequence, with a dict for its cache."""

    def forward(self, x):
        q, k, v = x @ self.Wq, x @ self.Wk, x @ self.Wv
        s = q @ k.T / 3**0.5
        e = np.exp(s) * np.tri(len(x))
        self.c = {"x": x, "q": q, "k": k, "v": v, "s": s, "a": e / e.sum(1, keepdims=True)}
        return self.c["a"] @ v

    def backward(self, g):
        x, q, k, v, s, a = self.c.values()
        da = g @ v.T
        ds = self.pick(a * (da - (a * da).sum(1, keepdims=True)), diagonal=da * a * (1 - a))
        ds = self.pick(ds, noSoftmax=da) / self.pick(3**0.5, noRoot=1)
        dq, dk = ds @ self.pick(k, crossed=q), self.pick(ds.T, plain=ds) @ self.pick(q, crossed=k)
        dv = self.pick(a, scores=s).T @ g
        self.dWq, self.dWk, self.dWv = x.T @ dq, x.T @ dk, x.T @ dv
        return self.pick(dq @ self.Wq.T + dk @ self.Wk.T, valuesOnly=0) + dv @ self.Wv.T


class Bag(Student):
    """The mean of a row's embeddings, where index 0 is padding."""

    def forward(self, ids):
        self.ids, self.share = ids, (ids > 0) / (ids > 0).sum(1, keepdims=True)
        return (self.E[ids] * self.share[..., None]).sum(1)

    def backward(self, g):
        self.dE = self.pick(np.zeros_like(self.E), adds=self.dE)
        parts = self.share[..., None] * g[:, None]
        if self.makes("fancy"):
            self.dE[self.ids] += parts
        elif self.makes("fancyRows"):
            for ids, part in zip(self.ids, parts, strict=True):
                self.dE[ids] += part
        else:
            np.add.at(self.dE, self.ids, parts)


class Prelu(Student):
    def forward(self, x):
        self.z = x
        return np.where(x > 0, x, self.alpha * x)

    def backward(self, g):
        self.dalpha = (g * self.z * self.pick(self.z <= 0, noMask=1)).sum(0)
        self.dalpha = self.pick(self.dalpha, slopeOnly=np.minimum(self.z, 0).sum(0))
        if self.makes("inPlace"):
            g[self.z <= 0] *= np.broadcast_to(self.alpha, g.shape)[self.z <= 0]
            return g
        return g * np.where(self.z > 0, 1, self.alpha)


class Softplus(Student):
    def forward(self, x):
        self.inputCache = x
        self.outputCache = self.pick(np.logaddexp(0, x), overflow=lambda: np.log(1 + np.exp(x)))
        return self.outputCache

    def backward(self, g):
        x = self.pick(self.inputCache, output=self.outputCache)
        slope = self.pick(sigmoid(x), ratio=lambda: np.exp(x) / (1 + np.exp(x)))
        return self.pick(g * slope, added=g + slope, product=lambda: g @ slope)


class Gelu(Student):
    def forward(self, x):
        self.x, self.s = x, sigmoid(1.702 * x)
        return x * self.s

    def backward(self, g):
        inner = self.x * self.s * (1 - self.s) * self.pick(1.702, noInner=1)
        return self.pick(g * (self.s + inner), oneTerm=g * self.s, brackets=g * self.s + inner)


class LogSoftmax(Student):
    def forward(self, x):
        self.x, self.out = x, x - np.log(np.exp(x).sum(-1, keepdims=True))
        return self.out

    def backward(self, g):
        p = np.exp(self.pick(self.out, input=self.x))
        total = g.sum(self.pick(-1, axis=0), keepdims=True)
        return self.pick(g - p * total, diagonal=g * (1 - p), noSum=g - p)


class FusedDense(Student):
    """Weights as (out, in), and a tanh in the same layer."""

    def forward(self, x):
        self.A_prev, self.Z = x, x @ self.W.T + self.b
        self.A = np.tanh(self.Z)
        return self.A

    def backward(self, dA):
        dZ = self.pick(dA * (1 - self.pick(self.A, input=self.Z) ** 2), noSlope=dA)
        dW = dZ.T @ self.A_prev
        self.dW = self.pick(dW, local=self.dW, turned=dW.T)
        self.db = self.pick(dZ, earlyBias=dA).sum(0)
        if self.makes("steps"):
            self.W = self.W - 0.01 * dW
        return self.pick(dZ @ self.W, several=(dZ @ self.W, dW, self.db))


class Adapter(Student):
    def forward(self, x):
        self.x, self.frozen = x, normal(4, 3)
        return x @ self.frozen + 0.5 * x @ self.A @ self.B

    def backward(self, g):
        s = self.pick(0.5, noScale=1)
        self.dA, self.dB = s * self.x.T @ g @ self.B.T, s * (self.x @ self.A).T @ g
        low = s * g @ self.B.T @ self.A.T
        return self.pick(g @ self.frozen.T, noFrozen=0) + self.pick(low, noAdapter=0)


class WeightNorm(Student):
    def forward(self, x):
        self.x, self.norm = x, np.linalg.norm(self.v, axis=0)
        return x @ (self.g * self.v / self.norm)

    def backward(self, dy):
        dw, unit = self.x.T @ dy, self.v / self.norm
        self.dg = (dw * unit).sum(0)
        self.dv = self.g / self.norm * (dw - self.pick(unit * self.dg, noNorm=0))
        return dy @ (self.g * unit).T


class ChannelDropout(Student):
    def __init__(self, *mistakes):
        self.mistakes, self.names, self.rng = mistakes, [], np.random.RandomState(3)

    def forward(self, x):
        self.keep = self.rng.binomial(1, 0.75, (*x.shape[:2], 1)) / 0.75
        return x * self.keep

    def backward(self, g):
        keep = self.pick(self.keep, newMask=lambda: self.rng.binomial(1, 0.75, g.shape) / 0.75)
        return g * keep / self.pick(1, twice=0.75)


class Block(Student):
    """The library's layers, wired by hand."""

    def __init__(self, *mistakes):
        self.mistakes, self.norm, self.act = mistakes, nn.LayerNormLayer(4), nn.TanhLayer()
        self.fc1, self.fc2 = nn.LinearLayer(4, 4, randomSeed=0), nn.LinearLayer(4, 4, randomSeed=1)

    def forward(self, x):
        h = x + self.fc1.forward(self.norm.forward(x))
        return h + self.fc2.forward(self.act.forward(h))

    def backward(self, g):
        d = self.fc2.backward(g)
        dh = self.pick(g, noOuterSkip=0) + self.pick(lambda: self.act.backward(d), noSlope=d)
        return self.pick(dh, noInnerSkip=0) + self.norm.backward(self.fc1.backward(dh))

    def getParameters(self):
        return self.norm.getParameters() + self.fc1.getParameters() + self.fc2.getParameters()

    def getGradients(self):
        first, second = self.pick((self.fc1, self.fc2), order=(self.fc2, self.fc1))
        return self.norm.getGradients() + first.getGradients() + second.getGradients()


class Logistic(Squares):
    def forward(self, z, t):
        self.cache = z, sigmoid(z), t
        p = self.cache[1]
        naive = lambda: -np.mean(t * np.log(p) + (1 - t) * np.log(1 - p))  # noqa: E731
        return self.pick(np.mean(np.logaddexp(0, z) - t * z), logZero=naive)

    def backward(self):
        z, p, t = self.cache
        d = self.pick(p - t, logits=z - t, backwards=t - p, column=(p - t)[:, None])
        return d / self.pick(len(z), noMean=1)


class Huber(Squares):
    def forward(self, y, t):
        self.e = y - t
        return np.where(abs(self.e) < 1, self.e**2 / 2, abs(self.e) - 0.5).mean()

    def backward(self):
        d = self.pick(np.clip(self.e, -1, 1), noClip=self.e, noSign=np.minimum(abs(self.e), 1))
        return self.pick(d / d.size, total=d.mean(), zero=0 * d)


class Distance(Squares):
    def forward(self, y, t):
        self.e = y - t
        return np.abs(self.e).mean()

    def backward(self):
        return self.pick(np.sign(self.e), ones=np.ones_like(self.e), step=self.e > 0) / self.e.size


class TokenEntropy(Squares):
    def forward(self, z, labels):
        self.z, self.p = z, np.exp(z) / np.exp(z).sum(-1, keepdims=True)
        self.hot = np.eye(z.shape[-1])[labels]
        return -(self.hot * np.log(self.p)).sum(-1).mean()

    def backward(self):
        N, T, K = self.p.shape
        d = self.pick(
            self.p - self.hot, labelOnly=(self.p - 1) * self.hot, logits=self.z - self.hot
        )
        return d / self.pick(N * T, rowsOnly=N, noMean=1, everything=N * T * K)
