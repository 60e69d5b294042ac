"""Embeddings, recurrent layers, attention, and the GPT that is made of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnlib
from tests.core.models import makeGpt

TOKENS = np.array([[0, 3, 3, 6, 1], [2, 2, 2, 5, 0]])
forTies = pytest.mark.parametrize("isTied", [False, True], ids=["untied", "tied"])


@forTies
def test_the_whole_gpt_passes_the_checker(isTied):
    nnlib.assertGradients(makeGpt(isTied=isTied), TOKENS)


@forTies
def test_the_checker_fails_a_gpt_with_one_wrong_gradient(isTied):
    class ForgetsRepeats(nnlib.EmbeddingLayer):
        def backward(self, outputGradient):
            gradInput = super().backward(outputGradient)
            self.gradWeights[self.inputCache] = outputGradient
            return gradInput

    model = makeGpt(isTied=isTied)
    model.layers[0].__class__ = ForgetsRepeats
    assert not nnlib.checkGradients(model, TOKENS).passed


@forTies
def test_a_gpt_learns_in_float32(isTied):
    model, loss = makeGpt(isTied=isTied).astype(np.float32), nnlib.CrossEntropyLoss()
    trainer = nnlib.Trainer(model, loss, nnlib.AdamOptimizer(0.03), 2, 0, showProgress=False)
    trainer.fit(TOKENS[:, :-1], TOKENS[:, 1:], epochCount=100)
    logits = trainer.predict(TOKENS[:, :-1])
    assert logits.dtype == np.float32
    assert_array_equal(logits.argmax(axis=-1), TOKENS[:, 1:])
    assert np.shares_memory(model.layers[0].weights, model.layers[-1].layer.weights) == isTied


def makeRecurrent(kind):
    return nnlib.SequentialModel([nnlib.EmbeddingLayer(7, 3, 0), kind(3, 4, 1)])


@pytest.mark.parametrize("t", [1, 2, 4])
@pytest.mark.parametrize(
    ("model", "isCausal"),
    [
        (makeGpt(), True),
        (makeGpt(isCausal=False), False),
        (makeRecurrent(nnlib.RNNLayer), True),
        (makeRecurrent(nnlib.LSTMLayer), True),
    ],
    ids=["gpt", "openTransformer", "rnn", "lstm"],
)
def test_only_a_causal_models_output_ignores_later_tokens(model, isCausal, t):
    changed = np.concatenate([TOKENS[:, :t], (TOKENS[:, t:] + 1) % 7], axis=1)
    before, after, prefix = map(model.forward, (TOKENS, changed, TOKENS[:, :t]))
    assert np.array_equal(before[:, :t], after[:, :t]) == isCausal
    assert np.allclose(before[:, :t], prefix, rtol=0, atol=1e-12) == isCausal
    assert not np.allclose(before[:, t], after[:, t])


def test_causal_attention_sends_no_gradient_to_later_steps():
    layer, G = nnlib.AttentionLayer(4, 2, isCausal=True, randomSeed=0), np.zeros((1, 5, 4))
    layer.forward(np.random.default_rng(0).normal(size=G.shape))
    G[:, 2] = 1
    assert layer.backward(G)[0].any(axis=-1).tolist() == [True, True, True, False, False]
    assert_allclose(layer.attentionCache.sum(axis=-1), 1)


def test_repeated_indices_add_in_any_integer_type():
    layer = nnlib.EmbeddingLayer(200, 3, randomSeed=0)
    for indices in ([199, 1, 199], np.uint8([199, 1, 199]), [199.0, 1.0, 199.0]):
        assert_array_equal(layer.forward(indices), layer.weights[[199, 1, 199]])
        layer.backward([[1, 2, 3], [4, 5, 6], [10, 20, 30]])
        assert layer.gradWeights[[1, 199]].tolist() == [[4, 5, 6], [11, 22, 33]]
        assert layer.gradWeights.sum() == 81


@pytest.mark.parametrize("index", [7, -1, 1.5, np.nan, np.inf])
def test_an_index_out_of_range(index):
    with pytest.raises(ValueError, match=f"EmbeddingLayer expected .* 0 to 6, but got {index}"):
        makeGpt().forward([[0, index]])


def test_a_sequence_longer_than_the_positions():
    with pytest.raises(ValueError, match=r"layers\[1\].* at most 5 steps, but got 6 steps"):
        makeGpt(maxLength=5).forward(np.zeros((1, 6), int))


def test_a_width_that_the_heads_do_not_divide():
    for kind, sizes in ((nnlib.AttentionLayer, (6, 4)), (nnlib.TransformerBlock, (6, 4, 8))):
        with pytest.raises(ValueError, match=f"{kind.__name__} .* divides modelDim 6, but got 4"):
            kind(*sizes)


def test_positionwise_names_both_shapes_when_its_layer_refuses():
    with pytest.raises(ValueError, match=r"\(2, 5, 4\): LinearLayer .*\(N, 3\).*\(10, 4\)"):
        nnlib.PositionwiseLayer(nnlib.LinearLayer(3, 2)).forward(np.ones((2, 5, 4)))


def test_a_new_lstm_keeps_its_cell():
    assert nnlib.LSTMLayer(3, 2).bias.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]
