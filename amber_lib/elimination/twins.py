"""Which of several twins stays.

While the others rebuild a feature, losing it costs next to nothing, so chance would choose among them. But the one that
stays is later on its own. So a feature is favoured if, alone, it tells more about the target than its twins do.
"""

import numpy as np
from scipy import special

from amber_lib.data.bins import as_labels, binned
from amber_lib.data.rows import Problem

ROWS, MOST_BINS = 5000, 8
STRENGTH = 8
CLEAR_LEAD = 0.08  # in log information; a greater one counts no more, so that it never outweighs the ranker


def information(problem: Problem, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each input's mutual information with the target, plus a floor that hides the differences of chance."""
    rows = problem.train.some(min(len(problem.train), ROWS), rng)
    n, bins = len(rows), int(np.clip(len(rows) ** (1 / 3) / 2, 2, MOST_BINS))
    codes, labels = binned(rows.x(inputs), bins), as_labels(rows.y, problem.task).astype(int)
    n_labels = labels.max() + 1
    cells = (np.arange(len(inputs)) * bins + codes) * n_labels + labels[:, None]
    joint = np.bincount(cells.ravel(), minlength=len(inputs) * bins * n_labels).reshape(-1, bins, n_labels) / n
    apart = joint.sum(1, keepdims=True) * joint.sum(2, keepdims=True)
    return special.rel_entr(joint, apart).sum((1, 2)) + 2 * bins * n_labels / n


def favour(information: np.ndarray, precision: np.ndarray, rebuilt: np.ndarray, group: np.ndarray) -> np.ndarray:
    """A factor for each feature's score. Input i belongs to `group[i]`, and the others rebuild `rebuilt[i]` of it."""
    ties = np.square(precision) / precision.diagonal()  # in each row, as the squared partial correlations
    ties[group[:, None] == group] = 0
    own = np.log(information)
    lead = (own * ties.sum(1) - ties @ own) / (ties.sum(1) + 1e-12)
    return np.exp(STRENGTH * np.bincount(group, lead.clip(-CLEAR_LEAD, CLEAR_LEAD) * rebuilt**2) / np.bincount(group))
