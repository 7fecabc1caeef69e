"""What a pipeline's pods do around the steps: begin a run, put the parts of a step together, and end the run."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from amber_lib.artifacts.manifest import read_json, write_json
from amber_lib.artifacts.summary import TRIALS
from amber_lib.cli.process import reduce_gc_overhead
from amber_lib.errors import AmberError, TrackingError
from amber_lib.jobs.reselection import publishing
from amber_lib.jobs.reselection.outcome import Outcome
from amber_lib.jobs.reselection.store import Store
from amber_lib.jobs.run import run_folder, run_ingest, save_run
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import REFUSED_STATUS, STEPS, parts
from amber_lib.storage import SCHEME, is_remote, scheme_of
from amber_lib.storage.mirror import Location
from amber_lib.tracking.run_logger import RunLogger, connect

logger = logging.getLogger(__name__)
OUTCOME = "outcome.json"
# For a pipeline that worked, `kfp.local` passes SUCCEEDED and a server COMPLETE.
MLFLOW_STATUS = {"SUCCEEDED": "FINISHED", "COMPLETE": "FINISHED", "CANCELLED": "KILLED", "CANCELED": "KILLED"}


@contextmanager
def pod(tracking_uri: str, experiment: str, pipeline_run: str = "", artifact_location: str = "") -> Iterator[Tracking]:
    """The tracking settings of a component's parameters. A user's mistake ends the pod as it ends the command."""
    reduce_gc_overhead()
    try:
        given = {
            "tracking_uri": tracking_uri,
            "experiment": experiment,
            "pipeline_run": pipeline_run,
            "artifact_location": artifact_location,
        }
        yield Tracking.parse({name: value for name, value in given.items() if value})
    except AmberError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None


def check_for_cluster(tracking: Tracking, *results: str | None) -> None:
    """Refuse what would be lost with a pod. The data may be on a mounted volume."""
    tracking.on_cluster()
    if local := [place for place in results if place and not is_remote(place)]:
        raise AmberError(f"On a cluster, {local[0]} would die with its pod. Give a gs:// address.")


def begin(
    settings: Settings,
    dataset: Location,
    tracking: Tracking,
    store: str | None = None,
    *,
    out: str | None = None,
    force: bool = False,
    overwrite: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Outcome | None:
    """Run the ingest step. Returns an outcome if a re-selection into `store` ends here. `out` is only checked."""
    from amber_lib.tracking.tracker import check_schemes  # loads MLflow, which not every pod needs

    check_schemes(tracking)
    if out:
        with run_folder(settings, out, overwrite=False):
            pass
    if not store:
        run_ingest(settings, dataset, tracking, overwrite=overwrite, progress_factory=progress_factory)
        return None
    outcome = publishing.begin(
        settings, dataset, Store(store), tracking, force=force, overwrite=overwrite, progress_factory=progress_factory
    )
    if outcome and tracking.pipeline_run:  # no later step will end a run that this try, or an earlier one, began
        _close_if_open(tracking, "FAILED" if outcome.action == "refused" else "FINISHED")
    return outcome


def report_outcome(outcome: Outcome | None, directory: str) -> None:
    """Print what a step of a re-selection decided, if anything, and write it down for the tasks that follow."""
    Path(directory).mkdir(parents=True, exist_ok=True)
    if outcome is None:
        write_json(Path(directory, OUTCOME), {"action": None, "lines": []})
        return
    print(*outcome.lines(), sep="\n")
    write_json(Path(directory, OUTCOME), {"action": outcome.action, "lines": outcome.lines()})


def fail_if_refused(directory: str) -> None:
    """Exit with the reason if the outcome that `report_outcome` wrote is a refusal."""
    outcome = read_json(Path(directory, OUTCOME))
    if outcome["action"] == "refused":
        print(*outcome["lines"], sep="\n", file=sys.stderr)
        raise SystemExit(REFUSED_STATUS)


def checkpoints(dataset_uri: str, part: str) -> str | None:
    """Beside the dataset, since a pod's own output is only uploaded when it succeeds. None in another kind of store."""
    reachable = dataset_uri.startswith(SCHEME) or not scheme_of(dataset_uri)
    return f"{dataset_uri.rstrip('/')}-checkpoint-{part.replace('/', '-of-')}" if reachable else None


def gather(dataset: str, directories: Sequence[str], step: str, out: str, tracking: Tracking) -> None:
    parts.gather(Path(dataset), [Path(directory) for directory in directories], step, Path(out))
    RunLogger(tracking, Path(dataset), starting=False).log(step, Path(out))


def save(directories: Mapping[str, str], out: str, tracking: Tracking) -> None:
    """Write the run folder if one is wanted, log what an outage left out, and end the MLflow run."""
    run_logger = RunLogger(tracking, Path(directories["dataset"]), starting=False)
    with run_logger.running():
        if out:
            save_run(directories, out)
        for step in STEPS.values():
            run_logger.log(step.name, Path(directories[step.output]))


def conclude(dataset: str, trials: Sequence[str], report: str, out: str, tracking: Tracking) -> None:
    """Write a comparison's report, and its folder if one is wanted, and end the MLflow run."""
    from amber_lib.steps import conclude as step  # draws, which the other pods need not load

    run_logger = RunLogger(tracking, Path(dataset), starting=False)
    with run_logger.running():
        step.conclude(Path(dataset), [Path(directory) for directory in trials], Path(report))
        if out:
            results = {path: read_json(Path(path, "trial.json")) for path in trials}
            names = {f"{TRIALS}/{result['method']}.{result['seed']}": path for path, result in results.items()}
            save_run({"dataset": dataset, "report": report, **names}, out)
        run_logger.attempt(lambda tracker: tracker.log_comparison(Path(report)))


def end(tracking: Tracking, state: str) -> None:
    """End an MLflow run that no step ended, as when a pod was killed.

    The state alone cannot be trusted: after a loop, some servers pass RUNNING whether the pipeline worked or not.
    """
    _close_if_open(tracking, MLFLOW_STATUS.get(state, "FAILED"))


def _close_if_open(tracking: Tracking, status: str) -> None:
    """An outage here must not fail a pipeline that worked."""
    try:
        connect(tracking).close_pipeline(status)
    except TrackingError as error:
        logger.warning("%s", error)
