"""Scores against scikit-learn's, and the choice of a count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from amber_lib.data.rows import Rows
from amber_lib.metrics.scoring import all_scores, intervals
from amber_lib.metrics.standard_error import mean_and_error
from amber_lib.metrics.task import Classification, Regression
from amber_lib.selection.count import automatic_count, wanted_count
from amber_lib.selection.curve import Curve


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
    assert all_scores(Classification(classes), logits, rows_of(y, weight)) == pytest.approx(expected)


@given(st.integers(0, 10_000))
def test_regression_scores_match_scikit_learn_in_the_users_units(seed):
    y, guess, weight = np.random.default_rng(seed).uniform(0.1, 3, (3, 40))
    expected = {
        "r2": metrics.r2_score(y, guess, sample_weight=weight),
        "rmse": metrics.root_mean_squared_error(7 * y, 7 * guess, sample_weight=weight),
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


@pytest.mark.parametrize(
    ("keep", "total", "count"), [(0.1, 784, 78), (0.1, 128, 13), (0.01, 5, 1), (1.0, 9, 9), (50, 9, 9)]
)
def test_wanted_count(keep, total, count):
    assert wanted_count(keep, total) == count


def curve_of(means, noise, **scores):
    rng = np.random.default_rng(0)
    jitter = rng.normal(size=(len(means), 400))
    losses = np.array(means)[:, None] + rng.normal(size=400) + noise * (jitter - jitter.mean(1, keepdims=True))
    scores = scores or {"r2": 1 - np.array(means)}
    return Curve(
        {name: np.array(values) for name, values in scores.items()}, losses - losses[0].mean() + means[0], np.ones(400)
    )


def test_standard_error_is_paired():
    means = [0.9, 0.53, 0.5, 0.51]
    assert automatic_count(curve_of(means, noise=0.01), 0) == 3
    assert automatic_count(curve_of(means, noise=1), 0) == 2


def test_a_slight_loss_is_accepted_unless_it_is_much_of_the_gain():
    assert automatic_count(curve_of([0.9, 0.505, 0.5], noise=0), None) == 2
    assert automatic_count(curve_of([0.9, 0.505, 0.5], noise=0), 0) == 3
    assert automatic_count(curve_of([0.51, 0.505, 0.5], noise=0), None) == 3


def test_tolerance_sees_the_rare_class():
    curve = curve_of([0.9, 0.7, 0.6, 0.5], noise=0, accuracy=[0.99] * 4, roc_auc=[0.5, 0.8, 0.94, 0.95])
    assert automatic_count(curve, 0.02) == 3
    assert automatic_count(curve, 0.2, least=4) == 4
