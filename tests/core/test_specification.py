"""The base, linear, activation and full connection layers, statement by statement.

What holds for every layer, such as the caches, modes and `zeroGrad`, is in `test_contract.py`.
"""

import abc
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from nnlib import BaseLayer, FullConnectionLayer, LinearLayer, ReLULayer, SigmoidLayer, TanhLayer

ACTIVATIONS = [ReLULayer, SigmoidLayer, TanhLayer]
X = np.array([[1.0, 2.0], [3.0, -1.0]])
G = np.array([[1.0, 0.0, 2.0], [-1.0, 4.0, 1.0]])
W, B = np.array([[1.0, 0.0, -1.0], [2.0, 1.0, 3.0]]), np.array([[10.0, 20.0, 30.0]])
# Worked out from the four arrays above.
OUTPUT, INPUT_GRADIENT = [[15, 22, 35], [11, 19, 24]], [[-1, 8], [-2, 5]]
GRAD_WEIGHTS, GRAD_BIAS = np.array([[-2, 12, 5], [3, -4, 3]]), np.array([[0, 4, 3]])


def makeKnown(kind):
    layer = kind(2, 3)
    layer.weights[...], layer.bias[...] = W, B
    return layer


def readArguments(function):
    return [(name, each.default) for name, each in inspect.signature(function).parameters.items()]


@pytest.mark.parametrize("kind", [BaseLayer, LinearLayer, *ACTIVATIONS])
def test_files_and_argument_names(kind):
    module = {BaseLayer: "baseLayer", LinearLayer: "linearLayer"}.get(kind, "activationLayer")
    assert kind.__module__ == f"nnlib.layers.{module}"
    assert issubclass(kind, BaseLayer)
    assert list(inspect.signature(kind.forward).parameters) == ["self", "inputData"]
    assert list(inspect.signature(kind.backward).parameters) == ["self", "outputGradient"]


def test_base_layer_is_abstract_in_forward_and_backward_only():
    assert type(BaseLayer) is abc.ABCMeta
    assert BaseLayer.__abstractmethods__ == {"forward", "backward"}
    with pytest.raises(TypeError, match="abstract"):
        BaseLayer()


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_activations_keep_the_base_defaults_of_no_parameters(kind):
    layer = kind()
    assert (kind.getParameters, kind.getGradients) == (
        BaseLayer.getParameters,
        BaseLayer.getGradients,
    )
    assert layer.getParameters() == [] and layer.getGradients() == []
    assert layer.hasParameters() is False
    assert layer.zeroGrad() is None


def test_linear_signature():
    required = inspect.Parameter.empty
    assert readArguments(LinearLayer) == [
        ("inputDim", required),
        ("outputDim", required),
        ("useBias", True),
        ("randomSeed", None),
    ]


@pytest.mark.parametrize("size", [0, -1, 2.5, True, "3", None])
def test_linear_sizes_are_positive_whole_numbers(size):
    with pytest.raises(ValueError, match=f"LinearLayer expected inputDim .* got {size!r}"):
        LinearLayer(size, 2)
    with pytest.raises(ValueError, match=f"LinearLayer expected outputDim .* got {size!r}"):
        LinearLayer(2, size)


def test_linear_starts_xavier_uniform_with_zero_bias_and_gradients():
    layer, limit = LinearLayer(300, 100, randomSeed=0), (6 / 400) ** 0.5
    assert layer.weights.shape == (300, 100)
    assert 0.999 * limit < abs(layer.weights).max() <= limit
    levels = np.linspace(0, 1, 11)
    assert_allclose(np.quantile(layer.weights / limit, levels), 2 * levels - 1, atol=0.03)
    assert_array_equal(layer.bias, np.zeros((1, 100)), strict=True)
    assert_array_equal(layer.gradBias, np.zeros((1, 100)), strict=True)
    assert_array_equal(layer.gradWeights, np.zeros((300, 100)), strict=True)


def test_linear_weights_follow_the_seed():
    weights = [LinearLayer(3, 2, randomSeed=seed).weights for seed in (0, 0, 1, None, None)]
    assert_array_equal(weights[0], weights[1])
    assert len({each.tobytes() for each in weights}) == 4


def test_linear_forward_and_backward_sum_over_the_batch():
    layer = makeKnown(LinearLayer)
    assert_array_equal(layer.forward(X), OUTPUT)
    assert_array_equal(layer.backward(G), INPUT_GRADIENT)
    assert_equal([layer.gradWeights, layer.gradBias], [GRAD_WEIGHTS, GRAD_BIAS])
    assert list(map(id, layer.getParameters())) == [id(layer.weights), id(layer.bias)]
    assert list(map(id, layer.getGradients())) == [id(layer.gradWeights), id(layer.gradBias)]


def test_linear_without_a_bias():
    layer = LinearLayer(2, 3, useBias=False)
    layer.weights[...] = W
    assert_array_equal(layer.forward(X), OUTPUT - B)
    assert_array_equal(layer.backward(G), INPUT_GRADIENT)
    assert_equal([layer.getParameters(), layer.getGradients()], [[W], [GRAD_WEIGHTS]])


def test_relu_and_its_slope_of_zero_at_zero():
    layer = ReLULayer()
    assert_array_equal(layer.forward([-2, 0, 3]), [0, 0, 3])
    assert_array_equal(layer.backward([5, 6, 7]), [0, 0, 7])


@pytest.mark.parametrize(
    ("kind", "formula", "slope", "lowest"),
    [
        (SigmoidLayer, lambda x: 1 / (1 + np.exp(-x)), lambda y: y * (1 - y), 0),
        (TanhLayer, lambda x: np.expm1(2 * x) / (np.exp(2 * x) + 1), lambda y: 1 - y**2, -1),
    ],
)
def test_sigmoid_and_tanh(kind, formula, slope, lowest):
    layer, x = kind(), np.linspace(-15, 15, 61)
    y = layer.forward(x)
    assert_allclose(y, formula(x), rtol=1e-12)
    assert ((lowest < y) & (y < 1)).all()
    assert_allclose(layer.backward(x), x * slope(formula(x)), atol=1e-13)


def test_sigmoid_keeps_its_digits_in_the_negative_tail():
    assert_allclose(SigmoidLayer().forward([-50, -500]), np.exp([-50, -500]), rtol=1e-12)


@pytest.mark.parametrize("kind", ACTIVATIONS)
@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 3), (2, 1, 3, 2)])
def test_activations_take_any_shape(kind, shape):
    layer = kind()
    assert layer.forward(np.ones(shape)).shape == layer.backward(np.ones(shape)).shape == shape


def test_full_connection_averages_all_but_the_input_gradient():
    layer = makeKnown(FullConnectionLayer)
    assert_array_equal(layer.forward(X), OUTPUT)
    assert_array_equal(layer.backward(G), INPUT_GRADIENT)
    assert_equal(layer.getGradients(), [GRAD_WEIGHTS / 2, GRAD_BIAS / 2])


@pytest.mark.parametrize(("arguments", "rate"), [({}, 0.001), ({"learningRate": 0.5}, 0.5)])
def test_full_connection_update(arguments, rate):
    layer = makeKnown(FullConnectionLayer)
    layer.forward(X)
    layer.backward(G)
    layer.update(**arguments)
    assert_allclose(layer.getW(), W - rate * GRAD_WEIGHTS / 2, rtol=1e-14)
    assert_allclose(layer.getB(), B - rate * GRAD_BIAS / 2, rtol=1e-14)


def test_full_connection_getters_cannot_change_the_layer():
    layer = makeKnown(FullConnectionLayer)
    layer.getW().fill(0)
    layer.getB().fill(0)
    with pytest.raises(ValueError, match="FullConnectionLayer expected learningRate"):
        layer.update(-1)
    assert_equal([layer.getW(), layer.getB()], [W, B])
