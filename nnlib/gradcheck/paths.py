"""Probes that compare Jacobians: which paths from a tensor to the output does `backward` follow?"""

from collections.abc import Iterator

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.jacobians import Jacobians, findJacobians
from nnlib.gradcheck.repairs import Verdict, backwardWith, findHeld, firstRepair
from nnlib.gradcheck.specimen import INPUT, isLike
from nnlib.gradcheck.trial import Trial

ADD_UP = "A value that reaches the output along several paths gets the sum of their gradients."


def lostSkip(trial: Trial, tensor: str) -> Verdict | None:
    claim = trial.claims[tensor]
    if tensor != INPUT or not isLike(claim, trial.upstream):
        return None
    message = (
        "the input gradient is short by exactly the upstream gradient. The input also reaches the "
        "output directly, and that path adds its own gradient."
    )
    verdict = firstRepair(trial, tensor, [(claim + trial.upstream, message)])
    return verdict if verdict and verdict.ratio == 1 else None


def lostSlices(trial: Trial, tensor: str) -> Verdict | None:
    """Whole samples, steps or halves are left out, and the rest is right."""
    J = findJacobians(trial, tensor)
    if J is None or not J.isSubset:
        return None
    sides = [("output", J.outputIndex, J.isLost, J.isClaimed)]
    if tensor == INPUT:
        sides.append(("input", J.tensorIndex, J.isLost.T, J.isClaimed.T))
    for side, index, isLost, isClaimed in sides:
        for axis, places in enumerate(index):
            lost, kept = (set(places[each.any(axis=1)].tolist()) for each in (isLost, isClaimed))
            isFeatures = axis > 0 and axis == len(index) - 1
            isOneRun = max(lost) < min(kept) or max(kept) < min(lost)
            if (
                isOneRun
                and (len(lost) >= len(kept) or not isFeatures)
                and not isOverwritten(J, side)
            ):
                unit = "sample" if axis == 0 else f"position along axis {axis}"
                return Verdict(
                    f"{trial.describe(tensor)} counts only part of the {side}: the {unit} numbered "
                    f"{min(lost)} is one that it leaves out. Every one that `forward` used counts."
                )
    return None


def isOverwritten(J: Jacobians, side: str) -> bool:
    """With indices, a row that repeats an earlier one looks like a sample left out."""
    if side == "input" or not J.trial.specimen.takesIndices:
        return False
    return bool((J.isClaimed.sum(axis=0) == np.minimum(J.isPath.sum(axis=0), 1)).all())


def lostBlocks(trial: Trial, tensor: str) -> Verdict | None:
    """Only the diagonal is followed, or only the blocks on it: no carry from step to step."""
    J = findJacobians(trial, tensor) if tensor == INPUT else None
    if J is None or not J.isSubset:
        return None
    shape, outputShape = J.trial.specimen.inputData.shape, J.trial.output.shape
    if shape == outputShape and len(J.values) == J.trial.output.size:
        isDiagonal = np.eye(len(J.values), dtype=bool)
        if J.isRight[isDiagonal].all() and not J.isClaimed[~isDiagonal].any():
            return Verdict(
                "the input gradient follows each input only to the output in its own place, but it "
                f"changes other outputs too. {ADD_UP}"
            )
    for axis in range(min(len(shape), len(outputShape))):
        if shape[axis] != outputShape[axis]:
            continue
        distance = np.abs(J.outputIndex[axis][:, None] - J.tensorIndex[axis])
        if distance[J.isClaimed].max() < distance[J.isLost].min():
            return Verdict(
                f"the input gradient is not carried along axis {axis}: each position there also "
                f"changes the outputs at other positions, such as later steps. {ADD_UP}"
            )
    return None


def findGroups(J: Jacobians) -> Iterator[Array]:
    """Sets of entries that depend on one another and on nothing else, as a norm's rows do."""
    isLinked, isLeft = J.isPath | J.isPath.T, np.ones(len(J.values), dtype=bool)
    while isLeft.any():
        group = np.arange(len(isLeft)) == isLeft.argmax()
        while (grown := group | isLinked[group].any(axis=0)).sum() > group.sum():
            group = grown
        isLeft &= ~group
        yield np.flatnonzero(group)


def lostStatistic(trial: Trial, tensor: str) -> Verdict | None:
    """A mean, variance or sum that `forward` computed from the input is treated as a constant."""
    J = findJacobians(trial, tensor) if tensor == INPUT else None
    if J is None or J.true.shape[0] != J.true.shape[1] or (J.isClaimed & ~J.isRight).sum() == 0:
        return None
    found = set()
    for group in findGroups(J):
        block, size = np.ix_(group, group), len(group)
        true, claimed = J.true[block], J.claimed[block]
        if np.abs(J.claimed[group]).sum() > np.abs(claimed).sum() + J.slack:
            return None
        rank = np.linalg.matrix_rank(true - claimed, tol=30 * size * J.slack)
        centred = J.values[group] - J.values[group].mean()
        if rank == 0:
            continue
        if size < 2 or rank > min(2, size - 1):
            return None
        if isMadeOf(claimed, 0 * centred, J.slack):
            found.add("a mean, variance or sum")
        elif (
            rank == 1
            and isMadeOf(claimed, np.ones(size), J.slack)
            and not isMadeOf(true, np.ones(size), J.slack)
        ):
            found.add("the variance")
        elif (
            rank == 1
            and isMadeOf(claimed, centred, J.slack)
            and not isMadeOf(true, centred, J.slack)
        ):
            found.add("the mean")
        else:
            return None
    if len(found) != 1:
        return None
    return Verdict(
        f"the input gradient treats {found.pop()} as a constant, but `forward` computed it from "
        f"the input. {ADD_UP}"
    )


def isMadeOf(block: Array, pattern: Array, slack: float) -> bool:
    """Whether each row, off the diagonal, is a multiple of `pattern`."""
    isOff = ~np.eye(len(block), dtype=bool)
    rows, patterns = block * isOff, pattern * isOff
    amounts = (rows * patterns).sum(axis=1) / np.maximum((patterns**2).sum(axis=1), 1e-300)
    return bool(np.abs(rows - amounts[:, None] * patterns).max() <= 10 * slack)


def repeatedIndex(trial: Trial, tensor: str) -> Verdict | None:
    """Of the several places that read an entry, at most one has left its gradient there."""
    J = findJacobians(trial, tensor)
    if J is None or not J.isSubset:
        return None
    # One place may have several channels, so a place is an output index with one axis ignored.
    for ignored in (None, *range(1, len(J.outputIndex))):
        index = J.outputIndex if ignored is None else np.delete(J.outputIndex, ignored, axis=0)
        places = np.unique(index, axis=1, return_inverse=True)[1].ravel()
        isAt = (places == np.arange(places.max() + 1)[:, None]).astype(float)
        read, kept, lost = (isAt @ each > 0 for each in (J.isPath, J.isClaimed, J.isLost))
        isShared = read.sum(axis=0) > 1
        isLocal = not read.all()
        if (
            isLocal
            and kept.sum(axis=0).max() == 1
            and not (kept & lost).any()
            and kept[:, isShared].any()
        ):
            return Verdict(
                f"{trial.describe(tensor)} is wrong where `forward` read an entry more than once: "
                "one use has overwritten the others. Repeated indices and overlapping windows must "
                "add up."
            )
    return None


def withoutMatrix(trial: Trial, tensor: str) -> Iterator[tuple[str, Trial]]:
    """Each weight matrix in turn set to zero. That removes paths, and may lay the lost one bare."""
    for name in list(trial.specimen.positions)[:12]:
        if name != tensor and trial.specimen.valueOf(name).squeeze().ndim == 2:
            specimen = trial.specimen.vary()
            specimen.valueOf(name)[...] = 0
            yield name, Trial(specimen, 0, trial.effort / 10)


def unusedMatrix(trial: Trial, tensor: str) -> Verdict | None:
    for name, without in withoutMatrix(trial, tensor):
        changed = backwardWith(trial, tensor, {name: 2 * trial.specimen.valueOf(name) + 1})
        isUnused = np.array_equal(changed, trial.claims[tensor])
        if isUnused and without.isSizable(tensor) and without.fits(without.claims[tensor], tensor):
            return Verdict(
                f"{trial.describe(tensor)} leaves out the path through `{name}`: it never uses "
                f"that parameter, and is right only when it is zero. {ADD_UP}"
            )
    return None


def lostCarry(trial: Trial, tensor: str) -> Verdict | None:
    """Of two paths through time, such as an LSTM's, the one that needs no matrix is lost."""
    if tensor != INPUT or not isSequence(trial) or not isRightAtFirstStep(trial, tensor):
        return None
    for name, without in withoutMatrix(trial, tensor):
        if lostBlocks(without, INPUT):
            return Verdict(
                "the input gradient lacks a path from one step to the next, one that does not go "
                f"through `{name}`. {ADD_UP}"
            )
    return None


def isSequence(trial: Trial) -> bool:
    X = trial.specimen.inputData
    return X.ndim == 3 == trial.output.ndim and X.shape[1] == trial.output.shape[1] > 1


def isRightAtFirstStep(trial: Trial, tensor: str) -> bool:
    first = Trial(trial.specimen, 0, trial.effort / 10)
    first.upstream[:, 1:] = 0
    first.claims = trial.specimen.start().backward(first.upstream)
    return first.fits(first.claims[tensor], tensor)


def lostSteps(trial: Trial, tensor: str) -> Verdict | None:
    """A parameter that all steps share, whose gradient is right for the first step alone."""
    if INPUT in trial.failures or not isSequence(trial) or not isRightAtFirstStep(trial, tensor):
        return None
    claim, X = trial.claims[tensor], trial.specimen.inputData
    if np.any(claim):
        # If only step 0 counts, a change to any later step of the cached input goes unnoticed.
        moved = X + (np.arange(X.shape[1]) > 0)[:, None]
        changes = {name: moved for name, held in findHeld(trial).items() if np.array_equal(held, X)}
        oneStep = Trial(trial.specimen.vary(inputData=X[:, :1].copy()), 0, trial.effort / 10)
        isShown = np.array_equal(backwardWith(trial, tensor, changes), claim) and oneStep.isSizable(
            tensor
        )
    else:  # The first state is zero, so the hidden weights get nothing from step 0.
        isShown = any(
            np.any(trial.claims[name]) and lostSteps(trial, name) for name in trial.failures
        )
    if not isShown:
        return None
    return Verdict(
        f"{trial.describe(tensor)} is right for the first step and does not add the later ones. "
        "A parameter that every step uses gets the sum of their gradients."
    )


def zeroFromLostSteps(trial: Trial, tensor: str) -> Verdict | None:
    return None if np.any(trial.claims[tensor]) else lostSteps(trial, tensor)


def wrongAxis(trial: Trial, tensor: str) -> Verdict | None:
    """`forward` mixes entries along one axis, and `backward` along another."""
    J = findJacobians(trial, tensor) if tensor == INPUT else None
    if J is None or J.trial.output.shape != J.trial.specimen.inputData.shape:
        return None
    axes = range(J.trial.output.ndim)
    mixed = [axis for axis in axes if (J.isPath & ~J.sharePlace(axis)).any()]
    claimed = [axis for axis in axes if (J.isClaimed & ~J.sharePlace(axis)).any()]
    extra = [axis for axis in claimed if axis not in mixed]
    # A sum links every entry along its axes with every other; a shift or a reversal does not.
    isLinked = np.logical_and.reduce([J.sharePlace(axis) | (axis in claimed) for axis in axes])
    if not mixed or not extra or J.isClaimed[isLinked].mean() < 0.95:
        return None
    return Verdict(
        f"the input gradient mixes entries along axis {extra[0]}, but `forward` mixes them only "
        f"along axis {' and '.join(map(str, mixed))}. Check the axis of each sum or mean."
    )
