"""The ridge regression that joins the ranker on a short, wide table."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from amber_lib import AmberSelector
from amber_lib.metrics.task import Classification
from amber_lib.selection.engines.ridge import RidgeScores
from amber_lib.settings.engine import ENGINE
from tests.support import problem_of


def problem(n_rows, n_inputs, n_classes=3):
    x = np.random.default_rng(0).normal(size=(n_rows + 10, n_inputs))
    return problem_of(x, x[:, :n_classes].argmax(1), Classification(n_classes), held=10)


@pytest.mark.parametrize("n_inputs", [30, 200])
def test_half_of_a_score_is_the_share_of_scikit_learns_squared_weights(n_inputs):
    made = problem(60, n_inputs)
    rows = replace(made.train, weight=np.linspace(1, 3, 60))
    ridge, kept = RidgeScores(replace(made, train=rows)), np.arange(2, n_inputs)
    ridge.remove(np.arange(2))
    oracle = Ridge(ENGINE.ridge.penalty * rows.weight.sum()).fit(rows.x(kept), np.eye(3)[rows.y], rows.weight)
    pairs = np.arange(len(kept)) // 2
    squares, scores = np.bincount(pairs, np.square(oracle.coef_).sum(0)), np.linspace(0, 1, pairs.max() + 1)
    np.testing.assert_allclose(ridge.blend(scores, pairs), (scores + squares / squares.sum() * scores.sum()) / 2, 1e-3)


def test_it_is_for_few_groups_and_few_classes():
    assert RidgeScores.suits(problem(60, 200))
    assert not RidgeScores.suits(problem(60, 200, n_classes=20))
    long = problem(600, 200)
    assert not RidgeScores.suits(long)
    assert RidgeScores.suits(replace(long, train=replace(long.train, group=np.arange(600) // 10)))


def test_a_product_without_a_slope_survives_it():
    x = np.random.default_rng(0).normal(size=(900, 40))
    y = x[:, 0] + 2 * x[:, 1] * x[:, 2] > 0
    selector = AmberSelector(3).fit(x, y, groups=np.arange(900) // 15)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]
