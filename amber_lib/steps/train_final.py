"""Step 4: train fresh final models on the best features."""

from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib.artifacts import Output, read_json, require, write_json
from amber_lib.data.dataset import read_dataset
from amber_lib.data.rows import Problem
from amber_lib.models import dense
from amber_lib.models.training import train_network
from amber_lib.predictor import MODEL, SCHEMA, Schema
from amber_lib.progress import Progress, silent
from amber_lib.steps.ingest import read_settings

STREAM = 7  # keeps these random numbers apart from the selection's


def train_final(
    dataset: Path, ranking: Path, out: Path, *, overwrite: bool = False, progress: Progress = silent
) -> None:
    """Write the model of the chosen count with what it needs to read raw columns, and models to compare it with."""
    run = require(dataset, "ingest").run
    require(ranking, "eliminate", run)
    output = Output(out, "train_final", run, overwrite)
    settings, data = read_settings(dataset), read_dataset(dataset)
    description, encoding = data.description, data.description.encoding
    problem = Problem(description.target.task, data.train, data.validation, encoding.owner())
    selected = read_json(ranking / "selection.json")["selected"]
    order = read_order(ranking, list(encoding.features))

    counts, histories = final_counts(settings.counts, len(selected), len(order)), []
    for done, count in enumerate(counts, 1):
        rng = np.random.default_rng([settings.seed, STREAM, count])
        model = train_network(problem, problem.inputs_of(order[:count]), rng, lasso=True)
        dense.save(model.weights, output.file(model_file(count, len(selected))))
        histories.append(model.history.assign(n_features=count))
        progress(done / len(counts))
    pd.concat(histories).to_parquet(output.file("history.parquet"), index=False)
    schema = Schema(target=description.target, encoding=encoding.only(selected), spelling=description.spelling)
    write_json(output.file(SCHEMA), schema.model_dump())
    output.finish()


def read_order(ranking: Path, features: list[str]) -> np.ndarray:
    """The features' numbers, best first."""
    return pd.Index(features).get_indexer(pd.read_parquet(ranking / "ranking.parquet", columns=["feature"])["feature"])


def final_counts(asked: list[int] | str | None, chosen: int, total: int) -> list[int]:
    if isinstance(asked, str):
        return list(range(1, total + 1))
    if asked is None:
        near = [2 * chosen, chosen // 2, round((2 * chosen * total) ** 0.5), (chosen + total) // 2, chosen // 4]
        asked = [count for count in dict.fromkeys(near) if 0 < count < total and count != chosen][:3]
    return sorted({chosen, total, *(min(count, total) for count in asked)})


def model_file(count: int, chosen: int) -> str:
    return MODEL if count == chosen else f"model-{count}.keras"
