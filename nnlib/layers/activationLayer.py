"""Functions applied to each entry on its own, for input of any shape (lesson 03)."""

import numpy as np

from nnlib.arrays import Array, asGradient, asInput
from nnlib.layers.baseLayer import BaseLayer


class ReLULayer(BaseLayer):
    """y = max(0, x). The slope at 0 is taken to be 0."""

    def forward(self, inputData: Array) -> Array:
        X = asInput(self, inputData)
        self.inputCache, self.outputCache = X, np.maximum(X, 0)
        return self.outputCache

    def backward(self, outputGradient: Array) -> Array:
        G = asGradient(self, outputGradient)
        return G * (self.inputCache > 0)


class SigmoidLayer(BaseLayer):
    """y = 1 / (1 + exp(-x)), with slope y (1 - y)."""

    def forward(self, inputData: Array) -> Array:
        X = asInput(self, inputData)
        # For x < 0 this is exp(x) / (1 + exp(x)), so no exponent is positive and none overflows.
        Y: Array = np.exp(np.minimum(X, 0)) / (1 + np.exp(-np.abs(X)))
        self.inputCache, self.outputCache = X, Y
        return Y

    def backward(self, outputGradient: Array) -> Array:
        G, Y = asGradient(self, outputGradient), self.outputCache
        gradInput: Array = G * Y * (1 - Y)
        return gradInput


class TanhLayer(BaseLayer):
    """y = tanh(x), with slope 1 - y^2."""

    def forward(self, inputData: Array) -> Array:
        X = asInput(self, inputData)
        self.inputCache, self.outputCache = X, np.tanh(X)
        return self.outputCache

    def backward(self, outputGradient: Array) -> Array:
        G, Y = asGradient(self, outputGradient), self.outputCache
        gradInput: Array = G * (1 - Y**2)
        return gradInput
