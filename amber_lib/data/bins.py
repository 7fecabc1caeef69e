"""Inputs and targets as a few levels, for counting information."""

import numpy as np

from amber_lib.metrics.task import Task

TARGET_BINS = 5


def binned(x: np.ndarray, bins: int) -> np.ndarray:
    """Bin numbers by quantile. A column that is mostly its lowest value spends the other bins on the rest."""
    ordered, columns = np.sort(x, axis=0), np.arange(x.shape[1])
    first = np.maximum((ordered == ordered[0]).sum(0), len(x) // bins)
    first = np.minimum(first, (ordered < ordered[-1]).sum(0).clip(1))
    codes = np.zeros(x.shape, np.uint8)
    for step in range(bins - 1):
        codes += x > ordered[first - 1 + (len(x) - first) * step // (bins - 1), columns]
    return codes


def as_labels(y: np.ndarray, task: Task) -> np.ndarray:
    return y if task.name == "classification" else binned(y[:, None], TARGET_BINS)[:, 0]
