"""The validation curve: the ranker's validation scores at every feature count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amber_lib.data.rows import Rows
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Scores, Task


@dataclass(frozen=True)
class Curve:
    """Validation scores by count. Position k - 1 along the axis of the counts is for k features.

    Attributes:
        scores: Each score by its name, of shape (counts,).
        losses: The loss of each validation row, of shape (counts, rows).
        weight: The weight of each validation row.
    """

    scores: Scores
    losses: np.ndarray
    weight: np.ndarray

    def frame(self) -> pd.DataFrame:
        """A row per count, with `n_features` and a column `val_NAME` for each score."""
        columns = {f"val_{name}": values for name, values in self.scores.items()}
        return pd.DataFrame({"n_features": np.arange(1, len(self.losses) + 1), **columns})

    def standard_error(self) -> np.ndarray:
        """The standard error of the accuracy or of R² at each count, with the rows taken as independent.

        With w as each row's share of the weight, it is `sqrt(a (1 - a) sum(w²))` for an accuracy a. For R² it is
        1 - R² times the relative standard error of the mean squared error.
        """
        row_share = self.weight / self.weight.sum()
        if "accuracy" in self.scores:
            accuracy = self.scores["accuracy"].clip(0, 1)
            return np.sqrt(accuracy * (1 - accuracy) * (row_share @ row_share))
        relative_errors = [
            np.linalg.norm(row_share * (losses / max(losses @ row_share, 1e-12) - 1)) for losses in self.losses
        ]
        return (1 - self.scores["r2"]) * relative_errors

    @classmethod
    def pooled(cls, folds: Sequence["Curve"]) -> "Curve":
        """One curve for several folds: the mean of their scores, weighted by their size, and all their rows."""
        scores = {}
        for name in dict.fromkeys(name for fold in folds for name in fold.scores):
            scored = [fold for fold in folds if name in fold.scores]  # a fold with one class has no ROC AUC
            sizes = [fold.weight.sum() for fold in scored]
            scores[name] = np.average([fold.scores[name] for fold in scored], axis=0, weights=sizes)
        return cls(scores, np.hstack([fold.losses for fold in folds]), np.concatenate([fold.weight for fold in folds]))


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
        return Curve(self._scores, self._losses, self._rows.weight)
