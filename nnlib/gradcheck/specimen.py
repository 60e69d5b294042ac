"""A float64 copy of the learner's layer at one input, which can be run again and again."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from nnlib.arrays import Array, refuse
from nnlib.gradcheck.randomness import Randomness
from nnlib.layers.baseLayer import walkLayers
from nnlib.sharing import convertTogether, pairGradients, storageKey
from nnlib.structure import findParts

INPUT = "input"


class NoResult(NotImplementedError):
    """`forward` returned None."""


class SeveralResults(TypeError):
    """`forward` returned a tuple or a dict."""


@dataclass
class Specimen:
    layer: Any  # Never run: each pass works on a copy.
    inputData: Array  # Integers if the layer takes indices, float64 otherwise.
    targets: Any  # None unless the layer is a loss.
    randomness: Randomness
    # The output with one entry moved, which Jacobians and other upstream gradients ask for again.
    outputs: dict[tuple[str, int, float], Array] = field(default_factory=dict)

    @property
    def takesIndices(self) -> bool:
        return self.inputData.dtype.kind != "f"

    @property
    def rowCount(self) -> int:
        return len(self.inputData) if self.inputData.ndim else 1

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """Each distinct parameter's name, with its places in `getParameters()`."""
        names: dict[object, str] = {}
        positions: dict[str, list[int]] = {}
        for position, parameter in enumerate(getParameters(self.layer)):
            name = nameArray(self.layer, parameter) or f"getParameters()[{position}]"
            name = names.setdefault(storageKey(parameter), name)
            positions.setdefault(name, []).append(position)
        return positions

    @cached_property
    def hasMeans(self) -> bool:
        return any(hasattr(part, "averagesOverBatch") for _, part in walkLayers(self.layer))

    @property
    def tensors(self) -> list[str]:
        return ([] if self.takesIndices else [INPUT]) + list(self.positions)

    def valueOf(self, tensor: str, layer: Any = None) -> Array:
        if tensor == INPUT:
            return self.inputData
        return getParameters(layer or self.layer)[self.positions[tensor][0]]

    def vary(self, **changes: Any) -> "Specimen":
        """Another specimen, with a layer of its own and any of `inputData` and `targets` new."""
        parts = {"inputData": self.inputData, "targets": self.targets} | changes
        return Specimen(copyLayer(self.layer, self.randomness), **parts, randomness=self.randomness)

    def start(self, layer: Any = None) -> "Pass":
        """Run `forward` on a fresh copy, or on `layer`, with the randomness rewound."""
        layer = layer or copyLayer(self.layer, self.randomness)
        arguments = [self.inputData.copy()]
        if self.targets is not None:
            arguments.append(copy.deepcopy(self.targets))
        self.randomness.rewind()
        returned = layer.forward(*arguments)
        if returned is None:
            raise NoResult
        if isinstance(returned, tuple | dict):
            raise SeveralResults
        return Pass(self, layer, arguments, returned, np.array(returned, dtype=float))


@dataclass
class Pass:
    """A copy of the layer after its `forward`, which a probe may alter before `backward`."""

    specimen: Specimen
    layer: Any
    arguments: list[Any]
    returned: Any
    output: Array

    def backward(self, upstream: Array) -> dict[str, Any]:
        """The gradient that the layer claims for each tensor, which may be anything at all."""
        self.upstream = upstream.copy()
        if self.specimen.targets is None:
            claims = {INPUT: copy.deepcopy(self.layer.backward(self.upstream))}
        else:
            claims = {INPUT: copy.deepcopy(self.layer.backward())}
        parameters, gradients = getParameters(self.layer), self.readGradients()
        for name, positions in self.specimen.positions.items():
            values, parts = ([each[at] for at in positions] for each in (parameters, gradients))
            claims[name] = parts[0]
            if len(parts) > 1 and all(map(isLike, parts, values)):
                tied = SimpleNamespace(getParameters=values.copy, getGradients=parts.copy)
                claims[name] = pairGradients(tied)[0][1]
        return claims

    def readGradients(self) -> list[Any]:
        """One entry for each parameter, with any batch mean turned back into a sum."""
        rowCounts = {
            id(parameter): len(self.arguments[0] if layer is self.layer else layer.inputCache)
            for _, layer in (walkLayers(self.layer) if self.specimen.hasMeans else ())
            if getattr(layer, "averagesOverBatch", False)
            and (layer is self.layer or layer.inputCache is not None)
            for parameter in getGradients(layer)
        }
        gradients = [
            gradient * rowCounts.get(id(gradient), 1) if isNumeric(gradient) else gradient
            for gradient in getGradients(self.layer)
        ]
        return gradients + [None] * (len(getParameters(self.layer)) - len(gradients))


def isNumeric(value: object) -> bool:
    return (
        isinstance(value, np.ndarray | np.number | float) and np.asarray(value).dtype.kind in "biuf"
    )


def isLike(claim: Any, value: Array) -> bool:
    return isNumeric(claim) and np.shape(claim) == value.shape


def getParameters(layer: Any) -> list[Array]:
    return list(layer.getParameters() or []) if hasattr(layer, "getParameters") else []


def getGradients(layer: Any) -> list[Any]:
    return list(layer.getGradients() or []) if hasattr(layer, "getGradients") else []


def nameArray(root: Any, array: object) -> str | None:
    """The attribute that holds `array`, with the path to its layer, such as "layers[0].bias"."""
    held = [
        (f"{path}.{name}" if path else name, part)
        for path, layer in walkLayers(root)
        for name, part in findParts(layer, np.ndarray)
    ]
    exact = [name for name, part in held if part is array]
    if exact or not isinstance(array, np.ndarray):
        return exact[0] if exact else None
    return next((name for name, part in held if storageKey(part) == storageKey(array)), None)


def copyLayer(layer: Any, randomness: Randomness) -> Any:
    """A float64 copy, in which tied arrays are still tied. Generators are shared and rewound."""
    memo: dict[int, Any] = {id(source): source for source in randomness.sources}
    parameters = getParameters(layer)
    arrays = [parameter for parameter in parameters if isinstance(parameter, np.ndarray)]
    for _, part in walkLayers(layer):
        for _, value in findParts(part, np.ndarray | ModuleType):
            if isinstance(value, ModuleType):
                memo[id(value)] = value
            elif value.dtype.kind == "f":
                arrays.append(value)
    return copy.deepcopy(layer, memo | convertTogether(arrays, np.float64))


def prepareLayer(subject: Any, randomness: Randomness) -> Any:
    """The first copy, cleared of the caller's latest batch."""
    layer = copyLayer(subject, randomness)
    for _, part in walkLayers(layer):
        for name in dir(type(part)):  # An array on the class would be shared with the caller.
            if isinstance(getattr(type(part), name, None), np.ndarray):
                vars(part).setdefault(name, getattr(part, name).copy())
        for name in ("inputCache", "outputCache"):
            if isinstance(getattr(part, name, None), np.ndarray):
                setattr(part, name, None)
    for original, parameter in zip(getParameters(subject), getParameters(layer), strict=True):
        if not isinstance(parameter, np.ndarray):
            refuse(subject, "parameters that are NumPy arrays", repr(parameter))
        if np.may_share_memory(original, parameter):
            refuse(subject, "parameters kept in its attributes", "an array from outside the layer")
    clearGradients(layer)
    return layer


def clearGradients(layer: Any) -> None:
    try:
        gradients = getGradients(layer)
    except (AttributeError, KeyError):  # The first backward will create them.
        return
    keys = {storageKey(parameter) for parameter in getParameters(layer)}
    for gradient in gradients:
        if isinstance(gradient, np.ndarray) and storageKey(gradient) not in keys:
            gradient.fill(0)
