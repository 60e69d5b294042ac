"""What deep networks are trained with: initializers, the residual path, dropout and the norms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnlib

X, G = np.random.default_rng(0).normal(size=(2, 6, 3))


def test_initializers_have_their_variances_and_follow_their_seed():
    he, xavier = nnlib.heNormal((200, 300), 200, 0), nnlib.xavierUniform((200, 300), 200, 300, 0)
    assert_allclose([he.var(), xavier.var()], [2 / 200, 2 / 500], rtol=0.03)
    assert_array_equal(he, nnlib.heNormal((200, 300), 200, 0))
    assert_array_equal(xavier, nnlib.LinearLayer(200, 300, randomSeed=0).weights)
    with pytest.raises(ValueError, match="heNormal expected fanIn"):
        nnlib.heNormal((2, 2), 0)


@pytest.mark.parametrize("outputDim", [1, 4])
def test_a_residual_branch_must_keep_the_shape_even_if_it_would_broadcast(outputDim):
    with pytest.raises(ValueError, match=rf"keeps the shape \(6, 3\).*\(6, {outputDim}\)"):
        nnlib.ResidualLayer(nnlib.LinearLayer(3, outputDim)).forward(X)


def test_dropout_scales_what_it_keeps_and_draws_a_new_mask_each_time():
    layer, ones = nnlib.DropoutLayer(0.75, randomSeed=0), np.ones((200, 100))
    Y = layer.forward(ones)
    assert set(Y.flat) == {0, 4} and Y.mean() == pytest.approx(1, abs=0.05)
    assert_array_equal(layer.backward(ones), Y)
    assert not np.array_equal(layer.forward(ones), Y)


def test_dropout_is_the_identity_in_eval_mode_and_at_rate_zero():
    resting = nnlib.DropoutLayer(0.9)
    resting.eval()
    for layer in (resting, nnlib.DropoutLayer(0)):
        assert_array_equal(layer.forward(X), X)
        assert_array_equal(layer.backward(G), G)


@pytest.mark.parametrize(
    "make", [lambda: nnlib.DropoutLayer(0.5, 0), lambda: nnlib.BatchNormLayer(3)]
)
def test_backward_follows_the_mode_of_its_forward(make):
    switched, steady = make(), make()
    switched.forward(X)
    steady.forward(X)
    switched.eval()
    assert_array_equal(switched.backward(G), steady.backward(G))


@pytest.mark.parametrize("shape", [(1, 3), (1, 3, 1, 1)])
def test_batch_norm_takes_one_value_per_feature_only_in_eval_mode(shape):
    layer = nnlib.BatchNormLayer(3)
    with pytest.raises(ValueError, match=r"more than one value per feature.*eval\(\)"):
        layer.forward(np.ones(shape))
    layer.eval()
    assert_allclose(layer.forward(np.ones(shape)), (1 + 1e-5) ** -0.5)


def test_batch_norm_in_eval_mode_passes_the_checker_and_keeps_its_statistics():
    layer = nnlib.BatchNormLayer(3, momentum=1)
    layer.forward(X)
    layer.eval()
    layer.forward(G)
    nnlib.assertGradients(layer, G)
    assert_allclose([layer.runningMean, layer.runningVariance], [X.mean(0), X.var(0, ddof=1)])


@pytest.mark.parametrize("kind", [nnlib.BatchNormLayer, nnlib.LayerNormLayer])
def test_a_large_mean_does_not_swamp_the_variance_in_float32(kind):
    assert_allclose(kind(3).astype(np.float32).forward(X + 1000), kind(3).forward(X), atol=0.01)
