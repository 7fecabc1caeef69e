"""How far to believe each input of a table that has more inputs than rows.

There, some noise always fits the target by chance. An elimination would prefer it to true signal, since nothing
rebuilds noise, while true signal often comes in many related columns. So the inputs are sorted by how much they share
with the others, and those among which ties to the target are no stronger than chance are turned down.
"""

import numpy as np
from scipy import linalg, special

from amber_lib.data.rows import Problem

MOST_ROWS, MOST_CELLS = 2000, 64_000_000
STRATA, LEAST_PER_STRATUM = 10, 50
FLOOR = 0.1


def association(x: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each input, the strength of its linear tie to the target, where chance gives about 1; and the p-value."""
    centred = (targets - targets.mean(0)).astype(np.float64)
    directions = linalg.orth(centred, 1e-5).astype(np.float32)
    x = x - x.mean(0)
    share = np.square(directions.T @ x).sum(0) / np.maximum(np.einsum("ij,ij->j", x, x), 1e-12)
    k = max(directions.shape[1], 1)
    return share * len(x) / k, special.betaincc(k / 2, max(len(x) - k - 1, 1) / 2, np.clip(share, 0, 1))


def credence(problem: Problem) -> np.ndarray | None:
    """A factor up to 1 for each input, or None for a table that needs none."""
    rows, width = problem.train, len(problem.feature_of_input)
    if width < max(len(rows), STRATA * LEAST_PER_STRATUM) or len(rows) > min(MOST_ROWS, MOST_CELLS // width):
        return None
    x = rows.x(np.arange(width))
    strength, p_values = association(x, problem.task.targets(rows.y))
    squares = np.einsum("ij,ij->j", x, x)
    varying = np.flatnonzero(squares > 1e-6)
    shared = np.einsum("ij,ij->j", (x @ x.T) @ x, x)[varying] / squares[varying]
    excess = np.zeros(width)
    for stratum in np.array_split(varying[shared.argsort(kind="stable")], min(STRATA, len(varying))):
        excess[stratum] = max(0, strength[stratum].mean() - 1)
    reliability = (excess + FLOOR) / (excess + FLOOR + 1)
    # An input whose tie is beyond chance among all of them is believed, whatever its stratum.
    return np.maximum(reliability / reliability.max(), 1 / (1 + p_values * width)).astype(np.float32)
