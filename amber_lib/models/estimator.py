"""A scikit-learn estimator as the final model."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import log_softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.rows import Problem
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Task
from amber_lib.models.estimator_inputs import LaidOutColumn, as_laid_out, layouts
from amber_lib.models.net import Stored, Trained
from amber_lib.settings.engine import ENGINE, rows_that_fit

MIN_PROBABILITY = 1e-6  # a forest may give exactly zero, which would be an infinite loss


class Interface(BaseModel):
    """How an estimator gets its inputs, and the `mean` and the `scale` that standardise its predictions of a quantity.

    The defaults are those of format 2, whose estimators take encoded inputs and give the standardised target.
    """

    layout: list[LaidOutColumn] = []
    mean: float = 0.0
    scale: float = 1.0
    suffix: ClassVar[str] = ".interface.json"

    def save(self, path: Path) -> None:
        """Write it as JSON."""
        path.write_text(self.model_dump_json(), "utf-8")


@dataclass(frozen=True)
class Estimator:
    """A scikit-learn estimator as a `Model`, whose methods are described there.

    A classifier's classes are numbers below `n_outputs`. Its training rows may have lacked some of them.
    """

    estimator: Any
    n_outputs: int
    interface: Interface = field(default_factory=Interface)
    suffix = ".skops"

    @property
    def parts(self) -> list[Stored]:
        return [self, self.interface]

    def predict(self, x: np.ndarray) -> np.ndarray:
        x = as_laid_out(x, self.interface.layout)
        if not is_classifier(self.estimator):
            return (np.reshape(self.estimator.predict(x), (-1, 1)) - self.interface.mean) / self.interface.scale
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
    estimator: Any, problem: Problem, metadata: DatasetMetadata, inputs: np.ndarray, rng: np.random.Generator
) -> Trained[Estimator]:
    """Fit the estimator on as many rows as the memory budget allows, with the target in the user's units.

    It gets categories and missing values as they are, unless it fails on them.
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
    target, x = metadata.target, rows.x(inputs)
    y = rows.y if target.is_classification else target.decode(rows.y[:, None])
    for layout in layouts(metadata.encoding, inputs):
        try:
            fitted = clone(estimator).fit(as_laid_out(x, layout), y, **options)
            break
        except Exception as error:  # each library refuses data in its own way
            if layout:
                continue
            if not isinstance(error, ValueError | TypeError):
                raise
            name = type(estimator).__name__
            raise AmberError(f"The final model {name} cannot be fitted: {str(error)[:400]}") from error
    interface = Interface(layout=layout, mean=target.mean, scale=target.scale)
    return Trained(Estimator(fitted, problem.task.n_outputs, interface), pd.DataFrame({"epoch": [1]}))
