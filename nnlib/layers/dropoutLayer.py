"""Dropout (lesson 10)."""

import numpy as np

from nnlib.arrays import Array, Cache, asGradient, asInput, requireRange
from nnlib.layers.baseLayer import BaseLayer


class DropoutLayer(BaseLayer):
    """In training, zeroes each entry with probability `rate`, and divides the rest by 1 - rate.

    That keeps the expected output equal to the input, so in `eval()` the layer is the identity.
    """

    maskCache: Cache = None

    def __init__(self, rate: float, randomSeed: int | None = None) -> None:
        requireRange(self, "[0, 1)", rate=rate)
        self.rate = float(rate)
        self.generator = np.random.default_rng(randomSeed)

    def forward(self, inputData: Array) -> Array:
        X = asInput(self, inputData)
        if self.isTraining:
            isKept = np.asarray(self.generator.random(X.shape) >= self.rate)
            self.maskCache = isKept.astype(X.dtype) / (1 - self.rate)
        else:
            self.maskCache = np.ones((), X.dtype)
        self.inputCache, self.outputCache = X, X * self.maskCache
        return self.outputCache

    def backward(self, outputGradient: Array) -> Array:
        G = asGradient(self, outputGradient)
        return G * self.maskCache
