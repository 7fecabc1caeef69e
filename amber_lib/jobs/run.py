"""Runs the steps, alone or in a run folder, and logs each to MLflow when it is finished."""

import importlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from amber_lib.artifacts import manifest as artifacts
from amber_lib.artifacts.checkpoint import Checkpoint
from amber_lib.artifacts.manifest import find_manifest, require
from amber_lib.artifacts.summary import COMPARISON, SELECTED, SUMMARY, TRIALS, write_comparison, write_summary
from amber_lib.data.readers.sources import fingerprint, table_name
from amber_lib.errors import AmberError
from amber_lib.models.trust import trusting
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import STEPS, Step
from amber_lib.steps.ingest import run_key
from amber_lib.storage.mirror import Location, Mirror, open_mirror
from amber_lib.tracking.run_logger import RunLogger, connect


@contextmanager
def run_folder(settings: Settings, out: Location | None, overwrite: bool) -> Iterator[tuple[Location, Mirror, str]]:
    """Where the run goes, that folder once it is known to be ours to write, and the data's hash.

    Meanwhile the modules that the user's own `settings` name are trusted.
    """
    data_hash = fingerprint(settings.data)
    key = run_key(settings, data_hash)
    location = out or Path("amber-runs", f"{table_name(settings.data)}-{key[:8]}")
    with open_mirror(location) as mirror, trusting(settings.code_modules()):
        _check_folder(mirror.path, key, overwrite)
        with mirror.exclusive():
            _check_folder(mirror.path, key, overwrite)  # another run may have ended meanwhile
            yield location, mirror, data_hash


def run(
    settings: Settings,
    tracking: Tracking,
    out: Location | None = None,
    *,
    until: str = "evaluate",
    overwrite: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Location:
    """Run the steps up to `until`, and return the run folder.

    Steps that the folder already holds for the same data and settings are not repeated, unless `overwrite` is set.
    """
    with (
        ingested_folder(settings, tracking, out, overwrite, progress_factory) as (location, mirror, run_logger),
        run_logger.running(),
    ):
        folder = mirror.path
        key = require(folder / "dataset", "ingest").run
        checkpoint = Checkpoint(f"{str(location).rstrip('/')}/{STEPS['eliminate'].output}", key)
        for step in list(STEPS.values())[: list(STEPS).index(until) + 1]:
            inputs, options = [folder / name for name in step.inputs], _remembering(step.name, checkpoint)
            if not is_done(folder / step.output, key):
                _execute(step, inputs, folder / step.output, progress_factory, overwrite=True, **options)
            if step.name in ("eliminate", until):
                write_summary(folder)
            mirror.push()
            if options:
                checkpoint.clear()
            run_logger.log(step.name, folder / step.output)
    return location


@contextmanager
def ingested_folder(
    settings: Settings, tracking: Tracking, out: Location | None, overwrite: bool, progress_factory: ProgressFactory
) -> Iterator[tuple[Location, Mirror, RunLogger]]:
    """A run folder that holds this run's dataset and nothing of an earlier run, with its MLflow run open."""
    with run_folder(settings, out, overwrite) as (location, mirror, data_hash):
        dataset = mirror.path / "dataset"
        if overwrite or not is_done(dataset, run_key(settings, data_hash)):
            if find_manifest(dataset):
                connect(tracking)  # neither a bad address nor bad input may cost the earlier run
            _execute(STEPS["ingest"], [settings], dataset, progress_factory, overwrite=True, data_hash=data_hash)
            _discard_results(mirror.path)
        progress = progress_factory("Open MLflow")
        run_logger = RunLogger(tracking, dataset, starting=True)
        progress(1)
        yield location, mirror, run_logger


def run_ingest(
    settings: Settings,
    out: Location,
    tracking: Tracking | None,
    *,
    overwrite: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
    data_hash: str | None = None,
) -> None:
    """Run the first step alone, and begin the MLflow run that the others log to."""
    with open_mirror(out) as mirror:
        _execute(STEPS["ingest"], [settings], mirror.path, progress_factory, overwrite=overwrite, data_hash=data_hash)
        run_logger = RunLogger(tracking, mirror.path, starting=True)
        with run_logger.running(last=False):
            mirror.push()
            run_logger.log("ingest", mirror.path)


def run_step(
    name: str,
    inputs: Sequence[Location],
    out: Location,
    tracking: Tracking | None,
    *,
    progress_factory: ProgressFactory = no_progress_factory,
    checkpoints: Location | None = None,
    finish: bool = True,
    **options: Any,
) -> None:
    """Run a later step alone. `options` are the step's own; a part of a step logs nothing.

    The elimination keeps its checkpoint in `out` or, if that would die with the pod, in the directory `checkpoints`.
    `evaluate` ends the MLflow run, unless `finish` is false.
    """
    with ExitStack() as stack:
        *directories, output = (stack.enter_context(open_mirror(location)) for location in (*inputs, out))
        paths = [directory.path for directory in directories]
        _check_step(STEPS[name], paths, output.path, options)
        stack.enter_context(output.exclusive())
        checkpoint = Checkpoint(checkpoints or out, require(paths[0], "ingest").run)
        run_logger = None if options.get("part") else RunLogger(tracking, paths[0], starting=False)
        if run_logger:
            stack.enter_context(run_logger.running(last=finish and name == "evaluate"))
        _execute(STEPS[name], paths, output.path, progress_factory, **options, **_remembering(name, checkpoint))
        output.push()
        if name == "eliminate":
            checkpoint.clear()
        if run_logger:
            run_logger.log(name, output.path)


def save_run(directories: Mapping[str, Location], out: Location, *, overwrite: bool = False) -> None:
    """Make a run folder of step directories, given by their names in it."""
    with ExitStack() as stack:
        sources = {name: stack.enter_context(open_mirror(location)).path for name, location in directories.items()}
        key, mirror = require(sources["dataset"], "ingest").run, stack.enter_context(open_mirror(out))
        _check_folder(mirror.path, key, overwrite)
        manifests = {name: require(source, None, key) for name, source in sources.items()}
        _discard_results(mirror.path)
        for name, manifest in sorted(manifests.items(), key=lambda item: item[0] != "dataset"):
            output = artifacts.Output(mirror.path / name, manifest.step, key, overwrite=True)
            for file in manifest.files:
                shutil.copy(sources[name] / file, output.file(file))
            output.finish_as(manifest)
        (write_summary if "ranking" in sources else write_comparison)(mirror.path)
        mirror.push()


def _remembering(step: str, checkpoint: Checkpoint) -> dict[str, Checkpoint]:
    return {"memory": checkpoint} if step == "eliminate" else {}


def _check_step(step: Step, inputs: list[Path], out: Path, options: dict[str, Any]) -> None:
    """A mistake in the arguments must not mark the MLflow run as failed."""
    key, writer = require(inputs[0], "ingest").run, {other.output: other.name for other in STEPS.values()}
    for name, path in zip(step.inputs, inputs, strict=True):
        require(path, writer[name], key, whole=not options.get("part"))
    artifacts.check_writable(out, step.name, key, options.get("overwrite", False))


def _execute(step: Step, inputs: Sequence[Any], out: Path, progress_factory: ProgressFactory, **options: Any) -> None:
    progress = progress_factory(step.label)
    function = getattr(importlib.import_module(f"amber_lib.steps.{step.name}"), step.name)
    function(*inputs, out, progress=progress, **options)
    progress(1)


def is_done(directory: Path, key: str) -> bool:
    manifest = find_manifest(directory)
    return manifest is not None and manifest.run == key and not manifest.damaged(directory)


def _discard_results(folder: Path) -> None:
    """All that AMBER wrote there, but the dataset."""
    for name in (SELECTED, SUMMARY, COMPARISON):
        (folder / name).unlink(missing_ok=True)
    for directory in [*(folder / step.output for step in STEPS.values() if step.inputs), *folder.glob(f"{TRIALS}/*")]:
        artifacts.remove(directory)
    if artifacts.is_empty(folder / TRIALS):
        (folder / TRIALS).rmdir()


def _check_folder(folder: Path, key: str, overwrite: bool) -> None:
    dataset = folder / "dataset"
    ours = find_manifest(dataset) is not None or (dataset / artifacts.UNFINISHED).is_file()
    if folder.exists() and not ours and not artifacts.is_empty(folder):
        raise AmberError(f"{folder} holds other files, which AMBER never overwrites. Choose another --out.")
    if (earlier := find_manifest(dataset)) and earlier.run != key and not overwrite:
        raise AmberError(f"{folder} holds another run. Choose another --out, or replace it with --overwrite.")
    for step in STEPS.values():
        manifest = find_manifest(folder / step.output)  # a comparison's report is another step's
        artifacts.check_writable(folder / step.output, manifest.step if manifest else step.name, key, overwrite)
