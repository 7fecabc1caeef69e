"""The holdout randomisation test: does a row's own value of a feature predict its target better than a donor's does?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Classification, Task

# Each fold's rows both test one model and train the others, so every pair of folds is counted twice.
CROSS_FIT_VARIANCE = 2.0


@dataclass(frozen=True)
class Gains:
    """What one feature gains in some held-out rows. All the arrays have shape (rows,).

    Attributes:
        own: The gain of each row's own value. It is zero on average if the feature adds nothing.
        variance: The variance of the gain if any of the row's donors could as well be the row itself.
        period: Numbers the stretches of time within which rows are compared. All zero without a time column.
    """

    rows: Rows
    own: np.ndarray
    variance: np.ndarray
    period: np.ndarray

    @classmethod
    def of(cls, task: Task, rows: Rows, outputs: np.ndarray) -> Gains:
        """From `outputs` of shape (1 + donors, rows, n_outputs): with the rows' own values, then with their donors'.

        The gain is how far the own value moves the output from one donor's, times the error of the prediction with
        another donor, averaged over all such pairs. Unlike a difference of losses, that stays near zero for a useless
        feature if either the donors or the model are right.
        """
        period, n_donors = _periods(rows), len(outputs) - 1
        predictions = task.probabilities(outputs[1:]) if isinstance(task, Classification) else outputs[1:]
        errors = _centred(task.targets(rows.y) - predictions, period, rows.weight)  # (donors, rows, n_outputs)
        outputs = _centred(outputs, period, rows.weight)
        moves = outputs[0] - outputs[1:]
        over_pairs = (errors.sum(0) * moves.sum(0) - (errors * moves).sum(0)).sum(-1)
        variance = (errors.mean(0) * outputs).sum(-1).var(0, ddof=1) * (1 + 1 / n_donors)
        return cls(rows, over_pairs / max(1, n_donors * (n_donors - 1)), variance, period)


def p_value(folds: Sequence[Gains], *, cross_fitted: bool) -> float:
    """The chance of so high a mean gain, if the feature adds nothing. `folds` are its gains in disjoint rows.

    The standard error is the largest of those by donors, by whole groups and by periods. The first sees that rare
    values and rare classes can be lucky, and the others that like rows are no separate draws. Those two are
    taken around zero, as if each cluster's sign were drawn anew: around the mean, a few lucky groups would shrink them.
    """
    if not folds:
        return 1.0
    rows = sum((fold.rows for fold in folds[1:]), folds[0].rows)
    own, variance = np.concatenate([fold.own for fold in folds]), np.concatenate([fold.variance for fold in folds])
    clusterings = [np.unique(rows.group, return_inverse=True)[1]]
    if rows.time is not None:
        clusterings.append(np.concatenate([fold.period * len(folds) + i for i, fold in enumerate(folds)]))
    share = rows.weight / rows.weight.sum()
    by_clusters = (float(np.linalg.norm(np.bincount(cluster, share * own))) for cluster in clusterings)
    error = max(float(np.sqrt(np.square(share) @ variance)), *by_clusters)
    freedom = min(len(np.unique(cluster)) for cluster in clusterings) - 1
    if error < 1e-12 or freedom < 1:
        return 1.0
    if cross_fitted:
        error *= CROSS_FIT_VARIANCE**0.5
    return float(special.stdtr(freedom, -(own @ share) / error))


def q_values(p_values: np.ndarray, n_candidates: int) -> np.ndarray:
    """Benjamini and Hochberg's, if these were picked from `n_candidates`, of which the rest count as p = 1."""
    padded = np.pad(p_values, (0, n_candidates - len(p_values)), constant_values=1)
    return np.asarray(stats.false_discovery_control(padded)[: len(p_values)])


def _periods(rows: Rows) -> np.ndarray:
    """About the root of the rows in number. A time with more rows than that makes several periods of its own."""
    if rows.time is None:
        return np.zeros(len(rows), int)
    n_earlier = np.sort(rows.time).searchsorted(rows.time)
    place_in_time = rows.time.argsort(kind="stable").argsort() - n_earlier
    keys = np.column_stack([n_earlier, place_in_time]) // len(rows) ** 0.5
    return np.unique(keys, axis=0, return_inverse=True)[1]


def _centred(values: np.ndarray, period: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`values`, of shape (..., rows, n_outputs), less each period's mean. Two unrelated drifts then do not meet."""
    shares = (period == np.arange(period.max() + 1)[:, None]) * weight
    means = (shares / shares.sum(1, keepdims=True)) @ values
    return np.asarray(values - means[..., period, :])
