"""The column to predict: its task, and the way from the user's labels to numbers and back."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types
from pydantic import BaseModel

from amber_lib.data.columns import cells
from amber_lib.data.columns.levels import respellings
from amber_lib.data.columns.table import Column, parse_table
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.metrics.task import Classification, Regression, Task
from amber_lib.settings import Selecting

MAX_CLASSES = 1000
MAX_INFERRED_CLASSES = 50


class Target(BaseModel):
    """`classes` holds the user's labels in sorted order; `mean` and `scale` standardise a regression target."""

    name: str
    task_name: Literal["classification", "regression"]
    classes: list[bool | int | float | str] = []
    mean: float = 0.0
    scale: float = 1.0

    @property
    def task(self) -> Task:
        return Classification(len(self.classes)) if self.task_name == "classification" else Regression(self.scale)

    def numbers_of(self, labels: Sequence[object]) -> np.ndarray:
        """The class number of each of another table's labels, however it is spelled there; -1 if there is none."""
        own, others = ([cells.cell_text(label) for label in side] for side in (self.classes, labels))
        if len({label.lower() for label in own}) == len(own) and len({label.lower() for label in others}) == len(
            others
        ):
            own, others = [label.lower() for label in own], [label.lower() for label in others]
        renamed = respellings(others, own)
        return pd.Index(own).get_indexer([renamed.get(label, label) for label in others])

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """A model's outputs as the user's labels, or in the user's units."""
        if self.task_name == "classification":
            return pd.Series(self.classes).to_numpy()[outputs.argmax(-1)]
        return outputs[:, 0].astype(np.float64) * self.scale + self.mean


def read_target(series: pd.Series, settings: Selecting, used: np.ndarray) -> tuple[Target, np.ndarray]:
    """The target, and each row's class number or raw value: NaN where a row has no label or is not `used`."""
    name = str(series.name)
    table = parse_table(series.to_frame(name), settings)
    column, y = table.columns[0], table.column(0)
    y[~np.isfinite(y) | ~used] = np.nan
    distinct, numbers = np.unique(y[~np.isnan(y)], return_inverse=True)
    if len(distinct) < 2:
        found = "only one class" if len(distinct) else "no labels"
        raise UnusableData(f"The target {name!r} has {found}, so there is nothing to predict. Choose another target.")
    if (settings.task or _inferred_task(column, distinct, len(numbers))) == "regression":
        if column.kind == "date":
            raise AmberError(f"The target {name!r} holds dates. Turn it into a number, such as days, or into classes.")
        if column.kind != "number":
            table = parse_table(series.to_frame(name), settings, {name: "number"})
            y = np.where(used, table.column(0), np.nan)
            if unreadable := table.columns[0].unreadable:
                raise AmberError(
                    f"Regression needs numbers, but the target {name!r} holds {quote_names(unreadable, 3)}."
                )
        return Target(name=name, task_name="regression"), y

    if column.unreadable:  # `other` among numbered classes is a class too
        return read_target(series.astype("category"), settings.model_copy(update={"task": "classification"}), used)
    if len(distinct) > min(MAX_CLASSES, max(MAX_INFERRED_CLASSES, len(numbers) // 2)):
        raise AmberError(
            f"The target {name!r} has {len(distinct):,} classes in {len(numbers):,} rows; a class needs several rows, "
            f"and {MAX_CLASSES:,} classes is the limit. Choose another target, or the task regression for a quantity."
        )
    labelled = ~np.isnan(y)
    y[labelled] = numbers
    return Target(name=name, task_name="classification", classes=_labels(series[labelled], numbers)), y


def _inferred_task(column: Column, distinct: np.ndarray, n_rows: int) -> str:
    if column.kind in ("category", "code") or len(distinct) == 2:
        return "classification"
    few = len(distinct) <= min(MAX_INFERRED_CLASSES, max(10, n_rows // 5))
    return "classification" if few and (distinct % 1 == 0).all() else "regression"


def _labels(series: pd.Series, numbers: np.ndarray) -> list[bool | int | float | str]:
    """Each class as the user most often wrote it."""
    spellings = pd.DataFrame({"number": numbers, "label": series.to_numpy(object)}).value_counts(sort=False)
    commonest = spellings.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("number")
    labels = commonest.sort_values("number")["label"].infer_objects()
    if types.is_numeric_dtype(labels):
        return list(labels.tolist())
    codes, texts = cells.distinct_texts(labels)
    if set(texts) == {"True", "False"}:
        return list((texts == "True")[codes].tolist())
    plain = texts.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all()  # as a text file holds numbers; 007 is a code
    return list((pd.to_numeric(texts) if plain else texts)[codes].tolist())
