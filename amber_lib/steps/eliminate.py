"""Step 3: rank every feature, measure the validation score at every count, and choose the count."""

from pathlib import Path

from amber_lib.artifacts import Output, require, write_json
from amber_lib.data.dataset import read_dataset
from amber_lib.elimination.selection import Selector
from amber_lib.models import dense
from amber_lib.progress import Progress, silent
from amber_lib.steps.ingest import read_settings
from amber_lib.steps.train_ranker import ranker_file


def eliminate(dataset: Path, ranker: Path, out: Path, *, overwrite: bool = False, progress: Progress = silent) -> None:
    """Write the ranking and the selection."""
    run = require(dataset, "ingest").run
    require(ranker, "train_ranker", run)
    output = Output(out, "eliminate", run, overwrite)
    settings = read_settings(dataset)
    rankers = [dense.load(ranker / ranker_file(repeat)) for repeat in range(settings.repeats)]
    selection = Selector(read_dataset(dataset), settings).select(rankers, progress)
    selection.ranking.to_parquet(output.file("ranking.parquet"), index=False)
    write_json(
        output.file("selection.json"),
        {"selected": selection.selected, "cross_validated": selection.cross_validated, "notes": selection.notes},
    )
    output.finish()
