"""Scales down the inputs that are probably noise, on a table with more inputs than rows.

There, some noise always fits the target by chance. An elimination would prefer it to true signal, since nothing
reconstructs noise, while true signal often comes in many related columns. So the inputs are sorted into strata by how
much they share with the others, and a stratum whose association with the target is no more than chance is scaled down.
"""

import numpy as np
from scipy import linalg, special

from amber_lib.data.rows import Problem
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY


def association(x: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each input's linear association with the target: its strength, and the p-value of an F test.

    `x` is (rows, inputs), and `targets` (rows, n_outputs). With k independent target columns and R² from regressing
    the input on them, the strength is `R² rows / k`, which is about 1 by chance.
    """
    centred_targets = (targets - targets.mean(0)).astype(np.float64)
    directions = linalg.orth(centred_targets, 1e-5).astype(np.float32)
    x = x - x.mean(0)
    r2 = np.square(directions.T @ x).sum(0) / np.maximum(np.einsum("ij,ij->j", x, x), 1e-12)
    k = max(directions.shape[1], 1)
    p_values = special.betaincc(k / 2, max(len(x) - k - 1, 1) / 2, np.clip(r2, 0, 1))
    return r2 * len(x) / k, p_values


def reliability_factors(problem: Problem) -> np.ndarray | None:
    """A factor in (0, 1] for each input, or None for a table that needs no scaling.

    With e as the mean strength of association in the input's stratum beyond chance, plus a floor, the factor is
    `e / (e + 1)`, relative to the best stratum's. It is at least `1 / (1 + p inputs)` for the input's own p-value, so
    an input that is significant among all of them is spared, whatever its stratum.
    """
    settings, rows, n_inputs = ENGINE.reliability, problem.train, len(problem.feature_of_input)
    is_wide = n_inputs >= max(len(rows), settings.strata * settings.min_inputs_per_stratum)
    is_short = len(rows) <= min(settings.max_rows, MEMORY.cells // n_inputs)
    if not (is_wide and is_short):
        return None
    x = rows.x(np.arange(n_inputs))
    strength, p_values = association(x, problem.task.targets(rows.y))
    excess = np.zeros(n_inputs)
    for stratum in _strata(x):
        excess[stratum] = max(0, strength[stratum].mean() - 1)
    reliability = (excess + settings.floor) / (excess + settings.floor + 1)
    return np.maximum(reliability / reliability.max(), 1 / (1 + p_values * n_inputs)).astype(np.float32)


def _strata(x: np.ndarray) -> list[np.ndarray]:
    """The inputs that vary, in equal groups by the sum of their squared correlations with all the inputs."""
    sum_of_squares = np.einsum("ij,ij->j", x, x)
    varying = np.flatnonzero(sum_of_squares > 1e-6)
    # Going through (rows, rows) avoids a matrix of (inputs, inputs).
    shared = np.einsum("ij,ij->j", (x @ x.T) @ x, x)[varying] / sum_of_squares[varying]
    return np.array_split(varying[shared.argsort(kind="stable")], min(ENGINE.reliability.strata, len(varying)))
