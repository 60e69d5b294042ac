"""Say where the learner's own code raised, and with which shapes."""

import linecache
import re
import traceback
from types import FrameType

import numpy as np

from nnlib.gradcheck.report import Finding
from nnlib.gradcheck.specimen import INPUT, NoResult, SeveralResults, Specimen

SHAPE_WORDS = re.compile(
    r"shape|broadcast|mismatch|dimension|\baxis|\baxes|aligned|too many indices"
)


def findLearnerFrame(error: BaseException | None) -> tuple[FrameType, int] | None:
    """The innermost frame that belongs to neither nnlib nor NumPy."""
    if error is None:
        return None
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0]
        not in ("nnlib", "numpy", "copy", "functools")
    ]
    return findLearnerFrame(error.__cause__) or (frames[-1] if frames else None)


def isShapeError(error: Exception) -> bool:
    isOutOfBounds = isinstance(error, IndexError) and "out of bounds for axis" in str(error)
    isKind = isinstance(error, ValueError | IndexError) and not isOutOfBounds
    return isKind and SHAPE_WORDS.search(str(error)) is not None


def describeError(error: BaseException) -> str:
    text = f"{type(error).__name__}: {str(error).strip()[:300]}"
    place = findLearnerFrame(error)
    if place is None:
        return f"The code raised {text}"
    frame, number = place
    line = linecache.getline(frame.f_code.co_filename, number, frame.f_globals).strip()
    values = dict(frame.f_locals)
    values |= {f"self.{k}": v for k, v in getattr(values.get("self"), "__dict__", {}).items()}
    shapes = {name: v.shape for name, v in values.items() if isinstance(v, np.ndarray)}
    used = [name for name in dict.fromkeys(re.findall(r"(?:self\.)?\w+", line)) if name in shapes]
    listed = ", ".join(f"`{name}` {shapes[name]}" for name in used or list(shapes)[:8])
    where = f"Line {number} of your code, in `{frame.f_code.co_name}`"
    where += f", is `{line}`. It" if line else ","
    return f"{where} raised {text.rstrip('.')}." + (f" The shapes were {listed}." if listed else "")


def explainError(error: Exception, specimen: Specimen | None) -> Finding:
    """The finding for an exception. One from nnlib alone refuses the caller's input: it goes on."""
    place = findLearnerFrame(error)
    if isinstance(error, NoResult):
        return Finding(INPUT, "not-implemented", "`forward` returned None. Is a `return` missing?")
    if isinstance(error, SeveralResults):
        message = (
            "`forward` returned several things. Return the output alone, and keep the rest in "
            "`self`."
        )
        return Finding(INPUT, "shape", message)
    if isinstance(error, NotImplementedError):
        method = place[0].f_code.co_name if place else "backward"
        return Finding(INPUT, "not-implemented", f"`{method}` is not written yet.")
    if place is None:
        raise error
    if not isShapeError(error):
        return Finding(INPUT, "unknown", describeError(error))
    return Finding(findDestination(error, specimen), "shape", describeError(error))


def findDestination(error: Exception, specimen: Specimen | None) -> str:
    """The parameter whose gradient array NumPy could not write into, if the error shows one."""
    match = re.search(r"(?:into shape|output operand with shape) \(([\d, ]*)\)", str(error))
    if match is None or specimen is None:
        return INPUT
    shape = tuple(int(length) for length in re.findall(r"\d+", match[1]))
    return next(
        (name for name in specimen.positions if specimen.valueOf(name).shape == shape), INPUT
    )
