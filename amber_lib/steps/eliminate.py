"""Step 3: rank every feature, measure the validation score at every count, and choose the count."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib.artifacts.dataset import read_dataset
from amber_lib.artifacts.manifest import Output, require, write_json
from amber_lib.models import backend
from amber_lib.models.trust import Trust
from amber_lib.progress import Progress, no_progress, split_progress
from amber_lib.selection.curve import Curve
from amber_lib.selection.loop import CheckpointStore, Ranking
from amber_lib.selection.runner import SelectionRunner
from amber_lib.steps.device import on_its_device
from amber_lib.steps.ingest import read_settings
from amber_lib.steps.parts import in_order, share
from amber_lib.steps.train_ranker import read_ranker


@on_its_device
def eliminate(
    dataset: Path,
    ranker: Path,
    out: Path,
    *,
    part: str | None = None,
    parts: Sequence[Path] = (),
    memory: CheckpointStore | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write the ranking and the selection.

    With `part`, write only the rankings of that part's repeats. With `parts`, go on from such rankings.
    """
    run = require(dataset, "ingest").run
    require(ranker, "train_ranker", run, whole=part is None)
    output = Output(out, "eliminate", run, overwrite, part)
    settings = read_settings(dataset)
    selector, repeats = (
        SelectionRunner(read_dataset(dataset, bounded=not settings.has_finished_ranker), settings, Trust.of(), memory),
        share(range(settings.repeats), part),
    )
    rankers = [read_ranker(ranker, repeat) for repeat in repeats]
    if part is not None:
        for (repeat, report), trained in zip(split_progress(progress, repeats), rankers, strict=True):
            _write_repeat(selector.rank(trained, repeat, report), output.file(f"repeat-{repeat}.parquet"))
        output.finish()
        return

    manifests = {path: require(path, "eliminate", whole=False) for path in in_order(parts, "eliminate", run)}
    runs = [_read_repeat(path / name, selector.curve_weight) for path in manifests for name in manifests[path].files]
    selection = selector.select(rankers, progress, runs)
    selection.ranking.to_parquet(output.file("ranking.parquet"), index=False)
    write_json(
        output.file("selection.json"),
        {"selected": selection.selected, "cross_validated": selection.cross_validated, "notes": selection.notes},
    )
    output.finish(
        earlier_seconds=sum(manifest.seconds for manifest in manifests.values()), device=backend.device_name()
    )


def _write_repeat(ranking: Ranking, path: Path) -> None:
    arrays = {name: getattr(ranking, name) for name in ("order", "relevance", "redundancy")}
    pd.DataFrame(arrays | {"losses": list(ranking.curve.losses)} | ranking.curve.scores).to_parquet(path)


def _read_repeat(path: Path, weight: np.ndarray) -> Ranking:
    arrays = {name: column.to_numpy() for name, column in pd.read_parquet(path).items()}
    order, relevance, redundancy, losses = (arrays.pop(name) for name in ("order", "relevance", "redundancy", "losses"))
    return Ranking(order, relevance, redundancy, Curve(arrays, np.stack(losses), weight))
