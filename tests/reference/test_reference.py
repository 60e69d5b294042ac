"""Compare with the arrays that `generate.py` recorded from PyTorch."""

import numpy as np
import pytest

from nnlib import MSELoss
from tests.reference.cases import LAYERS, LOSSES, OPTIMIZERS, STATISTICS, STEP_COUNT, makeNetwork


def forCases(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.family}-{case.name}")


def readArrays(case):
    prefix = f"{case.name}."
    with np.load(case.path) as file:
        arrays = {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}
    assert arrays, "This row has no arrays yet: run `python -m tests.reference.generate`."
    return arrays


def setParameters(layer, arrays):
    for index, parameter in enumerate(layer.getParameters()):
        parameter[...] = arrays[f"parameter{index}"]
    return layer


def assertAgrees(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-8, equal_nan=False, strict=True)


def assertLayerAgrees(case, layer, arrays):
    setParameters(layer, arrays)
    assertAgrees(layer.forward(arrays["input"]), arrays["output"])
    inputGradient = layer.backward(arrays["outputGradient"])
    if not case.indexCount:
        assertAgrees(inputGradient, arrays["inputGradient"])
    assert len(layer.getGradients()) == sum(key.startswith("gradient") for key in arrays)
    for index, gradient in enumerate(layer.getGradients()):
        assertAgrees(gradient, arrays[f"gradient{index}"])


@forCases(LAYERS)
def test_layer(case):
    assertLayerAgrees(case, case.ours(), readArrays(case))


@forCases(STATISTICS)
def test_running_statistics_and_eval_mode(case):
    arrays, layer = readArrays(case), case.ours()
    for batch in arrays["batches"]:
        layer.forward(batch)
    layer.eval()
    assertLayerAgrees(case, layer, arrays)
    assertAgrees(layer.runningMean, arrays["mean"])
    assertAgrees(layer.runningVariance, arrays["variance"])


@forCases(LOSSES)
def test_loss(case):
    arrays, loss = readArrays(case), case.ours()
    assertAgrees(loss.forward(arrays["input"], arrays["targets"]), arrays["output"])
    assertAgrees(loss.backward(), arrays["inputGradient"])


@forCases(OPTIMIZERS)
def test_optimizer(case):
    arrays, loss, optimizer, path = readArrays(case), MSELoss(), case.ours(), []
    model = setParameters(makeNetwork(), arrays)
    for _ in range(STEP_COUNT):
        loss.forward(model.forward(arrays["input"]), arrays["targets"])
        model.backward(loss.backward())
        optimizer.step(model)
        path.append(np.concatenate([each.ravel() for each in model.getParameters()]))
    assertAgrees(np.stack(path), arrays["path"])
