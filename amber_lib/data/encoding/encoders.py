"""The encoders, each of which makes one sort of model input from the columns of some kinds.

To add an encoding, write a subclass of `Encoder` and list it in `ENCODERS`. Standardising, storing, and grouping the
inputs into features need no change.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from amber_lib.data.columns.column import CATEGORY_KINDS, Kind
from amber_lib.data.columns.table import Table

MAX_LEVELS = 64
MIN_LEVEL_ROWS = 3


class Input(BaseModel):
    """One model input, as it is stored. Its value is `clip((raw - origin) * gain + shift)`, or 0 if raw is missing.

    The encoder named by `shows` computes raw from the `column`. It keeps what it has learned here: in `level`, or in
    further fields of its own.
    """

    model_config = ConfigDict(extra="allow")

    column: str
    shows: str = "value"
    level: str | None = None
    origin: float = 0.0
    gain: float = 0.0
    shift: float = 0.0

    @property
    def name(self) -> str:
        """A name for people, such as `income`, `income is missing` or `plan=basic`."""
        return ENCODERS[self.shows].name_of(self)


class ColumnInputs(NamedTuple):
    """The inputs that an encoder chose for a column and, for a category of two levels, the level that needs none."""

    inputs: list[Input]
    reference_level: str | None = None


class Encoder(ABC):
    """Chooses a column's inputs from the training rows (`fit`), and computes their raw values (`encode`).

    One instance serves all the inputs of its sort in a table, so that a wide table is encoded in a few array calls.
    """

    shows: ClassVar[str]  # its name in the stored inputs
    kinds: ClassVar[tuple[Kind, ...]]  # the kinds of column that it is fitted to
    is_identity: ClassVar[bool] = False  # whether raw is the value itself, which lets a sparse table stay sparse

    def __init__(self, inputs: list[Input], table: Table) -> None:
        """Prepare to compute these `inputs` from `table`, which may be new data."""
        self.inputs = inputs

    @classmethod
    def fit(cls, table: Table, j: int, rows: np.ndarray) -> ColumnInputs:
        """The inputs for column `j`, not yet standardised, given the training `rows`. By default there is one."""
        return ColumnInputs([Input(column=table.columns[j].name, shows=cls.shows)])

    @classmethod
    def name_of(cls, item: Input) -> str:
        """A name for one of its inputs."""
        return f"{item.column} ({cls.shows})"

    @abstractmethod
    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The raw values of the inputs at the positions `which` in `self.inputs`.

        `values` holds the column of each of them. It and the result have shape (rows, len(which)).
        """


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
    """One-hot encoding of a category's commonest levels. Rare and unseen levels are pooled: all their inputs are 0."""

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
    def fit(cls, table: Table, j: int, rows: np.ndarray) -> ColumnInputs:
        """An input for each of the 64 commonest levels with at least 3 training rows, and one for missing values."""
        column, codes = table.columns[j], table.column(j)[rows]
        counts = np.bincount(codes[~np.isnan(codes)].astype(int))
        commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
        least_rows = MIN_LEVEL_ROWS if len(counts) > 2 else 1
        kept = np.sort(commonest[counts[commonest] >= least_rows])

        reference_level = None
        if len(kept) == 2 and counts[kept].sum() == len(rows):  # a second input would only mirror the first
            reference_level, kept = column.levels[kept[0]], kept[1:]
        inputs = [Input(column=column.name, shows=cls.shows, level=column.levels[code]) for code in kept]
        if np.isnan(codes).any() or not inputs:  # every column needs an input, even a constant one
            inputs += MissingEncoder.fit(table, j, rows).inputs
        return ColumnInputs(inputs, reference_level)

    @classmethod
    def name_of(cls, item: Input) -> str:
        return f"{item.column}={item.level}"

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        return values == self._codes[which]


ENCODERS: dict[str, type[Encoder]] = {
    encoder.shows: encoder for encoder in (ValueEncoder, LevelEncoder, MissingEncoder)
}
