"""Layers in which a value is used twice, is scaled by a parameter, or has its axes moved."""

import numpy as np

import nnlib as nn
from tests.gradcheck.students import Student, sigmoid


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)


class Twice(Student):
    def forward(self, x):
        self.x, self.h = x, x @ self.W
        return self.h @ self.W

    def backward(self, g):
        dh = g @ self.W.T
        first = self.pick(self.x.T @ dh, lastUse=0, sameGradient=self.x.T @ g)
        self.dW = first + self.pick(self.h.T @ g, firstUse=0)
        return dh @ self.W.T


class TiedCoder(Student):
    """An autoencoder whose decoder is the transpose of its encoder."""

    def forward(self, x):
        self.x, self.h = x, np.tanh(x @ self.W.T)
        return self.h @ self.W + self.c

    def backward(self, g):
        dz = g @ self.W.T * (1 - self.h**2)
        encoder, decoder = (dz.mT @ self.x).sum(0), (self.h.mT @ g).sum(0)
        self.dW = self.pick(encoder, decoderOnly=0)
        self.dW += decoder * self.pick(1, encoderOnly=0, halfDecoder=0.5)
        self.dc = g.sum((0, 1))
        return dz @ self.W


class TiedTable(Student):
    def forward(self, ids):
        self.ids, self.h = ids, np.tanh(self.E[ids])
        return self.h @ self.E.T

    def backward(self, g):
        self.dE = (g.mT @ self.h).sum(0) * self.pick(1, noLogits=0)
        np.add.at(self.dE, self.ids, g @ self.E * (1 - self.h**2) * self.pick(1, noLookup=0))


class Damped(Student):
    """A skip connection round an inner layer, whose output a parameter scales."""

    def __init__(self, *mistakes):
        super().__init__(*mistakes, alpha=(1, 1))
        self.inner = nn.LinearLayer(3, 3, randomSeed=0)

    def forward(self, x):
        self.branch = self.inner.forward(x)
        return x + self.alpha * self.branch

    def backward(self, g):
        self.dalpha[...] = (g * self.branch).sum()
        early = self.pick(self.alpha, late=1, plusOne=self.alpha + np.eye(5, 1))
        return g + self.inner.backward(early * g) * self.pick(1, late=self.alpha)

    def getParameters(self):
        return [self.alpha, *self.inner.getParameters()]

    def getGradients(self):
        return [self.dalpha, *self.inner.getGradients()]


class Tempered(Student):
    def forward(self, x):
        self.x, self.y = x, sigmoid(x / self.t)
        return self.y

    def backward(self, g):
        dz = g * self.y * (1 - self.y)
        self.dt = -(dz * self.x).sum() / self.t**2
        return dz / self.pick(self.t, noFactor=1, overNorm=np.linalg.norm(self.x))


class PixelRows(Student):
    def forward(self, x):
        self.shape = x.shape
        return x.transpose(0, 2, 3, 1).reshape(len(x), -1)

    def backward(self, g):
        N, C, H, W = self.shape
        dx = g.reshape(N, H, W, C).transpose(0, 3, 1, 2)
        return self.pick(dx, reshapes=g.reshape(self.shape), mirrored=dx[..., ::-1])


class SplitHeads(Student):
    def forward(self, x):
        self.x = x
        return (x @ self.W).reshape(*x.shape[:2], 2, 3).swapaxes(1, 2)

    def backward(self, g):
        merged = self.pick(g.swapaxes(1, 2), reshapes=g, rolled=np.roll(g, 1, 2).swapaxes(1, 2))
        dz = merged.reshape(*self.x.shape[:2], 6)
        self.dW = (self.x.mT @ dz).sum(0)
        return dz @ self.W.T


class AttentionPool(Student):
    """One learned query, with the input as both keys and values."""

    def forward(self, x):
        self.cache = x, softmax(x @ self.q / 2)
        return (self.cache[1][..., None] * x).sum(1)

    def backward(self, g):
        x, p = self.cache
        dp = (x * g[:, None]).sum(-1)
        mean = self.pick((p * dp).sum(1, keepdims=True), plainMean=dp.mean(1, keepdims=True))
        ds = p * (dp - self.pick(mean, diagonal=p * dp)) / self.pick(2, noRoot=1)
        self.dq = (ds[..., None] * x).sum((0, 1))
        values = self.pick(p[..., None], noValues=0, uniform=1 / x.shape[1]) * g[:, None]
        return values + ds[..., None] * self.q * self.pick(1, noKeys=0)


class SelfAttention(Student):
    """The input is the queries, the keys and the values."""

    def forward(self, x):
        self.x, self.P = x, softmax(x @ x.mT / 3)
        return self.P @ x

    def backward(self, g):
        P, dP = self.P, g @ self.x.mT
        dS = P * (dP - self.pick((P * dP).sum(-1, keepdims=True), diagonal=P * dP))
        dS = dS * self.pick(1, squared=P, valuesOnly=0) / self.pick(3, noRoot=1)
        return P.mT @ g + (dS + self.pick(dS.mT, noKeys=0, symmetric=dS, opposed=-dS.mT)) @ self.x


class Curves(Student):
    def forward(self, x):
        self.u, self.v, self.w = np.exp(x / 3), np.tanh(x), np.exp(2 * x)
        return self.u * self.v + self.w

    def backward(self, g):
        product = self.pick(self.u / 3 * self.v, noFactor=0) + self.u * (1 - self.v**2)
        return g * (product + self.w * self.pick(2, noTwo=1))


class Ripple(Student):
    def forward(self, x):
        self.kept = {"x": x, "square": x**2, "wave": np.sin(3 * x)}
        return x**3 + self.kept["wave"]

    def backward(self, g):
        x, square, wave = self.kept.values()
        slope = self.pick(3 * np.cos(3 * x), noWave=0, sine=3 * wave)
        return g * (self.pick(3, noThree=1) * square + slope)
