"""The `dataset/` directory."""

from pathlib import Path

from amber_lib.artifacts.manifest import read_json
from amber_lib.artifacts.row_files import read_rows
from amber_lib.data.dataset import Dataset, DatasetMetadata

DESCRIPTION = "dataset.json"


def read_metadata(directory: Path) -> DatasetMetadata:
    return DatasetMetadata.model_validate(read_json(directory / DESCRIPTION))


def read_dataset(directory: Path, *, bounded: bool = True) -> Dataset:
    train, validation = read_rows(directory / "train.parquet", directory / "validation.parquet", bounded=bounded)
    return Dataset(read_metadata(directory), train, validation, directory)
