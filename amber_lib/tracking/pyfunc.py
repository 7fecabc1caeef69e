"""The final model as MLflow calls it, in a Python program or behind `mlflow models serve`."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from amber_lib.data.new_data.reader import NewData
from amber_lib.errors import AmberError
from amber_lib.predictor import Predictor

logger = logging.getLogger(__name__)
LIKELIER_CLASS = 0.5  # the default threshold, since an MLflow parameter cannot be left empty


class RefusedInput(MlflowException, AmberError):
    """MLflow's server passes the message on to its client only for an MlflowException."""


class PyfuncModel:
    """Reads, checks and scores a table as `amber apply --predict` does."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> np.ndarray | pd.DataFrame:
        """An array of predictions or, with the parameter `probabilities`, a DataFrame that has them too."""
        schema, params = self._predictor.schema, params or {}
        probabilities, threshold = params.get("probabilities", False), params.get("threshold", LIKELIER_CLASS)
        if not isinstance(data, pd.DataFrame):  # a model of release 0.2 has no signature that would convert it
            data = pd.DataFrame(data, columns=None if isinstance(data, dict | list) else list(schema.encoding.kinds))
        try:
            picked, new_data = schema.selected_columns(data), NewData(schema)
            for name in picked.columns[picked.dtypes == "object"]:
                picked[name] = picked[name].convert_dtypes()  # MLflow leaves numbers beside pd.NA as objects
            table = new_data.parse(picked)
            notes = new_data.check(force=params.get("force", False), override="set the parameter `force`")
            result = self._predictor.predict(
                table, probabilities=probabilities, threshold=None if threshold == LIKELIER_CLASS else threshold
            )
        except AmberError as error:
            raise RefusedInput.invalid_parameter_value(str(error)) from error
        for note in notes:
            logger.warning("%s", note)
        return result.set_axis(data.index) if probabilities else result.iloc[:, 0].to_numpy()
