"""Choosing the count: from the curves, by a tolerance, or by stopping early."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1

from amber_lib import AmberError, AmberSelector
from amber_lib.data.rows import Rows
from amber_lib.selection.count import (
    Counts,
    automatic_counts,
    count_within,
    early_stopping_count,
    last_peak,
    wanted_count,
)
from amber_lib.selection.curve import Curve
from tests.support import amber, noise_table, summary


def test_early_stopping_goes_down_from_all_features_and_never_below_the_least():
    scores = np.array([0.9, 0.5, 0.6, 0.8, 0.7])
    assert [early_stopping_count(scores, patience) for patience in (2, 3)] == [4, 1]
    assert early_stopping_count(scores, 3, least=2) == 4


def test_the_last_peak():
    scores = np.array([0.5, 0.7, 0.6, 0.7, 0.6, 0.6, 0.9, 0.1])
    assert [last_peak(scores, patience) for patience in (1, 2, 3)] == [(1, True), (3, True), (6, False)]


def test_elimination_stops_once_the_score_stops_rising():
    x = noise_table(3000, 12)
    selector = AmberSelector(stop_after=2).fit(x, x.iloc[:, :8].sum(axis=1))
    scores, count = selector.curve_.val_r2.to_numpy(), selector.n_features_
    assert selector.support_[:8].all()
    assert scores[count - 1] == scores[count - 3 :].max()
    assert sorted(selector.ranking_) == list(range(1, 13))
    with pytest.raises(AmberError, match="give no count"):
        AmberSelector(3, stop_after=2).fit(x, x.x0)


@pytest.mark.parametrize(
    ("keep", "total", "count"), [(0.1, 784, 78), (0.1, 128, 13), (0.01, 5, 1), (1.0, 9, 9), (50, 9, 9)]
)
def test_wanted_count(keep, total, count):
    assert wanted_count(keep, total) == count


def curve_of(means, noise=0.0, n_rows=400, group_size=1, counts=None, **scores):
    """A curve with these mean losses, whose rows are alike within a group."""
    rng = np.random.default_rng(0)
    jitter = rng.normal(size=(len(means), n_rows // group_size))
    losses = rng.normal(size=n_rows // group_size) / 10 + noise * (jitter - jitter.mean(1, keepdims=True))
    losses = (np.array(means)[:, None] + losses - losses[0].mean()).repeat(group_size, 1)
    numbers = np.arange(n_rows)
    rows = Rows(None, numbers, rng.normal(size=n_rows), np.ones(n_rows), numbers // group_size)
    scores = {name: np.array(values) for name, values in (scores or {"r2": 1 - np.array(means)}).items()}
    return Curve(scores, losses, rows, np.arange(1, len(means) + 1) if counts is None else np.array(counts))


def test_the_standard_error_is_paired_and_knows_groups():
    means = [0.9, 0.53, 0.5, 0.51]
    assert count_within(curve_of(means, noise=0.1), 0) == 3
    assert count_within(curve_of(means, noise=1), 0) == 2
    assert count_within(curve_of(means, noise=0.1, group_size=40), 0) == 2
    alone, in_groups = (curve_of(means, n_rows=4000, group_size=size).standard_error() for size in (1, 25))
    np.testing.assert_allclose(in_groups / alone, 5, rtol=0.15)


def test_tolerance_sees_the_rare_class():
    curve = curve_of([0.9, 0.7, 0.6, 0.5], accuracy=[0.99] * 4, roc_auc=[0.5, 0.8, 0.94, 0.95])
    assert count_within(curve, 0.02) == 3
    assert count_within(curve, 0.2, least=4) == 4


def test_a_slight_loss_is_accepted_unless_hardly_any_error_is_left():
    assert automatic_counts(curve_of([0.9, 0.504, 0.5, 0.5], n_rows=10**6), None) == Counts(2, 2)
    assert automatic_counts(curve_of([0.9, 0.005, 0.001, 0.001], n_rows=10**6), None) == Counts(3, 3)


def test_the_kind_of_model_that_does_better_sets_the_count():
    ranker = curve_of([0.9, 0.5, 0.5, 0.5, 0.5, 0.5], n_rows=10**5)
    for shift, count in ((-0.3, 4), (0.3, 2)):
        trees = curve_of(np.array([0.7, 0.6, 0.5, 0.5]) + shift, n_rows=10**5, counts=[1, 2, 4, 6])
        assert automatic_counts(ranker, trees).fewest == count


def test_the_curve_never_shows_trees_of_more_features_than_its_count():
    ranker, trees = curve_of([0.9, 0.6, 0.5, 0.5]), curve_of([0.8, 0.7, 0.1], counts=[1, 2, 4])
    np.testing.assert_allclose(ranker.or_better(trees).scores["r2"], [0.2, 0.4, 0.5, 0.9])


@given(st.lists(st.floats(0, 2), min_size=1, max_size=30), st.integers(1, 30))
def test_any_curve_gives_a_count_within_bounds(means, least):
    least = min(least, len(means))
    counts = automatic_counts(curve_of(means), None, least)
    assert least <= counts.chosen(np.arange(len(means)) % 3 == 0) <= counts.expected <= len(means)


def test_the_expected_count_is_steadier_than_the_point_where_a_noisy_curve_crosses():
    rng, true = np.random.default_rng(0), 0.5 + 0.2 / np.arange(1, 61)
    found = [automatic_counts(curve_of(true + rng.normal(0, 0.004, 60).cumsum() / 3), None) for _ in range(30)]
    assert np.log([one.expected for one in found]).std() < np.log([one.fewest for one in found]).std() / 2


@pytest.mark.slow
def test_friedmans_problem_gives_its_five_columns():
    selector = AmberSelector().fit(*make_friedman1(2000, 100, noise=1, random_state=0))
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]
    assert not selector.at_chance_


@pytest.mark.slow
def test_a_rare_class_is_cross_validated_and_keeps_its_columns_alone():
    x = noise_table(10_000, 20)
    y = np.random.default_rng(1).random(10_000) < 1 / (1 + np.exp(6.5 - 1.2 * (x.x3 + x.x7 - x.x11)))
    x.assign(y=y).to_parquet("rare.parquet")
    amber("select rare.parquet --target y --out run")
    assert (sorted(summary("run")["selected"]), summary("run")["cross_validated"]) == (["x11", "x3", "x7"], True)


@pytest.mark.slow
def test_select_and_the_selector_say_when_nothing_beats_chance():
    x, y = noise_table(600), np.random.default_rng(1).integers(2, size=600)
    x.assign(y=y).to_csv("noise.csv", index=False)
    assert "validation score is at chance" in amber("select noise.csv --target y --out run").output
    assert (summary("run")["at_chance"], summary("run")["n_features"]) == (True, 1)
    with pytest.warns(UserWarning, match="at chance"):
        assert AmberSelector(2).fit(x, y + 0.5).at_chance_


def test_a_column_that_makes_nearly_the_whole_score_gets_a_note():
    x = noise_table()
    with pytest.warns(UserWarning, match="'x2' alone makes nearly the whole score"):
        AmberSelector(2).fit(x, x.x2 + x.x1 / 10)


@pytest.mark.slow
def test_no_signal_is_not_said_of_a_faint_a_wavy_or_a_spread_out_one():
    rng, x = np.random.default_rng(1), noise_table(40_000, 8)
    x["shop"] = pd.Series(rng.integers(12, size=40_000)).map("shop {}".format)
    effect = 2 * x.x0 + 0.16 * x.x1 + 0.25 * np.cos(3 * x.x2) + 0.17 * x.shop.str[-1].isin(list("02468")) * 2
    selector = AmberSelector(1).fit(x, rng.random(40_000) < 1 / (1 + np.exp(4.5 - effect)))
    reasons = selector.features_.set_index("feature").reason
    assert set(reasons[["x1", "x2", "shop"]]) == {"weak"}
    assert set(reasons[["x3", "x4", "x5", "x6", "x7"]]) == {"no signal"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_chance_in_the_order_of_sure_rows_keeps_no_noise(seed):
    rng = np.random.default_rng(seed)
    kind = rng.integers(6, size=3000)
    selector = AmberSelector().fit(noise_table(3000).assign(kind=kind), (kind % 2 == 0) ^ (rng.random(3000) < 0.05))
    assert selector.get_feature_names_out().tolist() == ["kind"]
