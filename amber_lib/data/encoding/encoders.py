"""The list of encoders, and the plain ones: a value, a level, and a flag for a missing value.

To add an encoding, write a subclass of `Encoder` and list it in `ENCODERS`. Standardising, storing, and grouping the
inputs into features need no change.
"""

import numpy as np

from amber_lib.data.columns.column import CATEGORY_KINDS
from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import Encoder, FittingRows, Input
from amber_lib.data.encoding.calendar import CalendarEncoder
from amber_lib.data.encoding.level_effects import MIN_FLAGGED_ROWS, LevelEffectEncoder, may_be_flagged
from amber_lib.data.encoding.ranks import RankEncoder


class ValueEncoder(Encoder):
    """A number as it is, and a date as seconds since 1970."""

    shows = "value"
    kinds = ("number", "date")
    is_identity = True

    @classmethod
    def name_of(cls, item: Input) -> str:
        return item.column

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        return values


class MissingEncoder(Encoder):
    """1 where the value is missing, and else 0. It joins the other inputs of any column with missing values."""

    shows = "gap"
    kinds = ()

    @classmethod
    def name_of(cls, item: Input) -> str:
        return f"{item.column} is missing"

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        return ~np.isfinite(values)


class LevelEncoder(Encoder):
    """One-hot encoding of a category's common levels. For the others, and for unseen ones, all these inputs are 0."""

    shows = "level"
    kinds = CATEGORY_KINDS

    def __init__(self, inputs: list[Input], table: Table) -> None:
        super().__init__(inputs, table)
        # Each table numbers its levels in its own way. One that it lacks gets -1, which matches no row.
        columns = (table.columns[table.position[item.column]] for item in inputs)
        self._codes = np.array(
            [column.levels.get_indexer([item.level])[0] for column, item in zip(columns, inputs, strict=True)], float
        )

    @classmethod
    def fit(cls, table: Table, columns: list[int], rows: FittingRows) -> list[Input]:
        return [item for j in columns for item in cls._fit_column(table, j, rows.training)]

    @classmethod
    def _fit_column(cls, table: Table, j: int, rows: np.ndarray) -> list[Input]:
        """An input for each level with 3 rows or, among over 64 levels, with a 64th of the rows; and one for gaps."""
        column, counts = table.columns[j], level_counts(table, j, rows)
        least_rows = MIN_FLAGGED_ROWS if np.count_nonzero(counts) > 2 else 1
        kept = np.flatnonzero(may_be_flagged(counts, len(rows)) & (counts >= least_rows))
        if _has_two_levels(counts, len(rows)):
            kept = kept[1:]
        inputs = [Input(column=column.name, shows=cls.shows, level=column.levels[code]) for code in kept]
        if counts.sum() < len(rows) or not inputs:  # every column needs an input, even a constant one
            inputs.append(Input(column=column.name, shows=MissingEncoder.shows))
        return inputs

    @classmethod
    def name_of(cls, item: Input) -> str:
        return f"{item.column}={item.level}"

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        return values == self._codes[which]


ENCODERS: dict[str, type[Encoder]] = {
    encoder.shows: encoder
    for encoder in (ValueEncoder, RankEncoder, CalendarEncoder, LevelEncoder, LevelEffectEncoder, MissingEncoder)
}


def input_name(item: Input) -> str:
    """A name for people, such as `income`, `income is missing` or `plan=basic`."""
    return ENCODERS[item.shows].name_of(item)


def level_counts(table: Table, j: int, rows: np.ndarray) -> np.ndarray:
    """How many of `rows` have each level of the category in column `j`."""
    n_levels = len(table.columns[j].levels)
    codes = np.fmin(table.column(j)[rows], n_levels)  # a missing value is one more level
    return np.bincount(codes.astype(int), minlength=n_levels)[:n_levels]


def reference_level(table: Table, j: int, rows: np.ndarray) -> str | None:
    """The first level of a category with just two and no missing value. Its input would only mirror the other's."""
    counts = level_counts(table, j, rows)
    return str(table.columns[j].levels[np.flatnonzero(counts)[0]]) if _has_two_levels(counts, len(rows)) else None


def _has_two_levels(counts: np.ndarray, n_rows: int) -> bool:
    return bool(np.count_nonzero(counts) == 2 and counts.sum() == n_rows)
