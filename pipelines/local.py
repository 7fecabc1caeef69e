"""The real pipelines on this machine, through `kfp.local`."""

import io
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from kfp import local

from amber_lib.artifacts.manifest import MANIFEST, read_json
from amber_lib.errors import AmberError
from amber_lib.jobs.pods import OUTCOME
from amber_lib.jobs.run import run_folder, save_run
from amber_lib.models.trust import trusting
from amber_lib.settings import Settings, Tracking
from amber_lib.storage.mirror import Location
from amber_lib.tracking.run_logger import connect
from pipelines.kubeflow import Pipelines


def select(settings: Settings, tracking: Tracking, out: Location | None, overwrite: bool, verbose: bool) -> Location:
    """Leave the run folder that `amber run` or `amber compare` would."""
    with run_folder(settings, out, overwrite) as (location, _, _), tempfile.TemporaryDirectory() as made:
        _run(Pipelines(None).for_run(settings, None), settings, tracking, verbose, out=made)
        directories = [manifest.parent for manifest in Path(made).rglob(MANIFEST)]
        save_run({path.relative_to(made).as_posix(): path for path in directories}, location, overwrite=overwrite)
    return location


def reselect(settings: Settings, tracking: Tracking, store: str, force: bool, verbose: bool) -> dict[str, Any]:
    """Return the outcome: its `action`, and the `lines` that say what was done."""
    return _run(Pipelines(None).reselection(), settings, tracking, verbose, store=store, force=force)


def _run(pipeline: Any, settings: Settings, tracking: Tracking, verbose: bool, **arguments: Any) -> dict[str, Any]:
    """Return a re-selection's outcome, also if it is a refusal and so failed the pipeline."""
    connect(tracking)
    arguments |= {"experiment": tracking.experiment, "artifact_location": tracking.artifact_location or ""}
    # In the environment, because the runner prints its parameters, and an address may hold a password.
    with (
        tempfile.TemporaryDirectory() as root,
        _tracking_at(tracking.uri),
        trusting(settings.code_modules()),
        _captured(verbose) as log,
    ):
        local.init(local.SubprocessRunner(use_venv=False), root, raise_on_error=True)
        try:
            pipeline(settings=settings.as_json(), tracking_uri="", **arguments)
        except RuntimeError as error:
            if _outcome(root).get("action") != "refused":
                raise AmberError(_cause(log.getvalue())) from error
        return _outcome(root)


def _outcome(root: str) -> dict[str, Any]:
    """What the step that ended a re-selection wrote. Empty if none did."""
    written = (read_json(path) for path in Path(root).rglob(OUTCOME))
    return next((outcome for outcome in written if outcome["action"]), {})


def _cause(log: str) -> str:
    mistake = re.search(r"\bError: (.*)", log)
    return mistake[1] if mistake else f"The pipeline failed:\n{log[-4000:]}"


@contextmanager
def _tracking_at(uri: str) -> Iterator[None]:
    before = dict(os.environ)
    os.environ["MLFLOW_TRACKING_URI"] = uri
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _captured(verbose: bool) -> Iterator[io.StringIO]:
    terminal = sys.stderr

    class Log(io.StringIO):
        def write(self, text: str) -> int:
            if verbose:
                terminal.write(text)
            elif started := re.search(r"Executing task \S*?'([\w-]+)'", text):
                terminal.write(f"{started[1]} ...\n")
            return super().write(text)

    with redirect_stdout(log := Log()), redirect_stderr(log):
        yield log
