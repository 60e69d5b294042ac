"""Probes of a layer that reads a sequence, shaped (samples, steps, features)."""

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.held import backwardWith, findHeld
from nnlib.gradcheck.inputs import takeRows, tryForward
from nnlib.gradcheck.paths import ADD_UP, lostBlocks
from nnlib.gradcheck.repairs import Verdict
from nnlib.gradcheck.specimen import INPUT
from nnlib.gradcheck.trial import Trial, remembered


def keepsSteps(trial: Trial) -> bool:
    return trial.output.ndim == 3 and trial.output.shape[1] == trial.specimen.inputData.shape[1]


def isSequence(trial: Trial) -> bool:
    """Whether the layer returns a state for each step, or only one."""
    X = trial.specimen.inputData
    return X.ndim == 3 and X.shape[1] > 1 and (keepsSteps(trial) or trial.output.ndim == 2)


@remembered
def cropToFirstStep(trial: Trial) -> Trial:
    X = trial.specimen.inputData[:, :1].copy()
    return Trial(trial.specimen.vary(inputData=X), 0, trial.effort / 10)


@remembered
def askFirstStep(trial: Trial) -> Trial:
    """A trial in which the loss hears only of the first step."""
    if not keepsSteps(trial):
        return cropToFirstStep(trial)
    first = Trial(trial.specimen, 0, trial.effort / 10)
    first.upstream[:, 1:] = 0
    first.claims = trial.specimen.start().backward(first.upstream)
    return first


def isRightAtFirstStep(trial: Trial, tensor: str) -> bool:
    first = askFirstStep(trial)
    return first.fits(first.claims[tensor], tensor)


def lostCarry(trial: Trial, tensor: str) -> Verdict | None:
    """Of the paths through time in an LSTM or a GRU, the one that needs no matrix is lost."""
    if tensor != INPUT or not isSequence(trial) or not isRightAtFirstStep(trial, tensor):
        return None
    # The first state is zero, so the weights that read a state get nothing from the first step.
    fewer = takeRows(trial.specimen, np.arange(min(2, trial.specimen.rowCount)))
    specimen = trial.specimen.vary() if tryForward(fewer) is None else fewer
    for name in specimen.positions:
        specimen.valueOf(name)[askFirstStep(trial).claims[name] == 0] = 0
    if not lostBlocks(Trial(specimen, 0, trial.effort / 10), INPUT):
        return None
    return Verdict(
        "the input gradient lacks a path from one step to the next: the one on which a state is "
        f"kept without going through any weights. {ADD_UP}"
    )


def lostRecurrence(trial: Trial, tensor: str) -> Verdict | None:
    """The other path is lost: that through the weights, or the part of them, that read a state."""
    if tensor != INPUT or not isSequence(trial) or not isRightAtFirstStep(trial, tensor):
        return None
    specimen, changes, held = trial.specimen.vary(), dict[str, Array](), findHeld(trial)
    for name in specimen.positions:
        value, isIdle = specimen.valueOf(name), askFirstStep(trial).claims[name] == 0
        if value.ndim == 2 and min(value.shape) > 1:
            axis = int(value.shape[0] < value.shape[1])  # The gates lie along the longer one.
            readsState = np.broadcast_to(isIdle.all(axis, keepdims=True), value.shape)
            changes |= {k: v + readsState for k, v in held.items() if np.array_equal(v, value)}
            value[readsState] = 0
    if not np.array_equal(backwardWith(trial, INPUT, changes), trial.claims[INPUT]):
        return None
    without = Trial(specimen, 0, trial.effort / 10)
    if not without.isSizable(INPUT) or not without.fits(without.claims[INPUT], INPUT):
        return None
    return Verdict(
        "the input gradient lacks a path from one step to the next: it never uses the weights "
        f"that read the previous state, and is right only when they are zero. {ADD_UP}"
    )


def moveLaterSteps(trial: Trial) -> dict[str, Array]:
    """Each kept copy of the input, whole or by the step, with all but step 0 changed."""
    X, changes = trial.specimen.inputData, {}
    for name, held in findHeld(trial).items():
        if np.array_equal(held, X):
            changes[name] = X + (np.arange(X.shape[1]) > 0)[:, None]
        elif any(np.array_equal(held, step) for step in X.swapaxes(0, 1)[1:]):
            changes[name] = held + 1
    return changes


def lostSteps(trial: Trial, tensor: str) -> Verdict | None:
    """A parameter that all steps share, whose gradient is right for the first step alone."""
    if INPUT in trial.failures or not isSequence(trial) or not isRightAtFirstStep(trial, tensor):
        return None
    claim = trial.claims[tensor]
    if np.any(claim):
        isBlind = np.array_equal(backwardWith(trial, tensor, moveLaterSteps(trial)), claim)
        isShown = isBlind and cropToFirstStep(trial).isSizable(tensor)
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
