"""Filter baselines, which score features from the statistics of the table and train no model."""

import numpy as np
from scipy import special

from amber_lib.data.bins import as_labels, binned
from amber_lib.errors import AmberError
from amber_lib.selection.baselines.inputs import MIN_SAMPLE_ROWS, BaselineInput
from amber_lib.settings.engine import ENGINE, rows_that_fit
from amber_lib.settings.memory import MEMORY
from amber_lib.settings.names import CMIM_INPUTS

CMIM_MAX_BINS = 5


def fisher(data: BaselineInput) -> np.ndarray:
    """The Fisher score: `sum(n_c (mean_c - mean)²) / sum(n_c variance_c)` over the classes c."""
    x, y = data.sample()
    overall_mean = x.mean(0, dtype=np.float64)
    between, within = np.zeros(data.n_inputs), np.zeros(data.n_inputs)
    for label in np.unique(y):
        of_class = x[y == label].astype(np.float64)
        between += len(of_class) * np.square(of_class.mean(0) - overall_mean)
        within += len(of_class) * of_class.var(0)
    return data.sum_by_feature(between / (within + 1e-9))


def cmim(data: BaselineInput) -> np.ndarray:
    """Conditional mutual information maximisation: `cmim_scores` on quantile bins of the inputs."""
    if data.n_inputs > CMIM_INPUTS:
        raise AmberError(f"cmim takes up to {CMIM_INPUTS:,} inputs.")
    x, y = data.sample(MIN_SAMPLE_ROWS + rows_that_fit(ENGINE.memory.cmim_indicators, CMIM_MAX_BINS * data.n_inputs))
    # Fewer bins for fewer rows, since each combination of two inputs' bins and a label should hold several rows.
    n_bins = int(np.clip(len(x) ** (1 / 3) / 1.5, 2, CMIM_MAX_BINS))
    return data.sum_by_feature(cmim_scores(binned(x, n_bins), as_labels(y, data.task)))


def cmim_scores(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Choose inputs greedily by `min(I(y; x), I(y; x | s) for each chosen s)`, and score each by that value.

    `codes` holds bin numbers, of shape (rows, inputs). The scores fall strictly in the order of choice.
    """
    n_rows, n_inputs = codes.shape
    given_one, given_pair = _conditional_entropies(codes, y)
    information = special.entr(np.bincount(y) / n_rows).sum() - given_one
    scores = np.zeros(n_inputs)
    for turn in range(n_inputs):
        best = information.argmax()
        scores[best] = max(information[best], 0) + 1e-12 * (n_inputs - turn)
        information[best] = -np.inf
        np.minimum(information, given_one[best] - given_pair[best], out=information)
    return scores


def _conditional_entropies(codes: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """H(y | input), of shape (inputs,), and H(y | two inputs), of shape (inputs, inputs).

    A full ranking needs every pair, so lazy updates would save nothing. Products of one-hot matrices count all pairs
    at once, and H(y | x) = H(y, x) - H(x).
    """
    n_rows, n_inputs = codes.shape
    n_bins = codes.max(0).astype(int) + 1
    starts = np.append(0, n_bins.cumsum())  # of each input's one-hot columns
    one_hot_by_class = [_one_hot(codes[y == label], starts) for label in np.unique(y)]

    def entropy_terms(counts: np.ndarray) -> np.ndarray:
        return counts * np.log(n_rows / np.maximum(counts, 1), dtype=np.float32) / n_rows

    bin_counts = np.array([one_hot.sum(0) for one_hot in one_hot_by_class])
    given_one = np.add.reduceat(entropy_terms(bin_counts).sum(0) - entropy_terms(bin_counts.sum(0)), starts[:-1])

    # The matrix is symmetric, so each band of inputs is paired only with itself and the later ones.
    given_pair = np.empty((n_inputs, n_inputs), np.float32)
    band_size = max(1, MEMORY.block // (CMIM_MAX_BINS * starts[-1]))
    for first in range(0, n_inputs, band_size):
        last = min(n_inputs, first + band_size)
        shape = (starts[last] - starts[first], starts[-1] - starts[first])
        pair_counts, joint_terms = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        for one_hot in one_hot_by_class:
            counts = one_hot[:, starts[first] : starts[last]].T @ one_hot[:, starts[first] :]
            pair_counts += counts
            joint_terms += entropy_terms(counts)
        terms = np.add.reduceat(joint_terms - entropy_terms(pair_counts), starts[first:last] - starts[first], axis=0)
        given_pair[first:last, first:] = np.add.reduceat(terms, starts[first:-1] - starts[first], axis=1)
        given_pair[first:, first:last] = given_pair[first:last, first:].T
    return given_one, given_pair


def _one_hot(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A 0/1 column for each bin of each input. Input i has the columns from `starts[i]` to `starts[i + 1]`."""
    one_hot = np.zeros((len(codes), starts[-1]), np.float32)
    np.put_along_axis(one_hot, codes + starts[:-1], 1, axis=1)
    return one_hot
