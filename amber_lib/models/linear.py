"""A ridge or logistic regression. With few rows it is often the best model there is."""

import threading
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Task

ABSENT_LOGIT = -10.0  # of a class that the rows lack
_WARNING_FILTERS = threading.Lock()  # they are the whole process's, so one thread changes them at a time


@dataclass(frozen=True)
class Linear:
    """Predicts `x @ kernel + bias`, where the shapes are (inputs, n_outputs) and (n_outputs,)."""

    kernel: np.ndarray
    bias: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Logits or the standardised target, of shape (rows, n_outputs)."""
        return x @ self.kernel + self.bias


def train_linear(task: Task, rows: Rows, inputs: np.ndarray, ridge: float) -> Linear:
    """Minimise the summed loss plus `ridge / 2` times the squared coefficients."""
    x, weight = rows.x(inputs).astype(np.float64), rows.weight / rows.weight.mean()
    if task.name == "regression":
        fitted = Ridge(ridge).fit(x, rows.y, weight)
        return Linear(fitted.coef_[:, None], np.array([fitted.intercept_]))
    kernel, bias = np.zeros((len(inputs), task.n_outputs)), np.full(task.n_outputs, ABSENT_LOGIT)
    if np.ptp(rows.y) == 0:
        bias[rows.y[0]] = 0
        return Linear(kernel, bias)
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is then judged as it is
        fitted = LogisticRegression(alpha=ridge, tol=1e-3).fit(x, rows.y, weight)
    signs = np.array([-0.5, 0.5]) if len(fitted.classes_) == 2 else 1  # two classes have one logit
    kernel[:, fitted.classes_], bias[fitted.classes_] = fitted.coef_.T * signs, fitted.intercept_ * signs
    return Linear(kernel, bias)
