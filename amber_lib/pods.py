"""What a pipeline's pods do around the steps: begin a run, put the parts of a step together, and end the run."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from amber_lib.artifacts import read_json
from amber_lib.errors import AmberError, TrackingError
from amber_lib.logbook import Logbook, connect
from amber_lib.mirror import Location
from amber_lib.process import spare_the_collector
from amber_lib.progress import Watch, unwatched
from amber_lib.reselection import publishing
from amber_lib.reselection.outcome import Outcome
from amber_lib.reselection.store import Store
from amber_lib.run import run_folder, run_ingest, save_run
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import STEPS, parts
from amber_lib.storage import is_remote
from amber_lib.summary import TRIALS

logger = logging.getLogger(__name__)
MLFLOW_STATUS = {"SUCCEEDED": "FINISHED", "CANCELLED": "KILLED", "CANCELED": "KILLED"}


@contextmanager
def pod(tracking_uri: str, experiment: str, pipeline_run: str = "", artifact_location: str = "") -> Iterator[Tracking]:
    """The tracking settings of a component's parameters. A user's mistake ends the pod as it ends the command."""
    spare_the_collector()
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
    watch: Watch = unwatched,
) -> Outcome | None:
    """Run the ingest step. Returns an outcome if a re-selection into `store` ends here. `out` is only checked."""
    if out:
        with run_folder(settings, out, overwrite=False):
            pass
    if store:
        return publishing.begin(
            settings, dataset, Store(store), tracking, force=force, overwrite=overwrite, watch=watch
        )
    run_ingest(settings, dataset, tracking, overwrite=overwrite, watch=watch)
    return None


def checkpoints(dataset_uri: str, part: str) -> str | None:
    """Beside the dataset, since a pod's own output is only uploaded when it succeeds. None in another kind of store."""
    reachable = is_remote(dataset_uri) or "://" not in dataset_uri
    return f"{dataset_uri.rstrip('/')}-checkpoint-{part.replace('/', '-of-')}" if reachable else None


def gather(dataset: str, directories: Sequence[str], step: str, out: str, tracking: Tracking) -> None:
    parts.gather(Path(dataset), [Path(directory) for directory in directories], step, Path(out))
    Logbook(tracking, Path(dataset), starting=False).log(step, Path(out))


def save(directories: Mapping[str, str], out: str, tracking: Tracking) -> None:
    """Write the run folder if one is wanted, and log what an outage left out."""
    if out:
        save_run(directories, out)
    logbook = Logbook(tracking, Path(directories["dataset"]), starting=False)
    for step in STEPS.values():
        logbook.log(step.name, Path(directories[step.output]))


def conclude(dataset: str, trials: Sequence[str], report: str, out: str, tracking: Tracking) -> None:
    from amber_lib.steps import conclude as step  # draws, which the other pods need not load

    step.conclude(Path(dataset), [Path(directory) for directory in trials], Path(report))
    if out:
        names = {"{}/{method}.{seed}".format(TRIALS, **read_json(Path(path, "trial.json"))): path for path in trials}
        save_run({"dataset": dataset, "report": report, **names}, out)
    Logbook(tracking, Path(dataset), starting=False).attempt(lambda tracker: tracker.log_comparison(Path(report)))


def end(tracking: Tracking, state: str) -> None:
    """Give the MLflow run the pipeline's final state. An outage here must not fail a pipeline that worked."""
    try:
        connect(tracking).close_pipeline(MLFLOW_STATUS.get(state, "FAILED"))
    except TrackingError as error:
        logger.warning("%s", error)
