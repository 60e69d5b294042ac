"""Save what a model has learned, and load it into a model of the same architecture (lesson 10).

`docs/saving.md` describes the format.
"""

import inspect
import json
import math
import os
import secrets
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nnlib.arrays import Array, refuse
from nnlib.layers.baseLayer import BaseLayer, walkLayers
from nnlib.sharing import storageKey
from nnlib.structure import findParts, replaceParts

FORMAT_VERSION = 1
LARGEST_DESCRIPTION = 16_000_000  # Bytes.
NUMBER = int | float | np.integer | np.floating | np.bool_


@dataclass
class Contents:
    """What a model is (`architecture`), and what it has learned (`parameters` and `state`)."""

    architecture: list[str] = field(default_factory=list)
    parameters: dict[str, Array] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)


def takeContents(model: BaseLayer) -> Contents:
    contents, firstPlaces = Contents(), dict[object, int]()
    ties = []
    for position, parameter in enumerate(model.getParameters()):
        first = firstPlaces.setdefault(storageKey(parameter), position)
        if first == position:
            contents.parameters[f"parameter{position}"] = parameter
        else:
            ties.append(f"parameter {position} tied to parameter {first}")
    skipped = {
        *firstPlaces,
        *(storageKey(g) for g in model.getGradients() if isinstance(g, np.ndarray)),
    }
    for path, layer in walkLayers(model, "model"):
        # A whole number or switch given to the constructor, such as a stride, is architecture.
        arguments = set(inspect.signature(type(layer)).parameters)
        settings = []
        for name, value in findParts(layer, np.ndarray | NUMBER | str):
            if name in ("isTraining", "randomSeed") or name.partition("[")[0].endswith("Cache"):
                continue
            if name in arguments and isinstance(value, int | np.integer | str):
                settings.append(f"{name}={value}")
            elif np.asarray(value).dtype.kind in "biuf" and not (
                isinstance(value, np.ndarray) and storageKey(value) in skipped
            ):
                contents.state[f"{path}.{name}"] = value
        contents.architecture.append(
            f"{path} = {type(layer).__name__}({', '.join(sorted(settings))})"
        )
    contents.architecture += ties
    return contents


def saveModel(model: BaseLayer, path: str | os.PathLike[str]) -> None:
    """Write exactly `path`. If that is interrupted, a file that was there stays as it was."""
    if not isinstance(model, BaseLayer):
        refuse("saveModel", "a model and then a path", type(model).__name__)
    contents, target = takeContents(model), Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: its folder does not exist.")
    description = json.dumps({"architecture": contents.architecture, "state": list(contents.state)})
    arrays = {
        "formatVersion": FORMAT_VERSION,
        "description": np.frombuffer(description.encode(), np.uint8),
    }
    arrays |= contents.parameters | {
        f"state{i}": value for i, value in enumerate(contents.state.values())
    }
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def loadModel(model: BaseLayer, path: str | os.PathLike[str]) -> None:
    """Fill `model` from a file, keeping its dtype. A file that is refused changes nothing."""
    if not isinstance(model, BaseLayer):
        refuse("loadModel", "a model and then a path", type(model).__name__)
    contents = takeContents(model)
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                parameters, state = readContents(
                    archive, model, contents, os.fstat(file.fileno()).st_size
                )
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            cause = f"it is truncated, damaged or not an .npz file ({error})"
            raise ValueError(f"Cannot load {path}: {cause}.") from error
        except ValueError as error:
            raise ValueError(f"Cannot load {path}: {error}.") from error
    for name, parameter in contents.parameters.items():
        parameter[...] = parameters[name]
    for layerPath, layer in walkLayers(model, "model"):
        restoreState(layer, layerPath, state)


def readContents(
    archive: zipfile.ZipFile, model: BaseLayer, contents: Contents, fileSize: int
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each array's header is held against the model before any of its data is read."""
    names = {name.removesuffix(".npy") for name in archive.namelist()}
    if "formatVersion" not in names:
        for name in names:
            readShape(archive, name)
        raise ValueError("it has no format version, so saveModel did not write it")
    version = readArray(archive, "formatVersion", (), "the format version")
    if version != FORMAT_VERSION:
        advice = (
            ": it is from a newer release, so upgrade nnlib" if version > FORMAT_VERSION else ""
        )
        raise ValueError(
            f"its format version is {version}, and this nnlib reads {FORMAT_VERSION}{advice}"
        )
    shapes = {name: readShape(archive, name) for name in names}
    architecture, stateNames = readDescription(archive, math.prod(shapes.get("description", (0,))))
    for saved, ours in zip(
        [*architecture, "nothing more"], [*contents.architecture, "nothing more"], strict=False
    ):
        if saved != ours:
            raise ValueError(
                f"it is for another architecture. It has {saved} where this model has {ours}"
            )
    members = {name: f"state{i}" for i, name in enumerate(stateNames)}
    for name in sorted(
        names ^ {"formatVersion", "description", *contents.parameters, *members.values()}
    ):
        side = "holds an array that this model lacks" if name in names else "lacks an array"
        raise ValueError(f"it is damaged or for another architecture: it {side}, {name}")
    fixed = findFixedShapes(model, contents)
    for name in sorted(fixed.keys() - members.keys()):
        raise ValueError(f"it is for another architecture: it lacks {name}")
    # An array that a layer makes only when it runs has no shape to be held against.
    if sum(math.prod(shapes[members[name]]) for name in members if name not in fixed) > fileSize:
        raise ValueError("its arrays claim to be larger than the model and the file itself")
    parameters = {
        name: readArray(archive, name, each.shape, name)
        for name, each in contents.parameters.items()
    }
    state = {
        name: readArray(archive, at, fixed.get(name, shapes[at]), name)
        for name, at in members.items()
    }
    return parameters, state


def findFixedShapes(model: BaseLayer, contents: Contents) -> dict[str, tuple[int, ...]]:
    """The state that cannot be a cache of some batch, because its layer has not run, or is ours."""
    fixed: dict[str, tuple[int, ...]] = {}
    for path, layer in walkLayers(model, "model"):
        if getattr(layer, "inputCache", None) is None or type(layer).__module__.startswith(
            "nnlib."
        ):
            arrays = ((f"{path}.{name}", array) for name, array in findParts(layer, np.ndarray))
            fixed |= {
                name: array.shape
                for name, array in arrays
                if name in contents.state and array.size > 1
            }
    return fixed


def readDescription(archive: zipfile.ZipFile, length: int) -> tuple[list[str], list[str]]:
    if not 0 < length <= LARGEST_DESCRIPTION:
        raise ValueError(f"its description of the model is missing or claims {length:,} bytes")
    try:
        description = json.loads(
            readArray(archive, "description", (length,), "the description").tobytes()
        )
        return list(map(str, description["architecture"])), list(map(str, description["state"]))
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError("its description of the model is damaged") from error


def readShape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    if f"{name}.npy" not in archive.namelist():
        raise ValueError(f"it holds {name}, which is no array, so saveModel did not write it")
    with archive.open(f"{name}.npy") as member:
        isFirstFormat = np.lib.format.read_magic(member) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0
            if isFirstFormat
            else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read(member)
    if dtype.hasobject:
        raise ValueError(f"{name} needs pickle, which can run any code and is never used here")
    if dtype.kind not in "biuf" or min(shape, default=0) < 0:
        raise ValueError(f"{name} is not an array of real numbers")
    return shape


def readArray(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...], label: str) -> Array:
    claimed = readShape(archive, name)
    if claimed != shape:
        raise ValueError(
            f"it is for another architecture: {label} claims the shape {claimed}, not {shape}"
        )
    with archive.open(f"{name}.npy") as member:
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
    return array


def restoreState(layer: object, path: str, state: dict[str, Array]) -> None:
    def restore(name: str, old: Any) -> Any:
        new = state.pop(f"{path}.{name}", None)
        if new is None:
            return old
        if isinstance(old, np.ndarray) and old.shape == new.shape and old.flags.writeable:
            old[...] = new
            return old
        return new.item() if new.ndim == 0 else new

    replaceParts(layer, np.ndarray | NUMBER | None, restore)
    for name in [name for name in state if name.removeprefix(f"{path}.").isidentifier()]:
        attribute = name.removeprefix(f"{path}.")  # One that the layer creates as it runs.
        vars(layer)[attribute] = restore(attribute, None)
