"""Scores from the weights of a linear model."""

import warnings
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge

from amber_lib.selection.baselines.study import BaselineInput

MOST_ROWS = 20_000
GAMMAS = np.array([0.1, 0.3, 1, 3, 9])  # times the root of the rows, which is how a noise column's pull grows
MOST_COMPONENTS = 50


def rfs(study: BaselineInput) -> np.ndarray:
    task, problem = study.task, study.problem
    (x, y), (held_x, held_y) = (study.sample(MOST_ROWS, rows) for rows in (problem.train, problem.validation))
    targets, fit, tried = task.targets(y), None, []
    for gamma in GAMMAS * len(x) ** 0.5:
        fit = solve_l21(x, targets, gamma, start=fit)
        scores = study.by_feature(np.linalg.norm(fit[0], axis=1))
        # Judged by its best features alone: the whole model would favour a small gamma, which ranks poorly.
        kept = np.isin(study.feature_of_input, np.argsort(-scores, kind="stable")[: study.count])
        outputs = Ridge().fit(x[:, kept], targets).predict(held_x[:, kept]).reshape(len(held_x), -1)
        tried.append((float(task.scores(outputs, held_y, np.ones(len(held_y)))[task.metric]), scores))
    return max(reversed(tried), key=lambda result: result[0])[1]


def solve_l21(
    x: np.ndarray,
    y: np.ndarray,
    gamma: float,
    *,
    start: tuple[np.ndarray, np.ndarray] | None = None,
    tolerance: float = 1e-4,
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias that minimise `L21(x W + b - y) + gamma L21(W)`, by reweighted least squares."""
    misses = np.ones(len(x)) if start is None else np.linalg.norm(x @ start[0] + start[1] - y, axis=1)
    sizes = np.ones(x.shape[1]) if start is None else np.linalg.norm(start[0], axis=1)
    objective = np.inf
    for _ in range(round(0.5 / tolerance**0.5)):
        trust, root = 1 / np.maximum(misses, 1e-4), np.sqrt(np.maximum(sizes, 1e-8)).astype(x.dtype)
        x_mean, y_mean = ((trust / trust.sum()).astype(x.dtype) @ part for part in (x, y))
        rows = np.sqrt(trust, dtype=x.dtype)[:, None]
        a, b = x - x_mean, (y - y_mean) * rows
        a *= rows
        a *= root
        # The smaller of the two equivalent systems, so that many rows never make a rows by rows matrix.
        tall = len(a) >= a.shape[1]
        system = (a.T @ a if tall else a @ a.T).astype(np.float64)
        system[np.diag_indices_from(system)] += gamma
        solved = linalg.lu_solve(linalg.lu_factor(system, overwrite_a=True), a.T @ b if tall else b).astype(x.dtype)
        weights = root[:, None] * (solved if tall else a.T @ solved)
        bias = y_mean - x_mean @ weights
        misses, sizes = np.linalg.norm(x @ weights + bias - y, axis=1), np.linalg.norm(weights, axis=1)
        earlier, objective = objective, misses.sum() + gamma * sizes.sum()
        if earlier - objective < tolerance * objective:
            break
    return weights, bias


def pca(study: BaselineInput) -> np.ndarray:
    variances, loadings = leading_components(study)
    return study.by_feature(variances @ np.square(loadings))


def leading_components(study: BaselineInput) -> tuple[np.ndarray, np.ndarray]:
    """The variances and loadings of the components above the largest that noise alone would give; at least one."""
    x, _ = study.sample(MOST_ROWS)
    model = PCA(min(MOST_COMPONENTS, *x.shape), random_state=int(study.rng.integers(2**31))).fit(x)
    edge = x.var(0).mean() * (1 + (x.shape[1] / len(x)) ** 0.5) ** 2
    leading = max(1, int((model.explained_variance_ > edge).sum()))
    return model.explained_variance_[:leading], model.components_[:leading]


def lda(study: BaselineInput) -> np.ndarray:
    x, y = study.sample(MOST_ROWS)
    # With more columns than rows, all that matters lies in the span of the rows.
    span = linalg.svd(x, full_matrices=False)[2].T if x.shape[1] > len(x) else np.eye(x.shape[1], dtype=x.dtype)
    model = LinearDiscriminantAnalysis(
        "eigen", 0.1
    )  # without shrinkage, a column that barely varies gets a huge weight
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a class of one row
        shares = model.fit((x @ span).astype(np.float64), y).explained_variance_ratio_
    return study.by_feature(np.square(span @ model.scalings_[:, : len(shares)]) @ shares)


def rfe(study: BaselineInput) -> np.ndarray:
    x, y = study.sample(MOST_ROWS)
    if x.shape[1] == 1:
        return np.ones(1)
    seen = []

    def weigh(model: Any) -> np.ndarray:
        seen.append(np.square(np.atleast_2d(model.coef_)).sum(0))
        return seen[-1]

    model = LogisticRegression(C=0.1) if study.task.name == "classification" else Ridge()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ranks = RFE(model, n_features_to_select=1, step=0.1, importance_getter=weigh).fit(x, y).ranking_
    # The inputs that left in one step share a rank, so their weights at that step order them.
    weight = np.zeros(len(ranks))
    for rank, weights in zip(range(ranks.max(), 1, -1), seen, strict=False):
        weight[ranks <= rank] = weights
    scores = np.zeros(study.n_features)
    np.maximum.at(
        scores, study.feature_of_input, np.lexsort((weight, -ranks)).argsort()
    )  # a group goes with its last input
    return scores
