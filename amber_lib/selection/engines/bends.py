"""Finds a U-shaped effect that the ranker has missed.

Such an effect has no slope to follow, so the lasso may zero its input before the ranker finds it. The feature would
then leave among the noise. But the ranker's errors still bend along it.
"""

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.metrics.task import Classification
from amber_lib.models.net import Net
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY


class MissedBends:
    """Holds some training rows, and each input's bend: what a straight line leaves of its absolute value."""

    def __init__(self, problem: Problem) -> None:
        n_inputs = len(problem.feature_of_input)
        rows = problem.train[: min(ENGINE.scores.bend_rows, max(2, MEMORY.small_block // n_inputs))]
        self._task, self._targets = problem.task, problem.task.targets(rows.y)
        self._weight = (rows.weight / rows.weight.sum()).astype(np.float32)
        self._x = rows.x(np.arange(n_inputs))
        line, bend = (values - self._weight @ values for values in (self._x, np.abs(self._x)))
        bend -= line * (self._weight @ (line * bend) / (self._weight @ np.square(line) + 1e-12))
        spread = np.sqrt(self._weight @ np.square(bend))
        self._bends = bend / np.where(spread > 1e-3, spread, np.inf)  # a flag has none

    def gains(self, net: Net) -> np.ndarray:
        """For each input, about how much of the loss its bend would save. It is 0 unless that is far beyond chance."""
        outputs = net.predict(self._x)
        predictions = self._task.probabilities(outputs) if isinstance(self._task, Classification) else outputs
        errors = (self._weight[:, None] * (self._targets - predictions)).astype(np.float32)
        squared_slopes = np.square(self._bends.T @ errors)  # (inputs, n_outputs)
        variances = np.square(self._bends).T @ np.square(errors)
        is_clear = squared_slopes > ENGINE.scores.bend_standard_errors**2 * variances
        return np.asarray((squared_slopes * is_clear).sum(1))

    def remove(self, removed: np.ndarray) -> None:
        """Drop these inputs."""
        self._x, self._bends = np.delete(self._x, removed, 1), np.delete(self._bends, removed, 1)
