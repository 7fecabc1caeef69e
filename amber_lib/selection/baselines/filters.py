"""Scores from the statistics of the table alone."""

import numpy as np
from scipy import special

from amber_lib.data.bins import as_labels, binned
from amber_lib.errors import AmberError
from amber_lib.selection.baselines.study import BaselineInput
from amber_lib.settings.names import CMIM_INPUTS

BINS = 5
INDICATOR_CELLS = 100_000_000
BLOCK_CELLS = 8_000_000


def fisher(study: BaselineInput) -> np.ndarray:
    x, y = study.sample()
    between, within, overall = np.zeros(x.shape[1]), np.zeros(x.shape[1]), x.mean(0, dtype=np.float64)
    for label in np.unique(y):
        part = x[y == label].astype(np.float64)
        between += len(part) * np.square(part.mean(0) - overall)
        within += len(part) * part.var(0)
    return study.by_feature(between / (within + 1e-9))


def cmim(study: BaselineInput) -> np.ndarray:
    if len(study.feature_of_input) > CMIM_INPUTS:
        raise AmberError(f"cmim takes up to {CMIM_INPUTS:,} inputs.")
    x, y = study.sample(INDICATOR_CELLS // (BINS * len(study.feature_of_input)) + 500)
    # Fewer bins for fewer rows, since a cell of two features and the label should hold several.
    codes = binned(x, int(np.clip(len(x) ** (1 / 3) / 1.5, 2, BINS)))
    return study.by_feature(cmim_scores(codes, as_labels(y, study.task)))


def cmim_scores(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each input's lowest information given any input chosen before it. These fall in the order of choice.

    A full ranking needs every pair, so lazy updates would save nothing. Matrix products count all pairs at once.
    """
    n, d = codes.shape
    parts = [_indicators(codes[y == label], codes.max(0)) for label in np.unique(y)]
    starts = np.append(0, (codes.max(0).astype(int) + 1).cumsum())

    def entropy(counts: np.ndarray) -> np.ndarray:
        return counts * np.log(n / np.maximum(counts, 1), dtype=np.float32) / n

    singles = np.array([part.sum(0) for part in parts])
    y_given = np.add.reduceat(entropy(singles).sum(0) - entropy(singles.sum(0)), starts[:-1])
    y_given_pair = np.empty((d, d), np.float32)
    at_once = max(1, BLOCK_CELLS // (BINS * starts[-1]))
    for first in range(0, d, at_once):
        last = min(d, first + at_once)
        total, cells = np.zeros((2, starts[last] - starts[first], starts[-1] - starts[first]), np.float32)
        for part in parts:
            counts = part[:, starts[first] : starts[last]].T @ part[:, starts[first] :]
            total += counts
            cells += entropy(counts)
        cells = np.add.reduceat(cells - entropy(total), starts[first:last] - starts[first], 0)
        y_given_pair[first:last, first:] = np.add.reduceat(cells, starts[first:-1] - starts[first], 1)
        y_given_pair[first:, first:last] = y_given_pair[first:last, first:].T

    waiting, scores = special.entr(np.bincount(y) / n).sum() - y_given, np.zeros(d)
    for turn in range(d):
        best = waiting.argmax()
        scores[best], waiting[best] = max(waiting[best], 0) + 1e-12 * (d - turn), -np.inf
        np.minimum(waiting, y_given[best] - y_given_pair[best], out=waiting)
    return scores


def _indicators(codes: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """A column for each bin of each input."""
    sizes = highest.astype(int) + 1
    indicators = np.zeros((len(codes), sizes.sum()), np.float32)
    np.put_along_axis(indicators, codes + (sizes.cumsum() - sizes), 1, axis=1)
    return indicators
