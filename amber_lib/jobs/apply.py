"""The selected columns of new data, with predictions if wanted: one row out for each row in."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from amber_lib import storage
from amber_lib.artifacts.dataset import read_metadata
from amber_lib.artifacts.manifest import MANIFEST, atomic_write, find_manifest, read_json, require
from amber_lib.artifacts.summary import COMPARISON, TRIALS
from amber_lib.data.columns.table import Names
from amber_lib.data.new_data.reader import NewData, Schema
from amber_lib.data.readers import files
from amber_lib.data.readers.sources import find_files
from amber_lib.data.writers import Batch, check_format, write_batches
from amber_lib.errors import AmberError
from amber_lib.jobs.reselection.store import CHECKS, VERSIONS, Store
from amber_lib.models.trust import Trust
from amber_lib.predictor import Predictor, check_options
from amber_lib.settings import Reading
from amber_lib.steps import STEPS
from amber_lib.steps.ingest import SOURCE, read_settings
from amber_lib.storage.mirror import open_mirror

# The names in a run folder or a store under which AMBER keeps tables.
RESERVED = (*(step.output for step in STEPS.values()), TRIALS, COMPARISON, VERSIONS, CHECKS)


@dataclass(frozen=True)
class Request:
    """What to write beside the selected columns. `force` accepts data that differs severely from the training rows."""

    predict: bool = False
    probabilities: bool = False
    threshold: float | None = None
    carry: Sequence[str] = ()
    force: bool = False

    @property
    def needs_model(self) -> bool:
        return self.predict or self.probabilities or self.threshold is not None


@dataclass(frozen=True)
class Applied:
    """The number of rows written, and notes for the user."""

    rows: int
    notes: list[str]


def apply(run: str, data: str, out: str, reading: Reading, request: Request, *, overwrite: bool = False) -> Applied:
    """Write `out`, whole or not at all. `run` is a run folder or a store."""
    store = Store(run)
    _check_output(out, store.location, data, overwrite)
    current, _ = store.read()
    with (
        open_mirror(store.address(current.folder) if current else run) as mirror,
        tempfile.TemporaryDirectory() as scratch,
    ):
        if not storage.is_remote(out):
            return _apply(mirror.path, data, Path(out), reading, request)
        applied = _apply(mirror.path, data, draft := Path(scratch, Path(out).name), reading, request)
        storage.upload(draft, out)
        return applied


def _apply(run: Path, data: str, out: Path, reading: Reading, request: Request) -> Applied:
    key = require(run / "dataset", "ingest").run
    require(run / "ranking", "eliminate", key)
    metadata = read_metadata(run / "dataset")
    schema = Schema.of(metadata, read_json(run / "ranking" / "selection.json")["selected"])
    if request.needs_model:
        if find_manifest(run / "model") is None:
            raise AmberError(f"{run} has no final model to predict with. Make one with `amber run`.")
        require(run / "model", "train_final", key)
        check_options(schema.target, probabilities=request.probabilities, threshold=request.threshold)

    batches = _read(data, reading, run / "dataset", metadata.target.name)
    first = next(batches)
    schema.pick(first)  # a missing column is refused before TensorFlow loads
    names = Names(first.columns)
    carried = list(dict.fromkeys(names.find(name, "to carry") for name in request.carry))
    predictor = Predictor(run / "model", Trust.of()) if request.needs_model else None
    new_data = NewData(schema, reading)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(out) as draft:
        rows = write_batches(_results(chain([first], batches), schema, new_data, carried, predictor, request), draft)
        notes = new_data.check(force=request.force, override="add --force")
    if request.threshold is not None:
        label = schema.target.classes[1]
        notes.append(f"The prediction is {label!r} where its probability is at least {request.threshold:g}.")
    return Applied(rows, notes)


def _results(
    frames: Iterable[pd.DataFrame],
    schema: Schema,
    new_data: NewData,
    carried: list[str],
    predictor: Predictor | None,
    request: Request,
) -> Iterator[Batch]:
    """For each frame: the carried columns, the other selected ones, and the predictions."""
    for frame in frames:
        frame = frame.reset_index(drop=True)
        picked = schema.pick(frame)
        table = new_data.parse(picked)
        picked = picked.drop(columns=carried, errors="ignore")
        for name, dtype in picked.dtypes.items():
            if isinstance(dtype, pd.StringDtype):
                picked[name] = picked[name].str.strip()
        parts = [frame[carried], picked]
        if predictor:
            predicted = predictor.predict(table, probabilities=request.probabilities, threshold=request.threshold)
            taken = {*carried, *picked.columns}
            parts.append(predicted.set_axis([_unused(name, taken) for name in predicted.columns], axis=1))
        parsed = [name for name in picked.columns if schema.encoding.kinds[name] in ("number", "date")]
        yield Batch(pd.concat(parts, axis=1), table, parsed)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _read(data: str, reading: Reading, dataset: Path, target: str) -> Iterator[pd.DataFrame]:
    """Every row of the data. A file without a header has the columns of the run's table, or all but the target."""
    if "no_header" not in reading.model_fields_set:
        reading = reading.model_copy(update={"no_header": read_settings(dataset).no_header})
    batches = files.read_batches(data, reading, every_row=True)
    if not reading.no_header or find_files(data)[0].is_parquet:
        yield from batches
        return
    columns = read_json(dataset / SOURCE)["columns"]
    for batch in batches:
        names = columns if batch.shape[1] == len(columns) else [name for name in columns if name != target]
        if batch.shape[1] != len(names):
            raise AmberError(
                f"The data has {batch.shape[1]} columns and no header, and the run's table had {len(columns)}. "
                "Give the same columns, with or without the target; or a header row, with --header."
            )
        yield batch.set_axis(names, axis=1)


def _check_output(out: str, run: str, data: str, overwrite: bool) -> None:
    """Refuse an `out` that is the data or belongs to a run or a store; and, without `overwrite`, any that exists."""
    remote = storage.is_remote(out)
    check_format(Path(out))
    if remote:
        address = out
        exists = any(stored.uri == out for stored in storage.listing(out, most=1))
        is_data = exists and any(file.address == out for file in find_files(data))
        in_a_step = storage.read(f"{out.rpartition('/')[0]}/{MANIFEST}")[0] is not None
    else:
        path = Path(out).resolve()
        address, exists = str(path), path.exists()
        is_data = exists and any(not file.stored and path.samefile(file.address) for file in find_files(data))
        in_a_step = find_manifest(path.parent) is not None
    if in_a_step or any(f"{address}/".startswith(f"{run}/{name}/") for name in RESERVED):
        raise AmberError(f"{out} is among the files of a run or a store, which AMBER needs. Choose another --out.")
    if is_data or (not remote and Path(out).is_dir()):
        raise AmberError(f"{out} is a folder, or the data itself. Choose another --out.")
    if exists and not overwrite:
        raise AmberError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
