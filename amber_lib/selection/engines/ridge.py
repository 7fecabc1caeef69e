"""A second opinion where rows are few and inputs many: the weights of a strongly penalised ridge regression.

The ranker then fits its rows exactly, with whichever inputs it met first, so its scores are noisy. A ridge regression
shares the weight among all the inputs that help. It sees only straight lines, so the ranker keeps half of the say.
"""

import numpy as np
from scipy import linalg

from amber_lib.data.rows import Problem
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY


class RidgeScores:
    """Holds the training rows, with the inputs that remain."""

    def __init__(self, problem: Problem) -> None:
        rows = problem.train
        weight = (rows.weight / rows.weight.sum()).astype(np.float32)
        x, targets = rows.x(np.arange(len(problem.feature_of_input))), problem.task.targets(rows.y)
        self._x, self._targets = (np.sqrt(weight)[:, None] * (values - weight @ values) for values in (x, targets))

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Whether the table is short and wide, with few classes. The rows of a group count as one."""
        settings, rows, n_inputs = ENGINE.ridge, problem.train, len(problem.feature_of_input)
        is_short = len(rows) <= min(settings.max_rows, MEMORY.cells // n_inputs)
        is_wide = n_inputs >= settings.min_inputs_per_group * rows.n_groups
        return is_short and is_wide and problem.task.n_outputs <= settings.max_classes

    def blend(self, scores: np.ndarray, feature_of_input: np.ndarray) -> np.ndarray:
        """The mean of the ranker's `scores` and of each feature's squared weights, brought to the same total."""
        own = np.bincount(feature_of_input, np.square(self._weights()).sum(1))
        return (scores + own * scores.sum() / max(own.sum(), 1e-30)) / 2

    def remove(self, removed: np.ndarray) -> None:
        """Drop these inputs."""
        self._x = np.delete(self._x, removed, 1)

    def _weights(self) -> np.ndarray:
        """Shape (inputs, n_outputs). The smaller of two equivalent systems is solved."""
        x, targets = self._x, self._targets
        is_wide = x.shape[1] > len(x)
        products = x @ x.T if is_wide else x.T @ x
        products[np.diag_indices_from(products)] += ENGINE.ridge.penalty
        factor = linalg.cho_factor(products, overwrite_a=True, check_finite=False)
        return x.T @ linalg.cho_solve(factor, targets) if is_wide else linalg.cho_solve(factor, x.T @ targets)
