"""Student mistakes in embeddings, recurrent layers and attention."""

import numpy as np

import nnlib
from nnlib import BaseLayer


def sample(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def sigm(a):
    return 1 / (1 + np.exp(-a))


def dtanh(a):
    return 1 - np.tanh(a) ** 2


def row_softmax(s):
    e = np.exp(s - s.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


class Embedding(BaseLayer):
    def __init__(self):
        super().__init__()
        self.table = np.random.default_rng(50).normal(size=(7, 3))
        self.dtable = np.zeros_like(self.table)

    def forward(self, ids):
        self.ids = ids
        return self.table[ids]

    def backward(self, dy):
        self.dtable[...] = 0
        np.add.at(self.dtable, self.ids, dy)
        return None

    def getParameters(self):
        return [self.table]

    def getGradients(self):
        return [self.dtable]


class EmbeddingFancyAdd(Embedding):
    def backward(self, dy):
        self.dtable[...] = 0
        self.dtable[self.ids] += dy  # WRONG
        return None


class EmbeddingStale(Embedding):
    def backward(self, dy):
        np.add.at(self.dtable, self.ids, dy)  # WRONG
        return None


class Rnn(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(51)
        self.Wxh, self.Whh = 0.5 * rng.normal(size=(3, 4)), 0.5 * rng.normal(size=(4, 4))
        self.bh = np.zeros(4)
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())

    def forward(self, xs):
        self.xs, self.hs = xs, {-1: np.zeros((len(xs), 4))}
        for t in range(xs.shape[1]):
            self.hs[t] = np.tanh(xs[:, t] @ self.Wxh + self.hs[t - 1] @ self.Whh + self.bh)
        return np.stack([self.hs[t] for t in range(xs.shape[1])], axis=1)

    def backward(self, dhs):
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs = np.zeros_like(self.xs)
        dhnext = np.zeros_like(self.hs[0])
        for t in reversed(range(dhs.shape[1])):
            dh = dhs[:, t] + dhnext
            draw = dh * (1 - self.hs[t] ** 2)
            self.dWxh += self.xs[:, t].T @ draw
            self.dWhh += self.hs[t - 1].T @ draw
            self.dbh += draw.sum(axis=0)
            dxs[:, t] = draw @ self.Wxh.T
            dhnext = draw @ self.Whh.T
        return dxs

    def getParameters(self):
        return [self.Wxh, self.Whh, self.bh]

    def getGradients(self):
        return [self.dWxh, self.dWhh, self.dbh]


class RnnCurrentState(Rnn):
    def backward(self, dhs):
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs = np.zeros_like(self.xs)
        dhnext = np.zeros_like(self.hs[0])
        for t in reversed(range(dhs.shape[1])):
            dh = dhs[:, t] + dhnext
            draw = dh * (1 - self.hs[t] ** 2)
            self.dWxh += self.xs[:, t].T @ draw
            self.dWhh += self.hs[t].T @ draw  # WRONG
            self.dbh += draw.sum(axis=0)
            dxs[:, t] = draw @ self.Wxh.T
            dhnext = draw @ self.Whh.T
        return dxs


class RnnNoCarry(Rnn):
    def backward(self, dhs):
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs = np.zeros_like(self.xs)
        dhnext = np.zeros_like(self.hs[0])
        for t in reversed(range(dhs.shape[1])):
            dh = dhs[:, t]  # WRONG
            draw = dh * (1 - self.hs[t] ** 2)
            self.dWxh += self.xs[:, t].T @ draw
            self.dWhh += self.hs[t - 1].T @ draw
            self.dbh += draw.sum(axis=0)
            dxs[:, t] = draw @ self.Wxh.T
            dhnext = draw @ self.Whh.T  # noqa: F841
        return dxs


class RnnTanhTwice(Rnn):
    def backward(self, dhs):
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs = np.zeros_like(self.xs)
        dhnext = np.zeros_like(self.hs[0])
        for t in reversed(range(dhs.shape[1])):
            dh = dhs[:, t] + dhnext
            draw = dh * dtanh(self.hs[t])  # WRONG
            self.dWxh += self.xs[:, t].T @ draw
            self.dWhh += self.hs[t - 1].T @ draw
            self.dbh += draw.sum(axis=0)
            dxs[:, t] = draw @ self.Wxh.T
            dhnext = draw @ self.Whh.T
        return dxs


class RnnSkipsFirstStep(Rnn):
    def backward(self, dhs):
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs = np.zeros_like(self.xs)
        dhnext = np.zeros_like(self.hs[0])
        for t in range(dhs.shape[1] - 1, 0, -1):  # WRONG
            dh = dhs[:, t] + dhnext
            draw = dh * (1 - self.hs[t] ** 2)
            self.dWxh += self.xs[:, t].T @ draw
            self.dWhh += self.hs[t - 1].T @ draw
            self.dbh += draw.sum(axis=0)
            dxs[:, t] = draw @ self.Wxh.T
            dhnext = draw @ self.Whh.T
        return dxs


class RnnAddsIntoUpstream(Rnn):
    def backward(self, dhs):
        self.dWxh, self.dWhh, self.dbh = (np.zeros_like(p) for p in self.getParameters())
        dxs = np.zeros_like(self.xs)
        dhnext = np.zeros_like(self.hs[0])
        for t in reversed(range(dhs.shape[1])):
            dh = dhs[:, t]
            dh += dhnext  # WRONG
            draw = dh * (1 - self.hs[t] ** 2)
            self.dWxh += self.xs[:, t].T @ draw
            self.dWhh += self.hs[t - 1].T @ draw
            self.dbh += draw.sum(axis=0)
            dxs[:, t] = draw @ self.Wxh.T
            dhnext = draw @ self.Whh.T
        return dxs


class Gru(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(52)
        self.p = {k: 0.6 * rng.normal(size=(3, 3)) for k in ("Wz", "Uz", "Wr", "Ur", "Wn", "Un")}
        self.g = {k: np.zeros_like(v) for k, v in self.p.items()}

    def forward(self, seq):
        p, h, outs = self.p, np.zeros((len(seq), 3)), []
        self.steps = []
        for t in range(seq.shape[1]):
            x = seq[:, t]
            z = sigm(x @ p["Wz"] + h @ p["Uz"])
            r = sigm(x @ p["Wr"] + h @ p["Ur"])
            n = np.tanh(x @ p["Wn"] + (r * h) @ p["Un"])
            self.steps.append((x, h, z, r, n))
            h = z * h + (1 - z) * n
            outs.append(h)
        return np.stack(outs, axis=1)

    def backward(self, dy):
        p, g = self.p, self.g
        for value in g.values():
            value.fill(0)
        dx, carry = np.zeros_like(dy), 0
        for t in range(len(self.steps) - 1, -1, -1):
            x, prev, z, r, n = self.steps[t]
            dh = dy[:, t] + carry
            dn = dh * (1 - z) * (1 - n * n)
            dz = dh * (prev - n) * z * (1 - z)
            drh = dn @ p["Un"].T
            dr = drh * prev * r * (1 - r)
            g["Wz"] += x.T @ dz
            g["Wr"] += x.T @ dr
            g["Wn"] += x.T @ dn
            g["Uz"] += prev.T @ dz
            g["Ur"] += prev.T @ dr
            g["Un"] += (r * prev).T @ dn
            dx[:, t] = dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T
            carry = dh * z + drh * r + dz @ p["Uz"].T + dr @ p["Ur"].T
        return dx

    def getParameters(self):
        return list(self.p.values())

    def getGradients(self):
        return list(self.g.values())


class GruOtherConvention(Gru):
    def backward(self, dy):
        p, g = self.p, self.g
        for value in g.values():
            value.fill(0)
        dx, carry = np.zeros_like(dy), 0
        for t in range(len(self.steps) - 1, -1, -1):
            x, prev, z, r, n = self.steps[t]
            dh = dy[:, t] + carry
            dn = dh * (1 - z) * (1 - n * n)
            dz = dh * (n - prev) * z * (1 - z)  # WRONG
            drh = dn @ p["Un"].T
            dr = drh * prev * r * (1 - r)
            g["Wz"] += x.T @ dz
            g["Wr"] += x.T @ dr
            g["Wn"] += x.T @ dn
            g["Uz"] += prev.T @ dz
            g["Ur"] += prev.T @ dr
            g["Un"] += (r * prev).T @ dn
            dx[:, t] = dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T
            carry = dh * z + drh * r + dz @ p["Uz"].T + dr @ p["Ur"].T
        return dx


class GruNoResetPath(Gru):
    def backward(self, dy):
        p, g = self.p, self.g
        for value in g.values():
            value.fill(0)
        dx, carry = np.zeros_like(dy), 0
        for t in range(len(self.steps) - 1, -1, -1):
            x, prev, z, r, n = self.steps[t]
            dh = dy[:, t] + carry
            dn = dh * (1 - z) * (1 - n * n)
            dz = dh * (prev - n) * z * (1 - z)
            drh = dn @ p["Un"].T
            dr = drh * prev * r * (1 - r)
            g["Wz"] += x.T @ dz
            g["Wr"] += x.T @ dr
            g["Wn"] += x.T @ dn
            g["Uz"] += prev.T @ dz
            g["Ur"] += prev.T @ dr
            g["Un"] += (r * prev).T @ dn
            dx[:, t] = dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T
            carry = dh * z + drh * r + dz @ p["Uz"].T  # WRONG
        return dx


class GruUngatedState(Gru):
    def backward(self, dy):
        p, g = self.p, self.g
        for value in g.values():
            value.fill(0)
        dx, carry = np.zeros_like(dy), 0
        for t in range(len(self.steps) - 1, -1, -1):
            x, prev, z, r, n = self.steps[t]
            dh = dy[:, t] + carry
            dn = dh * (1 - z) * (1 - n * n)
            dz = dh * (prev - n) * z * (1 - z)
            drh = dn @ p["Un"].T
            dr = drh * prev * r * (1 - r)
            g["Wz"] += x.T @ dz
            g["Wr"] += x.T @ dr
            g["Wn"] += x.T @ dn
            g["Uz"] += prev.T @ dz
            g["Ur"] += prev.T @ dr
            g["Un"] += prev.T @ dn  # WRONG
            dx[:, t] = dz @ p["Wz"].T + dr @ p["Wr"].T + dn @ p["Wn"].T
            carry = dh * z + drh * r + dz @ p["Uz"].T + dr @ p["Ur"].T
        return dx


class GruSortedGradients(Gru):
    def getGradients(self):
        return [self.g[k] for k in sorted(self.g)]  # WRONG


class Lstm(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(53)
        self.H = 3
        self.W, self.b = 0.5 * rng.normal(size=(5, 12)), 0.1 * rng.normal(size=12)
        self.gradW, self.gradB = np.zeros_like(self.W), np.zeros_like(self.b)

    def forward(self, x):
        h, c = np.zeros((len(x), self.H)), np.zeros((len(x), self.H))
        self.caches, out = [], np.zeros((*x.shape[:2], self.H))
        for t in range(x.shape[1]):
            joined = np.hstack([h, x[:, t]])
            ai, af, ao, ag = np.split(joined @ self.W + self.b, 4, axis=1)
            i, f, o, g = sigm(ai), sigm(af), sigm(ao), np.tanh(ag)
            cPrev, c = c, f * c + i * g
            h = o * np.tanh(c)
            self.caches.append((joined, i, f, o, g, cPrev, c))
            out[:, t] = h
        return out

    def backward(self, dOut):
        self.gradW, self.gradB = np.zeros_like(self.W), np.zeros_like(self.b)
        dx = np.zeros((*dOut.shape[:2], 2))
        dhNext, dcNext = 0, 0
        for t in reversed(range(dOut.shape[1])):
            joined, i, f, o, g, cPrev, c = self.caches[t]
            dh = dOut[:, t] + dhNext
            dc = dcNext + dh * o * dtanh(c)
            di = dc * g * i * (1 - i)
            df = dc * cPrev * f * (1 - f)
            do = dh * np.tanh(c) * o * (1 - o)
            dg = dc * i * (1 - g**2)
            da = np.hstack([di, df, do, dg])
            self.gradW += joined.T @ da
            self.gradB += da.sum(axis=0)
            dJoined = da @ self.W.T
            dhNext, dx[:, t] = dJoined[:, : self.H], dJoined[:, self.H :]
            dcNext = dc * f
        return dx

    def getParameters(self):
        return [self.W, self.b]

    def getGradients(self):
        return [self.gradW, self.gradB]


class LstmUngatedCell(Lstm):
    def backward(self, dOut):
        self.gradW, self.gradB = np.zeros_like(self.W), np.zeros_like(self.b)
        dx = np.zeros((*dOut.shape[:2], 2))
        dhNext, dcNext = 0, 0
        for t in reversed(range(dOut.shape[1])):
            joined, i, f, o, g, cPrev, c = self.caches[t]
            dh = dOut[:, t] + dhNext
            dc = dcNext + dh * o * dtanh(c)
            di = dc * g * i * (1 - i)
            df = dc * cPrev * f * (1 - f)
            do = dh * np.tanh(c) * o * (1 - o)
            dg = dc * i * (1 - g**2)
            da = np.hstack([di, df, do, dg])
            self.gradW += joined.T @ da
            self.gradB += da.sum(axis=0)
            dJoined = da @ self.W.T
            dhNext, dx[:, t] = dJoined[:, : self.H], dJoined[:, self.H :]
            dcNext = dc  # WRONG
        return dx


class LstmNewCell(Lstm):
    def backward(self, dOut):
        self.gradW, self.gradB = np.zeros_like(self.W), np.zeros_like(self.b)
        dx = np.zeros((*dOut.shape[:2], 2))
        dhNext, dcNext = 0, 0
        for t in reversed(range(dOut.shape[1])):
            joined, i, f, o, g, cPrev, c = self.caches[t]
            dh = dOut[:, t] + dhNext
            dc = dcNext + dh * o * dtanh(c)
            di = dc * g * i * (1 - i)
            df = dc * c * f * (1 - f)  # WRONG
            do = dh * np.tanh(c) * o * (1 - o)
            dg = dc * i * (1 - g**2)
            da = np.hstack([di, df, do, dg])
            self.gradW += joined.T @ da
            self.gradB += da.sum(axis=0)
            dJoined = da @ self.W.T
            dhNext, dx[:, t] = dJoined[:, : self.H], dJoined[:, self.H :]
            dcNext = dc * f
        return dx


class LstmGateOrder(Lstm):
    def backward(self, dOut):
        self.gradW, self.gradB = np.zeros_like(self.W), np.zeros_like(self.b)
        dx = np.zeros((*dOut.shape[:2], 2))
        dhNext, dcNext = 0, 0
        for t in reversed(range(dOut.shape[1])):
            joined, i, f, o, g, cPrev, c = self.caches[t]
            dh = dOut[:, t] + dhNext
            dc = dcNext + dh * o * dtanh(c)
            di = dc * g * i * (1 - i)
            df = dc * cPrev * f * (1 - f)
            do = dh * np.tanh(c) * o * (1 - o)
            dg = dc * i * (1 - g**2)
            da = np.hstack([di, df, dg, do])  # WRONG
            self.gradW += joined.T @ da
            self.gradB += da.sum(axis=0)
            dJoined = da @ self.W.T
            dhNext, dx[:, t] = dJoined[:, : self.H], dJoined[:, self.H :]
            dcNext = dc * f
        return dx


class LstmCandidateSlope(Lstm):
    def backward(self, dOut):
        self.gradW, self.gradB = np.zeros_like(self.W), np.zeros_like(self.b)
        dx = np.zeros((*dOut.shape[:2], 2))
        dhNext, dcNext = 0, 0
        for t in reversed(range(dOut.shape[1])):
            joined, i, f, o, g, cPrev, c = self.caches[t]
            dh = dOut[:, t] + dhNext
            dc = dcNext + dh * o * dtanh(c)
            di = dc * g * i * (1 - i)
            df = dc * cPrev * f * (1 - f)
            do = dh * np.tanh(c) * o * (1 - o)
            dg = dc * i * g * (1 - g)  # WRONG
            da = np.hstack([di, df, do, dg])
            self.gradW += joined.T @ da
            self.gradB += da.sum(axis=0)
            dJoined = da @ self.W.T
            dhNext, dx[:, t] = dJoined[:, : self.H], dJoined[:, self.H :]
            dcNext = dc * f
        return dx


class CausalAttention(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(54)
        self.Wq, self.Wk, self.Wv = (0.6 * rng.normal(size=(3, 3)) for _ in range(3))
        self.grads = [np.zeros((3, 3)) for _ in range(3)]

    def forward(self, X):
        Q, K, V = X @ self.Wq, X @ self.Wk, X @ self.Wv
        S = Q @ K.swapaxes(1, 2) / np.sqrt(3)
        self.allowed = np.tri(X.shape[1], dtype=bool)
        A = row_softmax(np.where(self.allowed, S, -1e9))
        self.cache = (X, Q, K, V, S, A)
        return A @ V

    def backward(self, dO):
        X, Q, K, V, S, A = self.cache
        dV = A.swapaxes(1, 2) @ dO
        dA = dO @ V.swapaxes(1, 2)
        dS = A * (dA - (dA * A).sum(-1, keepdims=True))
        dQ = dS @ K / np.sqrt(3)
        dK = dS.swapaxes(1, 2) @ Q / np.sqrt(3)
        self.grads = [np.einsum("bti,btj->ij", X, d) for d in (dQ, dK, dV)]
        return dQ @ self.Wq.T + dK @ self.Wk.T + dV @ self.Wv.T

    def getParameters(self):
        return [self.Wq, self.Wk, self.Wv]

    def getGradients(self):
        return self.grads


class AttentionUnscaled(CausalAttention):
    def backward(self, dO):
        X, Q, K, V, S, A = self.cache
        dV = A.swapaxes(1, 2) @ dO
        dA = dO @ V.swapaxes(1, 2)
        dS = A * (dA - (dA * A).sum(-1, keepdims=True))
        dQ = dS @ K  # WRONG
        dK = dS.swapaxes(1, 2) @ Q  # WRONG
        self.grads = [np.einsum("bti,btj->ij", X, d) for d in (dQ, dK, dV)]
        return dQ @ self.Wq.T + dK @ self.Wk.T + dV @ self.Wv.T


class AttentionKeyTranspose(CausalAttention):
    def backward(self, dO):
        X, Q, K, V, S, A = self.cache
        dV = A.swapaxes(1, 2) @ dO
        dA = dO @ V.swapaxes(1, 2)
        dS = A * (dA - (dA * A).sum(-1, keepdims=True))
        dQ = dS @ K / np.sqrt(3)
        dK = dS @ Q / np.sqrt(3)  # WRONG
        self.grads = [np.einsum("bti,btj->ij", X, d) for d in (dQ, dK, dV)]
        return dQ @ self.Wq.T + dK @ self.Wk.T + dV @ self.Wv.T


class AttentionForgetsMask(CausalAttention):
    def backward(self, dO):
        X, Q, K, V, S, A = self.cache
        A = row_softmax(S)  # WRONG
        dV = A.swapaxes(1, 2) @ dO
        dA = dO @ V.swapaxes(1, 2)
        dS = A * (dA - (dA * A).sum(-1, keepdims=True))
        dQ = dS @ K / np.sqrt(3)
        dK = dS.swapaxes(1, 2) @ Q / np.sqrt(3)
        self.grads = [np.einsum("bti,btj->ij", X, d) for d in (dQ, dK, dV)]
        return dQ @ self.Wq.T + dK @ self.Wk.T + dV @ self.Wv.T


class MultiHead(BaseLayer):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(55)
        self.w_in, self.w_out = 0.5 * rng.normal(size=(4, 12)), 0.5 * rng.normal(size=(4, 4))
        self.g_in, self.g_out = np.zeros_like(self.w_in), np.zeros_like(self.w_out)

    def split(self, a):
        return a.reshape(*a.shape[:2], 2, 2).transpose(0, 2, 1, 3)

    def merge(self, a):
        return a.transpose(0, 2, 1, 3).reshape(len(a), -1, 4)

    def forward(self, x):
        q, k, v = (self.split(a) for a in np.split(x @ self.w_in, 3, axis=-1))
        att = row_softmax(np.einsum("bhid,bhjd->bhij", q, k) / np.sqrt(q.shape[-1]))
        ctx = self.merge(att @ v)
        self.saved = x, q, k, v, att, ctx
        return ctx @ self.w_out

    def backward(self, dy):
        x, q, k, v, att, ctx = self.saved
        self.g_out = np.einsum("bti,btj->ij", ctx, dy)
        dctx = self.split(dy @ self.w_out.T)
        dv = np.einsum("bhij,bhid->bhjd", att, dctx)
        datt = np.einsum("bhid,bhjd->bhij", dctx, v)
        ds = att * (datt - (datt * att).sum(axis=-1, keepdims=True))
        ds /= np.sqrt(q.shape[-1])
        dq, dk = ds @ k, np.einsum("bhij,bhid->bhjd", ds, q)
        dqkv = np.concatenate([self.merge(d) for d in (dq, dk, dv)], axis=-1)
        self.g_in = np.einsum("bti,btj->ij", x, dqkv)
        return dqkv @ self.w_in.T

    def getParameters(self):
        return [self.w_in, self.w_out]

    def getGradients(self):
        return [self.g_in, self.g_out]


class MultiHeadBareReshape(MultiHead):
    def backward(self, dy):
        x, q, k, v, att, ctx = self.saved
        self.g_out = np.einsum("bti,btj->ij", ctx, dy)
        dctx = (dy @ self.w_out.T).reshape(v.shape)  # WRONG
        dv = np.einsum("bhij,bhid->bhjd", att, dctx)
        datt = np.einsum("bhid,bhjd->bhij", dctx, v)
        ds = att * (datt - (datt * att).sum(axis=-1, keepdims=True))
        ds /= np.sqrt(q.shape[-1])
        dq, dk = ds @ k, np.einsum("bhij,bhid->bhjd", ds, q)
        dqkv = np.concatenate([self.merge(d) for d in (dq, dk, dv)], axis=-1)
        self.g_in = np.einsum("bti,btj->ij", x, dqkv)
        return dqkv @ self.w_in.T


class MultiHeadModelWidth(MultiHead):
    def backward(self, dy):
        x, q, k, v, att, ctx = self.saved
        self.g_out = np.einsum("bti,btj->ij", ctx, dy)
        dctx = self.split(dy @ self.w_out.T)
        dv = np.einsum("bhij,bhid->bhjd", att, dctx)
        datt = np.einsum("bhid,bhjd->bhij", dctx, v)
        ds = att * (datt - (datt * att).sum(axis=-1, keepdims=True))
        ds /= np.sqrt(x.shape[-1])  # WRONG
        dq, dk = ds @ k, np.einsum("bhij,bhid->bhjd", ds, q)
        dqkv = np.concatenate([self.merge(d) for d in (dq, dk, dv)], axis=-1)
        self.g_in = np.einsum("bti,btj->ij", x, dqkv)
        return dqkv @ self.w_in.T


class MultiHeadSoftmaxAxis(MultiHead):
    def backward(self, dy):
        x, q, k, v, att, ctx = self.saved
        self.g_out = np.einsum("bti,btj->ij", ctx, dy)
        dctx = self.split(dy @ self.w_out.T)
        dv = np.einsum("bhij,bhid->bhjd", att, dctx)
        datt = np.einsum("bhid,bhjd->bhij", dctx, v)
        ds = att * (datt - (datt * att).sum(axis=2, keepdims=True))  # WRONG
        ds /= np.sqrt(q.shape[-1])
        dq, dk = ds @ k, np.einsum("bhij,bhid->bhjd", ds, q)
        dqkv = np.concatenate([self.merge(d) for d in (dq, dk, dv)], axis=-1)
        self.g_in = np.einsum("bti,btj->ij", x, dqkv)
        return dqkv @ self.w_in.T


class Highway(BaseLayer):
    def __init__(self):
        super().__init__()
        self.body = nnlib.LinearLayer(3, 3, randomSeed=0)
        self.gate = nnlib.LinearLayer(3, 3, randomSeed=1)
        self.tanh, self.sigmoid = nnlib.TanhLayer(), nnlib.SigmoidLayer()

    def forward(self, x):
        h = self.tanh.forward(self.body.forward(x))
        t = self.sigmoid.forward(self.gate.forward(x))
        self.kept = x, h, t
        return t * h + (1 - t) * x

    def backward(self, dy):
        x, h, t = self.kept
        dx = dy * (1 - t)
        dx += self.body.backward(self.tanh.backward(dy * t))
        dx += self.gate.backward(self.sigmoid.backward(dy * (h - x)))
        return dx

    def getParameters(self):
        return self.body.getParameters() + self.gate.getParameters()

    def getGradients(self):
        return self.body.getGradients() + self.gate.getGradients()


class HighwayForwardOrder(Highway):
    def backward(self, dy):
        x, h, t = self.kept
        dx = dy * (1 - t)
        dx += self.tanh.backward(self.body.backward(dy * t))  # WRONG
        dx += self.gate.backward(self.sigmoid.backward(dy * (h - x)))
        return dx


class HighwayCarryGate(Highway):
    def backward(self, dy):
        x, h, t = self.kept
        dx = dy * (1 - t)
        dx += self.body.backward(self.tanh.backward(dy * t))
        dx += self.gate.backward(self.sigmoid.backward(dy * h))  # WRONG
        return dx


CASES = [
    (
        EmbeddingFancyAdd,
        Embedding,
        (np.random.default_rng(1).integers(0, 7, (3, 4)),),
        "repeated-index",
        "An indexed += counts a repeated token only once.",
    ),
    (
        EmbeddingStale,
        Embedding,
        (np.random.default_rng(1).integers(0, 7, (3, 4)),),
        "accumulates",
        "The table's gradient is not cleared between calls.",
    ),
    (
        RnnCurrentState,
        Rnn,
        (sample(2, 2, 5, 3),),
        "wrong-cache",
        "The recurrent weights' gradient uses this state, not the one before.",
    ),
    (
        RnnNoCarry,
        Rnn,
        (sample(2, 2, 5, 3),),
        "missing-path",
        "The gradient from the next step is never added in.",
    ),
    (
        RnnTanhTwice,
        Rnn,
        (sample(2, 2, 5, 3),),
        "wrong-cache",
        "A helper that expects the pre-activation is given the state.",
    ),
    (
        RnnSkipsFirstStep,
        Rnn,
        (sample(2, 2, 5, 3),),
        "missing-path",
        "The backward loop stops before step zero.",
    ),
    (
        RnnAddsIntoUpstream,
        Rnn,
        (sample(2, 2, 5, 3),),
        "mutation",
        "The carried gradient is added into a view of the caller's array.",
    ),
    (
        GruOtherConvention,
        Gru,
        (sample(3, 2, 4, 3),),
        "sign",
        "The update gate's gradient follows the opposite mixing convention.",
    ),
    (
        GruNoResetPath,
        Gru,
        (sample(3, 2, 4, 3),),
        "missing-path",
        "The path from the previous state through the reset gate is lost.",
    ),
    (
        GruUngatedState,
        Gru,
        (sample(3, 2, 4, 3),),
        "wrong-cache",
        "The candidate's weights see the state without the reset gate.",
    ),
    (
        GruSortedGradients,
        Gru,
        (sample(3, 2, 4, 3),),
        "order",
        "The gradients are sorted by name; the parameters are not.",
    ),
    (
        LstmUngatedCell,
        Lstm,
        (sample(4, 2, 4, 2),),
        "passthrough",
        "The cell's gradient goes back a step without the forget gate.",
    ),
    (
        LstmNewCell,
        Lstm,
        (sample(4, 2, 4, 2),),
        "wrong-cache",
        "The forget gate's gradient uses the new cell, not the previous one.",
    ),
    (
        LstmGateOrder,
        Lstm,
        (sample(4, 2, 4, 2),),
        None,
        "The gate gradients are stacked in another order than forward split them.",
    ),
    (
        LstmCandidateSlope,
        Lstm,
        (sample(4, 2, 4, 2),),
        None,
        "The tanh candidate is given a sigmoid's slope.",
    ),
    (
        AttentionUnscaled,
        CausalAttention,
        (sample(5, 2, 4, 3),),
        "scale",
        "The division by the root of the key size is missing from backward.",
    ),
    (
        AttentionKeyTranspose,
        CausalAttention,
        (sample(5, 2, 4, 3),),
        "transpose",
        "The keys' gradient uses the score gradient untransposed.",
    ),
    (
        AttentionForgetsMask,
        CausalAttention,
        (sample(5, 2, 4, 3),),
        "wrong-cache",
        "The weights are recomputed from the scores before masking.",
    ),
    (
        MultiHeadBareReshape,
        MultiHead,
        (sample(6, 2, 3, 4),),
        "transpose",
        "The heads are split by a reshape without the transpose.",
    ),
    (
        MultiHeadModelWidth,
        MultiHead,
        (sample(6, 2, 3, 4),),
        "scale",
        "Backward scales by the model's width instead of the head's.",
    ),
    (
        MultiHeadSoftmaxAxis,
        MultiHead,
        (sample(6, 2, 3, 4),),
        "shape",
        "The softmax's backward sums over the queries instead of the keys.",
    ),
    (
        HighwayForwardOrder,
        Highway,
        (sample(7, 4, 3),),
        None,
        "The inner layers are called in the order of the forward pass.",
    ),
    (
        HighwayCarryGate,
        Highway,
        (sample(7, 4, 3),),
        "missing-path",
        "The gate's effect on the carried input is left out.",
    ),
]
