"""Probes of a gradient that is right up to a constant. Several may apply to one constant."""

import itertools
import math
from dataclasses import dataclass

from nnlib.gradcheck.trial import Trial


@dataclass
class Factor:
    """claim = ratio * truth, where ratio grows as (the number of rows) ** power."""

    trial: Trial
    name: str
    ratio: float
    power: int

    @property
    def rowCount(self) -> int:
        return self.trial.specimen.rowCount

    @property
    def termCount(self) -> int:
        """The rows, times the other axes (steps, pixels) that the same average ran over."""
        size = abs(self.ratio) ** (1 / self.power)
        for shape in (self.trial.output.shape, self.trial.specimen.inputData.shape):
            for count in range(len(shape)):
                for lengths in itertools.combinations(shape[1:], count):
                    if isClose(size, self.rowCount * math.prod(lengths)):
                        return self.rowCount * math.prod(lengths)
        return self.rowCount

    @property
    def constant(self) -> float:
        return abs(self.ratio) / float(self.termCount**self.power if self.power else 1)


def isClose(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=2e-5)


def describeSize(ratio: float) -> str:
    size = max(ratio, 1 / ratio)
    return f"{size:.5g} times too {'large' if ratio > 1 else 'small'}"


def lostSign(factor: Factor) -> str | None:
    if factor.ratio > 0:
        return None
    return (
        f"{factor.name} has the wrong sign in every entry. Look for a lost or extra minus, or a "
        "difference taken the wrong way round."
    )


def batchSize(factor: Factor) -> str | None:
    if factor.power == 0:
        return None
    size = describeSize(float(factor.termCount**factor.power))
    batch = f"your batch has {factor.rowCount} rows"
    if factor.termCount != factor.rowCount:
        batch += f" of {factor.termCount // factor.rowCount} terms each"
    if factor.power > 0:
        reason = "an average over the batch needs its 1/N in the gradient too"
    elif factor.trial.specimen.targets is not None or hasattr(
        factor.trial.run.layer, "averagesOverBatch"
    ):
        reason = "you divided by the batch size once too often"
    else:
        reason = "you averaged where the chain rule sums"
    return f"{factor.name} is {size}, and {batch}: {reason}."


def lostConstant(factor: Factor) -> str | None:
    if isClose(factor.constant, 1):
        return None
    also = "also " if factor.power else ""
    return (
        f"{factor.name} is {also}{describeSize(factor.constant)} in every entry (yours / measured "
        f"= {factor.constant:.5g}). Look for a constant of the forward formula that was lost or "
        "used twice."
    )
