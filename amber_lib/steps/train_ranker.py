"""Step 2: train the ranker on all features."""

from pathlib import Path

import pandas as pd

from amber_lib.artifacts import Output, require
from amber_lib.data.dataset import read_dataset
from amber_lib.elimination.selection import Selector
from amber_lib.models import dense
from amber_lib.progress import Progress, pieces, silent
from amber_lib.steps.ingest import read_settings
from amber_lib.steps.parts import HISTORY, share


def train_ranker(
    dataset: Path, out: Path, *, part: str | None = None, overwrite: bool = False, progress: Progress = silent
) -> None:
    """Write a Keras file for each repeat, or for a `part` of them, and the training history."""
    output = Output(out, "train_ranker", require(dataset, "ingest").run, overwrite, part)
    settings = read_settings(dataset)
    selector, histories = Selector(read_dataset(dataset), settings), []
    for repeat, report in pieces(progress, share(range(settings.repeats), part)):
        ranker = selector.train_ranker(repeat, report)
        dense.save(ranker.weights, output.file(ranker_file(repeat)))
        histories.append(ranker.history.assign(repeat=repeat))
    pd.concat(histories).to_parquet(output.file(HISTORY), index=False)
    output.finish()


def ranker_file(repeat: int) -> str:
    return f"ranker-{repeat}.keras" if repeat else "ranker.keras"
