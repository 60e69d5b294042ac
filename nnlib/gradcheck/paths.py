"""Probes that compare Jacobians: which paths from a tensor to the output does `backward` follow?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.held import backwardWith, findHeld
from nnlib.gradcheck.jacobians import Jacobians, findJacobians
from nnlib.gradcheck.repairs import Verdict, firstRepair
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
    repairs = [(claim + trial.upstream, message)]
    for name, held in findHeld(trial).items() if trial.specimen.positions else ():
        for factor, gate in ((f"`{name}`", held), (f"1 - `{name}`", 1 - held)):
            if held.shape == claim.shape:
                gated = message.replace("gradient. The", f"gradient times {factor}. The")
                repairs.append((claim + trial.upstream * gate, gated))
    verdict = firstRepair(trial, tensor, repairs)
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
                and not (len(kept) > 1 and isOverwritten(J, side))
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
    if J is None or not (J.isClaimed & J.isPath).any():
        return None
    ratio = 1.0
    if not J.isSubset:  # A constant may be lost as well.
        ratio = float(np.median((J.claimed / J.true)[J.isClaimed & J.isPath]))
        J = replace(J, claimed=J.claimed / ratio)
    if not J.isSubset:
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
                "add up.",
                ratio,
            )
    return None


def rightWithoutRepeats(trial: Trial, tensor: str) -> Verdict | None:
    """Distinct indices give the right gradient, and the same shape with repeats does not."""
    if not trial.specimen.takesIndices:
        return None
    X = trial.specimen.inputData
    values = np.arange(min(X.min(), 0), X.max() + 1, dtype=X.dtype)[::-1]
    while X.size > len(values):
        axis = 0 if len(X) > 1 else int(np.argmax(X.shape))
        X = X.take(range(X.shape[axis] - 1), axis)
    distinct, repeated = (
        Trial(trial.specimen.vary(inputData=np.resize(each, X.shape)), 0, trial.effort / 10)
        for each in (values, values[:1])
    )
    ratio = distinct.findRatio(distinct.claims[tensor], tensor)
    if ratio is None or not distinct.isSizable(tensor):
        return None
    if repeated.fits(repeated.claims[tensor] / ratio, tensor):
        return None
    return Verdict(
        f"{trial.describe(tensor)} goes wrong where an index occurs more than once. The gradients "
        "of all its uses must add up.",
        ratio,
    )


def lostInputs(trial: Trial, tensor: str) -> Verdict | None:
    """Each output depends on inputs of its own, and hands its gradient to only some of them."""
    if np.size(trial.specimen.targets) == trial.specimen.inputData.size:
        return None  # In a loss that goes entry by entry, that is a wrong slope and no lost path.
    J = findJacobians(trial, tensor) if tensor == INPUT else None
    if J is None or not J.isSubset or J.isPath.sum(axis=0).max() > 1:
        return None
    if not np.array_equal(J.isClaimed.any(axis=1), J.isPath.any(axis=1)):
        return None
    index = J.tensorIndex[:, J.isLost.any(axis=0).argmax()].tolist()
    return Verdict(
        f"the input gradient is zero at entries that do affect the output, such as {index}, and "
        "right elsewhere. Every input that `forward` used gets a gradient."
    )


def withoutMatrix(trial: Trial) -> Iterator[tuple[str, Trial]]:
    """Each weight matrix in turn set to zero. That removes paths, and may lay the lost one bare."""
    for name in list(trial.specimen.positions)[:12]:
        if trial.specimen.valueOf(name).squeeze().ndim == 2:
            specimen = trial.specimen.vary()
            specimen.valueOf(name)[...] = 0
            yield name, Trial(specimen, trial.seed, trial.effort / 10)


def isUnread(trial: Trial, name: str) -> bool:
    """Whether the input gradient ignores a parameter, and each copy of it that `forward` kept."""
    numbers = np.sort(trial.specimen.valueOf(name), axis=None)
    changes = {
        held: 2 * array + 1
        for held, array in findHeld(trial, True).items()
        if array.size == numbers.size and np.array_equal(np.sort(array, axis=None), numbers)
    }
    return bool(changes) and np.array_equal(
        backwardWith(trial, INPUT, changes), trial.claims[INPUT]
    )


def lostBranch(trial: Trial, tensor: str) -> Verdict | None:
    """The path through one matrix is left out, or every path but that one.

    Only the input comes before every matrix. A parameter's gradient may ignore one and be right.
    """
    trials = dict(withoutMatrix(trial)) if tensor == INPUT else {}
    for name, without in trials.items():
        claim = without.claims[INPUT]
        if isUnread(trial, name) and without.isSizable(INPUT) and without.fits(claim, INPUT):
            return Verdict(
                f"the input gradient leaves out the path through `{name}`: it never uses that "
                f"parameter, and is right only when it is zero. {ADD_UP}"
            )
    for name, without in trials.items():
        if np.any(without.claims[INPUT]) or not without.isSizable(INPUT):
            continue
        rest, repaired = without.measure(INPUT), trial.claims[INPUT].copy()
        repaired.flat[rest.entries] += rest.values
        isShared = np.isin(trial.measure(INPUT).entries, rest.entries)
        if isShared.sum() > 2 and not trial.findMismatches(repaired, INPUT)[isShared].any():
            return Verdict(
                f"the input gradient follows only the path through `{name}`, but the input "
                f"reaches the output by another way too. {ADD_UP}"
            )
    return None


def lostUse(trial: Trial, tensor: str) -> Verdict | None:
    """A matrix has several uses, and the one at an end of the layer is lost, or is the only one.

    In X W, mixing the columns of X does what mixing the rows of W does. So the gradient g of that
    one use has g W^T = X^T dX, and a product that makes the output obeys the like.
    """
    W, claim, measured = trial.specimen.valueOf(tensor), trial.claims[tensor], trial.measure(tensor)
    if tensor == INPUT or W.ndim != 2 or min(W.shape) < 2 or len(measured.entries) < W.size:
        return None
    truth, slack = measured.values.reshape(W.shape), measured.slack.max() * np.abs(W).sum()
    ends = {"makes the output": (trial.upstream, trial.output)}
    if not trial.specimen.takesIndices and INPUT not in trial.failures:
        ends["reads the input"] = trial.specimen.inputData, trial.claims[INPUT]

    def isUse(g: Array, end: str) -> bool:
        A, B = (each.reshape(-1, each.shape[-1] if each.ndim else 1) for each in ends[end])
        mixes = (each for each in (g @ W.T, g.T @ W) if len(each) == A.shape[1] > 1)
        return any(trial.agree(each, A.T @ B, slack).all() for each in mixes)

    for end in ends:
        for g, fault in ((claim, "counts only"), (truth - claim, "leaves out")):
            if isUse(g, end) and not isUse(truth, end):
                return Verdict(
                    f"`forward` uses `{tensor}` more than once, and {trial.describe(tensor)} "
                    f"{fault} the product that {end}. {ADD_UP}"
                )
    return None


def transposedJacobian(trial: Trial, tensor: str) -> Verdict | None:
    J = findJacobians(trial, tensor) if tensor == INPUT else None
    if J is None or J.true.shape != J.true.T.shape:
        return None
    if not trial.agree(J.claimed, J.true.T, J.slack).all():
        return None
    return Verdict(
        "`backward` moves the upstream gradient the way that `forward` moves a value, so its "
        "Jacobian is transposed. A gradient goes back to the inputs that an output came from."
    )


def wrongAxis(trial: Trial, tensor: str) -> Verdict | None:
    """`forward` mixes entries along one axis, and `backward` along another."""
    J = findJacobians(trial, tensor) if tensor == INPUT else None
    if J is None or J.trial.output.shape != J.trial.specimen.inputData.shape:
        return None
    axes = range(J.trial.output.ndim)
    mixed = [axis for axis in axes if (J.isPath & ~J.sharePlace(axis)).any()]
    claimed = [axis for axis in axes if (J.isClaimed & ~J.sharePlace(axis)).any()]

    def isSum(links: Array, along: list[int]) -> bool:
        """A sum links every entry along its axes with every other; a shift or reversal does not."""
        isLinked = np.logical_and.reduce([J.sharePlace(axis) | (axis in along) for axis in axes])
        return bool(along and links[isLinked].mean() >= 0.95)

    if not mixed or claimed == mixed or not isSum(J.isClaimed, claimed):
        return None
    if set(claimed) < set(mixed) and (J.isSubset or not isSum(J.isPath, mixed)):
        return None
    if trial.agree(J.claimed @ J.values, J.trial.output.ravel(), J.slack).all():
        return None  # That is the right mix, with its weights taken for constants.
    yours, right = (" and ".join(map(str, each)) for each in (claimed, mixed))
    return Verdict(
        f"the input gradient mixes entries along axis {yours}, but `forward` mixes them along "
        f"axis {right}. Check the axis of each sum or mean."
    )
