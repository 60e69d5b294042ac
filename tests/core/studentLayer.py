"""The least that a student writes: no `super().__init__()`, no checks, names of their own."""

import numpy as np

from nnlib import BaseLayer


class Scale(BaseLayer):
    def __init__(self, width):
        self.gain, self.slope = np.ones((1, width)), np.zeros((1, width))

    def forward(self, inputData):
        self.inputCache, self.outputCache = inputData, inputData * self.gain
        return self.outputCache

    def backward(self, outputGradient):
        self.slope[...] = (outputGradient * self.inputCache).sum(axis=0)
        return outputGradient * self.gain

    def getParameters(self):
        return [self.gain]

    def getGradients(self):
        return [self.slope]
