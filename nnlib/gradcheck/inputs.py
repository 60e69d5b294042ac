"""Inputs that are near the caller's, and that prove more than it does."""

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.specimen import Specimen

JITTER = 0.01


def tryForward(specimen: Specimen) -> Array | None:
    """The output, or None where the layer does not take this input."""
    try:
        output = specimen.start().output
    except Exception:
        return None
    return output if np.isfinite(output).all() else None


def chooseInputType(specimen: Specimen) -> Specimen:
    """Whole numbers are checked as floats, unless the layer uses them as indices."""
    X = specimen.inputData.astype(float)
    asFloats = specimen.vary(inputData=X)
    if (np.round(X) != X).any() or np.abs(X).max() > 2**31:
        return asFloats
    isBoolean = specimen.inputData.dtype == bool
    asIndices = specimen.vary(inputData=X.astype(bool if isBoolean else np.intp))
    whole = tryForward(asIndices)
    near, far, other = (
        tryForward(specimen.vary(inputData=np.asarray(values)))
        for values in (X + 0.1, X + 0.4, np.full_like(X, X.min()))
    )
    if near is None or far is None:
        below = tryForward(specimen.vary(inputData=np.asarray(X * 0.9 + 0.05)))
        isIndex = below is None and (whole is not None or specimen.inputData.dtype.kind != "f")
        return asIndices if isIndex else asFloats
    # A layer that rounds its input is flat between whole numbers, and not from one to the next.
    isStepped = np.array_equal(near, far) and other is not None and not np.array_equal(near, other)
    return asIndices if isStepped and specimen.positions and whole is not None else asFloats


def jitter(specimen: Specimen, generator: np.random.Generator) -> Specimen:
    """Step off kinks and ties, and off the zero biases and unit gains that hide mistakes."""
    for size in (JITTER, JITTER / 100, JITTER / 10_000):
        moved = specimen.vary(inputData=specimen.inputData.copy())
        for tensor in moved.tensors:
            value = moved.valueOf(tensor)
            value += drawStep(value, size, generator, isInput=value is moved.inputData)
        if tryForward(moved) is not None:
            return moved
    return specimen


def drawStep(value: Array, size: float, generator: np.random.Generator, isInput: bool) -> Array:
    """A small random step that crosses neither 0 nor, for probabilities, 1: domains end there."""
    room = np.where(value == 0, np.inf, np.abs(value))
    step = generator.standard_normal(value.shape)
    if isInput and value.min() >= 0:
        step = np.where(value == 0, np.abs(step), step)
        if value.max() <= 1:
            room = np.where(value == 1, room, np.minimum(room, 1 - value))
            step = np.where(value == 1, -np.abs(step), step)
    return np.asarray(np.clip(step, -4, 4) * np.minimum(size, room / 8))


def resize(specimen: Specimen, generator: np.random.Generator) -> Specimen | None:
    """A batch of another size, which is no other axis's length, made from the given rows."""
    X, output = specimen.inputData, tryForward(specimen)
    if X.ndim == 0 or output is None:
        return None
    lengths = {*X.shape, *output.shape}
    lengths |= {length for name in specimen.positions for length in specimen.valueOf(name).shape}
    rowCount = next(count for count in range(3, 100) if count not in lengths)
    rows = np.arange(rowCount) % len(X)
    if specimen.takesIndices:
        rows[-1] = rows[0]
    resized = takeRows(specimen, rows)
    if not specimen.takesIndices:
        copies = resized.inputData[len(X) :]
        copies += drawStep(copies, 0.5, generator, isInput=True) if copies.size else 0
    return resized if tryForward(resized) is not None else None


def takeRows(specimen: Specimen, rows: Array) -> Specimen:
    targets = specimen.targets
    if np.shape(targets)[:1] == specimen.inputData.shape[:1]:
        targets = np.asarray(targets)[rows]
    return specimen.vary(inputData=specimen.inputData[rows], targets=targets)


def spread(specimen: Specimen, generator: np.random.Generator) -> Specimen | None:
    """Values of moderate size, and of both signs if the layer takes them."""
    shape, size = specimen.inputData.shape, specimen.inputData.size
    signs = generator.permutation(np.resize([-1.0, 1.0], size)).reshape(shape)
    magnitudes = generator.uniform(0.2, 2.5, shape)
    candidates = (specimen.vary(inputData=np.asarray(X)) for X in (signs * magnitudes, magnitudes))
    return next((each for each in candidates if tryForward(each) is not None), None)


def shrink(specimen: Specimen) -> Specimen:
    """A corner of a large input, so that whole Jacobians are affordable."""
    for axis, length in enumerate(specimen.inputData.shape):
        kept = np.arange(min(length, 7 if axis else 3))
        if axis == 0:
            smaller = takeRows(specimen, kept)
        else:
            smaller = specimen.vary(inputData=specimen.inputData.take(kept, axis))
        if tryForward(smaller) is not None:
            specimen = smaller
    return specimen
