"""Runs the steps, alone or in a run folder, and logs each to MLflow when it is finished."""

import importlib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amber_lib import artifacts
from amber_lib.artifacts import find_manifest, require
from amber_lib.data.files import fingerprint
from amber_lib.errors import AmberError, TrackingError
from amber_lib.progress import Progress, silent
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import STEPS, Step
from amber_lib.steps.ingest import read_settings, run_key
from amber_lib.summary import SELECTED, SUMMARY, write_summary

if TYPE_CHECKING:
    from amber_lib.tracking import Tracker

logger = logging.getLogger(__name__)
Watch = Callable[[str], Progress]  # gives the progress callback for a piece of work with this label


def unwatched(label: str) -> Progress:
    return silent


def run(
    settings: Settings,
    tracking: Tracking,
    out: Path | None = None,
    *,
    until: str = "evaluate",
    overwrite: bool = False,
    watch: Watch = unwatched,
) -> Path:
    """Run the steps up to `until`, and return the run folder.

    Steps that the folder already holds for the same data and settings are not repeated, unless `overwrite` is set.
    """
    key = run_key(settings, fingerprint(settings.data))
    folder = out or Path("amber-runs", f"{_table_name(settings.data)}-{key[:8]}")
    _check_folder(folder, key, overwrite)
    ingest, *later = STEPS.values()
    if overwrite or not _is_done(folder / ingest.output, key):
        if find_manifest(folder / ingest.output):
            _connect(tracking)  # neither a bad address nor bad input may cost the earlier run
        _execute(ingest, [settings], folder / ingest.output, True, watch)
        for step in later:
            artifacts.discard(folder / step.output)
        for name in (SELECTED, SUMMARY):
            (folder / name).unlink(missing_ok=True)

    with _logging(tracking, folder / ingest.output, watch, last=True) as log:
        for step in list(STEPS.values())[: list(STEPS).index(until) + 1]:
            if not _is_done(folder / step.output, key):
                _execute(step, [folder / name for name in step.inputs], folder / step.output, True, watch)
            if step.name in ("eliminate", until):
                write_summary(folder)
            log(step, folder / step.output)
    return folder


def run_step(
    step: Step,
    inputs: Sequence[Any],
    out: Path,
    tracking: Tracking,
    *,
    overwrite: bool = False,
    watch: Watch = unwatched,
) -> None:
    """Run one step, and log it to the MLflow run that ingest began. Ingest's one input is the settings."""
    if not step.inputs:
        _execute(step, inputs, out, overwrite, watch)
    with _logging(tracking, inputs[0] if step.inputs else out, watch, last=step.name == "evaluate") as log:
        if step.inputs:
            _execute(step, inputs, out, overwrite, watch)
        log(step, out)


def _execute(step: Step, inputs: Sequence[Any], out: Path, overwrite: bool, watch: Watch) -> None:
    progress = watch(step.label)
    function = getattr(importlib.import_module(f"amber_lib.steps.{step.name}"), step.name)
    function(*inputs, out, overwrite=overwrite, progress=progress)
    progress(1)


def _connect(tracking: Tracking) -> "Tracker":
    from amber_lib.tracking import Tracker  # MLflow takes seconds to load, which a mistake should not wait for

    return Tracker(tracking.uri, tracking.experiment)


@contextmanager
def _logging(tracking: Tracking, dataset: Path, watch: Watch, last: bool) -> Iterator[Callable[[Step, Path], None]]:
    """Open the dataset's MLflow run. That must work; an outage after it costs the logging alone."""
    manifest = require(dataset, "ingest")
    progress = watch("Open MLflow")
    tracker, settings = _connect(tracking), read_settings(dataset)
    run_id = tracker.open(manifest.mlflow_run_id, f"{_table_name(settings.data)} {settings.method}")
    if run_id != manifest.mlflow_run_id:
        manifest.model_copy(update={"mlflow_run_id": run_id}).save(dataset)
    progress(1)
    working = True

    def log(step: Step, directory: Path) -> None:
        nonlocal working
        try:
            if working:
                tracker.log(step.name, directory)
        except TrackingError as error:
            working = False
            logger.warning("%s\nThe results are saved. Give the same command again to log them.", error)

    status = "FAILED"
    try:
        yield log
        status = "FINISHED" if working else "FAILED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        if last or status != "FINISHED":
            with suppress(TrackingError):
                tracker.close(status)


def _table_name(data: str) -> str:
    return re.sub(r"[^\w-]+", "-", Path(data).name.partition(".")[0]).strip("-")[:60] or "table"


def _is_done(directory: Path, key: str) -> bool:
    manifest = find_manifest(directory)
    return manifest is not None and manifest.run == key


def _check_folder(folder: Path, key: str, overwrite: bool) -> None:
    dataset = folder / "dataset"
    ours = find_manifest(dataset) is not None or (dataset / artifacts.UNFINISHED).is_file()
    if folder.exists() and not ours and not artifacts.is_empty(folder):
        raise AmberError(f"{folder} holds other files, which AMBER never overwrites. Choose another --out.")
    if find_manifest(dataset) and not _is_done(dataset, key) and not overwrite:
        raise AmberError(f"{folder} holds another run. Choose another --out, or replace it with --overwrite.")
    for step in STEPS.values():
        artifacts.check_writable(folder / step.output, step.name, key, overwrite)
