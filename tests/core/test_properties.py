"""Shapes and dtypes, over the table of layers. The examples are the same in every run."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose

from nnlib import CrossEntropyLoss, SGDOptimizer, SoftmaxLayer
from tests.layerTable import forLayers

sizes, floatTypes = st.integers(1, 6), st.sampled_from([np.float32, np.float64])
logits = arrays(float, array_shapes(max_dims=3), elements=st.floats(-1000, 1000))


@forLayers()
@given(N=sizes, D=sizes, dtype=floatTypes, gradientType=floatTypes)
def test_shapes_and_dtype_hold_through_a_step(case, N, D, dtype, gradientType):
    N = max(N, case.smallestBatch)
    layer, X = case.make(D, 0).astype(dtype), case.makeInput(N, D)
    Y = layer.forward(X if case.takesIndices else X.astype(dtype))
    inputGradient = layer.backward(case.makeGradient(N, D).astype(gradientType))
    SGDOptimizer(np.float64(0.1), momentum=0.9, weightDecay=0.1).step(layer)
    assert (Y.shape, Y.dtype) == (case.getOutputShape(N, D), dtype)
    if not case.takesIndices:
        assert (inputGradient.shape, inputGradient.dtype) == (X.shape, dtype)
    for parameter, gradient in zip(layer.getParameters(), layer.getGradients(), strict=True):
        assert (gradient.shape, gradient.dtype, parameter.dtype) == (parameter.shape, dtype, dtype)


@forLayers(lambda case: not case.takesIndices)
@given(D=sizes, dtype=st.sampled_from([bool, np.uint8, np.int8, np.int64]), isList=st.booleans())
def test_lists_integers_and_booleans_become_floats(case, D, dtype, isList):
    X = np.random.default_rng(0).integers(0, 256, case.inputShape(4, D)).astype(dtype)
    Y = case.make(D, 0).forward(X.tolist() if isList else X)
    assert Y.dtype == np.float64
    assert_allclose(Y, case.make(D, 0).forward(X.astype(float)), rtol=1e-12)


@forLayers()
@given(N=sizes, D=sizes, factor=st.floats(-3, 3))
def test_backward_is_linear_in_the_upstream_gradient(case, N, D, factor):
    N = max(N, case.smallestBatch)
    layer, G, H = case.make(D, 0), case.makeGradient(N, D, 1), case.makeGradient(N, D, 2)
    layer.forward(case.makeInput(N, D))

    def gradients(upstream):
        parts = [layer.backward(upstream), *layer.getGradients()]
        return np.concatenate([each.ravel() for each in parts[case.takesIndices :]])

    assert_allclose(gradients(G + factor * H), gradients(G) + factor * gradients(H), atol=1e-9)


@given(Z=logits)
def test_softmax_gives_probabilities_that_ignore_a_shift(Z):
    P = SoftmaxLayer().forward(Z)
    assert (P >= 0).all()
    assert_allclose(P.sum(axis=-1), 1)
    assert_allclose(SoftmaxLayer().forward(Z + 50), P, atol=1e-10)


@given(Z=logits, dtype=floatTypes)
def test_cross_entropy_is_not_negative_and_its_gradient_rows_sum_to_zero(Z, dtype):
    loss = CrossEntropyLoss()
    assert 0 <= loss.forward(Z.astype(dtype), Z.argmin(axis=-1)) < np.inf
    gradient = loss.backward()
    assert (gradient.shape, gradient.dtype) == (Z.shape, dtype)
    assert_allclose(gradient.sum(axis=-1), 0, atol=1e-6)
