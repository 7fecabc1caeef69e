"""Inputs and targets as a few discrete levels, for estimates of mutual information."""

import numpy as np

from amber_lib.metrics.task import Task

TARGET_BINS = 5


def binned(x: np.ndarray, bins: int) -> np.ndarray:
    """The quantile bin, from 0 to `bins - 1`, of each value of `x`, shape (rows, columns), within its column.

    Bin 0 holds all ties of the lowest value, and the other bins share the rest equally. So a column that is mostly
    zero still uses all its bins.
    """
    n_rows, columns = len(x), np.arange(x.shape[1])
    ordered = np.sort(x, axis=0)
    first_bin_rows = np.maximum((ordered == ordered[0]).sum(0), n_rows // bins)
    # The highest value stays out of bin 0, unless the column is constant.
    first_bin_rows = np.minimum(first_bin_rows, (ordered < ordered[-1]).sum(0).clip(1))
    codes = np.zeros(x.shape, np.uint8)
    for step in range(bins - 1):
        last_row_of_bin = first_bin_rows - 1 + (n_rows - first_bin_rows) * step // (bins - 1)
        codes += x > ordered[last_row_of_bin, columns]
    return codes


def as_labels(y: np.ndarray, task: Task) -> np.ndarray:
    """The target, shape (rows,), as discrete labels: its class numbers, or its quantile bins in regression."""
    if task.name == "classification":
        return y
    return binned(y[:, None], TARGET_BINS)[:, 0]
