import numpy as np
import pytest

from nnlib.course import checkAll, checkAnswer, checkLayer, checkWork
from tests.core.studentLayer import Scale

X = np.random.default_rng(0).normal(size=(5, 3))


@pytest.mark.parametrize(
    ("answer", "expected", "status", "message"),
    [
        (None, 1, "not attempted", ""),
        (0, 0, "correct", ""),
        (" ReLU ", "relu", "correct", ""),
        (1, 73, "wrong", "not the right value"),
        (np.nan, 73, "wrong", "nan"),
        (-73, 73, "wrong", "Mind the sign."),
        ([73], [[73]], "wrong", "should have shape (1, 1)"),
        ([1, 2], [1, 73], "wrong", "1 of 2 entries"),
        ("many", 73, "wrong", "should be a number"),
    ],
)
def test_answers_are_judged_without_being_given_away(answer, expected, status, message):
    feedback = checkAnswer(answer, expected, [(-73, "Mind the sign.")])
    assert (feedback.status, bool(feedback)) == (status, status == "correct")
    assert message in feedback.message and "73" not in str(feedback)


def unwritten(*arguments):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("methods", "factor", "status", "message"),
    [
        ({}, 1, "correct", "every gradient"),
        ({}, 2, "wrong", "The output of `forward`"),
        ({"forward": unwritten}, 1, "not attempted", ""),
        ({"backward": unwritten}, 1, "not attempted", "Now write `backward`"),
        ({"forward": lambda self, X: None}, 1, "wrong", "`return` missing"),
        ({"backward": lambda self, G: -Scale.backward(self, G)}, 1, "wrong", "FAILED"),
    ],
)
def test_a_layer_needs_both_its_values_and_its_gradients(methods, factor, status, message):
    layer = type("Attempt", (Scale,), methods)(3)
    feedback = checkLayer(layer, X, lambda layer, X: factor * X * layer.gain)
    assert feedback.status == status and message in str(feedback)
    assert layer.inputCache is None


def test_an_exception_becomes_feedback():
    feedback = checkWork(lambda: 1 / 0)
    assert feedback.status == "wrong" and "ZeroDivisionError" in feedback.message


def test_all_parts_must_be_right():
    right, untouched = checkAnswer(1, 1), checkAnswer(None, 1)
    assert checkAll(a=right, b=right)
    assert checkAll(a=untouched, b=untouched).status == "not attempted"
    mixed = checkAll(a=right, b=untouched)
    assert not mixed and "`b`: not attempted" in mixed.message


def test_what_the_learner_wrote_is_escaped():
    marked = type("<img>", (Scale,), {"backward": lambda self, G: -G})(3)
    for feedback in (checkAnswer("`<img>`", "word"), checkLayer(marked, X, X)):
        assert "<img>" not in feedback._repr_html_()
    assert "<code>&lt;img&gt;</code>" in checkAnswer("`<img>`", "word")._repr_html_()
