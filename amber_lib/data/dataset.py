"""The prepared training data, and the record of how the table was read."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from amber_lib.data.columns.target import Target
from amber_lib.data.encoding import BOUND, Encoding, FittingRows
from amber_lib.data.encoding.level_effects import LevelEffectEncoder, effects_within
from amber_lib.data.rows import Rows, take
from amber_lib.settings import Spelling, SplitKey
from amber_lib.settings.memory import MEMORY


class DatasetMetadata(BaseModel):
    """How the user's table was read, split and encoded. It is stored as `dataset.json`.

    Attributes:
        target: The column to predict, and its task.
        encoding: The features, and how their columns become model inputs.
        spelling: The decimal mark and the date order that were given, or that the table showed.
        excluded: Each column that is not a feature, with the reason.
        always_keep: The features that are never eliminated.
        given_validation: Whether the user's split column marked the validation rows.
        rows: The number of "train" rows (validation rows and copies included) and of "test" rows.
        notes: Remarks on the data, for the user to read.
        split_key: What a re-selection hashed to split the rows, if it did.
    """

    target: Target
    encoding: Encoding
    spelling: Spelling
    excluded: dict[str, str]
    always_keep: list[str]
    given_validation: bool
    rows: dict[str, int]
    notes: list[str]
    split_key: SplitKey | None = None


@dataclass(frozen=True)
class Dataset:
    """The training and validation rows, with their metadata. The test rows are kept apart, so nothing learns from them.

    `directory` is the folder that it was read from, which holds copies of the model files that the settings name.
    `levels` has, for each column with level effects, the level's number at each of the rows' `index`.
    """

    metadata: DatasetMetadata
    train: Rows
    validation: Rows
    directory: Path | None = None
    levels: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def is_large(self) -> bool:
        """Whether its inputs are too many to hold several copies of them."""
        return (len(self.train) + len(self.validation)) * len(self.metadata.encoding.inputs) > MEMORY.batch

    def encoded_once(self) -> Dataset:
        """The same rows with their inputs computed and held, if they are few. Folds read them many times."""
        rows, n_inputs = self.train + self.validation, len(self.metadata.encoding.inputs)
        if self.is_large:
            return self
        held = replace(rows, source=partial(take, rows.x(np.arange(n_inputs))), index=np.arange(len(rows)))
        levels = {name: level[rows.index] for name, level in self.levels.items()}
        return replace(self, train=held[: len(self.train)], validation=held[len(self.train) :], levels=levels)

    def as_fold(self, train: Rows, held_out: Rows) -> tuple[Rows, Rows]:
        """Some of its rows as a split of their own, in which no level's effect comes from a held-out label."""
        if not self.levels:
            return train, held_out
        rows, encoding = train + held_out, self.metadata.encoding
        turn, is_held_out = rows.group if rows.time is None else rows.time, np.arange(len(rows)) >= len(train)
        fitting = FittingRows(rows.index, is_held_out, rows.y, rows.weight, turn, self.metadata.target.task.n_outputs)
        effects = {name: effects_within(fitting, level[rows.index]) for name, level in self.levels.items()}
        replaced = {
            i: np.clip(
                (effects[item.column][int(str(item.level))] - item.origin) * item.gain + item.shift, -BOUND, BOUND
            )
            for i, item in enumerate(encoding.inputs)
            if item.shows == LevelEffectEncoder.shows
        }

        def source(positions: np.ndarray, inputs: np.ndarray) -> np.ndarray:
            x = rows[positions].x(inputs).copy()
            for k in np.flatnonzero(np.isin(inputs, list(replaced))):
                x[:, k] = replaced[inputs[k]][positions]
            return x

        fold = replace(rows, source=source, index=np.arange(len(rows)))
        return fold[~is_held_out], fold[is_held_out]


def model_copy_name(role: str) -> str:
    """The file name, within a dataset's folder, of the user's "ranker" or "final model"."""
    return f"given-{role.replace(' ', '-')}.keras"
