import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnlib
from nnlib.autograd import RULES, Tensor, apply

# Each is a function of A (2, 3, 4) and B (3, 1), which is positive.
EXPRESSIONS = {
    "add": lambda A, B: 1 + A + B,
    "subtract": lambda A, B: 1 - (B - A),
    "multiply": lambda A, B: np.arange(4) * A * B * A,
    "divide": lambda A, B: A / B + 2 / B,
    "matmul": lambda A, B: np.ones((2, 4)) @ (A.swapaxes(1, 2) @ B),
    "negative": lambda A, B: -A * B,
    "power": lambda A, B: A**3 * B**-0.5 + A**0,
    "exp": lambda A, B: (A * B).exp(),
    "log": lambda A, B: A * B.log(),
    "tanh": lambda A, B: (A + B).tanh(),
    "relu": lambda A, B: (A * B).relu(),
    "sum": lambda A, B: A.sum((0, -1)) * B.sum() + A.mean(0, keepdims=True).mean(-1) * A.mean(),
    "reshape": lambda A, B: A.reshape(8, -1) * B.reshape((3,)),
    "swapaxes": lambda A, B: A.swapaxes(0, 2) * B,
    "index": lambda A, B: A[[0, 0, 1], [2, 2, 0], 1:] * B[1, 0] + B[B.value > 0],
}


def draw(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_every_rule_has_an_expression():
    assert EXPRESSIONS.keys() == RULES.keys()


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_a_rule_agrees_with_central_differences(name):
    expression, A, B = EXPRESSIONS[name], Tensor(draw(2, 3, 4)), Tensor([[0.5], [1], [2]])
    result = expression(A, B)
    assert name in {each.operation for each in result.getTape()}
    G = draw(*result.shape, seed=1)
    result.backward(G)
    for tensor in (A, B):
        measured = np.zeros(tensor.shape)
        for index in np.ndindex(tensor.shape):
            for h in (1e-6, -1e-6):
                tensor.value[index] += h
                measured[index] += (expression(A, B).value * G).sum() / (2 * h)
                tensor.value[index] -= h
        assert_allclose(tensor.gradient, measured, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", sorted(EXPRESSIONS))
def test_float32_stays_float32(name):
    A, B = Tensor(np.float32(draw(2, 3, 4))), Tensor(np.ones((3, 1), np.float32))
    result = EXPRESSIONS[name](A, B).sum()
    result.backward()
    assert result.value.dtype == A.gradient.dtype == B.gradient.dtype == np.float32


def mlp(X, W1, b1, W2, b2, W3, b3):
    return ((X @ W1 + b1).relu() @ W2 + b2).tanh() @ W3 + b3


def makeMlp():
    first, second, third = (nnlib.LinearLayer(*pair) for pair in [(6, 5), (5, 4), (4, 2)])
    return nnlib.SequentialModel([first, nnlib.ReLULayer(), second, nnlib.TanhLayer(), third])


def layerNorm(X, gain, shift):
    centred = X - X.mean(-1, keepdims=True)
    return gain * centred / ((centred**2).mean(-1, keepdims=True) + 1e-5) ** 0.5 + shift


def causalAttention(X, qkvWeights, qkvBias, outputWeights, outputBias):
    heads = (X @ qkvWeights + qkvBias).reshape(2, 4, 3, 2, 3).swapaxes(1, 3)
    Q, K, V = (heads[:, :, part] for part in range(3))
    E = (Q @ K.swapaxes(-1, -2) / 3**0.5).exp() * np.tri(4)
    mixed = (E / E.sum(-1, keepdims=True) @ V).swapaxes(1, 2).reshape(2, 4, 6)
    return mixed @ outputWeights + outputBias


@pytest.mark.parametrize(
    ("function", "layer", "shape"),
    [
        (mlp, makeMlp(), (3, 6)),
        (layerNorm, nnlib.LayerNormLayer(6), (2, 4, 6)),
        (causalAttention, nnlib.AttentionLayer(6, 2, isCausal=True), (2, 4, 6)),
    ],
    ids=["mlp", "layerNorm", "attention"],
)
def test_the_hand_derived_gradients_are_reproduced(function, layer, shape):
    for seed, parameter in enumerate(layer.getParameters(), start=1):
        parameter[...] = draw(*parameter.shape, seed=seed) / 2
    tensors = [Tensor(each) for each in (draw(*shape), *layer.getParameters())]
    result = function(*tensors)
    assert_allclose(result.value, layer.forward(draw(*shape)), atol=1e-12)
    G = draw(*result.shape, seed=99)
    result.backward(G)
    for tensor, expected in zip(tensors, [layer.backward(G), *layer.getGradients()], strict=True):
        assert_allclose(tensor.gradient, expected, atol=1e-12, strict=True)


def test_a_graph_far_longer_than_the_recursion_limit():
    total = x = Tensor(1.0)
    length = 20 * sys.getrecursionlimit()
    for _ in range(length):
        total = total + x
    total.backward()
    assert x.gradient == length + 1


def test_each_tensor_is_visited_once_however_many_paths_reach_it():
    y = x = Tensor(1.0)
    for _ in range(100):
        y = y + y
    y.backward()
    assert (len(y.getTape()), x.gradient) == (101, 2.0**100)


def test_a_second_backward_overwrites_and_leaves_its_argument_alone():
    x, G = Tensor([1, 2]), np.array([1.0, 10.0])
    y = x * x
    for _ in range(2):
        y.backward(G)
        assert_array_equal([x.gradient, G], [[2, 40], [1, 10]])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: x.backward(), r"upstream gradient for a result of shape \(2,\)"),
        (lambda x: x.backward([1]), r"its own shape \(2,\), but got shape \(1,\)"),
        (lambda x: x @ x, "two axes on each side"),
        (lambda x: x**x, "a plain number as the exponent"),
        (lambda x: x + "1", "real numbers"),
        (lambda x: apply("cube", x), "one of the operations"),
    ],
)
def test_misuse_is_refused(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(Tensor([1, 2]))
