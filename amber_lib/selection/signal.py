"""Whether a feature, on its own, is associated with the target beyond chance."""

import numpy as np
from scipy import special

from amber_lib.data.bins import as_labels
from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Task
from amber_lib.selection.engines.reliability import association
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY

BIN_WIDTH, N_BINS = 0.5, 10  # in standard deviations, around the mean
N_TESTS = 3  # of a line, of bins, and of a category's levels together
MIN_ROWS = 256


def find_signal(task: Task, rows: Rows, feature_of_input: np.ndarray) -> np.ndarray:
    """A mask over the features. Those that show nothing in a sample of the rows are examined again on far more."""
    settings = ENGINE.reasons
    # Bonferroni's correction
    threshold = max(settings.false_alarm_rate / (N_TESTS * len(feature_of_input)), settings.min_p_value)
    has_signal, n_examined = np.zeros(feature_of_input.max() + 1, bool), 0
    for most_rows, cells in ((settings.rows, MEMORY.batch), (len(rows), settings.signal_cells)):
        inputs = np.flatnonzero(~has_signal[feature_of_input])
        n_rows = min(most_rows, len(rows), max(MIN_ROWS, cells // max(len(inputs), 1)))
        if len(inputs) and n_rows > n_examined:
            features, p_values = _p_values(task, rows.head(n_rows), inputs, feature_of_input[inputs])
            has_signal[features], n_examined = p_values < threshold, n_rows
    return has_signal


def _p_values(task: Task, rows: Rows, inputs: np.ndarray, feature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features of `inputs`, and the smallest p-value of each. `feature` has an entry for each input."""
    x, labels = rows.x(inputs), np.unique(as_labels(rows.y, task), return_inverse=True)[1]
    targets = task.targets(rows.y)
    size = max(1, MEMORY.small_block // len(rows))
    blocks = [_tests(x[:, start : start + size], targets, labels) for start in range(0, len(inputs), size)]
    p_values, chi_square, freedom = map(np.concatenate, zip(*blocks, strict=True))

    features, feature = np.unique(feature, return_inverse=True)
    freedom = np.bincount(feature, freedom)
    smallest = np.where(freedom > 0, special.chdtrc(freedom, np.bincount(feature, chi_square)), 1)
    np.minimum.at(smallest, feature, p_values)
    return features, smallest


def _tests(x: np.ndarray, targets: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each input: the smaller p-value of a line and of bins; and if it is a flag, its part of a chi-square test.

    That part is a statistic and its degrees of freedom. Over a category's flags they add up to a test of all levels.
    """
    n_inputs, n_labels = x.shape[1], labels.max() + 1
    bins = np.clip(np.floor(x / BIN_WIDTH) + N_BINS // 2, 0, N_BINS - 1).astype(np.int32)
    cells = (bins + np.arange(n_inputs, dtype=np.int32) * N_BINS) * n_labels + labels[:, None]
    counts = np.bincount(cells.ravel(), minlength=n_inputs * N_BINS * n_labels).reshape(n_inputs, N_BINS, n_labels)
    in_bin, with_label = counts.sum(2), np.bincount(labels)
    n_bins = np.count_nonzero(in_bin, axis=1)
    freedom = (n_bins - 1) * (n_labels - 1)
    # The G test, with Williams's correction for small counts.
    g = 2 * special.rel_entr(counts, in_bin[:, :, None] * with_label / len(x)).sum((1, 2))
    sparseness = (len(x) * ((in_bin > 0) / np.maximum(in_bin, 1)).sum(1) - 1) * (len(x) * (1 / with_label).sum() - 1)
    g /= 1 + sparseness / (6 * len(x) * np.maximum(freedom, 1))
    p_values = np.minimum(association(x, targets)[1], np.where(freedom > 0, special.chdtrc(freedom, g), 1))

    # A flag that is set in half of the rows shares half of its information with the other levels.
    own_share = np.where(n_bins == 2, in_bin[np.arange(n_inputs), (in_bin > 0).argmax(1)] / len(x), 0)
    return p_values, g * own_share, freedom * own_share
