"""Chooses among twins: features that are near copies of each other.

While its twins reconstruct a feature, losing it costs next to nothing, so chance would choose among them. But the one
that stays is later on its own. So a feature is favoured if, alone, it tells more about the target than its twins do.
"""

import numpy as np
from scipy import special

from amber_lib.data.bins import as_labels, binned
from amber_lib.data.rows import Problem
from amber_lib.settings.engine import ENGINE


def mutual_information(problem: Problem, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each input's mutual information with the target, in nats, from quantile bins of a sample of the rows.

    A floor of `2 bins labels / rows` is added, so that chance differences between small values vanish in a ratio.
    """
    rows = problem.train.sample_window(min(len(problem.train), ENGINE.scores.information_rows), rng)
    n_bins = int(np.clip(len(rows) ** (1 / 3) / 2, 2, ENGINE.scores.information_max_bins))
    codes, labels = binned(rows.x(inputs), n_bins), as_labels(rows.y, problem.task).astype(int)
    n_labels = labels.max() + 1
    # One count over the cells of all the inputs' contingency tables, of shape (inputs, bins, labels).
    cells = (np.arange(len(inputs)) * n_bins + codes) * n_labels + labels[:, None]
    counts = np.bincount(cells.ravel(), minlength=len(inputs) * n_bins * n_labels)
    joint = counts.reshape(-1, n_bins, n_labels) / len(rows)
    independent = joint.sum(1, keepdims=True) * joint.sum(2, keepdims=True)
    return special.rel_entr(joint, independent).sum((1, 2)) + 2 * n_bins * n_labels / len(rows)


class Twins:
    """Knows which inputs are twins, from their `covariance`, and each one's mutual `information` with the target.

    The similarity of two inputs of different features is the fourth power of their correlation, which leaves only near
    copies. It is pairwise, so a mix of several other inputs has no twin.
    """

    def __init__(self, information: np.ndarray, covariance: np.ndarray, feature_of_input: np.ndarray) -> None:
        variance = covariance.diagonal() + 1e-12
        squared_correlation = (np.square(covariance) / np.outer(variance, variance)).astype(np.float32)
        self._similarity = np.square(squared_correlation)
        self._similarity[feature_of_input[:, None] == feature_of_input] = 0
        self._log_information = np.log(information)

    def score_factors(self, feature_of_input: np.ndarray, strength: float) -> np.ndarray:
        """A factor `exp(strength * lead)` for each feature's score. The features must be numbered from 0.

        An input's lead is its log information less the mean of the others', weighted by similarity. It is capped, and
        multiplied by the similarity of the nearest twin. A feature's lead is the mean of its inputs'.
        """
        own, total, cap = self._log_information, self._similarity.sum(1), ENGINE.scores.max_information_lead
        lead = (own * total - self._similarity @ own) / (total + 1e-12)
        lead = lead.clip(-cap, cap) * self._similarity.max(1)
        return np.exp(strength * np.bincount(feature_of_input, lead) / np.bincount(feature_of_input))

    def remove(self, removed: np.ndarray) -> None:
        """Drop these inputs."""
        kept = np.delete(np.arange(len(self._log_information)), removed)
        self._log_information, self._similarity = self._log_information[kept], self._similarity[kept].take(kept, 1)
