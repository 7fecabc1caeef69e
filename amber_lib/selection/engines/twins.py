"""Which of several twins stays.

While the others rebuild a feature, losing it costs next to nothing, so chance would choose among them. But the one that
stays is later on its own. So a feature is favoured if, alone, it tells more about the target than its twins do.
"""

import numpy as np
from scipy import special

from amber_lib.data.bins import as_labels, binned
from amber_lib.data.rows import Problem

ROWS, MOST_BINS = 5000, 8
CLEAR_LEAD = 0.08  # in log information; a greater one counts no more, so that it never outweighs the ranker


def information(problem: Problem, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each input's mutual information with the target, plus a floor that hides the differences of chance."""
    rows = problem.train.sample_window(min(len(problem.train), ROWS), rng)
    n, bins = len(rows), int(np.clip(len(rows) ** (1 / 3) / 2, 2, MOST_BINS))
    codes, labels = binned(rows.x(inputs), bins), as_labels(rows.y, problem.task).astype(int)
    n_labels = labels.max() + 1
    cells = (np.arange(len(inputs)) * bins + codes) * n_labels + labels[:, None]
    joint = np.bincount(cells.ravel(), minlength=len(inputs) * bins * n_labels).reshape(-1, bins, n_labels) / n
    apart = joint.sum(1, keepdims=True) * joint.sum(2, keepdims=True)
    return special.rel_entr(joint, apart).sum((1, 2)) + 2 * bins * n_labels / n


class Twins:
    """Input i belongs to feature `owner[i]`. Twins are alike pair by pair: a mix of several others has none."""

    def __init__(self, information: np.ndarray, covariance: np.ndarray, feature_of_input: np.ndarray) -> None:
        variance = covariance.diagonal() + 1e-12
        shared = (np.square(covariance) / np.outer(variance, variance)).astype(np.float32)
        self._likeness = np.square(shared)  # the fourth power of the correlation leaves only near copies
        self._likeness[feature_of_input[:, None] == feature_of_input] = 0
        self._own = np.log(information)

    def favour(self, group: np.ndarray, strength: float) -> np.ndarray:
        """A factor for each feature's score. Input i belongs to `group[i]`."""
        total = self._likeness.sum(1)
        lead = (self._own * total - self._likeness @ self._own) / (total + 1e-12)
        lead = lead.clip(-CLEAR_LEAD, CLEAR_LEAD) * self._likeness.max(1)
        return np.exp(strength * np.bincount(group, lead) / np.bincount(group))

    def remove(self, gone: np.ndarray) -> None:
        keep = np.delete(np.arange(len(self._own)), gone)
        self._own, self._likeness = self._own[keep], self._likeness[keep].take(keep, 1)
