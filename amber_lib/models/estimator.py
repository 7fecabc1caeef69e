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
from amber_lib.settings.engine import ENGINE, rows_that_fit

MIN_PROBABILITY = 1e-6  # a forest may give exactly zero, which would be an infinite loss


@dataclass(frozen=True)
class Estimator:
    """A scikit-learn estimator as a `Model`, whose methods are described there.

    A classifier's classes are numbers below `n_outputs`. Its training rows may have lacked some of them.
    """

    estimator: Any
    n_outputs: int
    suffix = ".skops"

    def predict(self, x: np.ndarray) -> np.ndarray:
        if not is_classifier(self.estimator):
            return np.reshape(self.estimator.predict(x), (-1, 1))
        logits = np.full((len(x), self.n_outputs), np.log(MIN_PROBABILITY))
        logits[:, self.estimator.classes_] = self._log_probabilities(x)
        return logits

    def save(self, path: Path) -> None:
        import skops.io

        skops.io.dump(self.estimator, path, compression=zipfile.ZIP_DEFLATED, compresslevel=1)

    def _log_probabilities(self, x: np.ndarray) -> np.ndarray:
        """Shape (rows, classes that it knows), from the most informative method that the classifier has."""
        classifier = self.estimator
        if hasattr(classifier, "predict_proba"):
            return np.log(np.maximum(classifier.predict_proba(x), MIN_PROBABILITY))
        if hasattr(classifier, "decision_function"):
            margins = classifier.decision_function(x)
            if margins.ndim == 1:  # two classes: the margin of the second over the first
                margins = np.outer(margins, [0, 1])
            return log_softmax(margins, axis=1)
        return np.log(np.maximum(classifier.predict(x)[:, None] == classifier.classes_, MIN_PROBABILITY))


def check_estimator(estimator: Any, name: str, task: Task) -> None:
    """Refuse a classifier for regression, and the reverse. `name` is how the message begins."""
    if task.name == "classification":
        kind, suits_task = "classifier", is_classifier(estimator)
    else:
        kind, suits_task = "regressor", is_regressor(estimator)
    if not suits_task:
        raise AmberError(f"{name} is not a {kind}, and the task is {task.name}. Choose another.")


def train_estimator(
    estimator: Any, problem: Problem, inputs: np.ndarray, rng: np.random.Generator
) -> Trained[Estimator]:
    """Fit the estimator in place, on as many rows as the memory budget allows.

    It learns from the validation rows too, since it does not stop early on them. Each `random_state` that is None is
    seeded from `rng`. If it takes no sample weights, weighted rows are resampled by their weight.
    """
    rows = (problem.train + problem.validation).head(rows_that_fit(ENGINE.memory.estimator_rows, len(inputs)))
    parameters = estimator.get_params()
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    estimator.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**31))))

    options = {}
    if (rows.weight != 1).any():
        if has_fit_parameter(estimator, "sample_weight"):
            options["sample_weight"] = rows.weight
        else:
            rows = rows[rows.draw(len(rows), rng)]
    x = rows.x(inputs)
    try:
        estimator.fit(x, rows.y, **options)
    except (ValueError, TypeError) as error:  # how scikit-learn refuses a parameter or the data
        raise AmberError(f"The final model {type(estimator).__name__} cannot be fitted: {str(error)[:400]}") from error
    return Trained(Estimator(estimator, problem.task.n_outputs), pd.DataFrame({"epoch": [1]}))
