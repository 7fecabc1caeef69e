"""Validation scores at every feature count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amber_lib.data.rows import Rows
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Scores, Task


@dataclass(frozen=True)
class Curve:
    """Position k - 1 of each array is for k features. `losses` has a column per validation row."""

    scores: Scores
    losses: np.ndarray
    weight: np.ndarray

    def frame(self) -> pd.DataFrame:
        columns = {f"val_{name}": values for name, values in self.scores.items()}
        return pd.DataFrame({"n_features": np.arange(1, len(self.losses) + 1), **columns})

    def standard_error(self) -> np.ndarray:
        """Of the accuracy or of R2, from the rows."""
        share = self.weight / self.weight.sum()
        if "accuracy" in self.scores:
            right = self.scores["accuracy"].clip(0, 1)
            return np.sqrt(right * (1 - right) * (share @ share))
        relative = [np.linalg.norm(share * (row / max(row @ share, 1e-12) - 1)) for row in self.losses]
        return (1 - self.scores["r2"]) * relative

    @classmethod
    def pooled(cls, folds: Sequence["Curve"]) -> "Curve":
        """The mean curve of several folds, with all their rows."""
        sizes = np.array([fold.weight.sum() for fold in folds])
        scores = {}
        for name in dict.fromkeys(name for fold in folds for name in fold.scores):
            has = [name in fold.scores for fold in folds]  # ROC AUC needs both classes
            scores[name] = np.average([fold.scores[name] for fold in folds if name in fold.scores], 0, sizes[has])
        return cls(scores, np.hstack([fold.losses for fold in folds]), np.concatenate([fold.weight for fold in folds]))


class CurveRecorder:
    """Scores a ranker's validation outputs as they come, from all features down to one."""

    def __init__(self, task: Task, rows: Rows, n_features: int) -> None:
        self.task, self.rows = task, rows
        self._losses = np.empty((n_features, len(rows)), np.float32)
        self._scores: Scores = {}
        self._count = n_features

    def add(self, outputs: np.ndarray) -> None:
        """`outputs` has shape (counts, rows, n_outputs), for the next counts down."""
        task, rows = self.task, self.rows
        at = self._count - 1 - np.arange(len(outputs))
        self._losses[at] = losses = task.row_losses(outputs, rows.y)
        if not np.isfinite(losses).all():
            raise AmberError("Training diverged: the ranker's loss is no longer finite. Try another seed.")
        for name, values in (task.scores(outputs, rows.y, rows.weight) | task.loss_scores(losses, rows.weight)).items():
            self._scores.setdefault(name, np.empty(len(self._losses)))[at] = values
        self._count -= len(outputs)

    def scores_so_far(self) -> np.ndarray:
        """The accuracy or R2, from all features down."""
        return self._scores[self.task.metric][self._count :][::-1]

    def state(self) -> dict[str, np.ndarray]:
        return {name: values[self._count :] for name, values in {"losses": self._losses, **self._scores}.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._count = len(self._losses) - len(state["losses"])
        self._scores = {name: np.empty(len(self._losses)) for name in state if name != "losses"}
        for name, values in self.state().items():
            values[:] = state[name]

    def curve(self) -> Curve:
        return Curve(self._scores, self._losses, self.rows.weight)
