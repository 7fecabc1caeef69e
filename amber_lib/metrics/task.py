"""The two tasks, classification and regression, with their losses and scores.

`outputs` have shape (..., rows, n_outputs), and hold logits or the standardised target. Leading axes score many models
at once, and a score has their shape. `y` and `weight` have shape (rows,).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Scores = dict[str, np.ndarray]
# Each score's name as people read it.
LABELS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "mean absolute error",
}


@dataclass(frozen=True)
class Classification:
    """A task whose `y` holds class numbers from 0, with one logit for each class. `metric` is its plainest score."""

    n_outputs: int
    name: Literal["classification"] = "classification"
    metric: str = "accuracy"
    loss: str = "cross_entropy"

    def targets(self, y: np.ndarray) -> np.ndarray:
        """The one-hot targets, as float32 of shape (rows, classes)."""
        return (y[:, None] == np.arange(self.n_outputs)).astype(np.float32)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """The softmax of the outputs, as float64 of the same shape."""
        return np.exp(_log_softmax(outputs.astype(np.float64))).swapaxes(-1, -2)

    def row_losses(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The cross-entropy `-log p(y)` of each row, shape (..., rows)."""
        return -_log_softmax(outputs)[..., y, np.arange(len(y))]

    def divergence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The mean over rows of the Kullback-Leibler divergence `sum_c p_c * log(p_c / q_c)` between two outputs.

        p comes from `before` and q from `after`. It is the rise in loss to expect if `before` is right.
        """
        log_p = _log_softmax(before)
        return (np.exp(log_p) * (log_p - _log_softmax(after))).sum(-2).mean(-1)

    def scores(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Scores:
        """Accuracy, balanced accuracy and, for two classes, ROC AUC."""
        right = outputs.argmax(-1) == y
        class_weight = np.bincount(y, weight, self.n_outputs)
        scores = {
            "accuracy": _weighted_mean(right, weight),
            "balanced_accuracy": _weighted_mean(right, weight / class_weight[y]),
        }
        if self.n_outputs == 2 and class_weight.all():
            scores["roc_auc"] = roc_auc(outputs[..., 1] - outputs[..., 0], y == 1, weight)
        return scores

    def loss_scores(self, losses: np.ndarray, weight: np.ndarray) -> Scores:
        """The log loss: the weighted mean of `row_losses`."""
        return {"log_loss": _weighted_mean(losses, weight)}


@dataclass(frozen=True)
class Regression:
    """A task whose `y` is a standardised quantity. `scale` takes an error back to the user's units."""

    scale: float = 1.0
    n_outputs: int = 1
    name: Literal["regression"] = "regression"
    metric: str = "r2"
    loss: str = "squared_error"

    def targets(self, y: np.ndarray) -> np.ndarray:
        """The targets, as float32 of shape (rows, n_outputs)."""
        return y.reshape(len(y), -1).astype(np.float32)

    def row_losses(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The squared error of each row, shape (..., rows)."""
        return np.square(outputs[..., 0] - y)

    def divergence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The mean squared difference of two outputs. It is the rise in loss to expect if `before` is right."""
        return np.square(after - before).mean((-1, -2))

    def scores(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Scores:
        """R², which is `1 - mean squared error / variance of y`, or 0 for a constant `y`."""
        error = _weighted_mean(self.row_losses(outputs, y), weight)
        variance = _weighted_mean(np.square(y - _weighted_mean(y, weight)), weight)
        return {"r2": 1 - error / variance if np.ptp(y) > 0 else np.zeros_like(error)}

    def loss_scores(self, losses: np.ndarray, weight: np.ndarray) -> Scores:
        """The root mean squared error in the user's units, from `row_losses`."""
        return {"rmse": self.scale * np.sqrt(_weighted_mean(losses, weight))}


Task = Classification | Regression


def format_number(value: float) -> str:
    """A score for display: four decimals, four significant digits if it is large or tiny, and whole from 1,000."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if abs(value) >= 10 or 0 < value < 1e-3:
        return f"{value:.4g}"
    return f"{value:z.4f}"


def roc_auc(score: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weighted chance that a positive row scores above a negative one, where a tie counts half.

    `score` has shape (..., rows); the mask `positive` and `weight` have shape (rows,). scikit-learn's function takes
    a millisecond a call, and a curve would need one call for every feature count.
    """
    order = score.argsort(-1)
    score = np.take_along_axis(score, order, -1)
    negative = np.where(positive, 0.0, weight)[order]
    cumulative = negative.cumsum(-1)
    starts_tie = np.diff(score, prepend=-np.inf) > 0
    ends_tie = np.diff(score, append=np.inf) > 0
    # For each row, the weight of the negative rows with a lower score, and with a lower or equal one.
    below = np.maximum.accumulate(np.where(starts_tie, cumulative - negative, 0), -1)
    up_to = np.minimum.accumulate(np.where(ends_tie, cumulative, np.inf)[..., ::-1], -1)[..., ::-1]
    wins = (np.where(positive, weight, 0.0)[order] * (below + up_to) / 2).sum(-1)
    return wins / (weight[positive].sum() * weight[~positive].sum())


def _weighted_mean(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return values @ weight / weight.sum()


def _log_softmax(outputs: np.ndarray) -> np.ndarray:
    """Log probabilities, transposed to shape (..., classes, rows) because NumPy reduces a short last axis slowly."""
    logits = outputs.swapaxes(-1, -2).copy()
    logits -= logits.max(-2, keepdims=True)
    logits -= np.log(np.exp(logits).sum(-2, keepdims=True))
    return logits
