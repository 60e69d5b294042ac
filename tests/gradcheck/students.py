"""Layers as students write them. Each is right unless it is given the names of mistakes to make."""

import numpy as np

from nnlib import BaseLayer

notebookGenerator = np.random.default_rng(5)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


class Student(BaseLayer):
    """The parameter `w` has the gradient `dw`."""

    def __init__(self, *mistakes, **shapes):
        self.mistakes, self.names = mistakes, list(shapes)
        for position, (name, shape) in enumerate(shapes.items()):
            setattr(self, name, np.random.default_rng(position).normal(0, 0.6, shape))
            setattr(self, f"d{name}", np.zeros(shape))

    def pick(self, right, **wrong):
        """The right value, or the one that a mistake gives. A function is called only if picked."""
        value = next((wrong[name] for name in self.mistakes if name in wrong), right)
        return value() if callable(value) else value

    def makes(self, mistake):
        return mistake in self.mistakes

    def getParameters(self):
        return [getattr(self, name) for name in self.names]

    def getGradients(self):
        return [getattr(self, f"d{name}") for name in self.pick(self.names, order=self.names[::-1])]


class Dense(Student):
    def forward(self, x):
        self.x = self.pick(x, stale=getattr(self, "x", x))
        return x @ self.w + self.b

    def backward(self, g):
        x, w = self.x, self.w
        self.dw[...] = self.pick(
            x.T @ g,
            meanWeights=x.T @ g / len(x),
            descent=-x.T @ g,
            meanDescent=-x.T @ g / len(x),
            swapped=lambda: g.T @ x,
            plainInput=lambda: x @ g,
            reversed=lambda: g @ x.T,
            adds=self.dw + x.T @ g,
            firstSample=x[:1].T @ g[:1],
            decay=x.T @ g + 0.1 * w,
            noWeights=0,
        )
        self.db = self.pick(
            g.sum(0, keepdims=True),
            meanBias=g.mean(0, keepdims=True),
            unreduced=g,
            flatBias=g.sum(0),
            otherAxis=g.sum(1)[None],
            total=np.full_like(self.b, g.sum()),
            lastSample=g[-1:],
            noBias=None,
        )
        if self.makes("steps"):
            self.w -= 0.1 * self.dw
        return self.pick(g @ w.T, plainWeights=lambda: g @ w, noReturn=None, tiny=1.001 * g @ w.T)


class Sigmoid(Student):
    def forward(self, x):
        self.inputCache = x
        self.outputCache = self.pick(sigmoid(x), overflow=lambda: np.exp(x) / (1 + np.exp(x)))
        return self.outputCache

    def backward(self, g):
        x, y = self.inputCache, self.outputCache
        if self.makes("inPlace"):
            g *= y * (1 - y)
            return g
        return self.pick(
            g * y * (1 - y),
            input=g * x * (1 - x),
            negatedInput=g * x * (x - 1),
            twice=g * sigmoid(y) * (1 - sigmoid(y)),
            slopeOnly=y * (1 - y),
            atUpstream=sigmoid(g) * (1 - sigmoid(g)),
            minus=g * y * (y - 1),
            plus=g * y * (1 + y),
            through=g,
        )


class Tanh(Student):
    def forward(self, x):
        self.kept = self.pick(np.tanh(x), input=x)
        return np.tanh(x)

    def backward(self, g):
        if self.makes("stub"):
            raise NotImplementedError
        y = self.kept
        return self.pick(
            g * (1 - y**2), noSquare=g * (1 - y), atUpstream=g * (1 - np.tanh(g) ** 2), zero=0 * g
        )


class Leaky(Student):
    def forward(self, x):
        self.x = x.copy()
        y = self.pick(x.copy(), inPlace=x)
        y[y < 0] *= 0.1
        return y

    def backward(self, g):
        slope = np.where(self.pick(self.x, maskOfUpstream=g) > 0, 1, self.pick(0.1, otherSlope=0.2))
        return self.pick(
            g * slope, through=g, plainRelu=g * (self.x > 0), rolled=np.roll(g * slope, 1)
        )


class Root(Student):
    def forward(self, x):
        self.y = np.sqrt(x)
        return self.y

    def backward(self, g):
        return g / (self.pick(2, noHalf=1) * self.y)


class Absolute(Student):
    def forward(self, x):
        self.x = x
        return np.abs(x)

    def backward(self, g):
        return g * self.pick(np.sign(self.x), divides=lambda: self.x / np.abs(self.x))


class Swish(Student):
    def forward(self, x):
        self.x = x
        return x * sigmoid(self.beta * x)

    def backward(self, g):
        x, s = self.x, sigmoid(self.beta * self.x)
        self.dbeta[...] = (g * x * x * self.pick(s * (1 - s), oddBeta=s)).sum()
        self.dbeta /= self.pick(1, meanBeta=x.size)
        return g * (s + self.pick(1, halfTerm=0.5) * self.beta * x * s * (1 - s))


class Softmax(Student):
    def forward(self, x):
        e = np.exp(self.pick(x - x.max(-1, keepdims=True), overflow=x))
        self.p = e / e.sum(-1, keepdims=True)
        return self.p

    def backward(self, g):
        p = self.p
        total = self.pick(
            (g * p).sum(-1, keepdims=True), noKeep=(g * p).sum(-1), axis=(g * p).sum(0)
        )
        return self.pick(
            p * (g - total), diagonal=g * p * (1 - p), noSum=g * p, plus=p * (g + total)
        )


class Norm(Student):
    def __init__(self, *mistakes, axis, width):
        super().__init__(*mistakes, gamma=(width,), beta=(width,))
        self.axis = axis

    def forward(self, x):
        self.sigma = np.sqrt(x.var(self.axis, keepdims=True) + 1e-5)
        self.x, self.xHat = x, (x - x.mean(self.axis, keepdims=True)) / self.sigma
        return self.gamma * self.xHat + self.beta

    def backward(self, g):
        self.dgamma[...] = (g * self.pick(self.xHat, rawInput=self.x)).sum(0)
        self.dbeta[...] = g.sum(0) + self.pick(0, adds=self.dbeta)
        u, axis = g * self.gamma, self.pick(self.axis, axis=1 - self.axis)
        mean = u.mean(axis, keepdims=True) * self.pick(1, noMean=0, noStatistics=0, twiceMean=2)
        variance = (u * self.xHat).mean(axis, keepdims=True) * self.pick(
            1, noVariance=0, noStatistics=0
        )
        return (u - mean - variance * self.xHat) / self.sigma


class Dropout(Student):
    def __init__(self, *mistakes, source="own"):
        super().__init__(*mistakes)
        self.source, self.generator = source, np.random.default_rng(1)

    def draw(self, shape):
        sources = {"own": self.generator, "global": np.random, "notebook": notebookGenerator}
        return self.pick(sources[self.source], fresh=np.random.default_rng).random(shape) > 0.3

    def forward(self, x):
        self.mask = self.draw(x.shape)
        return x * self.mask / 0.7

    def backward(self, g):
        mask = self.pick(self.mask, newMask=lambda: self.draw(g.shape), noMask=1)
        return g * mask / self.pick(0.7, noScale=1)


class Noise(Student):
    def forward(self, x):
        self.factor = 1 + np.random.standard_normal(x.shape)  # noqa: NPY002
        return x * self.factor

    def backward(self, g):
        return g * self.pick(self.factor, again=lambda: 1 + np.random.standard_normal(g.shape))  # noqa: NPY002


class Lookup(Student):
    def forward(self, indices):
        self.indices = self.pick(indices, casts=indices.astype(int))
        return self.table[self.indices]

    def backward(self, g):
        self.dtable[self.pick(..., clearsUsed=self.indices)] = 0
        if self.makes("fancy"):
            self.dtable[self.indices] += g
        else:
            np.add.at(self.dtable, self.indices, g / self.pick(1, mean=len(g)))


class Gather(Student):
    columns = [0, 2, 2, 1, 0]

    def forward(self, x):
        self.x = x
        return x[:, self.columns] ** 2

    def backward(self, g):
        dx, part = np.zeros_like(self.x), 2 * g * self.x[:, self.columns]
        if self.makes("fancy"):
            dx[:, self.columns] += part
        else:
            np.add.at(dx, (slice(None), self.columns), part)
        return dx


class Conv(Student):
    def windows(self):
        H, W = self.x.shape[2:]
        return [(r, c, np.s_[:, :, r : r + 3, c : c + 3]) for r, c in np.ndindex(H - 2, W - 2)]

    def forward(self, x):
        self.x, y = x, np.zeros((len(x), len(self.kernel), x.shape[2] - 2, x.shape[3] - 2))
        for r, c, window in self.windows():
            y[:, :, r, c] = np.einsum("niuv,oiuv->no", x[window], self.kernel) + self.b
        return y

    def backward(self, g):
        dx, self.dkernel[...] = np.zeros_like(self.x), 0
        kernel = self.pick(self.kernel, flipped=self.kernel[..., ::-1, ::-1], turned=self.kernel.mT)
        for r, c, window in self.windows():
            self.dkernel += np.einsum("no,niuv->oiuv", g[:, :, r, c], self.x[window])
            dx[window] = self.pick(dx[window], assigns=0) + np.einsum(
                "no,oiuv->niuv", g[:, :, r, c], kernel
            )
        self.db[...] = self.pick(g.sum((0, 2, 3)), meanBias=g.mean((0, 2, 3)))
        return dx


class Pool(Student):
    """Overlapping windows of three along the last axis."""

    def forward(self, x):
        self.x = x
        return np.lib.stride_tricks.sliding_window_view(x, 3, axis=1).max(-1)

    def backward(self, g):
        dx = np.zeros_like(self.x)
        for n, t in np.ndindex(g.shape):
            window = self.x[n, t : t + 3]
            winners = t + self.pick(
                window.argmax(), everyMax=np.flatnonzero(window == window.max())
            )
            dx[n, winners] = self.pick(dx[n, winners], assigns=0) + g[n, t]
        return dx


class RowMax(Student):
    def forward(self, x):
        self.mask = x == x.max(-1, keepdims=True)
        return x.max(-1)

    def backward(self, g):
        return g[..., None] * self.mask / self.pick(self.mask.sum(-1, keepdims=True), everyMax=1)


class Recurrent(Student):
    def forward(self, x):
        self.x, self.h = x, [np.zeros((len(x), len(self.u)))]
        for t in range(x.shape[1]):
            self.h.append(np.tanh(x[:, t] @ self.w + self.h[-1] @ self.u))
        return np.stack(self.h[1:], axis=1)

    def backward(self, g):
        self.zeroGrad()
        dx, carry = np.zeros_like(self.x), 0
        for t in reversed(range(g.shape[1])):
            a = (g[:, t] + carry) * (1 - self.h[t + 1] ** 2)
            self.dw[...] = self.pick(self.dw, assigns=0) + self.x[:, t].T @ a
            self.du += self.h[self.pick(t, offByOne=t + 1)].T @ a
            dx[:, t] = a @ self.w.T
            carry = self.pick(
                a @ self.u.T, noCarry=0, plainCarry=a @ self.u, halfCarry=a @ self.u.T / 2
            )
        return dx


class Leak(Student):
    """A state that decays by a gate, and also feeds a matrix: two paths through time."""

    def forward(self, x):
        self.h = [np.zeros_like(x[:, 0])]
        for t in range(x.shape[1]):
            self.h.append(0.7 * self.h[-1] + np.tanh(x[:, t] + self.h[-1] @ self.u))
        return np.stack(self.h[1:], axis=1)

    def backward(self, g):
        self.zeroGrad()
        dx, carry = np.zeros_like(g), 0
        for t in reversed(range(g.shape[1])):
            dh = g[:, t] + carry
            dx[:, t] = dh * (1 - (self.h[t + 1] - 0.7 * self.h[t]) ** 2)
            self.du += self.h[t].T @ dx[:, t]
            carry = self.pick(0.7 * dh, noCell=0) + self.pick(dx[:, t] @ self.u.T, noMatrix=0)
        return dx


class Skip(Student):
    def forward(self, x):
        self.x, self.f = x, np.tanh(x @ self.w)
        return x + self.f

    def backward(self, g):
        a = g * (1 - self.f**2)
        self.dw[...] = self.x.T @ a
        return self.pick(g, noSkip=0) + self.pick(a @ self.w.T, noBranch=0)


class Attention(Student):
    def forward(self, x):
        self.x, self.Q, self.K, self.V = x, x @ self.q, x @ self.k, x @ self.v
        e = np.exp(self.Q @ self.K.mT / 2)
        self.p = e / e.sum(-1, keepdims=True)
        return self.p @ self.V

    def backward(self, g):
        dp = g @ self.V.mT
        ds = self.p * (dp - (dp * self.p).sum(-1, keepdims=True)) / 2
        dQ, dK = self.pick(1, noRoot=2) * ds @ self.K, ds.mT @ self.Q
        dV = self.pick(self.p.mT, plainMap=self.p) @ g
        self.dq[...], self.dk[...], self.dv[...] = ((self.x.mT @ d).sum(0) for d in (dQ, dK, dV))
        return ds @ self.K @ self.q.T + self.pick(dK @ self.k.T, noKeys=0) + dV @ self.v.T


class Gate(Student):
    def forward(self, x):
        self.a, self.b = np.split(x, 2, axis=-1)
        return self.a * self.b

    def backward(self, g):
        da, db = self.pick((g * self.b, g * self.a), crossed=(g * self.a, g * self.b))
        return np.concatenate([da, self.pick(db, oneHalf=0 * db)], axis=-1)


class Squares:
    """A loss that subclasses nothing."""

    def __init__(self, *mistakes):
        self.mistakes = mistakes

    pick, makes = Student.pick, Student.makes

    def forward(self, y, t):
        self.y, self.t = y, t
        return np.mean((y - t) ** 2)

    def backward(self):
        e = self.pick(self.y - self.t, backwards=self.t - self.y)
        N, M = e.shape
        return (
            self.pick(2, noTwo=1) * e / self.pick(N * M, noMean=1, rowsOnly=N, twiceMean=N * N * M)
        )


class Entropy(Squares):
    def forward(self, z, labels):
        self.p, self.labels = np.exp(z) / np.exp(z).sum(1, keepdims=True), labels
        return self.pick(-np.log(self.p[range(len(z)), labels]).mean(), noReturn=None)

    def backward(self):
        d = self.pick(self.p.copy(), inPlace=self.p)
        d[range(len(d)), self.labels] -= self.pick(1, noLabel=0)
        return d / self.pick(len(d), noMean=1)
