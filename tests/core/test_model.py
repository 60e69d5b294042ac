import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nnlib import LinearLayer, ReLULayer, SequentialModel, TanhLayer, assertGradients
from tests.core.studentLayer import Scale

X = np.random.default_rng(0).normal(size=(5, 3))


def test_layers_run_and_list_their_parameters_in_order():
    first, last = LinearLayer(3, 4, randomSeed=0), LinearLayer(4, 2, randomSeed=1)
    model = SequentialModel(iter([first, TanhLayer(), last]))
    assert_array_equal(model.forward(X), last.forward(np.tanh(first.forward(X))))
    for getter in ("getParameters", "getGradients"):
        expected = getattr(first, getter)() + getattr(last, getter)()
        assert list(map(id, getattr(model, getter)())) == list(map(id, expected))


@pytest.mark.parametrize(
    ("arrange", "positions"),
    [
        (lambda twice: [twice, ReLULayer(), twice], ("layers[0]", "layers[2]")),
        (lambda twice: [twice, SequentialModel([twice])], ("layers[0]", "layers[1].layers[0]")),
        (
            lambda twice: [SequentialModel([ReLULayer(), twice]), SequentialModel([twice])],
            ("layers[0].layers[1]", "layers[1].layers[0]"),
        ),
    ],
)
def test_rule3_one_instance_twice_is_refused_with_both_positions(arrange, positions):
    with pytest.raises(ValueError) as error:
        SequentialModel(arrange(TanhLayer()))
    assert "the same TanhLayer at {} and at {}.".format(*positions) in str(error.value)


def test_rule3_a_layer_may_know_its_child_under_two_names():
    block = SequentialModel([TanhLayer()])
    block.activation = block.layers[0]
    assert_array_equal(SequentialModel([block]).forward(X), np.tanh(X))


def test_rule5_an_error_gains_the_position_at_each_depth():
    model = SequentialModel([LinearLayer(3, 4), SequentialModel([ReLULayer(), LinearLayer(5, 2)])])
    expected = r"layers\[1\].*layers\[1\] \(LinearLayer\).*\(N, 5\), but got shape \(5, 4\)"
    with pytest.raises(ValueError, match=expected):
        model.forward(X)


def test_backward_is_refused_after_a_forward_that_stopped_half_way():
    model = SequentialModel([ReLULayer(), LinearLayer(3, 2)])
    Y = model.forward(X)
    with pytest.raises(ValueError):
        model.forward(np.ones((5, 4)))
    with pytest.raises(ValueError, match="forward before backward"):
        model.backward(Y)


def test_a_minimal_layer_is_checked_switched_and_converted():
    scale = Scale(4)
    model = SequentialModel([LinearLayer(3, 4, randomSeed=0), scale])
    assertGradients(model, X)
    model.eval()
    assert scale.isTraining is False and Scale(4).isTraining is True
    assert model.astype(np.float32).forward(X).dtype == scale.slope.dtype == np.float32
