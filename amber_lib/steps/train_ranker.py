"""Step 2: train the ranker on all features."""

from pathlib import Path

import pandas as pd

from amber_lib.artifacts import Output, require
from amber_lib.data.dataset import read_dataset
from amber_lib.elimination.selection import Selector
from amber_lib.models import dense
from amber_lib.progress import Progress, silent
from amber_lib.steps.ingest import read_settings


def train_ranker(dataset: Path, out: Path, *, overwrite: bool = False, progress: Progress = silent) -> None:
    """Write a Keras file for each repeat, and the training history."""
    output = Output(out, "train_ranker", require(dataset, "ingest").run, overwrite)
    rankers = Selector(read_dataset(dataset), read_settings(dataset)).train_rankers(progress)
    for repeat, ranker in enumerate(rankers):
        dense.save(ranker.weights, output.file(ranker_file(repeat)))
    history = pd.concat(ranker.history.assign(repeat=repeat) for repeat, ranker in enumerate(rankers))
    history.to_parquet(output.file("history.parquet"), index=False)
    output.finish()


def ranker_file(repeat: int) -> str:
    return f"ranker-{repeat}.keras" if repeat else "ranker.keras"
