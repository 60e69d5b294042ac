"""The tables of causes, and the rules by which a probe's evidence is accepted.

To add a cause, write one probe and give it a row here.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from nnlib.gradcheck import attention, conduct, factors, paths, repairs, slopes, steps, wiring
from nnlib.gradcheck.inputs import jitter, resize
from nnlib.gradcheck.report import Finding
from nnlib.gradcheck.specimen import INPUT
from nnlib.gradcheck.trial import Trial

Probe = Callable[[Trial, str], repairs.Verdict | None]

# Run on every layer, in this order. The first row that finds something ends the search, because
# a layer that is random or spoils its arrays would trip the later rows too.
CONDUCT: list[tuple[str, Callable[[Trial], conduct.Hits]]] = [
    ("random", conduct.randomBackward),
    ("mutation", conduct.changedArrays),
    ("mutation", conduct.changedCache),
    ("wrong-cache", conduct.staleCache),
]
# Run on every layer, whatever was found above.
HABITS: list[tuple[str, Callable[[Trial], conduct.Hits]]] = [
    ("accumulates", conduct.accumulation),
    ("accumulates", conduct.leftovers),
    ("shape", conduct.unequalLists),
]
# Run on each wrong gradient, from the plainest evidence to the most indirect. The first wins.
PROBES: list[tuple[str, Probe]] = [
    ("not-implemented", repairs.nothingReturned),
    ("order", repairs.otherOrder),
    ("shape", repairs.wrongShape),
    ("missing-path", steps.zeroFromLostSteps),
    ("zero", repairs.leftAtZero),
    ("not-finite", repairs.notFinite),
    ("passthrough", repairs.passedThrough),
    ("", repairs.constantRatio),  # FACTORS names it.
    ("upstream", repairs.notLinear),
    ("transpose", repairs.transposed),
    ("transpose", repairs.reshapedNotTurned),
    ("missing-path", paths.lostSkip),
    ("missing-path", wiring.lostInnerSkip),
    ("missing-path", wiring.skippedPart),
    ("wrong-cache", repairs.otherCache),
    ("shape", repairs.hiddenShapeError),
    ("shape", repairs.summedTooFar),
    ("repeated-index", paths.rightWithoutRepeats),
    ("missing-path", paths.lostBlocks),
    ("missing-path", paths.lostSlices),
    ("repeated-index", paths.repeatedIndex),
    ("missing-path", paths.lostStatistic),
    ("passthrough", repairs.passedThroughScaled),
    ("passthrough", slopes.lostSlope),
    ("missing-path", slopes.lostProductTerm),
    ("missing-path", paths.lostInputs),
    ("shape", paths.wrongAxis),
    ("missing-path", steps.lostSteps),
    ("missing-path", paths.lostBranch),
    ("missing-path", steps.lostCarry),
    ("missing-path", steps.lostRecurrence),
    ("transpose", paths.transposedJacobian),
    ("scale", repairs.scaledBlock),
    ("scale", repairs.learnedFactor),
    ("scale", attention.scaledScores),
    ("missing-path", attention.lostRole),
    ("missing-path", attention.diagonalSoftmax),
    ("missing-path", paths.lostUse),
]
# Run on the constant that a probe leaves over. All that hold are reported.
FACTORS: list[tuple[str, Callable[[factors.Factor], str | None]]] = [
    ("sign", factors.lostSign),
    ("batch-scale", factors.batchSize),
    ("scale", factors.lostConstant),
]
# Mistakes in a value that the layer's other gradients are computed from.
SPREADING = {
    "missing-path",
    "transpose",
    "wrong-cache",
    "upstream",
    "mutation",
    "repeated-index",
    "scale",
}


def diagnoseConduct(trial: Trial) -> list[Finding]:
    findings: dict[tuple[str, str], Finding] = {}
    for cause, probe in CONDUCT + HABITS:
        if not findings or (cause, probe) in HABITS:
            for tensor, message in probe(trial):
                findings.setdefault((tensor, cause), Finding(tensor, cause, message))
    return list(findings.values())


def diagnose(first: Trial, second: Trial, tensors: list[str]) -> list[Finding]:
    """A cause is named only if its probe holds in two independent trials."""

    @cache
    def otherBatch() -> Trial | None:
        resized = resize(first.specimen, first.generator)
        try:  # Only a ratio is read from this one, and a few entries give that.
            moved = jitter(resized, first.generator) if resized else None
            return Trial(moved, 0, first.effort / 20, mostEntries=24) if moved else None
        except Exception:
            return None

    if (
        first.claims[INPUT] is None
        and INPUT in tensors
        and not any(map(np.any, first.claims.values()))
    ):
        tensors = [INPUT]  # An empty `backward` is one mistake, not one for each parameter.
    # A sample of the second trial's entries confirms most causes. A few probes need them all.
    seconds = Trial(second.specimen, second.seed, second.effort, mostEntries=64), second
    return [each for name in tensors for each in diagnoseTensor(first, seconds, otherBatch, name)]


def dropConsequences(findings: list[Finding]) -> list[Finding]:
    """Leave out what another finding in the same layer may well have caused."""
    doubtful = set()
    if any(each.cause in SPREADING for each in findings):
        doubtful.add("unknown")
    if any(each.cause == "mutation" and each.tensor != INPUT for each in findings):
        doubtful.add("upstream")  # After a step inside `backward`, the weights depend on G.
    return [each for each in findings if each.cause not in doubtful]


def diagnoseTensor(
    first: Trial, seconds: Iterable[Trial], otherBatch: Callable[[], Trial | None], tensor: str
) -> list[Finding]:
    for cause, probe in PROBES:
        verdict = attempt(probe, first, tensor)
        repeats = filter(None, (attempt(probe, second, tensor) for second in seconds))
        again = next(repeats, None) if verdict else None
        if not verdict or not again or not math.isclose(verdict.ratio, again.ratio, rel_tol=1e-4):
            continue
        findings = [Finding(tensor, cause, verdict.message)] if cause else []
        if verdict.ratio == 1:
            return findings
        other = otherBatch()
        power = findPower(first, verdict, other, attempt(probe, other, tensor) if other else None)
        if power is not None:
            factor = factors.Factor(first, first.describe(tensor), verdict.ratio, power)
            named = [(name, explain(factor)) for name, explain in FACTORS]
            findings += [Finding(tensor, name, message) for name, message in named if message]
            if findings:
                return findings
    return [Finding(tensor, "unknown", describeMismatch(first, tensor))]


def attempt(probe: Probe, trial: Trial, tensor: str) -> repairs.Verdict | None:
    """A probe runs the learner's code in states it was not written for. A crash shows nothing."""
    try:
        return probe(trial, tensor)
    except Exception:
        return None


def findPower(
    trial: Trial,
    verdict: repairs.Verdict,
    other: Trial | None,
    otherVerdict: repairs.Verdict | None,
) -> int | None:
    """How a ratio depends on the batch size, or None if it does so in no simple way."""
    rowCount = trial.specimen.rowCount
    if other is None or otherVerdict is None:  # The layer takes only this batch size.
        powers = (each for each in (-1, 1) if factors.isClose(abs(verdict.ratio), rowCount**each))
        return next(powers, 0) if rowCount > 2 else 0
    growth = other.specimen.rowCount / rowCount
    for power in (0, -1, 1, -2, 2):
        if math.isclose(otherVerdict.ratio, verdict.ratio * growth**power, rel_tol=1e-4):
            return power
    return None


def describeMismatch(trial: Trial, tensor: str) -> str:
    measured, claim = trial.measure(tensor), trial.claims[tensor]
    isWrong = trial.findMismatches(claim, tensor)
    claims = np.ravel(claim)[measured.entries]
    worst = np.argmax(np.abs(claims - measured.values) * isWrong)
    index = [int(i) for i in np.unravel_index(measured.entries[worst], np.shape(claim))]
    return (
        f"{trial.describe(tensor)} differs from the measured gradient in {isWrong.sum()} of the "
        f"{len(isWrong)} entries checked, most at {index}: yours is {claims[worst]:.6g} and the "
        f"measured one is {measured.values[worst]:.6g}. {findPattern(trial, tensor, isWrong)}"
    )


def findPattern(trial: Trial, tensor: str, isWrong: np.ndarray) -> str:
    values = trial.specimen.valueOf(tensor).flat[trial.measure(tensor).entries]
    for word, isSide in (("negative", values < 0), ("positive", values > 0)):
        if 2 < isWrong.sum() < len(isWrong) - 2 and np.array_equal(isWrong, isSide):
            return f"It is wrong exactly where that array is {word}."
    return "No known mistake explains this: derive that one entry on paper and compare."
