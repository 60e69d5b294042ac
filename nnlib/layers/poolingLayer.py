"""From feature maps to a row of features: max pooling and flattening (lesson 13)."""

import math

import numpy as np

from nnlib.arrays import Array, asGradient, asInput, refuse, requireSizes
from nnlib.layers.baseLayer import BaseLayer
from nnlib.layers.convolutionLayer import requireWindowFits


class MaxPool2DLayer(BaseLayer):
    """The largest entry of each window of (N, C, H, W). It alone gets the window's gradient.

    In a tie the first one wins, row by row. The stride is `poolSize` unless it is given.
    """

    def __init__(self, poolSize: int, stride: int | None = None) -> None:
        self.poolSize, self.stride = poolSize, poolSize if stride is None else stride
        requireSizes(self, poolSize=self.poolSize, stride=self.stride)

    def forward(self, inputData: Array) -> Array:
        X = asInput(self, inputData, ("N", "C", "H", "W"))
        requireWindowFits(self, X, self.poolSize)
        first, *others = self.sliceByOffset(X)
        Y = np.copy(first)  # Unlike `first.copy()`, this keeps a convolution's order in memory.
        for candidate in others:
            np.maximum(Y, candidate, out=Y)
        self.inputCache, self.outputCache = X, Y
        return Y

    def backward(self, outputGradient: Array) -> Array:
        G, X, Y = asGradient(self, outputGradient), self.inputCache, self.outputCache
        gradInput, unclaimed = np.zeros_like(X), np.empty_like(Y)
        unclaimed[...] = G  # The first entry that equals its window's maximum claims it all.
        for candidate, gradient in zip(*map(self.sliceByOffset, (X, gradInput)), strict=True):
            claimed = unclaimed * (candidate == Y)
            gradient += claimed
            unclaimed -= claimed
        return gradInput

    def sliceByOffset(self, X: Array) -> list[Array]:
        """For each offset (u, v) in a window, a view of that entry of every window."""
        k, s, (H, W) = self.poolSize, self.stride, X.shape[2:]
        return [X[:, :, u : H - k + u + 1 : s, v : W - k + v + 1 : s] for u, v in np.ndindex(k, k)]


class FlattenLayer(BaseLayer):
    """(N, ...) -> (N, rest). Entries only move, so gradients move back."""

    def forward(self, inputData: Array) -> Array:
        X = asInput(self, inputData)
        if X.ndim == 0:
            refuse(self, "an input of shape (N, ...)", "a single number, of shape ()")
        self.inputCache, self.outputCache = X, X.reshape(len(X), math.prod(X.shape[1:]))
        return self.outputCache

    def backward(self, outputGradient: Array) -> Array:
        return asGradient(self, outputGradient).reshape(self.inputCache.shape)
