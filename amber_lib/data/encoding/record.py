"""A fitted encoding, as it is stored in `dataset.json` and `schema.json`."""

from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import BaseModel, field_validator

from amber_lib.data.columns.column import Kind
from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import Input
from amber_lib.data.encoding.encoders import ENCODERS
from amber_lib.data.encoding.raw import Overrides
from amber_lib.data.encoding.standardising import StandardisedInputs
from amber_lib.data.rows import Take

BOUND = 5.0  # in standard deviations; a rarely non-zero column would otherwise have huge standard scores
NO_BOUND = 1e30  # for a trained model, which must get its raw values back


class Encoding(BaseModel):
    """How a table's columns become model inputs. Features and inputs are numbered in the order that they have here.

    Attributes:
        features: Each feature's name, with the names of its columns.
        kinds: How each column's cells are read.
        inputs: The model inputs, in the order of the table's columns.
        shape: The shape of the tensor that all the inputs fold into, if they do.
        group_axis: The axis of that tensor whose slices are the features, if they are.
        missing_codes: The numbers that mean missing, in each column that has some.
        rows: The number of training rows. The default is a guess for a model of release 0.2, which does not say.
        reference_levels: For each category of two levels, the level that has no input.
        unflagged_gaps: The share of missing values in each column that has some, and no input to mark them.
        level_shares: For each category that has effects, the share of the rows to expect for each known level.

    The last four complete what the inputs tell of the training rows, for the check of new data.
    """

    features: dict[str, list[str]]
    kinds: dict[str, Kind]
    inputs: list[Input]
    shape: list[int] | None = None
    group_axis: int | None = None
    missing_codes: dict[str, list[float]] = {}
    rows: int = 1000
    reference_levels: dict[str, str] = {}
    unflagged_gaps: dict[str, float] = {}
    level_shares: dict[str, dict[str, float]] = {}

    @field_validator("inputs")
    @classmethod
    def _have_encoders(cls, inputs: list[Input]) -> list[Input]:
        if unknown := {item.shows for item in inputs} - set(ENCODERS):
            raise ValueError(f"there is no encoder {min(unknown)!r}")
        return inputs

    def feature_of_input(self) -> np.ndarray:
        """The number of each input's feature, shape (inputs,)."""
        feature_of = {column: i for i, columns in enumerate(self.features.values()) for column in columns}
        return np.array([feature_of[item.column] for item in self.inputs])

    def feature_of_column(self) -> dict[str, str]:
        """The name of each column's feature."""
        return {column: name for name, columns in self.features.items() for column in columns}

    def feature_numbers(self, features: Iterable[str]) -> np.ndarray:
        """The numbers of the features with these names."""
        number_of = {name: i for i, name in enumerate(self.features)}
        return np.array([number_of[name] for name in features], int)

    def inputs_of(self, features: np.ndarray) -> np.ndarray:
        """The numbers of all the inputs of the features with these numbers, in rising order."""
        return np.flatnonzero(np.isin(self.feature_of_input(), features))

    def inputs_of_column(self, column: str) -> np.ndarray:
        """The numbers of one column's inputs, in rising order."""
        return np.flatnonzero([item.column == column for item in self.inputs])

    def constant_features(self) -> np.ndarray:
        """The numbers of the features that never vary in the training rows."""
        n_varying_inputs = np.bincount(self.feature_of_input(), [item.gain != 0 for item in self.inputs])
        return np.flatnonzero(n_varying_inputs == 0)

    def to_raw(self) -> tuple[np.ndarray, np.ndarray]:
        """`scale` and `offset`, each of shape (inputs,), such that `raw = input * scale + offset`.

        They are the standard deviation and the mean of each raw input in the training rows.
        """
        gain, shift, origin = np.array([(item.gain, item.shift, item.origin) for item in self.inputs]).T
        scale = np.divide(1, gain, out=np.zeros_like(gain), where=gain != 0)
        return scale, origin - shift * scale

    def subset(self, features: Sequence[str]) -> Encoding:
        """The encoding of the features with these names. The inputs keep their order, and fold into no tensor."""
        kept = {name: self.features[name] for name in features}
        kinds = {column: self.kinds[column] for columns in kept.values() for column in columns}
        return Encoding(
            features=kept,
            kinds=kinds,
            inputs=[item for item in self.inputs if item.column in kinds],
            missing_codes={name: codes for name, codes in self.missing_codes.items() if name in kinds},
            rows=self.rows,
            reference_levels={name: level for name, level in self.reference_levels.items() if name in kinds},
            unflagged_gaps={name: share for name, share in self.unflagged_gaps.items() if name in kinds},
            level_shares={name: shares for name, shares in self.level_shares.items() if name in kinds},
        )

    def source(self, table: Table, bound: float = BOUND, overrides: Overrides | None = None) -> Take:
        """A function from row numbers and input numbers to those model inputs of `table`, clipped to ±`bound`."""
        return StandardisedInputs(table, self.inputs, bound, overrides or {})
