"""Probes of a layer that mixes values with weights from a softmax, and keeps those weights.

Its input gradient has two parts. The values' part needs only the weights and the parameters. The
scores' part needs the other caches too, so clearing those tells the two apart.
"""

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.held import backwardWith, findHeld
from nnlib.gradcheck.paths import ADD_UP
from nnlib.gradcheck.repairs import Verdict
from nnlib.gradcheck.specimen import INPUT
from nnlib.gradcheck.trial import Trial, remembered


def isSoftmax(array: Array) -> bool:
    totals = (array.sum(axis) for axis, length in enumerate(array.shape) if length > 2)
    return any(np.allclose(total, 1) for total in totals) and 0 <= array.min() < array.max()


@remembered
def splitClaim(trial: Trial, weight: float | None = None) -> tuple[Array, Array] | None:
    """The values' part and the scores' part, with every weight set to `weight` if that is given."""
    caches = {k: v for k, v in findHeld(trial).items() if k not in trial.specimen.positions}
    weights = {name: array for name, array in caches.items() if isSoftmax(array)}
    isMixed = not any(np.array_equal(array, trial.output) for array in weights.values())
    if not weights or not isMixed or trial.specimen.targets is not None:
        return None
    if weight is not None:
        weights = {name: np.full_like(array, weight) for name, array in weights.items()}
    cleared = {name: np.zeros_like(array) for name, array in caches.items() if array.size > 1}
    values = backwardWith(trial, INPUT, cleared | weights)
    return values, backwardWith(trial, INPUT, weights) - values


def scaledScores(trial: Trial, tensor: str) -> Verdict | None:
    parts = splitClaim(trial) if tensor == INPUT else None
    if parts is None or not np.any(parts[0]):
        return None
    (values, scores), measured = parts, trial.measure(INPUT)
    rest = measured.values - values.flat[measured.entries]
    ratio = scores.flat[measured.entries] @ rest / (rest @ rest)
    if not ratio > 0 or not trial.fits(values + scores / ratio, INPUT):
        return None
    return Verdict(
        f"the part of the input gradient that comes through the softmax is {ratio:.5g} times the "
        "measured one, and the rest is right. Look for a constant of the scores that was lost or "
        "used twice."
    )


def lostRole(trial: Trial, tensor: str) -> Verdict | None:
    """Stretch the input, and share the change of the loss out among the input's roles.

    The values stretch the output with them. The queries and the keys do half of the rest each.
    """
    parts = splitClaim(trial) if tensor == INPUT else None
    if parts is None:
        return None
    X, G = trial.specimen.inputData, trial.upstream
    high, low = (
        trial.evaluate(INPUT, np.arange(X.size), h * X.ravel()) for h in (trial.step, -trial.step)
    )
    asValues = np.vdot(G, trial.output)
    asScores = np.vdot(G, high - low) / (2 * trial.step) - asValues
    shares = [np.vdot(part, X) for part in parts]
    for lost, expected, isShown in (
        ("the scores of the softmax", (asValues, 0), not np.any(parts[1])),
        ("the values that the softmax weights", (0, asScores), not np.any(parts[0])),
        ("the keys, or that through the queries", (asValues, asScores / 2), True),
    ):
        if isShown and abs(asScores) > 1e-4 and trial.agree(np.array(shares), expected).all():
            return Verdict(f"the input gradient leaves out the path through {lost}. {ADD_UP}")
    return None


def diagonalSoftmax(trial: Trial, tensor: str) -> Verdict | None:
    """With every weight set to p, the scores' part follows p (1 - p), as no row's sum does."""
    if tensor != INPUT or splitClaim(trial) is None:
        return None
    parts = {p: split[1] for p in (0.5, 0.2, 1.0) if (split := splitClaim(trial, p))}
    if trial.agree(parts[0.5], 0).all() or not all(
        trial.agree(part, 4 * p * (1 - p) * parts[0.5]).all() for p, part in parts.items()
    ):
        return None
    return Verdict(
        "the input gradient follows each score of the softmax only to its own weight, but a score "
        f"changes every weight in its row. {ADD_UP}"
    )
