"""The course of a check: choose inputs, measure, find the layer at fault, and diagnose it."""

import copy
import inspect
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnlib.arrays import Array, asNumbers, refuse
from nnlib.gradcheck import conduct, repairs
from nnlib.gradcheck.causes import diagnose, diagnoseConduct, dropConsequences
from nnlib.gradcheck.errors import explainError
from nnlib.gradcheck.inputs import chooseInputType, jitter, resize, spread
from nnlib.gradcheck.randomness import Randomness
from nnlib.gradcheck.report import Finding, Report, Row
from nnlib.gradcheck.specimen import INPUT, Specimen, isLike, isNumeric, prepareLayer
from nnlib.gradcheck.trial import EFFORT, Trial
from nnlib.layers.baseLayer import BaseLayer
from nnlib.structure import findParts


def checkGradients(
    subject: Any, inputData: ArrayLike, targets: ArrayLike | None = None, randomSeed: int = 0
) -> Report:
    """Check a layer or model, or a loss with its `targets`. The subject is left as it was."""
    X = requireCheckable(subject, inputData, targets)
    targets = np.array(targets) if isinstance(targets, list) else targets
    randomness = Randomness(subject)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            check = Check(randomness, np.random.default_rng(randomSeed), EFFORT)
            findings = check.examine(subject, X, targets)
            rows = check.tabulate(findings)
    finally:
        randomness.rewind()
    return Report(type(subject).__name__, rows, findings, check.notes)


def assertGradients(
    subject: Any, inputData: ArrayLike, targets: ArrayLike | None = None, randomSeed: int = 0
) -> Report:
    """As `checkGradients`, but a failed check raises `AssertionError` with the report's text."""
    report = checkGradients(subject, inputData, targets, randomSeed)
    if not report.passed:
        raise AssertionError(str(report))
    return report


def requireCheckable(subject: Any, inputData: ArrayLike, targets: ArrayLike | None) -> Array:
    name = "checkGradients"
    if isinstance(subject, type):
        refuse(name, f"an instance, such as {subject.__name__}(...)", "the class itself")
    if not (hasattr(subject, "forward") and hasattr(subject, "backward")):
        refuse(name, "a layer or loss with forward and backward", type(subject).__name__)
    try:
        inspect.signature(subject.forward).bind(*[inputData] * (1 if targets is None else 2))
    except TypeError:
        given = "no targets" if targets is None else "targets"
        refuse(
            name,
            "targets for a loss and none for a layer",
            f"{type(subject).__name__} with {given}",
        )
    X = asNumbers(name, inputData, "an input")
    if X.size == 0:
        refuse(name, "an input with at least one entry", f"shape {X.shape}")
    if not np.isfinite(X).all():
        refuse(name, "a finite input", X[~np.isfinite(X)][0])
    return X


@dataclass
class Check:
    """The check of one layer, which starts another for each layer inside it."""

    randomness: Randomness
    generator: np.random.Generator
    effort: float
    notes: list[str] = field(default_factory=list)
    reusedParts: list[str] = field(default_factory=list)
    shown: Trial | None = None  # The trial that the report's rows come from.

    def examine(self, subject: Any, inputData: Array, targets: Any) -> list[Finding]:
        given, inner = None, []
        try:
            layer = prepareLayer(subject, self.randomness)
            given = chooseInputType(Specimen(layer, inputData, targets, self.randomness))
            inner = self.examineParts(given)
            if inner:
                self.shown = self.draw(given)
            return inner or self.blameReuse(self.examineWhole(given))
        except Exception as error:
            return inner or [explainError(error, given)]

    def examineParts(self, given: Specimen) -> list[Finding]:
        """Check each inner layer alone, on the input that it gets within the whole."""
        parts = dict(findParts(given.layer, BaseLayer))
        inputs, findings = recordInputs(given), []
        for name, (X, *later) in inputs.items():
            if later:
                self.reusedParts.append(name)
            if not isNumeric(X) or X.size == 0 or not np.isfinite(X).all():
                continue
            check = Check(self.randomness, self.generator, self.effort / (3 * len(inputs)))
            with suppress(ValueError):  # A part refused its input, which is the whole's doing.
                found = check.examine(parts[name], X, None)
                findings += [place(each, name, parts[name]) for each in found]
                self.notes += [note for note in check.notes if found and note not in self.notes]
        return findings

    def blameReuse(self, findings: list[Finding]) -> list[Finding]:
        """Every part is right alone, the whole is wrong, and one part ran twice on one cache."""
        if not self.reusedParts or {finding.cause for finding in findings} != {"unknown"}:
            return findings
        message = (
            f"`{self.reusedParts[0]}` runs twice in one `forward`, but a layer remembers only its "
            "latest input. Use a new layer in each place."
        )
        return [Finding(findings[0].tensor, "wrong-cache", message)]

    def examineWhole(self, given: Specimen) -> list[Finding]:
        output = given.start().output
        if not np.isfinite(output).all():
            return [
                Finding(
                    INPUT,
                    "not-finite",
                    repairs.describeNotFinite("the output of `forward`", output),
                )
            ]
        if given.targets is not None and output.size != 1:
            message = (
                f"a loss is one number, but `forward` returned an array of shape {output.shape}."
            )
            return [Finding(INPUT, "shape", message)]
        trial = self.shown = self.draw(given)
        for tensor, message in conduct.unrepeatableForward(trial):
            self.shown = None
            return [Finding(tensor, "random", message)]
        findings = diagnoseConduct(trial)
        if any(finding.cause == "random" for finding in findings):
            return findings
        wrong = self.findWrongGradients(given, trial)
        return dropConsequences(findings + (wrong or self.examineAsGiven(given)))

    def findWrongGradients(self, given: Specimen, trial: Trial) -> list[Finding]:
        for first in self.chooseTrials(given, trial):
            if first.failures:
                second = self.draw(first.specimen)
                tensors = [name for name in first.failures if name in second.failures]
                if tensors:
                    self.shown = first
                    return diagnose(first, second, tensors)
                self.shown = second if first is self.shown else self.shown
        for name in given.tensors:
            if len(trial.measure(name).entries) == 0 < given.valueOf(name).size:
                message = (
                    f"{trial.describe(name)} cannot be measured: `forward` is not smooth near this "
                    "input."
                )
                return [Finding(name, "unknown", message)]
        return []

    def chooseTrials(self, given: Specimen, trial: Trial) -> list[Trial]:
        """The trial on the caller's input and, where that input is too tame, better ones."""
        trials = [trial]
        if trial.isCoarse:
            self.notes.append("`forward` rounds to float32, so errors below 0.3% cannot be seen.")
        if isFlat(trial) and (wider := spread(given, self.generator)):
            with suppress(
                Exception
            ):  # The layer owes nothing to values that its caller never gave.
                better = self.draw(wider)
                if not isFlat(better) and all(
                    np.isfinite(better.claims[n]).all() for n in wider.tensors
                ):
                    trials.insert(0, better)
                    self.notes.append(
                        "The slope is the same at every entry of this input, which proves little, "
                        "so a wider range of values was checked too."
                    )
        if weakness := findWeakness(trial):
            resized = resize(trials[0].specimen, self.generator)
            if resized is None:
                self.notes.append(
                    f"{weakness}. The layer took no other batch size, so try one yourself."
                )
            elif given.rowCount == 1 or not any(each.failures for each in trials):
                self.notes.append(
                    f"{weakness}, so a batch of {resized.rowCount} rows was checked too."
                )
                shown, self.shown = self.shown, None  # If this one raises, no row is known to pass.
                trials.insert(0, self.draw(resized))
                self.shown = shown
            else:
                self.notes.append(f"{weakness}. Check again with other lengths once this passes.")
        return trials

    def examineAsGiven(self, given: Specimen) -> list[Finding]:
        """Zeros and ties in the caller's input, which every other trial has stepped away from."""
        trial = Trial(jitter(given, self.generator).vary(inputData=given.inputData), 0, self.effort)
        exact = Trial(given, 0, self.effort)
        verdicts = [(name, repairs.notFinite(exact, name)) for name in given.tensors]
        findings = [Finding(name, "not-finite", each.message) for name, each in verdicts if each]
        return findings or [Finding(name, "ties", text) for name, text in conduct.sharedTies(trial)]

    def draw(self, specimen: Specimen) -> Trial:
        seed = int(self.generator.integers(2**32))
        return Trial(jitter(specimen, self.generator), seed, self.effort)

    def tabulate(self, findings: list[Finding]) -> list[Row]:
        blamed = {f"{each.layer}.{each.tensor}" if each.layer else each.tensor for each in findings}
        trial, rows = self.shown, []
        if trial is None:
            return []
        for name in trial.specimen.tensors:
            value, claim, measured = (
                trial.specimen.valueOf(name),
                trial.claims[name],
                trial.measure(name),
            )
            truth = np.full(value.shape, np.nan)
            truth.flat[measured.entries] = measured.values
            passed = not findings or (name not in blamed and name not in trial.failures)
            rows.append(
                Row(name, passed, np.asarray(claim, float) if isLike(claim, value) else None, truth)
            )
        if findings and any(not row.passed and row.tensor not in blamed for row in rows):
            self.notes.append(
                "Other rows may fail through the same mistake. Mend it and check again."
            )
        return rows


def recordInputs(given: Specimen) -> dict[str, list[Any]]:
    """What each layer directly inside the specimen is called with, in one `forward`."""
    layer, inputs = given.vary().layer, dict[str, list[Any]]()

    def record(name: str, forward: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 1 and not keywords:
            inputs.setdefault(name, []).append(copy.deepcopy(arguments[0]))
        return forward(*arguments, **keywords)

    for name, part in {
        id(part): (name, part) for name, part in findParts(layer, BaseLayer)
    }.values():
        part.forward = partial(record, name, part.forward)
    if any(findParts(layer, BaseLayer)):
        with suppress(Exception):  # A part that raised will raise again when it is checked alone.
            given.start(layer)
    return inputs


def place(finding: Finding, name: str, part: object) -> Finding:
    if finding.layer:
        return replace(
            finding,
            layer=f"{name}.{finding.layer}",
            message=finding.message.replace("In `", f"In `{name}.", 1),
        )
    message = finding.message[0].lower() + finding.message[1:]
    return replace(finding, layer=name, message=f"In `{name}` ({type(part).__name__}), {message}")


def isFlat(trial: Trial) -> bool:
    """Whether the layer is saturated, or acts as one constant slope, on this input."""
    if trial.specimen.takesIndices or trial.specimen.targets is not None:
        return False
    measured = trial.measure(INPUT)
    if not trial.isSizable(INPUT):
        return True
    if trial.output.shape != trial.specimen.inputData.shape:
        return False
    slopes = measured.values / trial.upstream.flat[measured.entries]
    return bool(np.ptp(slopes) < 0.01 * np.abs(slopes).max())


def findWeakness(trial: Trial) -> str | None:
    X = trial.specimen.inputData
    if X.ndim > 1 and len(X) == 1:
        return "One row cannot tell a sum over the batch from a mean"
    if trial.specimen.takesIndices and len(np.unique(X)) == X.size:
        return "No index repeats in this input"
    if X.ndim > 1 and len(X) in X.shape[1:] + trial.output.shape[1:]:
        return f"A square shape (two axes of length {len(X)}) can hide a wrong axis or transpose"
    return None
