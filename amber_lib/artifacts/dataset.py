"""The `dataset/` directory: the encoded rows of each split, and how they were made."""

import secrets
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.files import read_json, write_json
from amber_lib.artifacts.row_files import read_rows, read_targets, write_rows
from amber_lib.data.dataset import Dataset, DatasetMetadata, model_copy_name
from amber_lib.data.rows import Rows
from amber_lib.settings import Settings

METADATA, SOURCE, LEVELS = "dataset.json", "source.json", "levels.parquet"
TRAIN, VALIDATION, TEST, SERVED = "train.parquet", "validation.parquet", "test.parquet", "served.parquet"


class Source(BaseModel):
    """Where a dataset came from.

    Attributes:
        settings: The run's settings, with those that the file implies, such as an array's shape.
        fingerprint: The hash of the data.
        columns: All the table's columns, in the file's order.
        given: The settings as the user gave them. Releases before 0.3 did not store them.
    """

    settings: dict[str, Any]
    fingerprint: str
    columns: list[str]
    given: dict[str, Any] | None = None


class DatasetDirectory(StepDirectory):
    """What the ingest step writes. Its manifest also holds the id of the MLflow run."""

    NAME, STEP = "dataset", "ingest"
    UNCHECKED_FILES = (TEST,)  # only the steps that score may depend on the test rows

    @cached_property
    def source(self) -> Source:
        """Where the dataset came from."""
        return Source.model_validate(read_json(self.path / SOURCE))

    @cached_property
    def settings(self) -> Settings:
        """The run's settings, which every later step follows."""
        return Settings.parse(self.source.settings)

    @cached_property
    def metadata(self) -> DatasetMetadata:
        """What was made of the table: the target, the encoding, and the columns left out."""
        return DatasetMetadata.model_validate(read_json(self.path / METADATA))

    def read(self, *, bounded: bool = True) -> Dataset:
        """The training and validation rows. Only a ranker that is a Keras model wants inputs that are not `bounded`."""
        return self._bounded_rows if bounded else self._read(bounded=False)

    @cached_property
    def _bounded_rows(self) -> Dataset:
        """Every later step of a run reads them, and that takes seconds for a wide table."""
        return self._read(bounded=True)

    def _read(self, *, bounded: bool) -> Dataset:
        train, validation = read_rows(self.path / TRAIN, self.path / VALIDATION, bounded=bounded)
        levels = pd.read_parquet(self.path / LEVELS) if (self.path / LEVELS).exists() else pd.DataFrame()
        return Dataset(
            self.metadata, train, validation, self.path, {name: level.to_numpy() for name, level in levels.items()}
        )

    def read_test_rows(self) -> Rows:
        """The held-out rows, on which nothing may be chosen before they are scored."""
        return read_rows(self.path / TEST)[0]

    def read_training_targets(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets and the weights of the training rows, without their inputs."""
        return read_targets(self.path / TRAIN)

    def read_served_cells(self) -> pd.DataFrame:
        """In a re-selection: the test rows' raw cells of the columns that are in service."""
        return pd.read_parquet(self.path / SERVED)

    def write_rows(self, dataset: Dataset, test: Rows, *, from_disk: bool) -> None:
        """Write the three splits and the metadata. `from_disk` is for a table that did not fit in memory."""
        for name, rows in ((TRAIN, dataset.train), (VALIDATION, dataset.validation), (TEST, test)):
            write_rows(self.new_file(name), rows, dataset.metadata.encoding, from_disk=from_disk)
        if dataset.levels:
            index = (dataset.train + dataset.validation).index
            levels = pd.DataFrame({name: level[index] for name, level in dataset.levels.items()})
            levels.to_parquet(self.new_file(LEVELS), index=False)
        write_json(self.new_file(METADATA), dataset.metadata.model_dump())

    def write_source(self, source: Source) -> None:
        """Write where the dataset came from."""
        write_json(self.new_file(SOURCE), source.model_dump())

    def write_served_cells(self, cells: pd.DataFrame) -> None:
        """Write the cells that `read_served_cells` gives."""
        cells.to_parquet(self.new_file(SERVED), index=False)

    def new_model_file(self, role: str) -> Path:
        """Where to copy the .keras file that the settings name as the "ranker" or the "final model"."""
        return self.new_file(model_copy_name(role))

    def set_mlflow_run(self, run_id: str | None) -> None:
        """Save the id of the MLflow run. With None, the dataset gets a new run when it is next logged."""
        manifest = self.require()
        manifest.mlflow_run_id = run_id
        if run_id is None:
            manifest.token = secrets.token_hex(16)
        manifest.save(self.path)
