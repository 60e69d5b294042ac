"""Diagnoses that concern a parameter of a layer inside the one that is checked."""

import numpy as np

from nnlib import BaseLayer, LinearLayer, checkGradients

X = np.random.default_rng(0).normal(size=(5, 3))


class Fork(BaseLayer):
    """The sum of two linear layers. `backward` weights the second branch by `share`."""

    def __init__(self, share):
        self.share = share
        self.first, self.second = LinearLayer(3, 4, randomSeed=0), LinearLayer(3, 4, randomSeed=1)

    def forward(self, inputData):
        return self.first.forward(inputData) + self.second.forward(inputData)

    def backward(self, G):
        return self.first.backward(G) + self.share * self.second.backward(G)

    def getParameters(self):
        return self.first.getParameters() + self.second.getParameters()

    def getGradients(self):
        return self.first.getGradients() + self.second.getGradients()


def test_a_lost_branch_is_named():
    (finding,) = checkGradients(Fork(0), X).findings
    assert finding.cause == "missing-path" and finding.tensor == "input"


def test_a_branch_that_is_only_too_large_is_not_called_lost():
    (finding,) = checkGradients(Fork(2), X).findings
    assert finding.cause != "missing-path"
