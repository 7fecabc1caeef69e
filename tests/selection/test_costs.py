"""Prices, and the best set within a budget."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import amber_lib
from amber_lib import AmberError, AmberSelector
from amber_lib.jobs.reselection.store import Store
from amber_lib.selection.budget import Budget
from tests.support import amber, history, noise_table, summary


def assays(rows=3000):
    """`assay` is the sum of `left` and `right`, and either way tells the target. x2 to x5 are noise."""
    frame = noise_table(rows, 7).rename(columns={"x0": "left", "x1": "right"})
    noise = frame.pop("x6")
    return frame.assign(assay=frame.left + frame.right, y=frame.left + frame.right + noise / 2)


def kept(frame, **settings):
    return sorted(AmberSelector(**settings).fit(frame.drop(columns="y"), frame.y).get_feature_names_out())


@pytest.mark.slow
def test_two_cheap_stand_ins_replace_a_dear_assay_and_free_noise_still_leaves():
    assert kept(assays()) == ["assay"]
    assert kept(assays(), costs={"assay": 100, "left": 2, "right": 3}) == ["left", "right"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("budget", "best"), [(1, ["x1"]), (10, ["x0"]), (12, ["x0", "x1", "x2"]), (99, ["x0", "x1", "x2"])]
)
def test_a_budget_buys_one_dear_feature_where_that_beats_the_cheap_ones(budget, best):
    frame = noise_table(4000).assign(y=lambda x: 2 * x.x0 + 1.1 * x.x1 + 0.9 * x.x2 + x.x5 / 2)
    assert kept(frame.drop(columns="x5"), costs={0: 10, 1: 1, 2: 1, 3: 1}, budget=budget) == best


@pytest.mark.slow
def test_a_group_is_bought_together_and_what_is_always_kept_is_paid_for():
    frame, groups = assays(600), {"panel": ["left", "right"]}
    settings = {"costs": {"panel": 3, "left": 1, "assay": 9, "x2": 2}, "feature_groups": groups, "always_keep": ["x2"]}
    selector = AmberSelector(budget=6, **settings).fit(frame.drop(columns="y"), frame.y)
    assert {"left", "right", "x2"} <= set(selector.get_feature_names_out())
    assert selector.cost_ == 6
    assert selector.curve_.cost.tolist() == selector.features_.cost.cumsum().tolist()
    assert selector.with_count(1).cost_ == 2


@given(st.lists(st.floats(0, 9), min_size=1, max_size=9), st.floats(0, 30), st.integers(1, 9))
def test_a_filled_subset_is_within_the_budget_and_has_no_room_left(costs, money, most):
    budget, n = Budget(np.array(costs), money, most), len(costs)
    (subset,) = budget.filled(np.zeros((1, n), bool), np.arange(n)[None])
    assert sum(np.array(costs)[subset]) <= money + 1e-6
    assert subset.sum() == most or all(sum(np.array(costs)[subset]) + cost > money for cost in np.array(costs)[~subset])


@pytest.mark.parametrize(
    ("costs", "options", "message"),
    [
        ("asay: 3", "", "no column 'asay' (in the costs). Did you mean 'assay'"),
        ("assay: -3", "", "'assay' in --costs"),
        ("assay: dear", "", "'assay' in --costs"),
        ("assay: .nan", "", "'assay' in --costs"),
        ("{left: 5, right: 5, assay: 5}", "--budget 4 --ignore x2 --ignore x3 --ignore x4 --ignore x5", "buys nothing"),
        ("{left: 5, right: 5}", "--budget 9 --always-keep left --always-keep right", "costs 10, and the budget is 9"),
        ("", "--budget 4", "needs the costs"),
        ("assay: 3", "--method cmim", "Only the method amber"),
    ],
)
def test_refusals_come_before_any_training(costs, options, message):
    assays(100).to_csv("table.csv", index=False)
    Path("costs.yaml").write_text(costs)
    printed = amber(f"run table.csv --target y --costs costs.yaml {options}", status=2).output
    assert message in printed
    assert "Train the ranker" not in printed


def test_the_selector_refuses_a_negative_price():
    with pytest.raises(AmberError, match="'left' in costs"):
        kept(assays(100), costs=pd.Series({"left": -1}))


@pytest.mark.slow
def test_a_run_shows_the_score_against_the_cost(store):
    costs = {"assay": 100, "left": 0.1, "right": 0.2, "y": 5}
    result = amber_lib.run(assays(600), target="y", costs=costs, budget=0.3, out="run")
    assert {"left", "right"} <= set(result.selected)
    assert summary("run")["cost"] == pytest.approx(0.3)
    logged = history(mlflow.MlflowClient(store), result.summary["mlflow_run_id"], "cost")
    assert [logged[count] for count in result.curve.n_features] == result.curve.cost.tolist()
    assert 'id="curve-cost"' in Path("run/report/report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_reselection_takes_the_cheaper_of_two_equal_sets_and_never_the_dearer():
    assays(6000).to_csv("table.csv", index=False)
    words = "reselect table.csv --target y --store store"
    amber(words)
    assert Store("store").read()[0].selected == ["assay"]
    Path("costs.yaml").write_text("{assay: 100, left: 2, right: 3}")
    assert "as good and cheaper" in amber(f"{words} --costs costs.yaml").output
    assert sorted(Store("store").read()[0].selected) == ["left", "right"]
    assert "--budget is 4" in amber(f"{words} --costs costs.yaml --budget 4").output
