"""A model's scores on held-out rows, with their confidence intervals. `outputs` have shape (rows, n_outputs)."""

from typing import Protocol

import numpy as np
from scipy import stats
from sklearn.metrics import average_precision_score

from amber_lib.metrics.task import Classification, Task, roc_auc

RESAMPLES = 400
RARER_SHARE = 0.4
MOSTLY_RIGHT = 0.8  # where a constant answer has this accuracy, accuracy says little
UNSEEN_ERRORS = 3  # the rule of three: an error that n draws do not show may still have a rate of 3 / n
# A larger test set is bootstrapped in part: about so many rows, but enough for the rarest class and enough groups.
RESAMPLED_ROWS, RESAMPLED_RAREST_ROWS, RESAMPLED_GROUPS = 50_000, 200, 1000


class ScoredRows(Protocol):
    """What scoring needs to know of the rows. Each array has shape (rows,)."""

    @property
    def y(self) -> np.ndarray:
        """Class numbers, or the standardised target."""

    @property
    def weight(self) -> np.ndarray:
        """Sample weights."""

    @property
    def group(self) -> np.ndarray:
        """Group numbers."""


def all_scores(task: Task, outputs: np.ndarray, rows: ScoredRows) -> dict[str, float]:
    """Every score of the task, by name.

    With more than two classes, ROC AUC and average precision are the mean of each class against the rest. Of two,
    average precision is that of the second, unless the first is clearly the rarer one.
    """
    scores = task.scores(outputs, rows.y, rows.weight) | task.loss_scores(task.row_losses(outputs, rows.y), rows.weight)
    if not isinstance(task, Classification):
        scores["mae"] = task.scale * np.average(np.abs(outputs[:, 0] - rows.y), weights=rows.weight)
    elif len(labels := np.unique(rows.y)) > 1:
        probabilities = task.probabilities(outputs)
        if task.n_outputs == 2:
            labels = labels[[int(np.average(rows.y == 0, weights=rows.weight) >= RARER_SHARE)]]
        against_rest = [(probabilities[:, label], rows.y == label) for label in labels]
        if task.n_outputs > 2:
            scores["roc_auc"] = np.mean([roc_auc(score, is_it, rows.weight) for score, is_it in against_rest])
        scores["average_precision"] = np.mean(
            [average_precision_score(is_it, score, sample_weight=rows.weight) for score, is_it in against_rest]
        )
    return {name: float(value) for name, value in scores.items()}


def intervals(task: Task, outputs: np.ndarray, rows: ScoredRows, rng: np.random.Generator) -> dict[str, list[float]]:
    """The 95% interval, as `[low, high]`, of each of `task.scores`.

    This is a Bayesian bootstrap of whole groups, since the rows of one group are not independent: each resample
    multiplies a group's weights by an exponential random number. Each interval also allows for a few unseen errors.
    """
    resampled, resampled_share = _rows_to_resample(task, rows, rng)
    part, y, weight = outputs[resampled], rows.y[resampled], rows.weight[resampled]
    groups, group = np.unique(rows.group[resampled], return_inverse=True)
    draws = [task.scores(part, y, weight * rng.exponential(size=len(groups))[group]) for _ in range(RESAMPLES)]

    of_all, of_part = task.scores(outputs, rows.y, rows.weight), task.scores(part, y, weight)
    bounds = {}
    for name in of_part:
        offsets = np.quantile([draw[name] for draw in draws], [0.025, 0.975]) - of_part[name]
        # A score of all the groups varies less than that of a part, by the root of the part's share.
        bounds[name] = (of_all[name] + offsets * np.sqrt(resampled_share)).tolist()
        low, high = bounds[name]
        value, unseen = float(of_all[name]), unseen_change(name, rows)
        bounds[name] = [min(low, value - unseen), min(1.0, max(high, value + unseen))]
    if "accuracy" in bounds:
        bounds["accuracy"] = _widened_to_wilson(bounds["accuracy"], float(of_all["accuracy"]), len(rows.y))
    return {name: [low if name == "r2" else max(0.0, low), high] for name, (low, high) in bounds.items()}


def constant_outputs(task: Task, train_y: np.ndarray, train_weight: np.ndarray, n_rows: int) -> np.ndarray:
    """The outputs, shape (n_rows, n_outputs), of a model without features: the log class shares, or the mean."""
    if isinstance(task, Classification):
        shares = np.bincount(train_y, train_weight, task.n_outputs) / train_weight.sum()
        return np.tile(np.log(np.maximum(shares, 1e-9)), (n_rows, 1))
    return np.full((n_rows, 1), np.average(train_y, weights=train_weight))


def skill_name(bounds: dict[str, list[float]]) -> str:
    """The score by which to judge a model: the first of ROC AUC, balanced accuracy and R² that has an interval.

    Plain accuracy is passed over, since it does not notice a rare class.
    """
    return next(name for name in ("roc_auc", "balanced_accuracy", "r2") if name in bounds)


def at_chance(bounds: dict[str, list[float]], constant: dict[str, float]) -> bool:
    """Whether the interval of the score `skill_name` reaches down to that score of a constant answer."""
    name = skill_name(bounds)
    return bool(bounds[name][0] <= constant[name] + 1e-9)


def headline_name(bounds: dict[str, list[float]], constant: dict[str, float]) -> str:
    """The score to show first: the accuracy, unless a constant answer is mostly right or does about as well."""
    if "accuracy" in bounds and constant["accuracy"] < min(MOSTLY_RIGHT, bounds["accuracy"][0]):
        return "accuracy"
    return skill_name(bounds)


def unseen_change(name: str, rows: ScoredRows) -> float:
    """How far a score would move if a few more rows were guessed at random. No resample shows such errors."""
    if name in ("r2", "accuracy"):
        return UNSEEN_ERRORS / len(rows.y) / (1 if name == "r2" else 2)
    sizes = np.unique(rows.y, return_counts=True)[1]
    return UNSEEN_ERRORS / 2 / float(sizes.min() if name == "roc_auc" else np.median(sizes) * len(sizes))


def _rows_to_resample(task: Task, rows: ScoredRows, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """A mask of the rows of some random groups, or of all if there are few, and their share of the groups."""
    groups, group = np.unique(rows.group, return_inverse=True)
    n_groups, n_rows = len(groups), len(rows.y)
    rarest_rows = np.unique(rows.y, return_counts=True)[1].min() if isinstance(task, Classification) else n_rows
    wanted = max(n_groups * RESAMPLED_ROWS / n_rows, n_groups * RESAMPLED_RAREST_ROWS / rarest_rows, RESAMPLED_GROUPS)
    is_chosen = rng.permutation(n_groups) < wanted
    return is_chosen[group], is_chosen.sum() / n_groups


def _widened_to_wilson(interval: list[float], accuracy: float, n_rows: int) -> list[float]:
    """The interval, widened to cover Wilson's. A bootstrap alone is too narrow when it sees few errors."""
    wilson = stats.binomtest(round(accuracy * n_rows), n_rows).proportion_ci(method="wilson")
    return [min(interval[0], float(wilson.low)), max(interval[1], float(wilson.high))]
