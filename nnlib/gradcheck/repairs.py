"""Probes of one wrong gradient. Most undo a mistake and see whether the measured gradient appears.

Each takes a trial and a tensor's name, and returns a `Verdict` or None.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.errors import describeError, isShapeError
from nnlib.gradcheck.held import backwardWith, findFamilies, findHeld
from nnlib.gradcheck.inputs import resize
from nnlib.gradcheck.specimen import INPUT, getGradients, isLike, isNumeric
from nnlib.gradcheck.trial import Trial, remembered

MOST_REPAIRS = 150
# A slope written in terms of an activation's output can be given its input, or the other way round.
CONVERSIONS: dict[str, Callable[[Array], Array]] = {
    "the value from before the sigmoid": lambda y: np.log(y / (1 - y)),
    "the value from before the tanh": np.arctanh,
    "its own sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "its own tanh": np.tanh,
}


@dataclass
class Verdict:
    message: str
    ratio: float = 1.0  # What is left after the repair: a second mistake, if it is not 1.


def firstRepair(trial: Trial, tensor: str, repairs: Iterable[tuple[Any, str]]) -> Verdict | None:
    """The first repaired gradient that is right or, failing that, right up to a constant."""
    best = None
    for claim, message in itertools.islice(repairs, MOST_REPAIRS):
        ratio = trial.findRatio(claim, tensor) if trial.isSizable(tensor) else None
        if ratio == 1:
            return Verdict(message)
        if ratio is not None and best is None:
            best = Verdict(message, ratio)
    return best


def nothingReturned(trial: Trial, tensor: str) -> Verdict | None:
    claim = trial.claims[tensor]
    if tensor == INPUT and any(claim is nothing for nothing in (None, NotImplemented, ...)):
        return Verdict(f"`backward` returned {claim}. It must return the gradient of its input.")
    if tensor != INPUT and not getGradients(trial.run.layer):
        return Verdict(f"`getGradients` lists nothing, though `{tensor}` is a parameter.")
    return None


def otherOrder(trial: Trial, tensor: str) -> Verdict | None:
    if tensor == INPUT:
        return None
    others = [name for name in trial.failures if name not in (INPUT, tensor)]
    message = (
        "`getGradients` has the gradient of `{}` in the place where `getParameters` has `{}`. "
        "The two lists must be in the same order."
    )
    return firstRepair(
        trial, tensor, ((trial.claims[o], message.format(tensor, o)) for o in others)
    )


def wrongShape(trial: Trial, tensor: str) -> Verdict | None:
    claim, value = trial.claims[tensor], trial.specimen.valueOf(tensor)
    if isLike(claim, value):
        return None
    if claim is None:
        isListed = trial.specimen.positions[tensor][0] < len(getGradients(trial.run.layer))
        return None if isListed else Verdict(f"`getGradients` lists no gradient for `{tensor}`.")
    if not isNumeric(claim):
        kind = type(claim).__name__
        return Verdict(
            f"{trial.describe(tensor)} is a {kind}, not an array of shape {value.shape}."
        )
    shape = np.shape(claim)
    hint = "A gradient has one entry for each entry of its array."
    if shape[::-1] == value.shape:
        hint = "The axes are the other way round."
    elif np.size(claim) == value.size:
        hint = "The count of entries is right, but the axes must match too, even those of length 1."
    elif np.size(claim) > value.size:
        hint = "A value that `forward` uses in many places gets the sum of their gradients."
    what = "the input" if tensor == INPUT else f"`{tensor}`"
    return Verdict(
        f"{trial.describe(tensor)} has shape {shape}, but {what} has {value.shape}. {hint}"
    )


def leftAtZero(trial: Trial, tensor: str) -> Verdict | None:
    claim = trial.claims[tensor]
    if claim is not None and np.any(claim):
        return None
    state = "still None" if claim is None else "all zero"
    hint = (
        ""
        if tensor == INPUT
        else " Does `backward` write it, into the array that `getGradients` lists?"
    )
    return Verdict(
        f"{trial.describe(tensor)} is {state}, but the output does depend on that array.{hint}"
    )


def notFinite(trial: Trial, tensor: str) -> Verdict | None:
    claim = trial.claims[tensor]
    if not isNumeric(claim) or np.isfinite(claim).all():
        return None
    return Verdict(describeNotFinite(trial.describe(tensor), claim))


def describeNotFinite(what: str, values: Array) -> str:
    index = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0].tolist()
    return (
        f"{what} is {np.atleast_1d(values)[tuple(index)]} at {index}, though the input is finite. "
        "Look for an exp of a large number, a division by zero or a log of zero."
    )


def passedThrough(trial: Trial, tensor: str) -> Verdict | None:
    claim = trial.claims[tensor]
    if (
        tensor != INPUT
        or trial.specimen.targets is not None
        or np.size(claim) != trial.upstream.size
    ):
        return None
    if np.shape(claim) != trial.upstream.shape or not np.array_equal(claim, trial.upstream):
        return None
    if (cause := otherCache(trial, tensor)) and cause.ratio == 1:  # A mask that came out all ones.
        return None
    return Verdict(
        "`backward` returns the upstream gradient unchanged. The chain rule multiplies it by this "
        "layer's own slope, and that is missing."
    )


def passedThroughScaled(trial: Trial, tensor: str) -> Verdict | None:
    claim = trial.claims[tensor]
    if tensor != INPUT or not isLike(claim, trial.upstream) or trial.upstream.size < 3:
        return None
    ratios = claim / trial.upstream
    if not np.allclose(ratios, ratios.flat[0], rtol=1e-10, atol=0):
        return None
    # Only a mask is sure to be what was forgotten: elsewhere a wrong formula may be constant.
    measured = trial.measure(tensor)
    if not trial.agree(measured.values[trial.findMismatches(claim, tensor)], 0).all():
        return None
    return Verdict(
        f"`backward` multiplies every entry of the upstream gradient by {ratios.flat[0]:.4g}. Some "
        "inputs had no effect on the output, so their gradient is zero: the mask is missing."
    )


@remembered
def mixUpstreams(trial: Trial) -> list[dict[str, Any]]:
    """The claims for another upstream gradient, for a mix of the two, and for zero."""
    other = trial.drawUpstream()
    upstreams = other, 2 * trial.upstream - 3 * other, 0 * other
    return [trial.specimen.start().backward(np.asarray(G)) for G in upstreams]


def notLinear(trial: Trial, tensor: str) -> Verdict | None:
    if trial.specimen.targets is not None:
        return None
    first = trial.claims[tensor]
    second, mixed, atZero = (claims[tensor] for claims in mixUpstreams(trial))
    slack = (1e-4 if trial.isCoarse else 1e-9) * np.abs(first).max()
    if trial.agree(mixed, 2 * first - 3 * second, slack).all() or trial.fits(
        first - atZero, tensor
    ):
        return None
    if np.array_equal(first, second):
        return Verdict(
            f"{trial.describe(tensor)} is the same whatever gradient comes from above. The chain "
            "rule multiplies this layer's own slope by the upstream gradient."
        )
    return Verdict(
        f"{trial.describe(tensor)} is not proportional to the upstream gradient. That gradient "
        "only ever multiplies the slope; the slope itself comes from what `forward` saw."
    )


def constantRatio(trial: Trial, tensor: str) -> Verdict | None:
    return firstRepair(trial, tensor, [(trial.claims[tensor], "")])


def learnedFactor(trial: Trial, tensor: str) -> Verdict | None:
    """The ratio is a parameter of one entry, or its inverse, and so differs from trial to trial."""
    for name in trial.specimen.positions if trial.isSizable(tensor) else ():
        value = trial.specimen.valueOf(name)
        for power, fault in ((1, "is missing"), (-1, "is there once too often")):
            if value.size == 1 and trial.fits(trial.claims[tensor] * value.item() ** power, tensor):
                return Verdict(
                    f"{trial.describe(tensor)} is {value.item() ** -power:.5g} times the measured "
                    f"gradient in every entry: the factor `{name}` {fault} on the way there."
                )
    return None


def scaledBlock(trial: Trial, tensor: str) -> Verdict | None:
    """Weights that hold several matrices side by side, such as Q, K and V, not all of them off."""
    claim, measured = trial.claims[tensor], trial.measure(tensor)
    if tensor == INPUT or INPUT not in trial.failures or claim.ndim != 2:
        return None
    isWrong, width = trial.findMismatches(claim, tensor), claim.shape[1]
    columns = measured.entries[isWrong] % width
    first, last = int(columns.min()), int(columns.max())
    ratio = float(np.median(np.ravel(claim)[measured.entries[isWrong]] / measured.values[isWrong]))
    repaired = claim.copy()
    repaired[:, first : last + 1] /= ratio
    if ratio < 0 or not 2 <= last - first + 1 < width or not trial.fits(repaired, tensor):
        return None
    return Verdict(
        f"columns {first} to {last} of {trial.describe(tensor)} are {ratio:.5g} times the measured "
        "ones, and the rest is right. Look for a lost constant on the path through those columns."
    )


def findSwaps(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    pairs = itertools.combinations(range(len(shape)), 2)
    return [(i, j) for i, j in pairs if shape[i] == shape[j] > 1]


def transposed(trial: Trial, tensor: str) -> Verdict | None:
    claim, name = trial.claims[tensor], trial.describe(tensor)
    advice = "Equal lengths hide this from NumPy: work out the shapes with different ones."
    turns = [
        {held: array.swapaxes(*swap)}
        for held, array in findHeld(trial).items()
        for swap in findSwaps(array.shape)
    ]

    def repairs() -> Iterator[tuple[Any, str]]:
        for swap in findSwaps(claim.shape):
            yield claim.swapaxes(*swap), f"{name} is the transpose of the right one. {advice}"
        for turn in turns:
            message = f"{name} comes out right if `{next(iter(turn))}` is transposed. {advice}"
            yield backwardWith(trial, tensor, turn), message
        # In a vector, such as a bias, a transposed upstream gradient is a sum over the wrong axis.
        for swap in findSwaps(trial.upstream.shape) if claim.squeeze().ndim > 1 else []:
            upstream = trial.upstream.swapaxes(*swap)
            for turn in [{}, *turns]:  # (A B)^T = B^T A^T, so these undo a swap of the operands.
                turned = backwardWith(trial, tensor, turn, upstream)
                message = f"{name} has its factors transposed or in the wrong order. {advice}"
                yield turned, message
                for back in findSwaps(np.shape(turned)):
                    yield turned.swapaxes(*back), message

    return firstRepair(trial, tensor, repairs())


def findOrders(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Each other order of up to four axes, if a reshape cannot stand in for it."""
    orders = itertools.permutations(range(len(shape))) if len(shape) <= 4 else ()
    moved = {tuple(axis for axis in order if shape[axis] > 1): order for order in orders}
    return [order for long, order in moved.items() if list(long) != sorted(long)]


def reshapedNotTurned(trial: Trial, tensor: str) -> Verdict | None:
    """The result, or the upstream gradient, was reshaped where its axes had to change places."""
    claim, G = trial.claims[tensor], trial.upstream
    message = (
        f"{trial.describe(tensor)} has numbers in the wrong places, and comes out right if axes "
        "change places. A reshape keeps the entries in their order, so it cannot undo a transpose."
    )

    def repairs() -> Iterator[Any]:
        for order in findOrders(claim.shape):
            yield claim.reshape(claim.transpose(order).shape).transpose(np.argsort(order))
        for order in findOrders(G.shape):
            if G.transpose(order).shape != G.shape:  # Or a sum over the wrong axis would fit.
                yield backwardWith(trial, tensor, {}, G.transpose(order).reshape(G.shape))

    return firstRepair(trial, tensor, ((each, message) for each in repairs()))


def otherCache(trial: Trial, tensor: str) -> Verdict | None:
    held = findHeld(trial)
    caches = {name: array for name, array in held.items() if name not in trial.specimen.positions}
    groups = findFamilies(caches) | {name: [name] for name in caches}
    values = {name: [caches[member] for member in members] for name, members in groups.items()}
    sources = {"the layer's input": [trial.specimen.inputData]}
    sources["the layer's output"] = [trial.output]
    sources |= {f"`{name}`": arrays for name, arrays in values.items()}

    def canReplace(old: list[Array], new: list[Array]) -> bool:
        isAlike = len(old) == len(new) and old[0].shape == new[0].shape
        return isAlike and bool(np.isfinite(new).all()) and not np.array_equal(old, new)

    def tryOut(changes: dict[str, list[Array]], how: str) -> tuple[Any, str]:
        arrays = {
            k: v for name in changes for k, v in zip(groups[name], changes[name], strict=True)
        }
        return backwardWith(trial, tensor, arrays), (
            f"{trial.describe(tensor)} comes out right if {how}. Check which of the two your "
            "formula is written in."
        )

    def repairs(names: list[str]) -> Iterator[tuple[Any, str]]:
        for name, (source, arrays) in itertools.product(names, sources.items()):
            if canReplace(values[name], arrays):
                yield tryOut({name: arrays}, f"{source} takes the place of `{name}`")
        for name, (source, convert) in itertools.product(names, CONVERSIONS.items()):
            arrays = [convert(array) for array in values[name]]
            if canReplace(values[name], arrays):
                yield tryOut({name: arrays}, f"{source} takes the place of `{name}`")
        for one, other in itertools.combinations(names, 2):
            if canReplace(values[one], values[other]):
                swapped = {one: values[other], other: values[one]}
                yield tryOut(swapped, f"`{one}` and `{other}` change places")

    # A loop's mistake is the same at every step, so its arrays are replaced together.
    stepCount = trial.specimen.inputData.shape[1] if trial.specimen.inputData.ndim > 2 else 0
    stepwise = [name for name, members in groups.items() if 0 <= len(members) - stepCount <= 1]
    stepwise = [name for name in stepwise if name not in caches]
    inLoop = {member for name in stepwise for member in groups[name] if member.count("[") > 1}
    return firstRepair(trial, tensor, repairs(stepwise + [n for n in caches if n not in inLoop]))


def hiddenShapeError(trial: Trial, tensor: str) -> Verdict | None:
    lengths = [*trial.specimen.inputData.shape[1:], *trial.output.shape[1:], 1]
    lengths += [n for name in trial.specimen.positions for n in trial.specimen.valueOf(name).shape]
    if trial.specimen.rowCount not in lengths:
        return None
    resized = resize(trial.specimen, trial.generator)
    if resized is None:
        return None
    try:
        verdict = wrongShape(Trial(resized, 0), tensor)
    except Exception as error:
        verdict = Verdict(describeError(error)) if isShapeError(error) else None
    if verdict is None:
        return None
    return Verdict(
        f"{trial.describe(tensor)} runs only because two axes have the same length. Here is what "
        f"happens with an input of shape {resized.inputData.shape}. {verdict.message}"
    )


def summedTooFar(trial: Trial, tensor: str) -> Verdict | None:
    claim, measured = trial.claims[tensor], trial.measure(tensor)
    if len(measured.entries) < np.size(claim) or not trial.isSizable(tensor):
        return None
    truth = measured.values.reshape(np.shape(claim))
    if trial.agree(np.abs(truth), np.abs(truth).max()).all():
        return None  # Entries of one size, such as signs, add up to that size by chance.
    for axis in (None, *range(truth.ndim)):
        if trial.agree(claim, truth.sum(axis=axis, keepdims=True), measured.slack.sum()).all():
            return Verdict(
                f"{trial.describe(tensor)} is summed over one axis too many, so entries that "
                "should differ all hold their total. Sum only over the axes along which a value is "
                "reused."
            )
    return None
