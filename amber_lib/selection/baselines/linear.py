"""Baselines that score features by the weights of a linear model."""

import warnings
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge

from amber_lib.selection.baselines.inputs import BaselineInput

LINEAR_MODEL_ROWS = 20_000
RFS_GAMMAS = np.array([0.1, 0.3, 1, 3, 9])  # times the root of the rows, which is how a noise column's gradient grows
PCA_MAX_COMPONENTS = 50
LDA_SHRINKAGE = 0.1  # without it, a column that barely varies gets a huge weight


def rfs(data: BaselineInput) -> np.ndarray:
    """Robust feature selection: the norm of each input's row of W in `solve_l21`.

    Gamma is the one whose best `count` features predict held-out rows best; of equals, the largest. Judging the whole
    model instead would favour a small gamma, which ranks poorly.
    """
    task, split = data.task, data.inner_split
    x, y = data.sample(LINEAR_MODEL_ROWS, split.train)
    held_x, held_y = data.sample(LINEAR_MODEL_ROWS, split.validation)
    targets, solution, trials = task.targets(y), None, []
    for gamma in RFS_GAMMAS * len(x) ** 0.5:
        solution = solve_l21(x, targets, gamma, start=solution)
        scores = data.sum_by_feature(np.linalg.norm(solution[0], axis=1))
        is_kept = np.isin(data.feature_of_input, np.argsort(-scores, kind="stable")[: data.count])
        outputs = Ridge().fit(x[:, is_kept], targets).predict(held_x[:, is_kept]).reshape(len(held_x), -1)
        held_out_score = float(task.scores(outputs, held_y, np.ones(len(held_y)))[task.metric])
        trials.append((held_out_score, scores))
    _, best_scores = max(reversed(trials), key=lambda trial: trial[0])
    return best_scores


def solve_l21(
    x: np.ndarray,
    y: np.ndarray,
    gamma: float,
    *,
    start: tuple[np.ndarray, np.ndarray] | None = None,
    tolerance: float = 1e-4,
) -> tuple[np.ndarray, np.ndarray]:
    """The weights W (inputs, outputs) and bias b that minimise `L21(x W + b - y) + gamma L21(W)`.

    L21 is the sum of the norms of a matrix's rows. Iteratively reweighted least squares runs from the solution `start`,
    if there is one, until the objective falls by less than the share `tolerance`.
    """

    def row_norms(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.norm(x @ weights + bias - y, axis=1), np.linalg.norm(weights, axis=1)

    error_norms, weight_norms = (np.ones(len(x)), np.ones(x.shape[1])) if start is None else row_norms(*start)
    objective = np.inf
    for _ in range(round(0.5 / tolerance**0.5)):
        row_weight = 1 / np.maximum(error_norms, 1e-4)
        input_scale = np.sqrt(np.maximum(weight_norms, 1e-8)).astype(x.dtype)
        weights, bias = _weighted_ridge(x, y, gamma, row_weight, input_scale)
        error_norms, weight_norms = row_norms(weights, bias)
        previous, objective = objective, error_norms.sum() + gamma * weight_norms.sum()
        if previous - objective < tolerance * objective:
            break
    return weights, bias


def _weighted_ridge(
    x: np.ndarray, y: np.ndarray, gamma: float, row_weight: np.ndarray, input_scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The W and b that minimise `sum(row_weight |x W + b - y|²) + gamma |W / input_scale|²`."""
    row_share = (row_weight / row_weight.sum()).astype(x.dtype)
    x_mean, y_mean = row_share @ x, row_share @ y
    row_scale = np.sqrt(row_weight, dtype=x.dtype)[:, None]
    a, b = x - x_mean, (y - y_mean) * row_scale
    a *= row_scale
    a *= input_scale
    # The smaller of the two equivalent systems, so that many rows never make a matrix of (rows, rows).
    is_tall = len(a) >= a.shape[1]
    system = (a.T @ a if is_tall else a @ a.T).astype(np.float64)
    system[np.diag_indices_from(system)] += gamma
    solved = linalg.lu_solve(linalg.lu_factor(system, overwrite_a=True), a.T @ b if is_tall else b).astype(x.dtype)
    weights = input_scale[:, None] * (solved if is_tall else a.T @ solved)
    return weights, y_mean - x_mean @ weights


def pca(data: BaselineInput) -> np.ndarray:
    """Each input's squared loadings on the leading principal components, weighted by their variances."""
    variances, loadings = leading_components(data)
    return data.sum_by_feature(variances @ np.square(loadings))


def leading_components(data: BaselineInput) -> tuple[np.ndarray, np.ndarray]:
    """The variances (k,) and loadings (k, inputs) of the principal components above noise; at least one.

    The largest variance that noise alone would give is the Marchenko-Pastur edge.
    """
    x, _ = data.sample(LINEAR_MODEL_ROWS)
    model = PCA(min(PCA_MAX_COMPONENTS, *x.shape), random_state=int(data.rng.integers(2**31))).fit(x)
    noise_edge = x.var(0).mean() * (1 + (x.shape[1] / len(x)) ** 0.5) ** 2
    n_leading = max(1, int((model.explained_variance_ > noise_edge).sum()))
    return model.explained_variance_[:n_leading], model.components_[:n_leading]


def lda(data: BaselineInput) -> np.ndarray:
    """Each input's squared weights in the linear discriminants, weighted by the variance that they explain."""
    x, y = data.sample(LINEAR_MODEL_ROWS)
    # With more inputs than rows, all that matters lies in the span of the rows.
    basis = linalg.svd(x, full_matrices=False)[2].T if x.shape[1] > len(x) else np.eye(x.shape[1], dtype=x.dtype)
    model = LinearDiscriminantAnalysis(solver="eigen", shrinkage=LDA_SHRINKAGE)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a class of one row
        model.fit((x @ basis).astype(np.float64), y)
    shares = model.explained_variance_ratio_
    return data.sum_by_feature(np.square(basis @ model.scalings_[:, : len(shares)]) @ shares)


def rfe(data: BaselineInput) -> np.ndarray:
    """scikit-learn's recursive elimination on a logistic or ridge regression, with a tenth of the inputs a step.

    An input's score is its place in the order of removal, and a feature's is that of its last input to go.
    """
    x, y = data.sample(LINEAR_MODEL_ROWS)
    if data.n_inputs == 1:
        return np.ones(1)
    importances_by_step = []

    def importances(model: Any) -> np.ndarray:
        importances_by_step.append(np.square(np.atleast_2d(model.coef_)).sum(0))
        return importances_by_step[-1]

    model = LogisticRegression(alpha=10) if data.task.name == "classification" else Ridge()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ranks = RFE(model, n_features_to_select=1, step=0.1, importance_getter=importances).fit(x, y).ranking_
    # The inputs that left in one step share a rank, so their importances at that step order them.
    last_importance = np.zeros(data.n_inputs)
    for rank, of_remaining in zip(range(ranks.max(), 1, -1), importances_by_step, strict=False):
        last_importance[ranks <= rank] = of_remaining
    place_in_removal = np.lexsort((last_importance, -ranks)).argsort()
    scores = np.zeros(data.n_features)
    np.maximum.at(scores, data.feature_of_input, place_in_removal)
    return scores
