"""The fast engine and its networks, on tables whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.metrics import mutual_info_score

from amber_lib import AmberError, AmberSelector
from amber_lib.data.rows import Problem, Rows
from amber_lib.metrics.task import Classification, Regression
from amber_lib.models.batches import Batches
from amber_lib.models.mlp import dense
from amber_lib.models.mlp.optimiser import Optimiser
from amber_lib.models.mlp.ranker import DenseRanker
from amber_lib.models.training import Trainer, validation_scores
from amber_lib.selection.engines import fast, twins
from amber_lib.selection.engines.bends import MissedBends
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY
from examples.signals import PER_SYMBOL, signals
from tests.support import noise_table, problem_of, simple_table


@pytest.mark.parametrize("with_square", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_one_column_of_each_signal_among_its_non_linear_copies(with_square, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(3000, 5))
    copies = [copy + 0.1 * rng.normal(size=z.shape) for copy in (z, z**2, np.abs(z), np.cos(2 * z))]
    score = (z + with_square * z**2).sum(1)
    x = np.hstack([*copies, rng.normal(size=(3000, 200))])
    selector = AmberSelector(5, random_state=seed).fit(x, score > np.median(score))
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_twins_do_not_leave_together():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3000, 30))
    selector = AmberSelector(30).fit(np.tile(z, 4), z.sum(1))
    assert sorted(selector.get_support(indices=True) % 30) == list(range(30))


@pytest.mark.slow
def test_of_a_smooth_signal_the_samples_stay_that_tell_most_alone():
    kept = AmberSelector(13, group_axis=1).fit(*signals(600)).get_support(indices=True)[:13]
    assert (kept % PER_SYMBOL == 0).sum() >= 9  # the middle of a symbol


def test_only_a_near_copy_is_a_twin():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(5000, 5))
    x = np.column_stack([z[:, 0] + 0.01 * rng.normal(size=5000), z, z[:, 1:].sum(1)])
    information, features = np.array([0.2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.2]), np.arange(7)
    favour = twins.Twins(information, np.cov(x.T), features).score_factors(features, 8)
    assert favour[0] > 1.5 > 1 / 1.5 > favour[1]
    assert favour[2:] == pytest.approx(1, abs=0.1)


def test_information_is_scikit_learns_above_a_floor():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1000)
    x = np.column_stack([y == 1, (y == 2) ^ (rng.random(1000) < 0.2), rng.random(1000) < 0.5])
    problem = Problem(Classification(3), rows := Rows.from_arrays(x.astype(np.float32), y), rows, np.arange(3))
    above = twins.mutual_information(problem, np.arange(3), rng) - [mutual_info_score(column, y) for column in x.T]
    assert above == pytest.approx([above[0]] * 3)
    assert 0 < above[0] < 0.05


def test_the_true_columns_stay_when_the_ranker_is_sure_of_every_row():
    rng = np.random.default_rng(0)
    x = np.hstack([rng.random((20_000, 3)) < 0.3, rng.random((20_000, 100)) < 0.005])
    assert AmberSelector(3).fit(x, x[:, :3].any(1)).get_support(indices=True).tolist() == [0, 1, 2]


@pytest.mark.slow
def test_columns_that_are_set_in_one_row_of_a_thousand():
    x = np.random.default_rng(4).random((100_000, 30)) < 0.0008
    assert AmberSelector(6).fit(x, x[:, :6].any(1)).support_[:6].all()


def test_a_missed_bend_is_worth_its_variance_and_noise_is_worth_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 30)).astype(np.float32)
    x[:, 1] = x[:, 1] > 1
    y = np.abs(x[:, 0]) + x[:, 1] + rng.normal(0, 0.3, 2000)
    blind = dense.Dense([np.zeros((30, 1), np.float32), np.array([y.mean()], np.float32)])
    gains = MissedBends(problem_of(x, y, Regression())).gains(blind)
    assert gains[0] == pytest.approx(1 - 2 / np.pi, rel=0.15)  # the variance of a normal's absolute value
    assert not gains[1:].any()


@pytest.mark.parametrize("seed", [3, 7])
@pytest.mark.slow
def test_friedman_keeps_the_five_true_columns_and_at_most_two_more(seed):
    selector = AmberSelector(random_state=seed).fit(*make_friedman1(2000, 100, noise=1, random_state=seed))
    assert selector.task_ == "regression"
    assert selector.support_[:5].all()
    assert selector.n_features_ <= 7
    assert selector.curve_.val_r2[4] > 0.9


def test_auto_keeps_all_when_all_are_useful():
    x = noise_table(1000, 8)
    assert AmberSelector().fit(x, x.sum(axis=1)).support_.all()


def test_one_percent_positives():
    x = noise_table(8000, 30)
    score = x.x3 + x.x4 + x.x5
    selector = AmberSelector().fit(x, score > score.quantile(0.99))
    assert set(selector.features_.feature[:3]) == {"x3", "x4", "x5"}
    assert 3 <= selector.n_features_ <= 6


@pytest.mark.slow
def test_a_table_too_wide_for_the_autoencoder_or_the_device(monkeypatch):
    monkeypatch.setitem(vars(ENGINE.autoencoder), "max_inputs", 20)
    monkeypatch.setitem(vars(ENGINE.autoencoder), "hinge_max_inputs", 10)
    monkeypatch.setattr(MEMORY, "cells", 20_000)
    frame = simple_table(1000, 60)
    selector = AmberSelector(2).fit(frame.drop(columns="y"), frame.y)
    assert set(selector.get_feature_names_out()) == {"x0", "x1"}
    assert selector.curve_.n_features.tolist() == list(range(1, 61))


def untrained(task, feature_of_input=None):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 8)) @ (np.eye(8) + 0.3 * rng.normal(size=(8, 8)))
    problem = problem_of(x, np.arange(4000) % task.n_outputs, task, feature_of_input)
    weights = dense.initial_weights([8, 16, task.n_outputs], rng)
    return problem, DenseRanker(dense.Dense(weights), task, Batches(problem.train, np.arange(8), task), rng)


@pytest.mark.parametrize("task", [Classification(2), Classification(5), Regression()], ids=str)
def test_gradients_estimate_the_divergence_of_a_small_move(task):
    problem, ranker = untrained(task)
    x, model = problem.train.x(np.arange(8)), ranker.net.to_keras()
    before, after = (np.float64(model(moved)) for moved in (x, x + 0.03 * np.eye(8)[2]))
    if task.name == "regression":
        exact = np.square(after - before).mean()
    else:
        before, after = log_softmax(before, axis=1), log_softmax(after, axis=1)
        exact = (np.exp(before) * (before - after)).sum(1).mean()
    assert np.square(0.03 * ranker.gradients(x)[..., 2]).mean() == pytest.approx(exact, rel=0.1)


def test_outputs_within_a_round_use_only_the_features_that_remain():
    problem, ranker = untrained(Classification(3), [0, 1, 1, 2, 3, 3, 4, 5])
    engine, model = fast.FastEngine(problem, ranker, 1, None), ranker.net.to_keras()
    engine.choose(np.arange(6))
    outputs = np.concatenate(list(engine.remove(np.array([3, 0, 1]))))
    train = problem.train.x(np.arange(8))
    for output, removed in zip(outputs, ([4, 5], [4, 5, 0]), strict=True):
        x, rest = problem.validation.x(np.arange(8)), np.setdiff1d(np.arange(8), removed)
        penalty = ENGINE.autoencoder.ridge * len(train) + ENGINE.autoencoder.ridge_per_input_and_row * 8
        ridge = Ridge(penalty, fit_intercept=False)
        ridge.fit(train[:, rest], train[:, removed])
        x[:, removed] = ridge.predict(x[:, rest])
        np.testing.assert_allclose(output, model(x), atol=1e-3)


def test_a_step_of_the_optimiser_is_keras_adamw():
    import keras

    problem, ranker = untrained(Classification(3))
    rows, task = problem.train[np.arange(16)], problem.task
    model, optimiser = ranker.net.to_keras(), Optimiser(ranker.net.weights, task.loss, decay=0.1)
    model.compile(
        keras.optimizers.AdamW(0.01, weight_decay=0.1, beta_2=0.99, epsilon=1e-9),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    for _ in range(5):
        model.train_on_batch(rows.x(np.arange(8)), rows.y)
        optimiser.train(Batches(rows, np.arange(8), task), 0.01, 1, np.random.default_rng(0))
    for ours, theirs in zip(optimiser.weights, model.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_final_model_stops_after_five_epochs_without_gain_and_keeps_the_best():
    x = noise_table().to_numpy()
    problem = problem_of(x, np.arange(400) % 2, Classification(2))
    model = Trainer(problem, np.arange(6), np.random.default_rng(0)).train_dense()
    kept = validation_scores(model.model.predict(problem.validation.x(np.arange(6))), problem.validation, problem.task)
    assert kept["val_loss"] == pytest.approx(model.history.val_loss.min())
    gains = -model.history.val_loss.cummin().diff().fillna(-1)
    assert (gains > 0.005 * model.history.val_loss[0]).tolist()[-6:] == [True] + [False] * 5


def test_a_diverged_model_is_an_error(monkeypatch):
    monkeypatch.setitem(vars(ENGINE.dense_ranker), "learning_rate", 1e30)
    frame = simple_table()
    with pytest.raises(AmberError, match="diverged"):
        AmberSelector(2).fit(frame.drop(columns="y"), frame.y)


def test_reasons_name_the_stand_ins():
    x = noise_table(3000, 8).rename(columns={"x0": "a", "x1": "b", "x2": "faint"})
    y = 3 * x.a + 3 * x.b + 0.8 * x.faint + 0.3 * noise_table(3000, 1, seed=1).x0
    x = x.assign(square=x.a**2, mix=x.a - x.b + 0.4 * x.x3, flat=1.0).drop(columns="x3")
    features = AmberSelector(2, always_keep=["a", "b"]).fit(x, y).features_.set_index("feature")
    expected = {"a": "selected", "b": "selected", "faint": "weak", "square": "redundant", "mix": "redundant"}
    assert features.reason.to_dict() == expected | {"flat": "constant"} | {f"x{j}": "no signal" for j in range(4, 8)}
    assert features.redundant_with["square"] == ["a"]
    assert sorted(features.redundant_with["mix"]) == ["a", "b"]
    assert features.redundancy["square"] > 0.8 > 0.1 > features.redundancy["x5"]


def test_repeats_keep_one_of_each_pair_of_twins_and_count_the_votes():
    z = noise_table(1000, 4)
    x = pd.concat([z, z.add_suffix("_twin"), noise_table(1000, 6, seed=1).add_prefix("noise_")], axis=1)
    features = AmberSelector(4, repeats=5).fit(x, z.sum(axis=1)).features_.set_index("feature")
    assert sorted(name[:2] for name in features.index[:4]) == list(z)
    for name in z:
        assert features.chosen_share[[name, f"{name}_twin"]].sum() == pytest.approx(1)
    assert (features.chosen_share[:4] > 0.5).all()
    assert features.chosen_share.between(0.1, 0.9).any()
