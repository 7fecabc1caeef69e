"""A final model that takes the user's raw columns."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from amber_lib.artifacts import read_json
from amber_lib.data.encoding import Encoding
from amber_lib.data.table import OPEN, Names, Table, check_unique, parse_table
from amber_lib.data.target import Target
from amber_lib.errors import AmberError, listed
from amber_lib.settings import Spelling

MODEL, SCHEMA = "model", "schema.json"


class Schema(BaseModel):
    """How to read the selected columns of new data, and how to spell a prediction."""

    target: Target
    encoding: Encoding
    spelling: Spelling

    def pick(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The selected columns, best first, matched by name."""
        names = Names(frame.columns.astype(str))
        found = {column: names.get(column) for column in self.encoding.kinds}
        if missing := [column for column, name in found.items() if name is None]:
            raise AmberError(f"The data lacks the selected columns {listed(missing, 30)}. Add them.")
        check_unique(name for name in frame.columns if name in found)
        return frame.rename(columns=str)[list(found.values())].set_axis(list(found), axis=1)

    def parse(self, picked: pd.DataFrame, spelling: Spelling = OPEN, usual: Spelling | None = None) -> Table:
        table = parse_table(picked, spelling, self.encoding.kinds, usual or self.spelling)
        _refuse_text(table, (j for j, column in enumerate(table.columns) if len(column.strays) > 1))
        return table


def _refuse_text(table: Table, suspects: Iterable[int]) -> None:
    for j in suspects:
        column = table.columns[j]
        if len(table) >= 10 and np.isnan(table.column(j)).all():
            raise AmberError(
                f"Column {column.name!r} should hold {column.kind}s, but holds {listed(column.strays, 3)}."
            )


class Predictor:
    """Opens a `model/` directory."""

    def __init__(self, directory: Path) -> None:
        from amber_lib.models import stored  # loads TensorFlow, which picking columns does without

        self.schema = Schema.model_validate(read_json(directory / SCHEMA))
        self._model = stored.load(directory, MODEL, self.schema.target.task.n_outputs)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """A label, or a value in the target's units, for each row. Other columns than the selected ones are ignored."""
        if not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame(
                frame, columns=None if isinstance(frame, dict | list) else list(self.schema.encoding.kinds)
            )
        return self.predict_table(self.schema.parse(self.schema.pick(frame)))

    def predict_table(self, table: Table) -> np.ndarray:
        encoding = self.schema.encoding
        x = encoding.source(table)(np.arange(len(table)), np.arange(len(encoding.inputs)))
        return self.schema.target.decode(self._model.predict(x))


def _load_pyfunc(path: str) -> Any:
    """What `mlflow.pyfunc.load_model` calls."""
    return Predictor(Path(path))
