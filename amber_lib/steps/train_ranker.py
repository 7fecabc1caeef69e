"""Step 2: train the ranker on all features."""

from pathlib import Path

import pandas as pd

from amber_lib.artifacts.dataset import read_dataset
from amber_lib.artifacts.manifest import Output, require
from amber_lib.models import backend, stored
from amber_lib.models.final import check_final_model
from amber_lib.models.net import Net, Trained
from amber_lib.models.trust import Trust
from amber_lib.progress import Progress, no_progress, split_progress
from amber_lib.selection.runner import SelectionRunner
from amber_lib.steps.device import on_its_device
from amber_lib.steps.ingest import read_settings
from amber_lib.steps.parts import HISTORY, share


@on_its_device
def train_ranker(
    dataset: Path, out: Path, *, part: str | None = None, overwrite: bool = False, progress: Progress = no_progress
) -> None:
    """Write a Keras file for each repeat, or for a `part` of them, and the training history."""
    output = Output(out, "train_ranker", require(dataset, "ingest").run, overwrite, part)
    settings = read_settings(dataset)
    data = read_dataset(dataset, bounded=not settings.has_finished_ranker)
    check_final_model(data, settings, Trust.of())
    selector, histories = SelectionRunner(data, settings, Trust.of()), []
    for repeat, report in split_progress(progress, share(range(settings.repeats), part)):
        ranker = selector.train_ranker(repeat, report)
        ranker.model.save(output.file(_file(repeat)))
        histories.append(ranker.history.assign(repeat=repeat))
    pd.concat(histories).to_parquet(output.file(HISTORY), index=False)
    output.finish(device=backend.device_name())


def read_ranker(directory: Path, repeat: int) -> Trained[Net]:
    history = pd.read_parquet(directory / HISTORY)
    return Trained(stored.load_net(directory / _file(repeat), Trust.of()), history[history["repeat"] == repeat])


def _file(repeat: int) -> str:
    return f"ranker-{repeat}.keras" if repeat else "ranker.keras"
