"""A scikit-learn estimator as the final model."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from amber_lib.data.rows import Problem
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Task
from amber_lib.models.net import Trained

CELLS = 100_000_000  # an estimator needs all its rows in memory
LEAST_PROBABILITY = 1e-6  # a forest may give exactly none, which would be an infinite loss


@dataclass(frozen=True)
class Estimator:
    """A `Model`. Its classes are numbers below `n_outputs`, of which training may have missed some."""

    estimator: Any
    n_outputs: int
    suffix = ".skops"

    def predict(self, x: np.ndarray) -> np.ndarray:
        estimator = self.estimator
        if not is_classifier(estimator):
            return np.reshape(estimator.predict(x), (-1, 1))
        if hasattr(estimator, "predict_proba"):
            known = np.log(np.maximum(estimator.predict_proba(x), LEAST_PROBABILITY))
        elif hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(x)
            known = log_softmax(margins if margins.ndim > 1 else np.outer(margins, [0, 1]), axis=1)
        else:
            known = np.log(np.maximum(estimator.predict(x)[:, None] == estimator.classes_, LEAST_PROBABILITY))
        logits = np.full((len(x), self.n_outputs), np.log(LEAST_PROBABILITY))
        logits[:, estimator.classes_] = known
        return logits

    def save(self, path: Path) -> None:
        import skops.io

        skops.io.dump(self.estimator, path, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def is_estimator(model: object) -> bool:
    """Whether this is an object with scikit-learn's interface, and not a class of such objects."""
    return hasattr(model, "get_params") and not isinstance(model, type)


def check_estimator(estimator: Any, name: str, task: Task) -> None:
    kind, fits = ("classifier", is_classifier) if task.name == "classification" else ("regressor", is_regressor)
    if not fits(estimator):
        raise AmberError(f"{name} is not a {kind}, and the task is {task.name}. Choose another.")


def train_estimator(
    estimator: Any, problem: Problem, inputs: np.ndarray, rng: np.random.Generator
) -> Trained[Estimator]:
    """On the validation rows too, since it does not stop early on them."""
    rows = (problem.train + problem.validation).head(CELLS // len(inputs))
    unseeded = [
        name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**31))))
    weights = {}
    if (rows.weight != 1).any():
        if has_fit_parameter(estimator, "sample_weight"):
            weights = {"sample_weight": rows.weight}
        else:
            rows = rows[rows.draw(len(rows), rng)]
    estimator.fit(rows.x(inputs), rows.y, **weights)
    return Trained(Estimator(estimator, problem.task.n_outputs), pd.DataFrame({"epoch": [1]}))
