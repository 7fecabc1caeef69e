"""The parts of the evidence that need no training, against values that are worked out another way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Classification, Regression
from amber_lib.selection.evidence.effects import direction, find_effects
from amber_lib.selection.evidence.likeness import Likeness
from amber_lib.selection.evidence.randomisation import Gains, p_value, q_values
from amber_lib.selection.evidence.rebuilds import Rebuilds
from amber_lib.selection.evidence.records import Point
from amber_lib.selection.evidence.stability import places_with_copies, stability
from amber_lib.selection.row_plan import RowPlan
from amber_lib.settings import Selecting
from tests.support import ingested, problem_of, simple_table


def p_of(x, y, rng, task=None, **roles):
    """The p-value of a model whose output is x itself, with donors from anywhere."""
    task = task or Regression()
    values = np.array([x, *(rng.permutation(x) for _ in range(15))])[..., None]
    outputs = values if task.n_outputs == 1 else np.concatenate([np.zeros_like(values), values - 3], -1)
    return p_value([Gains.of(task, replace(Rows.from_arrays(x[:, None], y), **roles), outputs)], cross_fitted=False)


def independent(rng):
    return p_of(rng.normal(size=200), rng.normal(size=200), rng)


def in_groups(rng):
    group = np.repeat(np.arange(30), 15)
    return p_of(rng.normal(size=30)[group], rng.normal(size=30)[group], rng, group=group)


def in_time(rng):
    return p_of(rng.normal(size=400).cumsum(), rng.normal(size=400).cumsum(), rng, time=np.arange(400.0))


def in_snapshots(rng):
    month = rng.integers(0, 3, 400)
    x, y = rng.normal(size=(2, 400)) + 3 * month
    return p_of(x, y, rng, time=month.astype(float))


def rare(rng):
    return p_of(-3.0 * (rng.random(300) < 0.04), (rng.random(300) < 0.05).astype(int), rng, Classification(2))


@pytest.mark.parametrize("draw", [independent, in_groups, in_time, in_snapshots, rare])
def test_a_useless_feature_gets_a_small_p_value_no_more_often_than_chance(draw):
    rng = np.random.default_rng(0)
    p_values = np.array([draw(rng) for _ in range(400)])
    for level in (0.01, 0.1):
        assert (p_values <= level).sum() <= stats.binom.ppf(0.995, len(p_values), level)


def test_a_weak_linear_effect_gets_about_the_p_value_of_its_correlation():
    rng = np.random.default_rng(0)
    x = 0.05 * rng.normal(size=5000)
    y = x + rng.normal(size=5000)
    assert stats.norm.isf(p_of(x, y, rng)) == pytest.approx(stats.pearsonr(x, y).statistic * 5000**0.5, abs=0.5)
    assert p_of(-x, y, rng) > 0.9
    assert p_of(x, y, rng, time=np.arange(5000.0) % 2) < 0.01


def test_a_feature_that_the_model_ignores_or_no_fold_tests_has_a_p_value_of_one():
    rng = np.random.default_rng(0)
    assert p_of(np.zeros(50), rng.normal(size=50), rng) == p_value([], cross_fitted=True) == 1


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.integers(0, 50))
def test_a_q_value_is_the_lowest_rate_at_which_the_step_up_rule_accepts(p_values, n_more):
    total = len(p_values) + n_more
    rates = {p: p * total / sum(other <= p for other in p_values) for p in p_values}
    expected = [min(1, *(rate for cut, rate in rates.items() if cut >= p)) for p in p_values]
    assert q_values(np.array(p_values), total) == pytest.approx(expected)


def test_donors_lend_whole_features_that_fit_the_other_ones():
    rng = np.random.default_rng(0)
    a, level = rng.normal(size=1200), np.eye(3)[rng.integers(0, 3, 1200)]
    x = np.column_stack([a, a + 0.2 * rng.normal(size=1200), level]).astype(np.float32)
    lent = Rebuilds(x[:200], x[200:], np.array([0, 1, 2, 2, 2])).from_donors(5, rng)
    assert np.isin(lent[..., 1], x[200:, 1]).all()
    assert (lent[..., 1] - x[:200, 0]).std() == pytest.approx(0.2, abs=0.05)
    assert (lent[..., 2:].sum(-1) == 1).all()
    assert (lent[..., 2:].argmax(-1) == level[:200].argmax(-1)).mean() == pytest.approx(1 / 3, abs=0.07)


def test_a_reconstruction_with_a_stand_in_is_the_regression_on_it_and_the_others():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.integers(0, 2, (4, 500)).astype(np.float32)  # flags get no hinges
    x, stand_in = np.column_stack([a, b, c]), np.logical_or(a, b * noise)[:, None].astype(np.float32)
    predictors = np.column_stack([b, c, stand_in])
    expected = LinearRegression().fit(predictors, a).predict(predictors[:100])
    rebuilt = Rebuilds(x[:100], x[100:], np.arange(3)).with_stand_in(0, stand_in)
    assert rebuilt[:, 0] == pytest.approx(expected, abs=0.06)


def test_likeness_is_a_squared_correlation_and_sees_a_renamed_category():
    rng = np.random.default_rng(0)
    a, level = rng.normal(size=600), np.eye(3)[rng.integers(0, 3, 600)]
    once = np.arange(600) == 300
    x = np.column_stack([a, a + rng.normal(size=600), level, level[:, ::-1], once, once])
    problem = problem_of(x, a, Regression(), [0, 1, 2, 2, 2, 3, 3, 3, 4, 5])
    likeness = Likeness(problem).between(np.arange(6), np.arange(6))
    assert likeness[0, 1] == pytest.approx(np.corrcoef(x[100:, :2].T)[0, 1] ** 2, abs=1e-3)
    assert likeness[2, 3] == pytest.approx(1, abs=1e-3)
    assert likeness[0, 2] < 0.03
    assert likeness[4, 5] == 0


@given(st.lists(st.permutations(range(5)), min_size=2, max_size=5), st.integers(1, 5))
def test_stability_is_the_share_of_resamples_that_keep_a_feature_or_its_copy(orders, count):
    x = np.random.default_rng(0).normal(size=(300, 5))
    x[:, 1] = 0.1 * x[:, 1] - 3 * x[:, 0]
    places = places_with_copies(problem_of(x, x[:, 0], Regression()), np.argsort(orders))
    copies = [{0, 1}, {0, 1}, {2}, {3}, {4}]
    expected = [np.mean([bool(own & set(order[:count])) for order in orders]) for own in copies]
    assert stability(places, count) == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "keep"), [(600, "auto"), (600, 2), (3000, "auto"), (6000, 2)])
def test_resamples_keep_groups_whole_and_hold_no_row_out_twice(rows, keep):
    dataset, _ = ingested(simple_table(rows).assign(g=np.arange(rows) // 2), group_column="g")
    plan = RowPlan(dataset, Selecting(keep=keep))
    splits, everything = plan.curve_splits() + plan.further_splits(), dataset.train + dataset.validation
    assert len(splits) >= 4
    for train, held_out in splits:
        assert not set(train.group) & set(held_out.group)
        assert np.isin(everything.group, train.group).sum() == len(train) < len(everything)
    if plan.ranks_on_all_rows:
        assert sorted(np.concatenate([held_out.index for _, held_out in splits])) == sorted(everything.index)


def test_resamples_in_time_learn_from_the_past_alone():
    dataset, _ = ingested(simple_table(600).assign(t=np.arange(600) / 7), time_column="t")
    splits = RowPlan(dataset, Selecting(keep=2)).further_splits()
    assert len(splits) == 5
    assert all(train.time.max() < held_out.time.min() for train, held_out in splits)


@pytest.mark.parametrize(
    ("curve", "word"),
    [
        ([0, 1, 0.95, 2], "rises"),
        ([3, 3, 3, 1], "falls"),
        ([0, 2, 3, 1], "peaks"),
        ([2, 0, 0, 3], "dips"),
        ([0, 2, 0, 2], "varies"),
        ([1, 1.01, 1, 1.02], "flat"),
    ],
)
def test_a_curve_gets_the_word_for_its_shape(curve, word):
    points = [Point(value=i, prediction=value, share=0.25) for i, value in enumerate(curve)]
    assert direction(points, 0.05, is_ordered=True) == word


def test_effects_follow_a_known_model_in_the_units_of_the_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "height": np.where(rng.random(900) < 0.2, np.nan, rng.normal(170, 10, 900)),
            "paid": rng.choice(["no", "yes"], 900),
            "rare": (np.arange(900) % 80 == 0).astype(float),
            "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 60, 900), "D"),
            "y": rng.normal(1000, 50, 900),
        }
    )
    dataset, _ = ingested(table)
    encoding, target = dataset.metadata.encoding, dataset.metadata.target
    scale, offset = encoding.to_raw()
    height, paid = encoding.inputs_of_column("height")[0], encoding.inputs_of_column("paid")[0]

    def predict(x):
        raw = x * scale + offset
        return ((30 * raw[:, paid] - 2 * raw[:, height]) / target.scale)[:, None]

    effects = {e.column: e for e in find_effects(predict, dataset.metadata, list(encoding.features), dataset.train)}
    _, *known, _, missing = effects["height"].points  # in the outer bins, the mean is not the median
    slope = np.polyfit([point.value for point in known], [point.prediction for point in known], 1)[0]
    assert (effects["height"].direction, missing.value, slope) == ("falls", None, pytest.approx(-2, rel=0.03))
    assert missing.share == pytest.approx(0.2, abs=0.05)
    by_level = {point.value: point.prediction for point in effects["paid"].points}
    assert by_level["yes"] - by_level["no"] == pytest.approx(30, rel=1e-3)
    assert [point.and_beyond for point in effects["rare"].points] == [False, True]
    assert effects["day"].direction == "flat"
    assert all("2024-03-01" <= point.value < "2024-05" for point in effects["day"].points)
