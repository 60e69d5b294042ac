"""Probes of a slope that is left out, or has only one of its terms."""

from typing import Any

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.jacobians import Jacobians, findJacobians
from nnlib.gradcheck.repairs import Verdict
from nnlib.gradcheck.specimen import INPUT, isLike
from nnlib.gradcheck.trial import Trial, remembered


def lostProductTerm(trial: Trial, tensor: str) -> Verdict | None:
    """Of y = x s(x), the slope is s + x s'. One of those terms is y / x."""
    X, claim = trial.specimen.inputData, trial.claims[tensor]
    if tensor != INPUT or not isLike(trial.output, X):
        return None
    term = trial.upstream * trial.output / X
    # Where y is x times a constant, as on each side of a kink, there is no second term.
    if trial.agree(term.flat[trial.measure(INPUT).entries], trial.measure(INPUT).values).any():
        return None
    if not (trial.agree(claim, term).all() or trial.fits(claim + term, INPUT)):
        return None
    return Verdict(
        "the output is the input times a factor that also depends on the input, and the input "
        "gradient follows only one of the two. The product rule has a term for each."
    )


def lostSlope(trial: Trial, tensor: str) -> Verdict | None:
    """`forward` bends, and `backward` is that of the same layer without the bend."""
    if trial.specimen.takesIndices or not ignoresBend(trial, tensor):
        return None
    J = findJacobians(trial, tensor)
    if J is None or not J.isPath.any():
        return None
    if J.isRight[J.isPath].all():
        return Verdict(
            f"{trial.describe(tensor)} also follows paths that `forward` had shut, as a ReLU or a "
            "maximum does. Those carry no gradient: the mask is missing."
        )
    if not lacksRowFactors(J):
        return None
    return Verdict(
        f"{trial.describe(tensor)} uses the upstream gradient as it came. Each entry of that must "
        "first be multiplied by the slope at its own output, and that factor is missing."
    )


@remembered
def walkLine(trial: Trial) -> list[tuple[Array, dict[str, Any]]]:
    """The output and the claims at another input, and halfway there."""
    X = trial.specimen.inputData
    other = trial.generator.permutation(X.ravel()).reshape(X.shape)
    runs = [trial.specimen.vary(inputData=each).start() for each in (other, (X + other) / 2)]
    return [(run.output, run.backward(trial.upstream)) for run in runs]


def ignoresBend(trial: Trial, tensor: str) -> bool:
    """At three inputs on a line, the outputs bend and the claims do not."""
    outputs, claims = zip(*walkLine(trial), strict=True)
    far, middle = (each[tensor] for each in claims)

    def isStraight(start: Array, end: Array, halfway: Array) -> bool:
        return bool(trial.agree(start + end, 2 * halfway).all())

    # A parameter's gradient is proportional to the input; the input's own must not change at all.
    end = middle if tensor == INPUT else far
    return isStraight(trial.claims[tensor], end, middle) and not isStraight(trial.output, *outputs)


def lacksRowFactors(J: Jacobians) -> bool:
    """Whether each output's row of the Jacobian is off by a factor of its own."""
    factors = (J.true * J.claimed).sum(axis=1) / np.maximum((J.claimed**2).sum(axis=1), 1e-300)
    # A row with one entry is a multiple of any other, so there the slope must be a bare 1.
    isTelling = J.isClaimed.sum(axis=1).min() > 1 or (J.claimed[J.isClaimed] == 1).all()
    fits = J.trial.agree(factors[:, None] * J.claimed, J.true, J.slack).all()
    return bool(isTelling and fits and np.ptp(factors) > 1e-3)
