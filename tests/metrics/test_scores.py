"""Scores against scikit-learn's, and their intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from amber_lib.data.rows import Rows
from amber_lib.metrics.scoring import all_scores, headline_name, intervals
from amber_lib.metrics.standard_error import mean_and_error
from amber_lib.metrics.task import Classification, Regression


def rows_of(y, weight=None, group=None):
    n = np.arange(len(y))
    return Rows(None, n, y, np.ones(len(y)) if weight is None else weight, n if group is None else group)


@given(st.integers(0, 10_000), st.integers(2, 5), st.booleans())
def test_classification_scores_match_scikit_learn(seed, classes, tied):
    rng = np.random.default_rng(seed)
    y, weight = rng.permutation(np.arange(60) % classes), rng.uniform(0.1, 3, 60)
    logits = rng.normal(size=(60, classes))
    logits = logits[rng.integers(0, 4, 60)] if tied else logits
    p = softmax(logits, axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(y, p.argmax(1), sample_weight=weight),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, p.argmax(1), sample_weight=weight),
        "log_loss": metrics.log_loss(y, p, sample_weight=weight),
        "roc_auc": metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, sample_weight=weight, multi_class="ovr"),
    }
    scores = all_scores(Classification(classes), logits, rows_of(y, weight))
    if classes > 2:
        expected["average_precision"] = np.mean(
            [metrics.average_precision_score(y == c, p[:, c], sample_weight=weight) for c in range(classes)]
        )
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@given(st.integers(0, 10_000))
def test_regression_scores_match_scikit_learn_in_the_users_units(seed):
    y, guess, weight = np.random.default_rng(seed).uniform(0.1, 3, (3, 40))
    expected = {
        "r2": metrics.r2_score(y, guess, sample_weight=weight),
        "rmse": metrics.root_mean_squared_error(7 * y, 7 * guess, sample_weight=weight),
        "mae": metrics.mean_absolute_error(7 * y, 7 * guess, sample_weight=weight),
    }
    assert all_scores(Regression(7.0), guess[:, None], rows_of(y, weight)) == pytest.approx(expected)


def test_standard_error_of_independent_rows_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=50)
    assert mean_and_error(values, np.full(50, 3.0)) == pytest.approx((values.mean(), values.std() / np.sqrt(50)))


def test_repeating_each_row_within_its_group_does_not_shrink_the_standard_error():
    values, weight = np.random.default_rng(0).uniform(1, 2, (2, 50))
    repeated = np.tile(values, 4), np.tile(weight, 4)
    mean, error = mean_and_error(values, weight)
    assert mean == pytest.approx(np.average(values, weights=weight))
    assert mean_and_error(*repeated, np.tile(np.arange(50) * 7, 4)) == pytest.approx((mean, error))
    assert mean_and_error(*repeated) == pytest.approx((mean, error / 2))


def accuracy_interval(right, group=None):
    y = np.arange(len(right)) % 2
    outputs = np.eye(2)[np.where(right, y, 1 - y)]
    return intervals(Classification(2), outputs, rows_of(y, group=group), np.random.default_rng(0))["accuracy"]


def test_interval_is_the_binomial_one_for_independent_rows_and_wider_for_groups():
    right = np.arange(1000) < 800
    assert accuracy_interval(right) == pytest.approx([0.8 - 0.025, 0.8 + 0.025], abs=0.005)
    assert np.ptp(accuracy_interval(right, group=np.arange(1000) // 25)) > 0.18


def test_interval_of_a_perfect_score_is_not_a_point():
    assert accuracy_interval(np.ones(30, bool)) == pytest.approx([0.886, 1], abs=0.001)


@pytest.mark.parametrize("sure", [0, 9])
@pytest.mark.parametrize("task", [Classification(2), Classification(3), Regression()])
def test_no_interval_is_a_point_for_a_perfect_or_a_constant_answer(task, sure):
    y = np.arange(90) % max(task.n_outputs, 2)
    y, outputs = (y / 1, y[:, None] * bool(sure) / 1) if task.name == "regression" else (y, sure * task.targets(y))
    for low, high in intervals(task, outputs, rows_of(y), np.random.default_rng(0)).values():
        assert low + 0.01 < high <= 1


@pytest.mark.parametrize(("share", "label"), [(0.1, 1), (0.55, 1), (0.9, 0)])
def test_average_precision_is_that_of_the_rare_class(share, label):
    rng = np.random.default_rng(0)
    y, weight = (rng.random(500) < share).astype(int), rng.random(500)
    outputs = np.eye(2)[y] + rng.normal(size=(500, 2))
    expected = metrics.average_precision_score(y == label, softmax(outputs, 1)[:, label], sample_weight=weight)
    assert all_scores(Classification(2), outputs, rows_of(y, weight))["average_precision"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("constant", "interval", "name"),
    [(0.6, [0.7, 0.8], "accuracy"), (0.72, [0.7, 0.8], "roc_auc"), (0.95, [0.97, 0.99], "roc_auc")],
)
def test_accuracy_is_the_headline_only_where_it_says_something(constant, interval, name):
    assert headline_name({"accuracy": interval, "roc_auc": [0.7, 0.9]}, {"accuracy": constant}) == name
