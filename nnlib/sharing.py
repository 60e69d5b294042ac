"""Tied parameters: two layers may hold one array, or an array and its transpose.

Such a parameter has one gradient, the sum of what each layer found, and it stays tied when the
model is copied or converted.
"""

from collections.abc import Hashable, Iterable
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from nnlib.arrays import Array, refuse


class HasParameters(Protocol):
    def getParameters(self) -> list[Array]: ...
    def getGradients(self) -> list[Array]: ...


def ownerOf(array: Array) -> Array:
    """The array whose memory `array` is a view of, or `array` itself."""
    base = array.base
    return base if isinstance(base, np.ndarray) and base.dtype == array.dtype else array


def storageKey(array: Array) -> Hashable:
    """A key that is equal for two arrays when they are the same numbers in memory."""
    owner = ownerOf(array)
    if array.size == owner.size:
        return id(owner)
    return array.ctypes.data, tuple(sorted(zip(array.strides, array.shape, strict=True)))


def sameView(view: Array, newOwner: Array) -> Array:
    """Look at `newOwner` in the way that `view` looks at its own owner."""
    owner = ownerOf(view)
    if view is owner:
        return newOwner
    offset = (view.ctypes.data - owner.ctypes.data) // view.itemsize * newOwner.itemsize
    strides = [stride // view.itemsize * newOwner.itemsize for stride in view.strides]
    return np.ndarray(view.shape, newOwner.dtype, newOwner.ravel("K"), offset, strides)


def convertTogether(arrays: Iterable[Array], dtype: DTypeLike) -> dict[int, Array]:
    """Copy arrays as `dtype`, so that those that shared memory still do. Keyed by `id`."""
    owners: dict[int, Array] = {}
    copies = {}
    for array in arrays:
        owner = ownerOf(array)
        if id(owner) not in owners:
            owners[id(owner)] = owner.astype(dtype)
        copies[id(array)] = sameView(array, owners[id(owner)])
    return copies


def pairGradients(model: HasParameters) -> list[tuple[Array, Array]]:
    """Each distinct parameter of a model, with its total gradient."""
    parameters, gradients = model.getParameters(), model.getGradients()
    shapes = [np.shape(parameter) for parameter in parameters]
    gradientShapes = [np.shape(gradient) for gradient in gradients]
    if shapes != gradientShapes:
        refuse(model, f"gradients shaped like its parameters, {shapes}", gradientShapes)
    pairs: dict[Hashable, tuple[Array, Array]] = {}
    for parameter, gradient in zip(parameters, gradients, strict=True):
        if not isinstance(parameter, np.ndarray) or parameter.dtype.kind != "f":
            refuse(model, "parameters that are NumPy arrays of floats", repr(parameter))
        key = storageKey(parameter)
        if key in pairs:
            first, total = pairs[key]
            memory = np.zeros_like(ownerOf(first))
            sameView(parameter, memory)[...] = gradient
            parameter, gradient = first, total + sameView(first, memory)
        pairs[key] = parameter, gradient
    return list(pairs.values())
