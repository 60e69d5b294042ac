"""Measure gradients by central differences, and compare them with what `backward` claims."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.specimen import INPUT, Specimen, isLike, nameArray
from nnlib.layers.baseLayer import walkLayers

STEP, ABSOLUTE, RELATIVE = 1e-6, 1e-7, 1e-5
# Roughly the microseconds that one trial may spend. Work is counted, never timed, so that a
# check gives the same report on every machine.
EFFORT = 1e6
FEWEST_ENTRIES, MOST_ENTRIES = 6, 1000
MOST_REMEMBERED = 400  # Entries in an output.

Result = TypeVar("Result")


def remembered(function: Callable[..., Result]) -> Callable[..., Result]:
    """Work a function of a trial out once, and keep the result for as long as the trial."""

    @wraps(function)
    def recall(trial: "Trial", *arguments: Hashable) -> Result:
        key = function, arguments
        if key not in trial.memory:
            trial.memory[key] = function(trial, *arguments)
        result: Result = trial.memory[key]
        return result

    return recall


@dataclass
class Measurement:
    """The gradient at some or all entries of a tensor."""

    entries: Array  # Flat indices.
    values: Array
    slack: Array  # The absolute error that each value may carry.


class Trial:
    """One random upstream gradient G, and the gradients of sum(G * output), found both ways."""

    def __init__(
        self, specimen: Specimen, seed: int, effort: float = EFFORT, mostEntries: int = MOST_ENTRIES
    ) -> None:
        self.specimen, self.seed = specimen, seed
        self.effort, self.mostEntries = effort, mostEntries
        self.generator = np.random.default_rng(seed)
        self.run = specimen.start()
        self.output = self.run.output
        # All ones would pass a softmax or a batch norm whose backward returns zeros.
        self.upstream = self.drawUpstream() if specimen.targets is None else np.ones(())
        self.claims = self.run.backward(self.upstream)
        # A layer that rounds to float32 inside can be measured only coarsely.
        self.isCoarse = getattr(self.run.returned, "dtype", None) == np.float32
        self.step, self.relative = (3e-3, 3e-3) if self.isCoarse else (STEP, RELATIVE)
        self.memory: dict[Hashable, Any] = {}  # What one probe worked out and others can use.

    def drawUpstream(self) -> Array:
        return np.asarray(self.generator.standard_normal(self.output.shape))

    @remembered
    def describe(self, tensor: str) -> str:
        """The gradient of `tensor`, in the learner's own names."""
        if tensor == INPUT:
            return "the input gradient"
        gradients = self.run.layer.getGradients() or []
        position = self.specimen.positions[tensor][0]
        name = position < len(gradients) and nameArray(self.run.layer, gradients[position])
        return f"`{name}`" if name else f"the gradient of `{tensor}`"

    @cached_property
    def failures(self) -> list[str]:
        return [name for name in self.specimen.tensors if not self.fits(self.claims[name], name)]

    def fits(self, claim: Any, tensor: str) -> bool:
        if not isLike(claim, self.specimen.valueOf(tensor)) or not np.isfinite(claim).all():
            return False
        flat = np.ravel(claim)
        for entry in self.chooseEntries(tensor):  # Nothing is measured past the first mismatch.
            value, slack = self.measureEntry(tensor, entry)
            if math.isfinite(value) and not self.agree(flat[entry], value, slack):
                return False
        return True

    def findMismatches(self, claim: Array, tensor: str) -> Array:
        measured = self.measure(tensor)
        return ~self.agree(np.ravel(claim)[measured.entries], measured.values, measured.slack)

    def agree(self, one: Any, other: Any, slack: Any = ABSOLUTE) -> Array:
        # A purely relative test would fail every gradient that is truly zero.
        limit = slack + self.relative * np.maximum(np.abs(one), np.abs(other))
        return np.asarray(np.abs(one - other) <= limit)

    def findRatio(self, claim: Any, tensor: str) -> float | None:
        """The constant by which `claim` is too large: 1 if it is right, None if there is none."""
        if self.fits(claim, tensor):
            return 1.0
        measured = self.measure(tensor)
        if not isLike(claim, self.specimen.valueOf(tensor)) or not self.isSizable(tensor):
            return None
        values = measured.values
        ratio = float(np.ravel(claim)[measured.entries] @ values / (values @ values))
        return ratio if ratio and self.fits(claim / ratio, tensor) else None

    def isSizable(self, tensor: str) -> bool:
        """Whether the measured gradient stands well clear of its own error."""
        found = (self.measureEntry(tensor, entry) for entry in self.chooseEntries(tensor))
        return any(abs(value) > 300 * slack for value, slack in found)

    @remembered
    def measure(self, tensor: str) -> Measurement:
        entries = np.array(self.chooseEntries(tensor), dtype=np.intp)
        found = [self.measureEntry(tensor, entry) for entry in self.chooseEntries(tensor)]
        values, slack = np.array(found).reshape(-1, 2).T
        isKnown = np.isfinite(values)
        return Measurement(entries[isKnown], values[isKnown], slack[isKnown])

    @remembered
    def flatClaim(self, tensor: str) -> Array:
        value, claim = self.specimen.valueOf(tensor), self.claims[tensor]
        return np.ravel(claim) if isLike(claim, value) else np.zeros(value.size)

    @remembered
    def chooseEntries(self, tensor: str) -> list[int]:
        """Every entry of a small tensor; of a large one, a sample and random directions."""
        claim = self.flatClaim(tensor)
        if claim.size <= self.entryLimit:
            return list(range(claim.size))
        half = self.entryLimit // 2
        largest = np.argsort(-np.abs(claim))[:half]
        drawn = self.generator.choice(claim.size, half, replace=False)
        return sorted(map(int, {*largest, *drawn, *self.searchDirections(tensor, claim)}))

    @remembered
    def measureEntry(self, tensor: str, entry: int) -> tuple[float, float]:
        return self.settle(tensor, np.array([entry]), np.ones(1), self.flatClaim(tensor)[entry])

    def searchDirections(self, tensor: str, claim: Array) -> list[int]:
        """Move all entries at once; if that disagrees, halve the set until one entry is left."""

        def findError(entries: Array) -> float:
            direction = self.generator.standard_normal(len(entries)) / len(entries) ** 0.5
            expected = claim[entries] @ direction
            value, slack = self.settle(tensor, entries, direction, expected)
            isFine = np.isnan(value) or self.agree(value, expected, slack)
            return 0.0 if isFine else abs(value - expected)

        entries = np.arange(len(claim))
        if not np.isfinite(claim).all() or not (findError(entries) or findError(entries)):
            return []
        while len(entries) > 1:
            first, second = np.array_split(entries, 2)
            entries = first if findError(first) else second
        return [entries[0]]

    def settle(
        self, tensor: str, entries: Array, direction: Array, expected: float
    ) -> tuple[float, float]:
        """A slope and its slack. One that disagrees must hold at a second step size to count.

        A kink or the edge of a domain needs a smaller step, and rounding in large values a
        larger one. A slope that no two steps agree on is NaN.
        """
        size = float(np.abs(self.specimen.valueOf(tensor).flat[entries]).min())
        base = self.step * max(1.0, size / 1000)
        steps = [base, base * 30, base / 30, base / 1000, base * 300]
        if 0 < size < 1e-3:
            steps[2:2] = [size * 1e-3, size * 1e-4]
        found: list[tuple[float, float]] = []
        for step in steps:
            high, low = (self.evaluate(tensor, entries, direction * each) for each in (step, -step))
            terms = self.upstream * (high - low) / (2 * step)
            rounding = np.finfo(np.float32 if self.isCoarse else float).eps / step
            noise = 2 * rounding * np.linalg.norm((self.upstream * high)[high != low])
            slope, slack = float(terms.sum()), ABSOLUTE + float(noise)
            if not np.isfinite(slope) or (found and slack > 1e-3 * abs(slope) + 100 * found[0][1]):
                continue
            if self.agree(slope, expected, slack):
                return slope, slack
            for earlier, earlierSlack in found:
                gap = abs(slope - earlier)
                isClear = gap < 0.1 * abs(earlier - expected) or np.isnan(expected)
                if isClear and self.agree(slope, earlier, slack + earlierSlack):
                    return earlier, earlierSlack + gap
            found.append((slope, slack))
        return np.nan, np.nan

    def evaluate(self, tensor: str, entries: Array, change: Array) -> Array:
        """The output with some entries of one tensor moved."""
        if len(entries) > 1 or self.output.size > MOST_REMEMBERED:
            return self.runMoved(tensor, entries, change)
        outputs, key = self.specimen.outputs, (tensor, entries.item(), change.item())
        if key not in outputs:
            outputs[key] = self.runMoved(tensor, entries, change)
        return outputs[key]

    def runMoved(self, tensor: str, entries: Array, change: Array) -> Array:
        layer = self.worker or self.specimen.vary().layer
        value = self.specimen.valueOf(tensor, layer)
        before = value.flat[entries]
        value.flat[entries] = before + change
        try:
            return self.specimen.start(layer).output
        except Exception:  # The step left the layer's domain.
            return np.full(self.output.shape, np.nan)
        finally:
            value.flat[entries] = before

    @cached_property
    def worker(self) -> Any:
        """One copy for all evaluations, unless `forward` leaves a trace that changes its result."""
        layer = self.specimen.start().layer
        try:
            isRepeatable = np.array_equal(self.specimen.start(layer).output, self.output)
        except Exception:
            return None
        return layer if isRepeatable else None

    @cached_property
    def entryLimit(self) -> int:
        layers = [layer for _, layer in walkLayers(self.run.layer)]
        activations = sum(np.size(getattr(layer, "outputCache", 0)) for layer in layers)
        weights = sum(self.specimen.valueOf(name).size for name in self.specimen.positions)
        X = self.specimen.inputData
        rows = X.size if self.specimen.takesIndices else X.size // max(X.shape[-1:], default=1)
        cost = 40 + 25 * len(layers) + 0.02 * (activations + X.size) + weights * (rows + 8) / 15_000
        affordable = self.effort / (2 * cost * len(self.specimen.tensors))
        return int(np.clip(affordable, FEWEST_ENTRIES, self.mostEntries))
