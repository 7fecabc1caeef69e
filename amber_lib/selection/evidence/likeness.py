"""How alike two features are."""

import numpy as np

from amber_lib.data.rows import Problem, inputs_by_feature
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY

MIN_ROWS = 64
MIN_VARYING_ROWS = 3  # two inputs that are each set in one row would be copies by mere chance


class Likeness:
    """Compares the features of a problem, in a sample of its training rows.

    The likeness of b to a is the mean, over the inputs of a, of the highest squared correlation with an input of b.
    So it is 1 for a number in other units, and for a category with other names.
    """

    def __init__(self, problem: Problem) -> None:
        self._feature_of_input = problem.feature_of_input
        n_inputs = len(problem.feature_of_input)
        x = problem.train[: min(ENGINE.evidence.likeness_rows, max(MIN_ROWS, MEMORY.block // n_inputs))].x(
            np.arange(n_inputs)
        )
        x = x - x.mean(0)
        x /= np.linalg.norm(x, axis=0) + 1e-3
        squares = np.square(x)
        # One over the sum of the fourth powers is the number of rows that make the variance.
        self._varies = (squares.sum(0) > 0.5) & (np.einsum("ij,ij->j", squares, squares) * MIN_VARYING_ROWS <= 1)
        self._x = x * self._varies

    def between(self, features: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The likeness of each of `others` to each of `features`, of shape (features, others)."""
        (inputs, starts), (other_inputs, other_starts) = self._blocks(features), self._blocks(others)
        squared = np.square(self._x[:, other_inputs].T @ self._x[:, inputs])
        best = np.maximum.reduceat(squared, other_starts) if len(other_inputs) > len(others) else squared
        if len(inputs) == len(features):
            return np.asarray(best.T)
        n_varying = np.add.reduceat(self._varies[inputs].astype(int), starts)
        return np.asarray(np.add.reduceat(best.T, starts) / np.maximum(n_varying, 1)[:, None])

    def _blocks(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inputs of `features` in blocks, and where each block starts."""
        inputs, ends = inputs_by_feature(self._feature_of_input, features)
        return inputs, np.append(0, ends[:-1])
