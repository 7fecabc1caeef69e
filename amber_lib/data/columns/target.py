"""The column to predict: its task, and the way from the user's labels to numbers and back."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types
from pydantic import BaseModel

from amber_lib.data.columns import cells
from amber_lib.data.columns.column import Column
from amber_lib.data.columns.levels import respellings
from amber_lib.data.columns.table import parse_column
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.metrics.task import Classification, Regression, Task
from amber_lib.settings import Selecting

MAX_CLASSES = 1000
MAX_INFERRED_CLASSES = 50
PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"  # as a text file holds a number; 007 is a code

Label = bool | int | float | str


class Target(BaseModel):
    """The column to predict.

    In classification, class number i stands for the user's label `classes[i]`; the labels are in sorted order. In
    regression, models learn `(value - mean) / scale`.
    """

    name: str
    task_name: Literal["classification", "regression"]
    classes: list[Label] = []
    mean: float = 0.0
    scale: float = 1.0

    @property
    def is_classification(self) -> bool:
        """Whether the target holds classes, and not a quantity."""
        return self.task_name == "classification"

    @property
    def task(self) -> Task:
        """The losses and scores that suit this target."""
        return Classification(len(self.classes)) if self.is_classification else Regression(self.scale)

    def standardised(self, y: np.ndarray, training: np.ndarray) -> tuple["Target", np.ndarray]:
        """This target with the mean and scale of `y[training]`, and all of `y` in those units. Classes stay as is."""
        if self.is_classification:
            return self, y
        mean, scale = float(y[training].mean()), float(y[training].std()) or 1.0
        return self.model_copy(update={"mean": mean, "scale": scale}), (y - mean) / scale

    def class_numbers(self, labels: Sequence[object]) -> np.ndarray:
        """The class number of each of another table's distinct labels, however it is spelled there, or -1 for none."""
        own = [cells.cell_text(label) for label in self.classes]
        others = [cells.cell_text(label) for label in labels]
        if _distinct_in_any_case(own) and _distinct_in_any_case(others):
            own, others = [label.lower() for label in own], [label.lower() for label in others]
        renamed = respellings(others, own)
        return pd.Index(own).get_indexer([renamed.get(label, label) for label in others])

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """A model's outputs, shape (rows, n_outputs), as one prediction a row in the user's labels or units."""
        if self.is_classification:
            return pd.Series(self.classes).to_numpy()[outputs.argmax(-1)]
        return outputs[:, 0].astype(np.float64) * self.scale + self.mean


def read_target(series: pd.Series, settings: Selecting, used: np.ndarray) -> tuple[Target, np.ndarray, int]:
    """Read the target's cells, for the rows under the mask `used`.

    Returns the target; each row's class number or value, which is NaN if the row has no label or is not used; and the
    number of rows without a label.
    """
    name = str(series.name)
    column, y = parse_column(series, settings)
    has_label = np.isfinite(y)
    y[~(has_label & used)] = np.nan
    distinct, class_numbers = np.unique(y[has_label & used], return_inverse=True)
    if len(distinct) < 2:
        found = "only one class" if len(distinct) else "no labels"
        raise UnusableData(f"The target {name!r} has {found}, so there is nothing to predict. Choose another target.")

    if (settings.task or _inferred_task(column, distinct, len(class_numbers))) == "regression":
        if column.kind != "number":
            values = _as_quantity(series, column, settings)
            has_label, y = ~np.isnan(values), np.where(used, values, np.nan)
        return Target(name=name, task_name="regression"), y, int((~has_label).sum())

    if column.unreadable:  # `other` among numbered classes is a class too
        return read_target(series.astype("category"), settings.model_copy(update={"task": "classification"}), used)
    _check_class_count(name, len(distinct), len(class_numbers))
    y[has_label & used] = class_numbers
    classes = _class_labels(series[has_label & used], class_numbers)
    return Target(name=name, task_name="classification", classes=classes), y, int((~has_label).sum())


def _distinct_in_any_case(labels: list[str]) -> bool:
    return len({label.lower() for label in labels}) == len(labels)


def _inferred_task(column: Column, distinct: np.ndarray, n_rows: int) -> str:
    """Classification for text, two values, or few whole numbers; else regression."""
    if column.is_category or len(distinct) == 2:
        return "classification"
    few = len(distinct) <= min(MAX_INFERRED_CLASSES, max(10, n_rows // 5))
    return "classification" if few and (distinct % 1 == 0).all() else "regression"


def _as_quantity(series: pd.Series, inferred: Column, settings: Selecting) -> np.ndarray:
    """The numbers of a regression target that was first read as another kind of column."""
    if inferred.kind == "date":
        raise AmberError(
            f"The target {inferred.name!r} holds dates. Turn it into a number, such as days, or into classes."
        )
    column, values = parse_column(series, settings, "number")
    if column.unreadable:
        raise AmberError(
            f"Regression needs numbers, but the target {column.name!r} holds {quote_names(column.unreadable, 3)}."
        )
    return values


def _check_class_count(name: str, n_classes: int, n_rows: int) -> None:
    if n_classes > min(MAX_CLASSES, max(MAX_INFERRED_CLASSES, n_rows // 2)):
        raise AmberError(
            f"The target {name!r} has {n_classes:,} classes in {n_rows:,} rows; a class needs several rows, "
            f"and {MAX_CLASSES:,} classes is the limit. Choose another target, or the task regression for a quantity."
        )


def _class_labels(series: pd.Series, class_numbers: np.ndarray) -> list[Label]:
    """Each class as the user most often wrote it. Texts that are all numbers or all booleans get that type."""
    spellings = pd.DataFrame({"number": class_numbers, "label": series.to_numpy(object)}).value_counts(sort=False)
    commonest = spellings.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("number")
    labels = commonest.sort_values("number")["label"].infer_objects()
    if types.is_numeric_dtype(labels):
        return list(labels.tolist())
    codes, texts = cells.distinct_texts(labels)
    if set(texts) == {"True", "False"}:
        texts = texts == "True"
    elif texts.str.fullmatch(PLAIN_NUMBER).all():
        texts = pd.to_numeric(texts)
    return list(texts[codes].tolist())
