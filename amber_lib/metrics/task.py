"""What is predicted, and how a prediction is scored.

Outputs have shape (..., rows, n_outputs): logits, or the standardised target. Leading axes score many models at once.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Scores = dict[str, np.ndarray]
LABELS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "RMSE",
}


@dataclass(frozen=True)
class Classification:
    """Targets are class numbers, from 0."""

    n_outputs: int
    name: Literal["classification"] = "classification"
    metric: str = "accuracy"
    loss: str = "cross_entropy"

    def targets(self, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == np.arange(self.n_outputs)).astype(np.float32)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(_log_softmax(outputs.astype(np.float64))).swapaxes(-1, -2)

    def row_losses(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -_log_softmax(outputs)[..., y, np.arange(len(y))]

    def divergence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The mean rise in loss from `before` to `after`, if `before` is the truth."""
        log_p = _log_softmax(before)
        return (np.exp(log_p) * (log_p - _log_softmax(after))).sum(-2).mean(-1)

    def scores(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Scores:
        """Accuracy, balanced accuracy and, for two classes, ROC AUC."""
        right = outputs.argmax(-1) == y
        class_weight = np.bincount(y, weight, self.n_outputs)
        scores = {
            "accuracy": _mean(right, weight),
            "balanced_accuracy": _mean(right, weight / class_weight[y]),
        }
        if self.n_outputs == 2 and class_weight.all():
            scores["roc_auc"] = roc_auc(outputs[..., 1] - outputs[..., 0], y == 1, weight)
        return scores

    def loss_scores(self, losses: np.ndarray, weight: np.ndarray) -> Scores:
        return {"log_loss": _mean(losses, weight)}


@dataclass(frozen=True)
class Regression:
    """Targets are standardised; `scale` takes an error back to the user's units."""

    scale: float = 1.0
    n_outputs: int = 1
    name: Literal["regression"] = "regression"
    metric: str = "r2"
    loss: str = "squared_error"

    def targets(self, y: np.ndarray) -> np.ndarray:
        return y.reshape(len(y), -1).astype(np.float32)

    def row_losses(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.square(outputs[..., 0] - y)

    def divergence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.square(after - before).mean((-1, -2))

    def scores(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Scores:
        error = _mean(self.row_losses(outputs, y), weight)
        spread = _mean(np.square(y - _mean(y, weight)), weight)
        return {"r2": 1 - error / spread if np.ptp(y) > 0 else np.zeros_like(error)}

    def loss_scores(self, losses: np.ndarray, weight: np.ndarray) -> Scores:
        return {"rmse": self.scale * np.sqrt(_mean(losses, weight))}


Task = Classification | Regression


def format_number(value: float) -> str:
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) >= 10 or 0 < value < 1e-3 else f"{value:z.4f}"


def roc_auc(score: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted ROC AUC along the last axis, where a tie counts half.

    scikit-learn's takes a millisecond a call, and a curve needs one call for every feature count.
    """
    order = score.argsort(-1)
    score = np.take_along_axis(score, order, -1)
    negative = np.where(positive, 0.0, weight)[order]
    through = negative.cumsum(-1)
    first = np.diff(score, prepend=-np.inf) > 0
    last = np.diff(score, append=np.inf) > 0
    below = np.maximum.accumulate(np.where(first, through - negative, 0), -1)
    up_to = np.minimum.accumulate(np.where(last, through, np.inf)[..., ::-1], -1)[..., ::-1]
    wins = (np.where(positive, weight, 0.0)[order] * (below + up_to) / 2).sum(-1)
    return wins / (weight[positive].sum() * weight[~positive].sum())


def _mean(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return values @ weight / weight.sum()


def _log_softmax(outputs: np.ndarray) -> np.ndarray:
    """Shape (..., classes, rows), because NumPy reduces a short last axis slowly."""
    logits = outputs.swapaxes(-1, -2).copy()
    logits -= logits.max(-2, keepdims=True)
    logits -= np.log(np.exp(logits).sum(-2, keepdims=True))
    return logits
