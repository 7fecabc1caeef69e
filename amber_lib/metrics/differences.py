"""Whether two models differ beyond noise on the same rows, by any headline score."""

from dataclasses import dataclass

import numpy as np

from amber_lib.metrics.scoring import ScoredRows, unseen_change
from amber_lib.metrics.standard_error import mean_and_error
from amber_lib.metrics.task import Task

STANDARD_ERRORS = 2.0


@dataclass(frozen=True)
class Difference:
    """One score minus another, and the `margin` that noise leaves on either side."""

    value: float
    margin: float

    @property
    def is_noise(self) -> bool:
        """Whether the margin reaches zero."""
        return abs(self.value) <= self.margin


def row_scores(task: Task, metric: str, outputs: np.ndarray, rows: ScoredRows) -> np.ndarray:
    """A value for each row, whose weighted mean is the score and varies from sample to sample as the score does.

    It is the score plus the row's influence on it; for ROC AUC, DeLong's. `metric` is one of `task.scores`.
    """
    y, share = rows.y, rows.weight / rows.weight.sum()
    score = float(task.scores(outputs, y, rows.weight)[metric])
    if metric == "r2":
        if np.ptp(y) == 0:
            return np.full(len(y), score)
        spread = np.square(y - share @ y)
        return score + ((1 - score) * spread - task.row_losses(outputs, y)) / (share @ spread)
    is_right = (outputs.argmax(-1) == y).astype(float)
    if metric == "accuracy":
        return is_right
    class_share = np.bincount(y, share)[y]
    if metric == "roc_auc":
        return score + (_pairs_won(outputs[:, 1] - outputs[:, 0], y == 1, share) - score) / class_share
    recall = np.bincount(y, share * is_right)[y] / class_share
    return score + (is_right - recall) / class_share / len(np.unique(y))


def difference(
    first: np.ndarray, second: np.ndarray, metric: str, rows: ScoredRows, standard_errors: float = STANDARD_ERRORS
) -> Difference:
    """The first score minus the second, paired row by row. Each is given as `row_scores`, of shape (seeds, rows).

    The margin counts the spread between seeds, and is never less than a few unseen errors would make.
    """
    value, error = mean_and_error(first.mean(0) - second.mean(0), rows.weight, rows.group)
    by_seed = [np.average(scores, axis=1, weights=rows.weight) for scores in (first, second)]
    variance = error**2 + sum(scores.var(ddof=1) / len(scores) for scores in by_seed if len(scores) > 1)
    return Difference(value, max(standard_errors * float(np.sqrt(variance)), unseen_change(metric, rows)))


def _pairs_won(score: np.ndarray, is_positive: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each row, the share of the other class against which it is in the right order. A tie counts half."""
    place = np.unique(score, return_inverse=True)[1]

    def share_below(members: np.ndarray) -> np.ndarray:
        at_place = np.bincount(place, weight * members) / (weight @ members)
        return np.asarray((at_place.cumsum() - at_place / 2)[place])

    return np.where(is_positive, share_below(~is_positive), 1 - share_below(is_positive))
