"""Probes of a layer that is built from other layers, each of which is right alone."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.paths import ADD_UP
from nnlib.gradcheck.repairs import Verdict, firstRepair
from nnlib.gradcheck.specimen import isLike
from nnlib.gradcheck.trial import Trial, remembered
from nnlib.layers.baseLayer import BaseLayer
from nnlib.structure import findParts


def tapBackward(trial: Trial, extras: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The claims and each inner layer's upstream gradient, with `extras` added to some of those."""
    run, received = trial.specimen.start(), {}

    def tap(name: str, backward: Callable[[Array], Array], upstream: Array) -> Array:
        received[name] = np.array(upstream)
        return backward(upstream + extras.get(name, 0))

    for name, part in findParts(run.layer, BaseLayer):
        part.backward = partial(tap, name, part.backward)
    return run.backward(trial.upstream), received


@remembered
def findReceived(trial: Trial) -> dict[str, Array]:
    return tapBackward(trial, {})[1]


def skippedPart(trial: Trial, tensor: str) -> Verdict | None:
    """An inner layer that `forward` needs, and whose `backward` is never called."""
    if tensor != trial.failures[0] or not findReceived(trial):
        return None
    for name, part in findParts(trial.run.layer, BaseLayer):
        if name in findReceived(trial) or np.array_equal(part.inputCache, part.outputCache):
            continue
        # Without that layer's forward too, the two passes must agree again.
        specimen = trial.specimen.vary()
        dict(findParts(specimen.layer, BaseLayer))[name].forward = np.array
        without = Trial(specimen, 0, trial.effort / 10)
        if without.isSizable(tensor) and without.fits(without.claims[tensor], tensor):
            return Verdict(
                f"`forward` goes through `{name}`, but `backward` never does. Each step on the way "
                "forward has one on the way back."
            )
    return None


def lostInnerSkip(trial: Trial, tensor: str) -> Verdict | None:
    """A gradient that should also go round some inner layers, and join the flow below them."""
    if tensor != trial.failures[0]:
        return None
    claim, received = trial.claims[tensor], findReceived(trial)
    names = list(received)

    def repairs() -> Iterator[tuple[Any, str]]:
        for position, name in enumerate(names):
            gradient = received[name]
            start = f"the gradient that arrives at `{name}` must also go round it, and be added"
            if isLike(claim, gradient):
                yield claim + gradient, f"{start} to {trial.describe(tensor)}. {ADD_UP}"
            for later in names[position + 1 :]:
                if received[later].shape == gradient.shape:
                    mended = tapBackward(trial, {later: gradient})[0][tensor]
                    yield mended, f"{start} to what `{later}` receives. {ADD_UP}"
                    if isLike(mended, gradient):  # A second skip hands the same sum on.
                        yield mended + gradient, f"{start} to what `{later}` receives. {ADD_UP}"

    verdict = firstRepair(trial, tensor, repairs())
    return verdict if verdict and verdict.ratio == 1 else None
