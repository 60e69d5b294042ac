"""Probes of how a layer behaves. They run whether or not its gradients are right.

Each takes a trial and yields (tensor, message) for what it finds.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.specimen import INPUT, Pass, clearGradients, getGradients, isLike, isNumeric
from nnlib.gradcheck.trial import Trial

Hits = Iterator[tuple[str, str]]


def isSame(one: Any, other: Any) -> bool:
    if not (isNumeric(one) and isLike(other, np.asarray(one))):
        return not isNumeric(one) and not isNumeric(other)
    scale = np.abs(one)[np.isfinite(one)].max(initial=0)
    return np.allclose(one, other, rtol=1e-9, atol=1e-12 * scale, equal_nan=True)


def findChanged(trial: Trial, claims: dict[str, Any]) -> list[str]:
    return [name for name in trial.specimen.tensors if not isSame(trial.claims[name], claims[name])]


def runAgain(trial: Trial, run: Pass) -> dict[str, Any]:
    """A second backward. A layer that uses its cache up may refuse one, and that is no mistake."""
    try:
        return run.backward(trial.upstream)
    except Exception:
        return trial.claims


def unrepeatableForward(trial: Trial) -> Hits:
    if not isSame(trial.specimen.start().output, trial.output):
        yield (
            INPUT,
            (
                "Two calls of `forward` on the same input differ, even with the random state "
                "restored, so no gradient can be measured. Draw from one generator that the layer "
                "keeps."
            ),
        )


def randomBackward(trial: Trial) -> Hits:
    for _ in range(3):  # A small mask can come out the same twice.
        run = trial.specimen.start()
        for _ in range(1 + trial.generator.integers(5)):
            trial.specimen.randomness.skipAhead()
        changed = findChanged(trial, run.backward(trial.upstream))
        for tensor in changed:
            yield (
                tensor,
                (
                    f"{trial.describe(tensor)} depends on random numbers drawn in `backward`. The "
                    "gradient belongs to the draw that `forward` made, so keep that one and reuse "
                    "it."
                ),
            )
        if changed:
            return


def changedArrays(trial: Trial) -> Hits:
    specimen, run = trial.specimen, trial.specimen.start()
    watched: list[tuple[str, str, Any, Callable[[], Any]]] = [
        (INPUT, "its input", specimen.inputData, lambda: run.arguments[0]),
        (
            INPUT,
            "the output that `forward` returned",
            run.output,
            lambda: np.asarray(run.returned, float),
        ),
        (
            INPUT,
            "the upstream gradient",
            trial.upstream,
            lambda: getattr(run, "upstream", trial.upstream),
        ),
    ]
    if specimen.targets is not None:
        watched.append((INPUT, "the targets", specimen.targets, lambda: run.arguments[1]))
    reported = set()
    for method in ("forward", "backward"):
        if method == "backward":
            run.backward(trial.upstream)
        for tensor, what, before, read in watched:
            if what not in reported and not isSame(before, read()):
                reported.add(what)
                yield (
                    tensor,
                    (
                        f"`{method}` changed {what} in place. Other code still needs that array as "
                        "it was, so compute into a new one."
                    ),
                )
        for tensor in specimen.positions:
            after = specimen.valueOf(tensor, run.layer)
            if tensor not in reported and not isSame(specimen.valueOf(tensor), after):
                reported.add(tensor)
                yield (
                    tensor,
                    (
                        f"`{method}` changed the parameter `{tensor}`. A layer only works out "
                        "gradients; taking the step is the optimizer's job."
                    ),
                )


def changedCache(trial: Trial) -> Hits:
    run = trial.specimen.start()
    run.backward(trial.upstream)
    clearGradients(run.layer)
    second = runAgain(trial, run)
    # A fresh forward mends a spoilt cache, and does not mend a running total.
    third = trial.specimen.start(run.layer)
    clearGradients(run.layer)
    lasting = findChanged(trial, runAgain(trial, third))
    for tensor in [name for name in findChanged(trial, second) if name not in lasting][:1]:
        yield (
            tensor,
            (
                f"a second `backward` gives another value for {trial.describe(tensor)}: the first "
                "one changed an array that `forward` had kept. Compute into a new array."
            ),
        )


def accumulation(trial: Trial) -> Hits:
    run = trial.specimen.start()
    run.backward(trial.upstream)
    second = runAgain(trial, run)
    for tensor in findChanged(trial, second):
        if isNumeric(trial.claims[tensor]) and isSame(2 * trial.claims[tensor], second[tensor]):
            yield (
                tensor,
                (
                    f"a second `backward` doubles {trial.describe(tensor)}: it is added to what "
                    "was there before. Each `backward` must replace the old gradient."
                ),
            )


def afterAnotherBatch(trial: Trial, isCleared: bool) -> list[str]:
    """The tensors whose gradient for a second batch depends on the layer having seen a first."""
    specimen, X = trial.specimen, trial.specimen.inputData
    later = specimen.vary(
        inputData=np.full_like(X, X.flat[0]) if specimen.takesIndices else np.asarray(X * 0.9)
    )
    try:
        earlier, fresh = specimen.start(), later.start()
        expected = fresh.backward(trial.upstream)
        earlier.backward(trial.upstream)
        if isCleared:
            clearGradients(earlier.layer)
        used = later.start(earlier.layer)
        claims = used.backward(trial.upstream)
    except Exception:  # The layer does not take the second batch.
        return []
    if not isSame(used.output, fresh.output):  # It is meant to remember, as a running mean does.
        return []
    return [name for name in specimen.tensors if not isSame(expected[name], claims[name])]


def leftovers(trial: Trial) -> Hits:
    changed = afterAnotherBatch(trial, isCleared=False)
    for tensor in changed:
        if tensor not in afterAnotherBatch(trial, isCleared=True):
            yield (
                tensor,
                (
                    f"{trial.describe(tensor)} still holds part of the previous batch's gradient. "
                    "Each `backward` must replace all of it."
                ),
            )


def staleCache(trial: Trial) -> Hits:
    for tensor in afterAnotherBatch(trial, isCleared=True):
        if tensor in dict(accumulation(trial)):
            continue
        yield (
            tensor,
            (
                f"{trial.describe(tensor)} is worked out from an earlier batch. Each `forward` "
                "must replace everything that `backward` reads."
            ),
        )


def unequalLists(trial: Trial) -> Hits:
    count = sum(map(len, trial.specimen.positions.values()))
    if len(getGradients(trial.run.layer)) > count:
        yield (
            INPUT,
            (
                f"`getGradients` lists {len(getGradients(trial.run.layer))} arrays and "
                f"`getParameters` lists {count}. They must pair up, one gradient for each "
                "parameter."
            ),
        )


def sharedTies(trial: Trial) -> Hits:
    """Raise all entries of one value together: a tie stays a tie, and has one slope."""
    X, claim = trial.specimen.inputData, trial.claims[INPUT]
    if trial.specimen.takesIndices or not isLike(claim, X) or trial.isCoarse:
        return
    values, counts = np.unique(X, return_counts=True)
    tied = values[counts > 1]

    def findSlopes(entries: Array) -> tuple[float, float]:
        left, right = (
            float(
                (
                    trial.upstream * (trial.evaluate(INPUT, entries, np.array(h)) - trial.output)
                ).sum()
            )
            / h
            for h in (-1e-6, 1e-6)
        )
        return left, right

    def isNear(one: float, other: float) -> bool:
        return abs(one - other) <= 1e-4 + 1e-3 * max(abs(one), abs(other))

    for value in tied[::-1][: max(4, trial.entryLimit // 8)]:
        entries = np.flatnonzero(value == X)
        left, right = findSlopes(entries)
        claims = np.ravel(claim)[entries]
        if not isNear(left, right) or isNear(claims.sum(), right):
            continue
        suspects = entries[np.argsort(-np.abs(claims))[:24]]
        if any(not isNear(*findSlopes(entry[None])) for entry in suspects):
            yield (
                INPUT,
                (
                    f"where inputs tie at {value:g}, their gradients add up to {claims.sum():.4g} "
                    f"and should add up to {right:.4g}. Tied entries have one gradient between "
                    "them: give it to one of them, or share it out."
                ),
            )
            return
