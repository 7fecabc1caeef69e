"""Step 4: train fresh final models on the best features."""

from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib.artifacts.dataset import read_dataset
from amber_lib.artifacts.manifest import Output, read_json, require, write_json
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.encoding import Encoding
from amber_lib.data.new_data.reader import Schema
from amber_lib.models import backend
from amber_lib.models.final import final_model
from amber_lib.models.trust import Trust
from amber_lib.predictor import MODEL, SCHEMA
from amber_lib.progress import Progress, no_progress
from amber_lib.steps.counts import final_counts
from amber_lib.steps.device import on_its_device
from amber_lib.steps.ingest import read_settings
from amber_lib.steps.parts import HISTORY, share


@on_its_device
def train_final(
    dataset: Path,
    ranking: Path,
    out: Path,
    *,
    part: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write the model of the chosen count with what it needs to read raw columns, and models to compare it with.

    With `part`, train only that part of the counts.
    """
    run = require(dataset, "ingest").run
    require(ranking, "eliminate", run)
    output = Output(out, "train_final", run, overwrite, part)
    settings, data = read_settings(dataset), read_dataset(dataset)
    metadata, encoding = data.metadata, data.metadata.encoding
    selected = read_json(ranking / "selection.json")["selected"]
    order = read_order(ranking, encoding)

    counts, histories = share(final_counts(dataset, ranking), part), []
    for done, count in enumerate(counts, 1):
        trained = final_model(data, settings, Trust.of(), encoding.inputs_of(order[:count]), count)
        trained.model.save(output.file(model_stem(count, len(selected)) + trained.model.suffix))
        histories.append(trained.history.assign(n_features=count))
        progress(done / len(counts))
    pd.concat(histories).to_parquet(output.file(HISTORY), index=False)
    write_schema(output.file(SCHEMA), metadata, selected)
    output.finish(device=backend.device_name())


def write_schema(path: Path, metadata: DatasetMetadata, selected: list[str]) -> None:
    write_json(path, Schema.of(metadata, selected).model_dump())


def read_order(ranking: Path, encoding: Encoding) -> np.ndarray:
    """The features' numbers, best first."""
    return encoding.feature_numbers(pd.read_parquet(ranking / "ranking.parquet", columns=["feature"])["feature"])


def model_stem(count: int, chosen: int) -> str:
    return MODEL if count == chosen else f"model-{count}"
