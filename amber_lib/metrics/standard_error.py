"""The standard error of a weighted mean over rows that may come in groups."""

import numpy as np


def mean_and_error(values: np.ndarray, weight: np.ndarray, group: np.ndarray | None = None) -> tuple[float, float]:
    """The weighted mean of `values`, and its cluster-robust standard error. All three arrays have shape (rows,).

    The rows of one group are not independent, so whole groups count as the draws. With `p = weight / sum(weight)`:

        mean = sum_i p_i * values_i
        error = sqrt(sum_g (sum_{i in g} p_i * (values_i - mean))**2)

    Without `group`, each row is a group of its own.
    """
    share = weight / weight.sum()
    mean = float(values @ share)
    deviations = share * (values - mean)
    if group is not None:
        deviations = np.bincount(np.unique(group, return_inverse=True)[1], deviations)
    return mean, float(np.linalg.norm(deviations))
