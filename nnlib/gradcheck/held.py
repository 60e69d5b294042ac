"""The arrays that `backward` can read, and what it claims when some of them are replaced."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.specimen import getGradients
from nnlib.gradcheck.trial import Trial, remembered
from nnlib.layers.baseLayer import walkLayers
from nnlib.structure import findParts, replaceParts

MOST_REMEMBERED = 5000  # Entries in all of a layer's gradients.
INDEX = re.compile(r"\[-?\d+\]")


def findHolders(layer: Any) -> Iterator[tuple[str, Any]]:
    """The layer, those inside it and each record kept as a cache, with their names' prefixes."""
    for path, part in walkLayers(layer):
        prefix = f"{path}." if path else ""
        yield prefix, part
        for name, value in vars(part).items():
            isRecord = isinstance(value, SimpleNamespace) or is_dataclass(value)
            if isRecord and hasattr(value, "__dict__"):
                yield f"{prefix}{name}.", value


@remembered
def findHeld(trial: Trial, withInner: bool = False) -> dict[str, Array]:
    """The float arrays that `backward` can read, as `forward` left them.

    Inner layers are checked alone, so theirs are left out unless they are asked for.
    """
    layer = trial.specimen.start().layer
    try:
        written = {id(gradient) for gradient in getGradients(layer)}
    except (AttributeError, KeyError):  # The first backward will create them.
        written = set()
    inner = () if withInner else tuple(f"{path}." for path, _ in walkLayers(layer) if path)
    return {
        prefix + name: part
        for prefix, holder in findHolders(layer)
        if not prefix.startswith(inner)
        for name, part in findParts(holder, np.ndarray)
        if part.dtype.kind == "f" and id(part) not in written
    }


def findFamilies(held: dict[str, Array]) -> dict[str, list[str]]:
    """Arrays that a loop kept once for each step, such as `steps[t][2]`."""
    families = defaultdict(list)
    for name, array in held.items():
        for index in INDEX.finditer(name):
            families[f"{name[: index.start()]}[t]{name[index.end() :]}", array.shape].append(name)
    return {name: members for (name, _), members in families.items() if len(members) > 1}


def backwardWith(
    trial: Trial, tensor: str, changes: dict[str, Array], upstream: Array | None = None
) -> Any:
    """The claim when some of the layer's arrays are replaced between `forward` and `backward`."""
    upstream = trial.upstream if upstream is None else upstream
    key = (upstream.tobytes(), *((name, array.tobytes()) for name, array in changes.items()))
    if key in trial.memory:  # One backward answers for every tensor.
        return trial.memory[key].get(tensor)
    run = trial.specimen.start()
    for prefix, holder in list(findHolders(run.layer)) if changes else ():
        own = {
            name.removeprefix(prefix): new
            for name, new in changes.items()
            if name.startswith(prefix)
        }
        replaceArrays(holder, own)
    try:
        claims = run.backward(upstream)
    except Exception:
        claims = {}
    if sum(trial.specimen.valueOf(name).size for name in claims) <= MOST_REMEMBERED:
        trial.memory[key] = claims
    return claims.get(tensor)


def replaceArrays(holder: Any, changes: dict[str, Array]) -> None:
    replaceParts(
        holder, np.ndarray, lambda name, old: changes[name].copy() if name in changes else old
    )
