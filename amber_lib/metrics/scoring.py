"""A model's scores on held-out rows, and how sure they are."""

import numpy as np
from scipy import stats

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Classification, Task, roc_auc

RESAMPLES, RESAMPLED_ROWS = 400, 50_000


def all_scores(task: Task, outputs: np.ndarray, rows: Rows) -> dict[str, float]:
    scores = task.scores(outputs, rows.y, rows.weight) | task.loss_scores(task.row_losses(outputs, rows.y), rows.weight)
    if isinstance(task, Classification) and task.n_outputs > 2 and len(present := np.unique(rows.y)) > 1:
        probabilities = task.probabilities(outputs)
        scores["roc_auc"] = np.mean(
            [roc_auc(probabilities[:, label], rows.y == label, rows.weight) for label in present]
        )
    return {name: float(value) for name, value in scores.items()}


def intervals(task: Task, outputs: np.ndarray, rows: Rows, rng: np.random.Generator) -> dict[str, list[float]]:
    """95% intervals from a Bayesian bootstrap of whole units, since the rows of one unit are not independent."""
    group = np.unique(rows.group, return_inverse=True)[1]
    n_units = int(group.max()) + 1
    # A random part of many units varies more than the whole, by the root of their ratio.
    rarest = np.bincount(rows.y)[np.unique(rows.y)].min() if isinstance(task, Classification) else len(rows)
    some = rng.permutation(n_units)[group] < max(n_units * RESAMPLED_ROWS / len(rows), n_units * 200 / rarest, 1000)
    y, weight, group, part = (
        rows.y[some],
        rows.weight[some],
        np.unique(group[some], return_inverse=True)[1],
        outputs[some],
    )
    draws = [task.scores(part, y, weight * rng.exponential(size=group.max() + 1)[group]) for _ in range(RESAMPLES)]
    whole, centre = task.scores(outputs, rows.y, rows.weight), task.scores(part, y, weight)
    bounds = {}
    for name in centre:
        around = np.quantile([draw[name] for draw in draws], [0.025, 0.975]) - centre[name]
        bounds[name] = (whole[name] + around * np.sqrt((group.max() + 1) / n_units)).tolist()
    if "accuracy" in bounds:
        # A bootstrap is too sure of itself when it sees few errors. Wilson's interval is not.
        right = round(float(task.scores(outputs, rows.y, rows.weight)["accuracy"]) * len(rows))
        wilson = stats.binomtest(right, len(rows)).proportion_ci(method="wilson")
        low, high = bounds["accuracy"]
        bounds["accuracy"] = [min(low, float(wilson.low)), max(high, float(wilson.high))]
    return bounds


def constant_outputs(task: Task, train_y: np.ndarray, train_weight: np.ndarray, n_rows: int) -> np.ndarray:
    """The outputs of a model that knows no feature."""
    if isinstance(task, Classification):
        shares = np.bincount(train_y, train_weight, task.n_outputs) / train_weight.sum()
        return np.tile(np.log(np.maximum(shares, 1e-9)), (n_rows, 1))
    return np.full((n_rows, 1), np.average(train_y, weights=train_weight))


def skill_name(bounds: dict[str, list[float]]) -> str:
    """Of the scores that have an interval, the best one that sees a rare class."""
    return next(name for name in ("roc_auc", "balanced_accuracy", "r2") if name in bounds)


def at_chance(bounds: dict[str, list[float]], constant: dict[str, float]) -> bool:
    """Whether the model fails to beat a constant answer."""
    name = skill_name(bounds)
    return bool(bounds[name][0] <= constant[name] + 1e-9)
