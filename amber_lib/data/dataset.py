"""The prepared training data, and the record of how the table was read."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from amber_lib.data.columns.target import Target
from amber_lib.data.encoding import Encoding
from amber_lib.data.rows import Rows
from amber_lib.settings import Spelling, SplitKey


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
    """

    metadata: DatasetMetadata
    train: Rows
    validation: Rows
    directory: Path | None = None


def model_copy_name(role: str) -> str:
    """The file name, within a dataset's folder, of the user's "ranker" or "final model"."""
    return f"given-{role.replace(' ', '-')}.keras"
