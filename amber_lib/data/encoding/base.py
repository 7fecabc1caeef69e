"""What an encoder is: it chooses one sort of model input from the training rows, and computes it for any table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from amber_lib.data.columns.column import Kind
from amber_lib.data.columns.table import Table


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

    def with_learned(self, **fields: Any) -> Input:
        """A copy with further fields, which its encoder needs."""
        return self.model_copy(update=fields)

    def learned(self, field: str) -> Any:
        """One of its encoder's own fields."""
        return (self.model_extra or {})[field]


@dataclass(frozen=True)
class FittingRows:
    """The training and validation rows, to which an encoding is fitted. Each array has one entry for each.

    Attributes:
        index: Their positions in the table.
        is_validation: A mask. Scales and the choice of inputs come from the other rows.
        y: Class numbers, or the standardised target.
        weight: Sample weights.
        turn: A number that puts them in order: their time, or else their group's place in a random order.
        n_outputs: The number of classes, or 1 for a quantity.
    """

    index: np.ndarray
    is_validation: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    turn: np.ndarray
    n_outputs: int = 1

    @cached_property
    def training(self) -> np.ndarray:
        """The positions in the table of the training rows."""
        return self.index[~self.is_validation]

    @cached_property
    def turn_with_validation_last(self) -> np.ndarray:
        """As `turn`, but the validation rows share the last one."""
        return np.where(self.is_validation, np.inf, self.turn)

    @cached_property
    def in_turn(self) -> np.ndarray:
        """The rows' positions here, in that order."""
        return self.turn_with_validation_last.argsort(kind="stable")


class Encoder(ABC):
    """Chooses inputs from the training rows (`fit`), and computes their raw values (`encode`).

    One instance serves all the inputs of its sort in a table, so that a wide table is encoded in a few array calls.
    """

    shows: ClassVar[str]  # its name in the stored inputs
    kinds: ClassVar[tuple[Kind, ...]]  # the kinds of column that it is fitted to
    is_identity: ClassVar[bool] = False  # whether raw is the value itself, which lets a sparse table stay sparse

    def __init__(self, inputs: list[Input], table: Table) -> None:
        """Prepare to compute these `inputs` from `table`, which may be new data."""
        self.inputs = inputs

    @classmethod
    def fit(cls, table: Table, columns: list[int], rows: FittingRows) -> list[Input]:
        """The inputs for the `columns` at these positions, not yet standardised. By default each gets one."""
        return [Input(column=table.columns[j].name, shows=cls.shows) for j in columns]

    @classmethod
    def name_of(cls, item: Input) -> str:
        """A name for one of its inputs."""
        return f"{item.column} ({item.level or cls.shows})"

    @abstractmethod
    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The raw values of the inputs at the positions `which` in `self.inputs`. NaN is a missing value.

        `values` holds the column of each of them. It and the result have shape (rows, len(which)).
        """
