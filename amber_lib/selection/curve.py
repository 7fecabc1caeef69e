"""The validation curve: a model's validation scores against the number of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from amber_lib.data.rows import Rows
from amber_lib.errors import AmberError
from amber_lib.metrics.standard_error import mean_and_error
from amber_lib.metrics.task import Scores, Task


@dataclass(frozen=True)
class Curve:
    """Validation scores at some feature counts: usually at all, so that position k - 1 is for k features.

    Attributes:
        scores: Each score by its name, of shape (counts,).
        losses: The loss of each validation row, of shape (counts, rows).
        rows: The validation rows, of which only the targets, the weights and the groups are used.
        counts: The counts, rising to that of all the features.
    """

    scores: Scores
    losses: np.ndarray
    rows: Rows
    counts: np.ndarray

    @classmethod
    def at_every_count(cls, scores: Scores, losses: np.ndarray, rows: Rows) -> Curve:
        """A curve for 1, 2, 3, ... features."""
        return cls(scores, losses, rows, np.arange(1, len(losses) + 1))

    @classmethod
    def of_outputs(cls, task: Task, outputs: np.ndarray, rows: Rows, counts: np.ndarray) -> Curve:
        """From a model's outputs at these counts, of shape (counts, rows, n_outputs)."""
        losses = task.row_losses(outputs, rows.y).astype(np.float32)
        return cls(
            task.scores(outputs, rows.y, rows.weight) | task.loss_scores(losses, rows.weight), losses, rows, counts
        )

    @classmethod
    def pooled(cls, folds: Sequence[Curve]) -> Curve:
        """One curve for several folds: the mean of their scores, weighted by their size, and all their rows."""
        scores = {}
        for name in dict.fromkeys(name for fold in folds for name in fold.scores):
            scored = [fold for fold in folds if name in fold.scores]  # a fold with one class has no ROC AUC
            sizes = [fold.rows.weight.sum() for fold in scored]
            scores[name] = np.average([fold.scores[name] for fold in scored], axis=0, weights=sizes)
        rows = sum((fold.rows for fold in folds[1:]), folds[0].rows)
        return cls(scores, np.hstack([fold.losses for fold in folds]), rows, folds[0].counts)

    def frame(self) -> pd.DataFrame:
        """A row per count, with `n_features` and a column `val_NAME` for each score."""
        columns = {f"val_{name}": values for name, values in self.scores.items()}
        return pd.DataFrame({"n_features": self.counts, **columns})

    def skill(self) -> np.ndarray:
        """At each count, a score that is 0 by chance and 1 without errors, and that sees a rare class.

        It is R², or 2 ROC AUC - 1. For more classes it is the mean of the accuracy and the balanced accuracy, rescaled.
        """
        if "r2" in self.scores:
            return self.scores["r2"]
        if "roc_auc" in self.scores:
            return 2 * self.scores["roc_auc"] - 1
        chance = 1 / max(2, len(np.unique(self.rows.y)))
        return ((self.scores["accuracy"] + self.scores["balanced_accuracy"]) / 2 - chance) / (1 - chance)

    def explained_loss(self) -> np.ndarray:
        """At each count, the share of a constant answer's loss that the model saves."""
        if "r2" in self.scores:
            return self.scores["r2"]
        return 1 - self.scores["log_loss"] / max(stats.entropy(np.bincount(self.rows.y, self.rows.weight)), 1e-12)

    def or_better(self, other: Curve) -> Curve:
        """At each count this curve or, if its skill is higher, the `other` at its nearest count that is no larger."""
        at = other.counts.searchsorted(self.counts, "right") - 1
        is_better = other.skill()[at] > self.skill()
        scores = {name: np.where(is_better, other.scores[name][at], values) for name, values in self.scores.items()}
        return replace(self, scores=scores, losses=np.where(is_better[:, None], other.losses[at], self.losses))

    def design_effect(self) -> float:
        """How many rows are worth one independent row: the variance of the mean loss by groups over that by rows."""
        losses, weight = self.losses[self.skill().argmax()].astype(np.float64), self.rows.weight
        by_groups, by_rows = self.rows.mean_and_error(losses)[1], mean_and_error(losses, weight)[1]
        return max(1.0, (by_groups / by_rows) ** 2) if by_rows > 0 else 1.0

    def standard_error(self) -> np.ndarray:
        """The standard error of the accuracy or of R² at each count, times the root of the `design_effect`.

        With w as each row's share of the weight, it is `sqrt(a (1 - a) sum(w²))` for an accuracy a. For R² it is
        1 - R² times the relative standard error of the mean squared error.
        """
        row_share = self.rows.weight / self.rows.weight.sum() * self.design_effect() ** 0.5
        if "accuracy" in self.scores:
            accuracy = self.scores["accuracy"].clip(0, 1)
            return np.sqrt(accuracy * (1 - accuracy) * (row_share @ row_share))
        means = np.maximum(self.losses @ self.rows.weight.astype(np.float32) / self.rows.weight.sum(), 1e-12)
        errors = [
            np.linalg.norm(row_share * (losses / mean - 1)) for losses, mean in zip(self.losses, means, strict=True)
        ]
        return (1 - self.scores["r2"]) * errors

    def at_chance(self, standard_errors: float) -> bool:
        """Whether even the best count leads a constant answer by no more than so many `standard_errors`.

        For classes, the test is whether the true class gets more probability than it does on average. That holds even
        for an overconfident model, whose loss is worse than a constant's.
        """
        rows, losses = self.rows, self.losses[self.skill().argmax()].astype(np.float64)
        if "r2" in self.scores:
            lead, error = rows.mean_and_error(np.square(rows.y - np.average(rows.y, weights=rows.weight)) - losses)
        else:
            label = np.unique(rows.y, return_inverse=True)[1]
            probability, class_weight = np.exp(-losses), np.bincount(label, rows.weight)
            class_means = np.bincount(label, rows.weight * probability) / class_weight
            lead = class_means.mean() - 1 / len(class_means)
            error = mean_and_error(probability - class_means[label], rows.weight / class_weight[label], rows.group)[1]
        return bool(lead <= standard_errors * error)


class CurveRecorder:
    """Builds a `Curve` from the ranker's outputs on the validation `rows`, from all features down to one."""

    def __init__(self, task: Task, rows: Rows, n_features: int) -> None:
        self._task, self._rows, self._n_features = task, rows, n_features
        self._losses = np.empty((n_features, len(rows)), np.float32)
        self._scores: Scores = {}
        self._next_count = n_features

    def add(self, outputs: np.ndarray) -> None:
        """Score the next few counts down, from outputs of shape (counts, rows, n_outputs)."""
        task, rows = self._task, self._rows
        losses = task.row_losses(outputs, rows.y)
        if not np.isfinite(losses).all():
            raise AmberError("Training diverged: the ranker's loss is no longer finite. Try another seed.")
        positions = self._next_count - 1 - np.arange(len(outputs))
        self._losses[positions] = losses
        scores = task.scores(outputs, rows.y, rows.weight) | task.loss_scores(losses, rows.weight)
        for name, values in scores.items():
            self._scores.setdefault(name, np.empty(self._n_features))[positions] = values
        self._next_count -= len(outputs)

    def scores_so_far(self) -> np.ndarray:
        """The accuracy or R² of the counts that are recorded, from all features down."""
        return self._scores[self._task.metric][self._next_count :][::-1]

    def state(self) -> dict[str, np.ndarray]:
        """For a checkpoint: the losses and scores of the counts that are recorded, as views."""
        arrays = {"losses": self._losses, **self._scores}
        return {name: values[self._next_count :] for name, values in arrays.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Put back a `state`."""
        self._next_count = self._n_features - len(state["losses"])
        self._scores = {name: np.empty(self._n_features) for name in state if name != "losses"}
        for name, view in self.state().items():
            view[:] = state[name]

    def curve(self) -> Curve:
        """The curve, once every count is recorded."""
        return Curve.at_every_count(self._scores, self._losses, self._rows)
