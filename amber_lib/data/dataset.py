"""The prepared rows, with what was made of the table."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from amber_lib.data.columns.target import Target
from amber_lib.data.encoding import Encoding
from amber_lib.data.rows import Rows
from amber_lib.settings import Spelling, SplitKey


class DatasetMetadata(BaseModel):
    """What was made of the user's table. `excluded` maps a column to the reason; `notes` are for the user to read."""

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
    """All that may be learned from. The test rows are not part of it."""

    metadata: DatasetMetadata
    train: Rows
    validation: Rows
    directory: Path | None = None  # holds copies of the model files that the settings name


def model_copy_name(role: str) -> str:
    return f"given-{role.replace(' ', '-')}.keras"
