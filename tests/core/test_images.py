"""Convolution and pooling. `tests/reference/` compares them with PyTorch."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import nnlib

sizes = st.integers(1, 4)


@settings(max_examples=60)
@given(k=sizes, s=sizes, p=st.integers(0, 4), extra=st.tuples(sizes, sizes), N=sizes, C=sizes)
def test_convolution_agrees_with_its_loops(k, s, p, extra, N, C):
    generator, layer = np.random.default_rng(0), nnlib.Conv2DLayer(C, 2, k, s, p, randomSeed=0)
    H, W = (max(k - 2 * p, 1) + each - 1 for each in extra)
    X, layer.bias[...] = generator.normal(size=(N, C, H, W)), [1, -2]
    Y, padded = layer.forward(X), np.pad(X, [(0, 0), (0, 0), (p, p), (p, p)])
    assert Y.shape == (N, 2, (H + 2 * p - k) // s + 1, (W + 2 * p - k) // s + 1)
    G = generator.normal(size=Y.shape)
    expected, gradPadded, gradWeights = map(np.zeros_like, (Y, padded, layer.weights))
    for n, o, r, c in np.ndindex(Y.shape):
        window = np.s_[n, :, r * s : r * s + k, c * s : c * s + k]
        expected[n, o, r, c] = (padded[window] * layer.weights[o]).sum() + layer.bias[o]
        gradPadded[window] += G[n, o, r, c] * layer.weights[o]
        gradWeights[o] += G[n, o, r, c] * padded[window]
    assert_allclose(Y, expected, atol=1e-12)
    assert_allclose(layer.backward(G), gradPadded[:, :, p : p + H, p : p + W], atol=1e-12)
    assert_allclose(layer.gradWeights, gradWeights, atol=1e-12)


def test_the_first_maximum_wins_a_tie_and_overlapping_windows_add():
    layer = nnlib.MaxPool2DLayer(2, stride=1)
    assert layer.forward([[[[0, 5, 5], [5, 5, 0]]]]).tolist() == [[[[5, 5]]]]
    assert layer.backward([[[[1, 10]]]]).tolist() == [[[[0, 11, 0], [0, 0, 0]]]]


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        (nnlib.Conv2DLayer(1, 2, 7, padding=1), (2, 1, 4, 9), "7 by 7 window.* 6 by 11 with its"),
        (nnlib.Conv2DLayer(3, 2, 3), (2, 8, 8, 3), r"\(N, 3, H, W\), but got shape \(2, 8, 8, 3\)"),
        (nnlib.Conv2DLayer(1, 2, 3), (2, 8, 8), r"\(N, 1, H, W\), but got shape \(2, 8, 8\)"),
        (nnlib.MaxPool2DLayer(2), (2, 8, 8, 1), r"2 by 2 window.*\(N, C, H, W\)"),
    ],
)
def test_a_window_that_does_not_fit_or_channels_on_the_wrong_axis(layer, shape, message):
    with pytest.raises(ValueError, match=f"{type(layer).__name__} expected .*{message}"):
        layer.forward(np.ones(shape))


def makeCnn():
    return nnlib.SequentialModel([
        nnlib.Conv2DLayer(1, 4, 3, padding=1, randomSeed=0),
        nnlib.BatchNormLayer(4),
        nnlib.ReLULayer(),
        nnlib.MaxPool2DLayer(2),
        nnlib.Conv2DLayer(4, 2, 2, randomSeed=1),
        nnlib.FlattenLayer(),
        nnlib.LinearLayer(2 * 3 * 4, 2, randomSeed=2),
    ])  # fmt: skip


def test_a_whole_cnn_passes_the_checker():
    nnlib.assertGradients(makeCnn(), np.random.default_rng(0).normal(size=(2, 1, 8, 10)))


def test_predict_needs_the_memory_of_a_batch_whatever_the_number_of_images():
    def findPeak(count):
        trainer = nnlib.Trainer(makeCnn(), nnlib.MSELoss(), nnlib.SGDOptimizer(), batchSize=64)
        images = np.zeros((count, 1, 8, 10), np.uint8)
        tracemalloc.start()
        try:
            trainer.predict(images)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert findPeak(2560) < 1.2 * findPeak(256)
