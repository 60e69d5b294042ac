"""Long runs are compared with PyTorch in `tests/reference/`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nnlib import SequentialModel, SGDOptimizer
from tests.core.studentLayer import Scale


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({}, [0.98, 0.96]),
        ({"learningRate": 0.1, "momentum": 0.5}, [0.8, 0.5]),
        ({"learningRate": 0.1, "weightDecay": 1}, [0.7, 0.43]),
    ],
)
def test_sgd_steps_in_place_and_leaves_the_gradient(settings, path):
    layer, optimizer = Scale(1), SGDOptimizer(**settings)
    gain, layer.slope[...] = layer.gain, 2
    for expected in path:
        optimizer.step(layer)
        assert_allclose(gain, expected)
    assert_array_equal(layer.slope, 2)


def test_each_parameter_has_its_own_velocity():
    moving, still, optimizer = Scale(1), Scale(1), SGDOptimizer(0.1, momentum=0.9)
    moving.slope[...] = 1
    optimizer.step(moving)
    optimizer.step(still)
    assert moving.gain < still.gain == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learningRate", -1),
        ("learningRate", np.nan),
        ("learningRate", "0.1"),
        ("momentum", 1),
        ("weightDecay", -0.1),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(ValueError, match=f"SGDOptimizer expected {name} .* got {value!r}"):
        SGDOptimizer(**{name: value})


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("slope", np.ones(2), "gradients shaped like"), ("gain", np.ones((1, 2), int), "floats")],
)
def test_a_faulty_layer_is_refused_before_any_step(name, value, message):
    good, faulty = Scale(2), Scale(2)
    good.slope[...] = 1
    setattr(faulty, name, value)
    with pytest.raises(ValueError, match=message):
        SGDOptimizer().step(SequentialModel([good, faulty]))
    assert_array_equal(good.gain, 1)
