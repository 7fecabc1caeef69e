"""`amber apply`: writes the selected columns of new data, with predictions if wanted, one row for each row."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from amber_lib.artifacts.comparison import TrialDirectory
from amber_lib.artifacts.manifest import MANIFEST, find_manifest
from amber_lib.artifacts.mirror import open_results
from amber_lib.artifacts.run_folder import COMPARISON
from amber_lib.data.new_data.reader import NewData
from amber_lib.data.readers.sources import find_files
from amber_lib.data.writers import check_format, write_batches
from amber_lib.errors import AmberError
from amber_lib.jobs.reselection.store import CHECKS, VERSIONS, Store, folder_in_service
from amber_lib.jobs.scorer import Scorer, Scoring, carried_columns, require_model
from amber_lib.models.trust import Trust
from amber_lib.predictor import Predictor, check_options
from amber_lib.settings import Reading
from amber_lib.steps import run_directories
from amber_lib.storage import is_remote, storage_for
from amber_lib.threads import read_ahead


@dataclass(frozen=True)
class Applied:
    """The number of rows written, and notes for the user."""

    rows: int
    notes: list[str]


def apply(run: str, data: str, out: str, reading: Reading, scoring: Scoring, *, overwrite: bool = False) -> Applied:
    """Write `out`, whole or not at all. `run` is a run folder or a store."""
    _check_output(out, Store(run).location, data, overwrite)
    with open_results(folder_in_service(run), with_model=scoring.needs_model) as folder:
        scorer = Scorer(folder)
        target = scorer.schema.target
        model = require_model(folder) if scoring.needs_model else None
        check_options(target, probabilities=scoring.probabilities, threshold=scoring.threshold)
        batches = scorer.read(data, reading)
        first = next(batches)
        # A missing column is refused before TensorFlow loads.
        scorer.schema.selected_columns(first)
        carried_columns(first, scoring)
        predictor = Predictor(model, Trust.of()) if model else None

    new_data = NewData(scorer.schema, reading)
    with storage_for(out).writing(out) as draft:
        rows = write_batches(read_ahead(scorer.results(chain([first], batches), new_data, scoring, predictor)), draft)
        notes = new_data.check(force=scoring.force, override="add --force")
    if scoring.threshold is not None:
        notes.append(
            f"The prediction is {target.classes[1]!r} where its probability is at least {scoring.threshold:g}."
        )
    return Applied(rows, notes)


def _check_output(out: str, run: str, data: str, overwrite: bool) -> None:
    """Refuse an `out` that is the data or belongs to a run or a store; and, without `overwrite`, any that exists."""
    storage = storage_for(out)
    check_format(Path(out))
    exists = storage.find(out) is not None
    if is_remote(out):
        address = out
        is_data = exists and any(file.address == out for file in find_files(data))
        is_in_a_step = storage.find(f"{out.rpartition('/')[0]}/{MANIFEST}") is not None
    else:
        path = Path(out).resolve()
        address = str(path)
        is_data = exists and any(not file.is_remote and path.samefile(file.address) for file in find_files(data))
        is_in_a_step = find_manifest(path.parent) is not None
    reserved = [*(kind.NAME for kind in run_directories()), TrialDirectory.NAME, COMPARISON, VERSIONS, CHECKS]
    if is_in_a_step or any(f"{address}/".startswith(f"{run}/{name}/") for name in reserved):
        raise AmberError(f"{out} is among the files of a run or a store, which AMBER needs. Choose another --out.")
    if is_data or Path(out).is_dir():
        raise AmberError(f"{out} is a folder, or the data itself. Choose another --out.")
    if exists and not overwrite:
        raise AmberError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
