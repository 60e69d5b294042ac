import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nnlib import (
    CrossEntropyLoss,
    FullConnectionLayer,
    LinearLayer,
    MSELoss,
    SequentialModel,
    SGDOptimizer,
    TanhLayer,
    assertGradients,
)

generator = np.random.default_rng(0)
Y, T, LABELS = generator.normal(size=(4, 3)), generator.normal(size=(4, 3)), np.array([2, 0, 1, 2])
forLosses = pytest.mark.parametrize(("kind", "targets"), [(MSELoss, T), (CrossEntropyLoss, LABELS)])


@pytest.mark.parametrize(("reduction", "divisor"), [("mean", 4), ("sum", 1)])
def test_mse_counts_every_entry(reduction, divisor):
    loss = MSELoss(reduction)
    assert loss.forward([[1, 2], [3, 4]], [[1, 0], [4, 1]]) == 14 / divisor
    assert_array_equal(loss.backward() * divisor, [[0, 4], [-2, 6]])


def test_mse_does_not_wrap_around_on_uint8():
    assert MSELoss().forward(np.uint8([0]), np.uint8([200])) == 40000


@pytest.mark.parametrize(("reduction", "divisor"), [("mean", 2), ("sum", 1)])
def test_cross_entropy_counts_every_label(reduction, divisor):
    loss = CrossEntropyLoss(reduction)
    value = loss.forward(np.log([[1, 3], [1, 1]]), [0.0, 1.0])
    assert value * divisor == pytest.approx(np.log(8))
    assert_allclose(loss.backward() * divisor, [[-0.75, 0.75], [0.5, -0.5]])


def test_cross_entropy_is_exact_at_large_logits():
    loss = CrossEntropyLoss()
    assert loss.forward([[1000, -1000]], [1]) == 2000
    assert_array_equal(loss.backward(), [[1, -1]])


@forLosses
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_gradients(kind, targets, reduction):
    assertGradients(kind(reduction), Y, targets)


@forLosses
def test_a_python_float_out_float32_back_and_arguments_untouched(kind, targets):
    loss, predictions, given = kind(), Y.astype(np.float32), targets.copy()
    assert type(loss.forward(predictions, given)) is float
    assert loss.backward().dtype == np.float32
    assert_array_equal(loss.backward(), loss.backward())
    assert_array_equal(predictions, Y.astype(np.float32))
    assert_array_equal(given, targets)


@forLosses
def test_nan_propagates(kind, targets):
    assert np.isnan(kind().forward(np.where(Y.max() == Y, np.nan, Y), targets))


@forLosses
def test_rule2_repeating_a_batch_leaves_the_averaged_gradient_the_same(kind, targets):
    gradients = []
    for copies in (1, 3):
        layer, loss = LinearLayer(3, 3, randomSeed=0), kind()
        loss.forward(layer.forward(Y.repeat(copies, axis=0)), targets.repeat(copies, axis=0))
        layer.backward(loss.backward())
        gradients.append(np.vstack(layer.getGradients()))
    assert_allclose(*gradients, atol=1e-14)


@pytest.mark.parametrize(
    ("kind", "targets", "columns"), [(MSELoss, T, 3), (CrossEntropyLoss, LABELS, 1)]
)
def test_rule2_the_two_conventions_take_the_same_step(kind, targets, columns):
    def backpropagate(linear, loss):
        layers = [linear(3, 5, randomSeed=0), TanhLayer(), linear(5, 3, randomSeed=1)]
        model = SequentialModel(layers)
        loss.forward(model.forward(Y), targets)
        model.backward(loss.backward())
        return model

    summing = backpropagate(LinearLayer, kind("mean"))
    SGDOptimizer(0.3).step(summing)
    averaging = backpropagate(FullConnectionLayer, kind("sum"))
    for layer in averaging.layers[::2]:
        layer.update(0.3 / columns)  # The mean of MSE is over the columns too.
    for one, other in zip(summing.getParameters(), averaging.getParameters(), strict=True):
        assert_allclose(one, other, atol=1e-14)


@pytest.mark.parametrize(
    ("kind", "predictions", "targets", "message"),
    [
        (MSELoss, np.ones((4, 1)), np.ones(4), r"shape \(4, 1\).* got shape \(4,\)"),
        (MSELoss, np.ones(4), np.ones((4, 1)), r"shape \(4,\).* got shape \(4, 1\)"),
        (MSELoss, np.ones((0, 2)), np.ones((0, 2)), "empty batch"),
        (MSELoss, Y, None, "real numbers"),
        (CrossEntropyLoss, np.ones((0, 3)), [], "empty batch"),
        (CrossEntropyLoss, Y, np.eye(3)[LABELS], r"shape \(4,\).* got shape \(4, 3\)"),
        (CrossEntropyLoss, Y, LABELS[:, None], r"got shape \(4, 1\)"),
        (CrossEntropyLoss, Y, [0, 1, 2, 3], "from 0 to 2, but got 3"),
        (CrossEntropyLoss, Y, [0, 1, 2, -1], "from 0 to 2, but got -1"),
        (CrossEntropyLoss, Y, [0, 1, 2, 0.5], "whole numbers.* got 0.5"),
        (CrossEntropyLoss, Y, [0, 1, 2, np.nan], "whole numbers.* got nan"),
    ],
)
def test_rule5_bad_targets_are_refused_and_nothing_is_kept(kind, predictions, targets, message):
    loss = kind()
    with pytest.raises(ValueError, match=f"{kind.__name__} expected .*{message}"):
        loss.forward(predictions, targets)
    with pytest.raises(ValueError, match=f"{kind.__name__} expected .*forward before backward"):
        loss.backward()


def test_an_unknown_reduction_is_refused():
    with pytest.raises(ValueError, match="MSELoss expected the reduction .* got 'none'"):
        MSELoss("none")
