"""The column to predict: its task, and the way from the user's labels to numbers and back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types
from pydantic import BaseModel

from amber_lib.data.columns import apart, cells
from amber_lib.data.columns.column import Column
from amber_lib.data.columns.levels import respellings
from amber_lib.data.columns.table import ColumnNames, parse_column
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.metrics.task import Classification, Regression, Task
from amber_lib.settings import Selecting

MAX_CLASSES = 1000
ALWAYS_CLASSES, MAX_INFERRED_CLASSES = 10, 50  # distinct whole numbers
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

    def standardised(self, y: np.ndarray, training: np.ndarray) -> tuple[Target, np.ndarray]:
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


def read_target(
    series: pd.Series, settings: Selecting, used: np.ndarray, is_ordered: Callable[[np.ndarray], bool]
) -> tuple[Target, np.ndarray, list[str]]:
    """Read the target's cells, for the rows under the mask `used`. `is_ordered` judges a target of whole numbers.

    Returns the target; each row's class number or value, which is NaN if the row has no label or is not used; and
    notes on the rows without a label.
    """
    name = str(series.name)
    column, y = parse_column(series, settings)
    if settings.task == "regression" and column.kind != "number":
        column, y = _as_quantity(series, column, settings)
    notes = _remove_missing_codes(column, y, settings) if column.kind == "number" else []
    has_label = np.isfinite(y)
    if n_unlabelled := (~has_label).sum():
        notes.insert(0, f"Rows without a label, left out: {n_unlabelled:,}.")
    y[~(has_label & used)] = np.nan
    distinct, class_numbers = np.unique(y[has_label & used], return_inverse=True)
    if len(distinct) < 2:
        found = "only one class" if len(distinct) else "no labels"
        raise UnusableData(f"The target {name!r} has {found}, so there is nothing to predict. Choose another target.")

    if (settings.task or _inferred_task(column, y, distinct, is_ordered)) == "regression":
        if column.kind == "date":
            raise _dates_refusal(name)
        if wild := apart.wild_values(y):
            y[np.isin(y, wild)] = np.nan
            notes.append(f"Rows with a wild value of {name!r}, far beyond all others, left out: {apart.as_text(wild)}.")
        return Target(name=name, task_name="regression"), y, notes

    if column.unreadable:  # `other` among numbered classes is a class too
        as_classes = settings.model_copy(update={"task": "classification"})
        return read_target(series.astype("category"), as_classes, used, is_ordered)
    _check_class_count(name, len(distinct), len(class_numbers))
    y[has_label & used] = class_numbers
    classes = _class_labels(series[has_label & used], class_numbers)
    return Target(name=name, task_name="classification", classes=classes), y, notes


def _remove_missing_codes(column: Column, y: np.ndarray, settings: Selecting) -> list[str]:
    """Set the codes for missing in `y` to NaN. Returns a note on those that the user did not name."""
    y[np.isin(y, apart.named_codes(settings.missing))] = np.nan
    codes = apart.missing_codes(y)
    if not codes:
        return []
    y[np.isin(y, codes)] = np.nan
    return [
        f"{apart.as_text(codes)} stands apart in the target {column.name!r}, and is read as a missing value. "
        "If it is a true label, add --categorical for the target."
    ]


def _distinct_in_any_case(labels: list[str]) -> bool:
    return len({label.lower() for label in labels}) == len(labels)


def _inferred_task(
    column: Column, y: np.ndarray, distinct: np.ndarray, is_ordered: Callable[[np.ndarray], bool]
) -> str:
    """Classification for text, two values, few whole numbers, or some more that have no order; else regression."""
    if column.is_category or len(distinct) == 2:
        return "classification"
    if (distinct % 1 != 0).any():
        return "regression"
    if len(distinct) <= ALWAYS_CLASSES:
        return "classification"
    may_be_classes = len(distinct) <= min(MAX_INFERRED_CLASSES, int(np.isfinite(y).sum()) // 5)
    return "classification" if may_be_classes and not is_ordered(y) else "regression"


def _as_quantity(series: pd.Series, inferred: Column, settings: Selecting) -> tuple[Column, np.ndarray]:
    """A regression target that was first read as another kind of column, as numbers."""
    if inferred.kind == "date":
        raise _dates_refusal(inferred.name)
    column, values = parse_column(series, settings, "number")
    if column.unreadable:
        raise AmberError(
            f"Regression needs numbers, but the target {column.name!r} holds {quote_names(column.unreadable, 3)}."
        )
    if any(map(ColumnNames([column.name]).get, settings.categorical)):  # every value is then a true label
        column = replace(column, kind="category")
    return column, values


def _dates_refusal(name: str) -> AmberError:
    return AmberError(f"The target {name!r} holds dates. Turn it into a number, such as days, or into classes.")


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
