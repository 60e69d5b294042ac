"""Starting values for weights (lesson 09).

`fanIn` counts the inputs that one output reads, and `fanOut` the outputs that one input feeds.
"""

import numpy as np

from nnlib.arrays import Array, requireSizes

Seed = int | np.random.Generator | None


def xavierUniform(
    shape: tuple[int, ...], fanIn: int, fanOut: int, randomSeed: Seed = None
) -> Array:
    """Uniform weights of variance 2 / (fanIn + fanOut)."""
    requireSizes("xavierUniform", fanIn=fanIn, fanOut=fanOut)
    limit = (6 / (fanIn + fanOut)) ** 0.5
    return np.random.default_rng(randomSeed).uniform(-limit, limit, shape)


def heNormal(shape: tuple[int, ...], fanIn: int, randomSeed: Seed = None) -> Array:
    """Normal weights of variance 2 / fanIn, which makes up for the half that ReLU drops."""
    requireSizes("heNormal", fanIn=fanIn)
    return np.random.default_rng(randomSeed).normal(0, (2 / fanIn) ** 0.5, shape)
