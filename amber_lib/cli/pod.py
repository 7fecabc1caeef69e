"""The start and the end of a pipeline's pod, whose process is AMBER's alone, as the command's is."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amber_lib.cli.process import tune_process
from amber_lib.errors import AmberError
from amber_lib.jobs.pods import Verdict
from amber_lib.settings import Tracking
from amber_lib.steps import REFUSED_STATUS

ERROR_FILE = "AMBER_ERROR_FILE"  # names a file for the message of a user's mistake, for whoever started the pod


@contextmanager
def pod(tracking_uri: str, experiment: str, pipeline_run: str = "", artifact_location: str = "") -> Iterator[Tracking]:
    """The tracking settings of a component's parameters. A user's mistake ends the pod as it ends the command."""
    tune_process()
    given = {
        "tracking_uri": tracking_uri,
        "experiment": experiment,
        "pipeline_run": pipeline_run,
        "artifact_location": artifact_location,
    }
    try:
        yield Tracking.parse({name: value for name, value in given.items() if value})
    except AmberError as error:
        print(f"Error: {error}", file=sys.stderr)
        if path := os.environ.get(ERROR_FILE):
            Path(path).write_text(str(error), encoding="utf-8")
        raise SystemExit(2) from None


def fail_if_refused(directory: str) -> None:
    """Exit with the reason if the outcome in this directory is a refusal."""
    verdict = Verdict.read(directory)
    if verdict.action == "refused":
        print(*verdict.lines, sep="\n", file=sys.stderr)
        raise SystemExit(REFUSED_STATUS)
