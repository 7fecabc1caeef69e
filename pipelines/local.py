"""The real pipelines on this machine, through `kfp.local`."""

import io
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from kfp import local

from amber_lib.artifacts.manifest import MANIFEST
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.cli.pod import ERROR_FILE
from amber_lib.errors import AmberError
from amber_lib.jobs.pods import OUTCOME, Verdict
from amber_lib.jobs.run import claim_folder, save_run
from amber_lib.models import trust
from amber_lib.settings import Tracking
from amber_lib.steps.request import Request
from amber_lib.storage import Location
from amber_lib.tracking.run_logger import connect
from pipelines.kubeflow import Pipelines

SHOWN_LOG_CHARACTERS = 4000


def select(request: Request, tracking: Tracking, out: Location | None, overwrite: bool, verbose: bool) -> Location:
    """Leave the run folder that `amber run` or `amber compare` would, and return where it is."""
    with claim_folder(request, out, overwrite=overwrite) as workspace, tempfile.TemporaryDirectory() as scratch:
        _run(request, tracking, verbose, out=scratch)
        dataset = RunFolder(scratch).dataset.path
        others = [manifest.parent for manifest in Path(scratch).rglob(MANIFEST) if manifest.parent != dataset]
        save_run([dataset, *others], workspace.location, overwrite=overwrite)
    return workspace.location


def reselect(request: Request, tracking: Tracking, store: str, force: bool, verbose: bool) -> Verdict:
    """Run a re-selection, and return what it did."""
    return _run(request, tracking, verbose, store=store, force=force)


def _run(request: Request, tracking: Tracking, verbose: bool, **arguments: Any) -> Verdict:
    """Run the pipeline. Returns a re-selection's verdict, also if it is a refusal and so failed the pipeline."""
    connect(tracking)
    pipeline = Pipelines(None, request.settings, data_fingerprint=request.fingerprints[0]).for_run(
        arguments.get("store")
    )
    arguments |= {"experiment": tracking.experiment, "artifact_location": tracking.artifact_location or ""}
    with tempfile.TemporaryDirectory() as root:
        error_file = Path(root, "error.txt")
        for_the_pods = {
            "MLFLOW_TRACKING_URI": tracking.uri,  # it may hold a password, and the runner prints parameters
            trust.VARIABLE: ",".join(request.trust.modules),
            ERROR_FILE: str(error_file),
        }
        try:
            with _environment(for_the_pods), _captured_log(verbose) as log:
                local.init(local.SubprocessRunner(use_venv=False), root, raise_on_error=True)
                pipeline(settings=request.settings.as_json(), tracking_uri="", **arguments)
        except RuntimeError as error:
            if error_file.exists():
                raise AmberError(error_file.read_text("utf-8")) from error
            if _verdict(root).action != "refused":
                raise AmberError(f"The pipeline failed:\n{log.getvalue()[-SHOWN_LOG_CHARACTERS:]}") from error
        return _verdict(root)


def _verdict(root: str) -> Verdict:
    """What the step that ended a re-selection wrote. It is empty if none did."""
    verdicts = (Verdict.read(path.parent) for path in Path(root).rglob(OUTCOME))
    return next((verdict for verdict in verdicts if verdict.action), Verdict())


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """The runner has no other way to give its processes an environment."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _captured_log(verbose: bool) -> Iterator[io.StringIO]:
    """Keep the runner's log. Show all of it if `verbose`, and else a line as each task starts."""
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
