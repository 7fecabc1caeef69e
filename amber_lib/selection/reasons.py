"""The evidence that a dropped feature is redundant: the kept ones reconstruct it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from amber_lib.data.rows import Problem
from amber_lib.selection.engines.autoencoder import Hinges
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY


@dataclass(frozen=True)
class Evidence:
    """What a sample of the training rows shows. Each field has an entry per feature.

    Attributes:
        stand_ins: For a dropped feature that the kept ones reconstruct, those that contribute most. Otherwise empty.
        redundant_from: For such a feature, how few of the best features are enough to reconstruct it. Otherwise 0.
    """

    stand_ins: list[list[int]]
    redundant_from: np.ndarray


def examine(problem: Problem, kept: np.ndarray, rng: np.random.Generator) -> Evidence:
    """Gather the evidence for a selection. `kept` holds the numbers of the kept features, best first."""
    n_inputs = len(problem.feature_of_input)
    n_rows = min(ENGINE.reasons.rows, len(problem.train), max(256, MEMORY.batch // n_inputs))
    rows = problem.train.sample_window(n_rows, rng)
    x = rows.x(np.arange(n_inputs))
    x = x - x.mean(0)

    regression = _RegressionOnKept(x, problem.feature_of_input, kept, n_distinct_rows=len(np.unique(rows.index)))
    is_redundant = regression.explained_share() >= ENGINE.reasons.redundant_share
    is_redundant[kept] = False
    stand_ins: list[list[int]] = [[] for _ in range(problem.n_features)]
    redundant_from = np.zeros(problem.n_features, int)
    if is_redundant.any():
        redundant = np.flatnonzero(is_redundant)
        redundant_from[redundant] = regression.fewest_that_explain(redundant)
        for feature in redundant.tolist():
            stand_ins[feature] = regression.stand_ins(feature)
    return Evidence(stand_ins, redundant_from)


class _RegressionOnKept:
    """A ridge regression of all the centred inputs `x`, of shape (rows, inputs), on the kept features."""

    def __init__(self, x: np.ndarray, feature_of_input: np.ndarray, kept: np.ndarray, n_distinct_rows: int) -> None:
        self._feature_of_input, self._kept, self._n_distinct_rows = feature_of_input, kept, n_distinct_rows
        predictors, feature_of_predictor = _predictors(x, feature_of_input, kept)
        self._belongs = feature_of_predictor[:, None] == kept  # (predictors, kept)
        self._cross = predictors.T @ x
        gram = (predictors.T @ predictors).astype(np.float64)
        self._gram = gram + 1e-3 * len(x) * np.eye(len(gram))
        self._sum_of_squares = np.maximum(np.bincount(feature_of_input, np.einsum("ij,ij->j", x, x)), 1e-12)
        # Coefficient times covariance splits the explained variance among the kept features that explain it.
        coefficients = linalg.solve(self._gram, self._cross, assume_a="pos")
        self._contributions = np.zeros((len(self._sum_of_squares), len(kept)))
        np.add.at(self._contributions, feature_of_input, (coefficients * self._cross).T @ self._belongs)

    def explained_share(self) -> np.ndarray:
        """Each feature's adjusted R²."""
        return self._adjusted(self._contributions.sum(1) / self._sum_of_squares, len(self._gram))

    def stand_ins(self, feature: int) -> list[int]:
        """The few kept features that explain most of this one, the largest contribution first."""
        contributions = self._contributions[feature]
        best = np.argsort(-contributions, kind="stable")[: ENGINE.reasons.max_stand_ins]
        matters = contributions[best] >= ENGINE.reasons.min_stand_in_share * contributions.max()
        return self._kept[best[matters]].tolist()

    def fewest_that_explain(self, features: np.ndarray) -> np.ndarray:
        """For each of these redundant features, the smallest count of the best features from which it is redundant.

        With the predictors in the order of the ranking and `gram = L L'`, row j of `(inv(L) cross)²` is what
        predictor j explains beyond those before it. So one factorisation gives the R² of every count.
        """
        place = self._belongs.argmax(1)
        in_order = place.argsort(kind="stable")
        inputs = np.flatnonzero(np.isin(self._feature_of_input, features))
        factor = linalg.cholesky(self._gram[np.ix_(in_order, in_order)], lower=True)
        gains = np.square(linalg.solve_triangular(factor, self._cross[np.ix_(in_order, inputs)], lower=True))
        gains_by_feature = np.zeros((len(features), len(place)))
        np.add.at(gains_by_feature, features.searchsorted(self._feature_of_input[inputs]), gains.T)

        n_predictors = np.bincount(place).cumsum()  # of the best 1, 2, ... features
        r2 = gains_by_feature.cumsum(1)[:, n_predictors - 1] / self._sum_of_squares[features, None]
        too_few = self._adjusted(r2, n_predictors) < ENGINE.reasons.redundant_share
        largest_too_few = (too_few * np.arange(1, len(n_predictors) + 1)).max(1)
        return np.minimum(largest_too_few + 1, len(n_predictors))

    def _adjusted(self, r2: np.ndarray, n_predictors: int | np.ndarray) -> np.ndarray:
        """R² beyond what so many predictors explain by chance."""
        chance = np.minimum(0.9, n_predictors / max(1, self._n_distinct_rows - 1))
        return np.clip((r2 - chance) / (1 - chance), 0, 1)


def _predictors(x: np.ndarray, feature_of_input: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inputs of the best kept features, with their hinges if there are rows enough; and each column's feature."""
    limit = int(np.clip(len(x) // 4, 1, ENGINE.reasons.max_predictors))
    inputs = np.concatenate([np.flatnonzero(feature_of_input == feature) for feature in kept[:limit]])[:limit]
    hinges = Hinges(x[:, inputs])
    if len(hinges.source) > limit:
        return x[:, inputs], feature_of_input[inputs]
    return hinges.expand(x[:, inputs]), feature_of_input[inputs][hinges.source]
