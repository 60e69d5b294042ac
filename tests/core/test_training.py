import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nnlib import (
    CrossEntropyLoss,
    FullConnectionLayer,
    LinearLayer,
    MSELoss,
    NonFiniteLossError,
    SequentialModel,
    SGDOptimizer,
    TanhLayer,
    Trainer,
)
from nnlib.course import makeXor
from tests.core.studentLayer import Scale

X = np.random.default_rng(0).normal(size=(22, 2))
T = X * [2, -3]


class Recorder(Scale):
    """Notes the mode and batch of each call, and can press Ctrl-C at one of them."""

    def __init__(self, interruptAt=None):
        super().__init__(2)
        self.calls, self.interruptAt = [], interruptAt

    def forward(self, inputData):
        self.calls.append((self.isTraining, inputData[:, 0].tolist()))
        if len(self.calls) == self.interruptAt:
            raise KeyboardInterrupt
        return super().forward(inputData)


def makeTrainer(model, rate=0.2, loss=None, batchSize=8, randomSeed=0):
    optimizer = SGDOptimizer(rate)
    return Trainer(model, loss or MSELoss(), optimizer, batchSize, randomSeed, showProgress=False)


def test_a_minimal_layer_learns():
    layer = Scale(2)
    history = makeTrainer(layer).fit(X, T, 40)
    assert_allclose(layer.gain, [[2, -3]], atol=1e-3)
    assert (len(history.trainLoss), history.validLoss, history.wasInterrupted) == (40, [], False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_network_learns_xor(dtype):
    layers = [LinearLayer(2, 8, randomSeed=0), TanhLayer(), LinearLayer(8, 2, randomSeed=1)]
    trainer = makeTrainer(SequentialModel(layers).astype(dtype), 0.3, CrossEntropyLoss())
    trainer.fit(*makeXor(200), 30)
    points, labels = makeXor(200, randomSeed=1)
    logits = trainer.predict(points)
    assert logits.dtype == dtype
    assert (logits.argmax(axis=1) == labels).mean() > 0.95


@pytest.mark.parametrize(("reduction", "columns"), [("mean", 1), ("sum", 2)])
def test_history_is_the_loss_per_sample_whatever_the_batches(reduction, columns):
    history = makeTrainer(Scale(2), 0, MSELoss(reduction)).fit(X, T, 2, X[:11], T[:11])
    assert_allclose(history.trainLoss, [columns * np.mean((X - T) ** 2)] * 2)
    assert_allclose(history.validLoss, [columns * np.mean((X - T)[:11] ** 2)] * 2)


@pytest.mark.parametrize(("batchSize", "sizes"), [(8, [8, 8, 6]), (7, [7, 7, 8]), (50, [22])])
def test_each_epoch_takes_every_sample_once_in_a_new_order(batchSize, sizes):
    layer = Recorder()
    makeTrainer(layer, batchSize=batchSize).fit(X, T, 2)
    assert [len(batch) for _, batch in layer.calls] == sizes * 2
    first, second = np.concatenate([batch for _, batch in layer.calls]).reshape(2, -1).tolist()
    assert sorted(first) == sorted(second) == sorted(X[:, 0])
    assert first != second


def test_the_seed_fixes_the_run():
    runs = [makeTrainer(Scale(2), randomSeed=seed).fit(X, T, 2) for seed in (0, 0, 1)]
    assert runs[0] == runs[1] != runs[2]


def test_predict_runs_batches_in_eval_mode_and_restores_the_mode():
    layer = Recorder()
    assert_array_equal(makeTrainer(layer).predict(X), X)
    assert [(mode, len(batch)) for mode, batch in layer.calls] == [(False, n) for n in (8, 8, 6)]
    assert layer.isTraining


def test_fit_trains_in_train_mode_and_validates_in_eval_mode():
    layer = Recorder()
    layer.eval()
    makeTrainer(layer).fit(X, T, 2, X[:3], T[:3])
    assert all(mode == (len(batch) > 3) for mode, batch in layer.calls)
    assert not layer.isTraining


def test_an_interrupt_keeps_the_work_so_far(capsys):
    interrupted, finished = Recorder(interruptAt=7), Scale(2)
    history = makeTrainer(interrupted).fit(X, T, 100)
    assert history.wasInterrupted
    assert history.trainLoss == makeTrainer(finished).fit(X, T, 2).trainLoss
    assert_array_equal(interrupted.gain, finished.gain)
    assert "Interrupted after 2 epochs" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["inputs", "targets"])
def test_rule6_bad_data_stops_training_and_is_located(name):
    data, layer = {"inputs": X.copy(), "targets": T.copy()}, Scale(2)
    data[name][13, 1] = np.nan
    with pytest.raises(NonFiniteLossError, match=rf"epoch 1, batch \d: row 13 of the {name}"):
        makeTrainer(layer).fit(**data, epochCount=1)
    assert np.isfinite(layer.gain).all()


def test_rule6_divergence_stops_training_without_a_warning():
    with pytest.raises(NonFiniteLossError, match=r"epoch \d+, batch \d.*smaller learning rate"):
        makeTrainer(Scale(2), rate=1e6).fit(X, T, 100)


def test_rule6_the_first_layer_with_a_bad_output_is_named():
    model = SequentialModel([Scale(2), Scale(2), TanhLayer()])
    model.layers[1].gain[0, 0] = np.nan
    with pytest.raises(NonFiniteLossError, match=r"Scale at model\.layers\[1\]"):
        makeTrainer(model).fit(X, T, 1)


def test_full_connection_is_refused_beside_an_averaging_loss_only():
    model = SequentialModel([SequentialModel([FullConnectionLayer(2, 2, randomSeed=0)])])
    with pytest.raises(ValueError, match=r"FullConnectionLayer at .*\[0\]\.layers\[0\].*twice"):
        makeTrainer(model)
    assert makeTrainer(model, loss=MSELoss("sum")).fit(X, T, 30).trainLoss[-1] < 1e-4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, T[:5], 1), "as many targets as inputs"),
        ((X[:0], T[:0], 1), "at least one sample"),
        ((X, T, 0), "epochCount"),
        ((X, T, 1, X), "both validInputs and validTargets"),
        ((X, T, 1, X, T[:, 0]), "targets of shape"),
    ],
)
def test_bad_arguments_are_refused_before_any_step(arguments, message):
    layer = Scale(2)
    with pytest.raises(ValueError, match=message):
        makeTrainer(layer).fit(*arguments)
    assert_array_equal(layer.gain, 1)


def test_a_batch_size_of_zero_is_refused():
    with pytest.raises(ValueError, match="Trainer expected batchSize"):
        makeTrainer(Scale(2), batchSize=0)


@pytest.mark.parametrize("showProgress", [True, False])
def test_the_progress_bar_counts_batches(capsys, showProgress):
    Trainer(Scale(2), MSELoss(), SGDOptimizer(), 8, showProgress=showProgress).fit(X, T, 2)
    assert ("0/6" in capsys.readouterr().err) == showProgress
