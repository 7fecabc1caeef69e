"""The other methods, each against an oracle that shares no code with it."""

from itertools import combinations

import cvxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.feature_selection import RFE, f_classif
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

from amber_lib import AmberError, AmberSelector
from amber_lib.data.bins import binned
from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Classification
from amber_lib.models.mlp import dense
from amber_lib.selection.baselines import baseline, filters, search
from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.selection.baselines.linear import solve_l21
from amber_lib.selection.baselines.sensitivity import output_change, score_drop
from amber_lib.settings.memory import MEMORY
from amber_lib.settings.names import BASELINES, CLASSIFICATION_ONLY
from tests.support import noise_table, simple_table

UNSUPERVISED = ("pca", "aefs", "tsfs")
SLOW = ("genetic", "annealing", "aefs", "tsfs")
EVERY_BASELINE = [pytest.param(name, marks=pytest.mark.slow) if name in SLOW else name for name in BASELINES]


def input_of(x, y, feature_of_input=None, count=3):
    feature_of_input = np.arange(x.shape[1]) if feature_of_input is None else np.array(feature_of_input)
    return BaselineInput(
        Classification(int(y.max()) + 1),
        Rows.from_arrays(x.astype(np.float32), y),
        feature_of_input,
        count,
        np.random.default_rng(0),
    )


def graded(seed, rows=600, columns=10):
    """Three classes, which the earlier columns decide more."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    return x, (x @ (rng.normal(size=(columns, 3)) * 0.7 ** np.arange(columns)[:, None])).argmax(1)


def best_first(scores):
    return np.argsort(-scores, kind="stable").tolist()


@given(st.integers(0, 1000))
def test_fisher_orders_as_the_f_test_and_adds_up_a_group(seed):
    x, y = graded(seed)
    scores = baseline("fisher")(input_of(x, y))
    assert best_first(scores) == best_first(f_classif(x.astype(float), y)[0])
    np.testing.assert_allclose(baseline("fisher")(input_of(x, y, np.arange(10) // 2)), scores[::2] + scores[1::2])


@pytest.mark.parametrize("seed", range(4))
def test_cmim_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(MEMORY, "cells", 4000)
    x, y = graded(seed, columns=7)
    x[:, 5], x[:, 6] = x[:, 0] + 0.3 * x[:, 5], x[:, 6] > 1
    codes = binned(x, 5)

    def given_one(j, s):
        return sum(
            (codes[:, s] == v).mean() * mutual_info_score(codes[codes[:, s] == v, j], y[codes[:, s] == v])
            for v in set(codes[:, s])
        )

    chosen, values = [], []
    while len(chosen) < 7:
        score = {
            j: min([mutual_info_score(codes[:, j], y), *(given_one(j, s) for s in chosen)])
            for j in range(7)
            if j not in chosen
        }
        chosen.append(max(score, key=score.get))
        values.append(score[chosen[-1]])
    scores = filters.cmim_scores(codes, y)
    assert best_first(scores) == chosen
    np.testing.assert_allclose(scores[chosen], values, atol=1e-5)


def test_bins_are_even_and_keep_rare_values_apart():
    n = np.arange(1000.0)
    codes = binned(np.column_stack([n, n > 990, n > 10, np.maximum(n - 599, 0), 0 * n]), 5)
    sizes = [np.unique(column, return_counts=True)[1].tolist() for column in codes.T]
    assert sizes == [[200] * 5, [991, 9], [11, 989], [600, 100, 100, 100, 100], [1000]]


@pytest.mark.parametrize("shape", [(80, 10), (15, 30)], ids=["tall", "wide"])
@pytest.mark.parametrize("gamma", [1.0, 3.0])
def test_rfs_reaches_the_objective_of_a_convex_solver(shape, gamma):
    x, y = graded(0, *shape)
    targets = np.eye(3, dtype=np.float32)[y]
    w, b = cvxpy.Variable((shape[1], 3)), cvxpy.Variable((1, 3))
    objective = cvxpy.mixed_norm(x @ w + np.ones((len(x), 1)) @ b - targets, 2, 1) + gamma * cvxpy.mixed_norm(w, 2, 1)
    optimum = cvxpy.Problem(cvxpy.Minimize(objective)).solve()
    w.value, bias = solve_l21(x, targets, gamma)
    b.value = bias[None]
    assert optimum - 1e-4 <= objective.value <= optimum * 1.005


def test_fqi_equals_a_plain_loop():
    (x, _), feature_of_input = graded(0), np.array([0, 1, 2, 0, 3, 4, 4, 5, 6, 7])
    network = dense.Dense(dense.initial_weights([10, 16, 3], np.random.default_rng(0)))
    model = network.to_keras()
    loop = [np.square(softmax(model(x), 1) - softmax(model(x * (feature_of_input != j)), 1)).sum() for j in range(8)]
    np.testing.assert_allclose(output_change(network, x, feature_of_input, Classification(3)), loop, rtol=1e-4)


def test_permutation_agrees_with_scikit_learn():
    x, y = graded(0, 1500)
    network = [
        np.hstack([kernel := LogisticRegression().fit(x, y).coef_.T, -kernel]),
        np.zeros(6),
        np.vstack([np.eye(3), -np.eye(3)]),
        np.zeros(3),
    ]
    network, rng = dense.Dense([weight.astype(np.float32) for weight in network]), np.random.default_rng(0)

    class Linear(BaseEstimator):
        def fit(self, x, y):
            return self

        def score(self, x, y):
            return ((x @ kernel).argmax(1) == y).mean()

    ours = np.mean([score_drop(network, x, y, np.arange(10), Classification(3), rng) for _ in range(30)], 0)
    np.testing.assert_allclose(
        ours, permutation_importance(Linear(), x, y, n_repeats=30, random_state=0).importances_mean, atol=0.008
    )


def test_rfe_refines_the_order_of_scikit_learns():
    x, y = graded(0, columns=30)
    ranks = RFE(LogisticRegression(alpha=10), n_features_to_select=1, step=0.1).fit(x, y).ranking_
    scores = baseline("rfe")(input_of(x, y))
    assert len(set(scores)) == 30
    assert ranks[best_first(scores)].tolist() == sorted(ranks)


@pytest.mark.parametrize("name", UNSUPERVISED)
def test_planted_factors_come_before_noise(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 24))
    x[:, 12:20] = np.repeat(rng.normal(size=(2000, 2)), 4, axis=1) + 0.3 * x[:, 12:20]
    order = best_first(baseline(name)(input_of(x / x.std(0), np.arange(2000) % 2)))
    assert set(order[:8]) == set(range(12, 20))


@pytest.mark.parametrize("columns", [12, 2100])
def test_lda_finds_planted_class_means(columns):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(150, columns)), np.arange(150) % 3
    x[:, [4, 9]] += 3 * np.eye(3)[y][:, :2]
    assert set(best_first(baseline("lda")(input_of(x, y)))[:2]) == {4, 9}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("find", [search.evolve, search.anneal])
def test_searches_find_what_exhaustive_search_finds(find, seed):
    rng = np.random.default_rng(seed)
    pairs = rng.normal(size=(10, 10)) - 3 * np.eye(10)

    def cost(subsets):
        return np.einsum("si,ij,sj->s", subsets, pairs, subsets)

    every = np.array([np.isin(range(10), subset) for size in range(5) for subset in combinations(range(10), size)])
    subsets, costs = find(cost, 10, 4, rng)
    assert subsets.sum(1).max() <= 4
    assert subsets[costs.argmin()].tolist() == every[cost(every).argmin()].tolist()


@pytest.mark.parametrize("name", ["genetic", "annealing"])
@pytest.mark.slow
def test_searches_find_a_pair_that_only_works_together(name):
    x = noise_table(1500, 10).to_numpy()
    assert set(best_first(baseline(name)(input_of(x, (x[:, 3] * x[:, 8] > 0).astype(int), count=2)))[:2]) == {3, 8}


@pytest.mark.parametrize("name", EVERY_BASELINE)
def test_every_method_ranks_groups_categories_and_constants_for_both_tasks(name):
    frame = simple_table(500).assign(flat=1.0, word=list("abcde") * 100)
    x = frame.drop(columns="y")
    for y in (frame.y, frame.x0 + frame.x1 + 0.2 * noise_table(500, 1, seed=1).x0):
        selector = AmberSelector(2, method=name, feature_groups={"pair": ["x1", "x2"]})
        if name in CLASSIFICATION_ONLY and y.dtype == float:
            with pytest.raises(AmberError, match="needs classes"):
                selector.fit(x, y)
            continue
        order = selector.fit(x, y).features_.feature.tolist()
        assert sorted(order) == ["flat", "pair", "word", "x0", "x3", "x4", "x5"]
        assert order[-1] == "flat"
        assert selector.curve_.notna().all().all()
        assert name in UNSUPERVISED or set(order[:2]) == {"x0", "pair"}


@pytest.mark.parametrize("name", EVERY_BASELINE)
def test_one_feature_is_ranked_too(name):
    frame = simple_table(100)
    assert AmberSelector(1, method=name).fit(frame[["x0"]], frame.y).ranking_.tolist() == [1]


def test_a_baseline_obeys_always_keep_and_chooses_its_count():
    frame = simple_table()
    selector = AmberSelector(method="fisher", always_keep=["x4"]).fit(frame.drop(columns="y"), frame.y)
    assert selector.get_feature_names_out().tolist() == ["x0", "x1", "x4"]
