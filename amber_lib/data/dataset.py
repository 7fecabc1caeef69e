"""The prepared rows, with what was made of the table."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from amber_lib.artifacts import read_json
from amber_lib.data.encoding import Encoding
from amber_lib.data.row_files import read_rows
from amber_lib.data.rows import Rows
from amber_lib.data.target import Target
from amber_lib.settings import Spelling, SplitKey

DESCRIPTION = "dataset.json"


class Description(BaseModel):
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

    description: Description
    train: Rows
    validation: Rows
    directory: Path | None = None  # holds copies of the model files that the settings name


def read_description(directory: Path) -> Description:
    return Description.model_validate(read_json(directory / DESCRIPTION))


def read_dataset(directory: Path, *, bounded: bool = True) -> Dataset:
    train, validation = read_rows(directory / "train.parquet", directory / "validation.parquet", bounded=bounded)
    return Dataset(read_description(directory), train, validation, directory)


def model_copy_name(role: str) -> str:
    return f"given-{role.replace(' ', '-')}.keras"
