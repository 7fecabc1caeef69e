"""A final model that takes the user's raw columns. Logged MLflow models name this module."""

from typing import Any

import numpy as np
import pandas as pd

from amber_lib.artifacts.models import ModelDirectory
from amber_lib.data.columns.table import Table
from amber_lib.data.columns.target import Target
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Classification
from amber_lib.models.trust import Trust

PREDICTION = "prediction"


class Predictor:
    """The final model of a `model/` directory, with its `schema`. A Keras model loads TensorFlow."""

    def __init__(self, directory: ModelDirectory, trust: Trust) -> None:
        self.schema = directory.read_schema()
        self._model = directory.read_model(None, self.schema.target.task.n_outputs, trust)

    def outputs(self, table: Table) -> np.ndarray:
        """Logits or the standardised target, with shape (rows, outputs), for a table that `NewData` parsed."""
        encoding = self.schema.encoding
        return self._model.predict(encoding.source(table)(np.arange(len(table)), np.arange(len(encoding.inputs))))

    def predict(self, table: Table, *, probabilities: bool = False, threshold: float | None = None) -> pd.DataFrame:
        """The column `prediction`, in the user's labels or units, and if wanted `probability_LABEL` for each class.

        With a `threshold`, the second of two classes is predicted where its probability is at least that.
        """
        target, outputs = self.schema.target, self.outputs(table)
        check_options(target, probabilities=probabilities, threshold=threshold)
        columns = {PREDICTION: target.decode(outputs)}
        if probabilities or threshold is not None:
            shares = Classification(len(target.classes)).probabilities(outputs)
        if threshold is not None:
            columns[PREDICTION] = pd.Series(target.classes).to_numpy()[(shares[:, 1] >= threshold).astype(int)]
        if probabilities:
            columns |= {f"probability_{label}": share for label, share in zip(target.classes, shares.T, strict=True)}
        return pd.DataFrame(columns)


def check_options(target: Target, *, probabilities: bool, threshold: float | None) -> None:
    """Refuse the options of `Predictor.predict` that do not fit the target."""
    if target.task_name == "regression" and (probabilities or threshold is not None):
        raise AmberError(f"The target {target.name!r} is a quantity, so it has no probabilities and no threshold.")
    if threshold is not None and len(target.classes) != 2:
        raise AmberError(
            f"A threshold needs two classes, and {target.name!r} has {len(target.classes)}. Ask for probabilities."
        )
    if threshold is not None and not 0 <= threshold <= 1:
        raise AmberError(f"The threshold is a probability, from 0 to 1, and {threshold:g} is not.")


def _load_pyfunc(path: str) -> Any:
    """What `mlflow.pyfunc.load_model` calls."""
    from amber_lib.tracking.pyfunc import PyfuncModel

    return PyfuncModel(Predictor(ModelDirectory(path), Trust.of()))
