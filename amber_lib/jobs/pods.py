"""What a pipeline's pods do around the steps: begin a run, put the parts of a step together, and end the run."""

import logging
import os
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.files import read_json, write_json
from amber_lib.artifacts.manifest import MANIFEST
from amber_lib.artifacts.models import ModelsDirectory
from amber_lib.errors import AmberError, TrackingError
from amber_lib.jobs.reselection import publishing
from amber_lib.jobs.reselection.outcome import Outcome
from amber_lib.jobs.reselection.store import Store
from amber_lib.jobs.run import check_folder, open_directory, save_run
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Tracking
from amber_lib.steps import all_steps, conclude, ingest
from amber_lib.steps.executor import Executor
from amber_lib.steps.parts import gather_models
from amber_lib.steps.request import Request
from amber_lib.steps.step import WHOLE, Share
from amber_lib.storage import BUCKET_SCHEMES, Location, is_remote, scheme_of, storage_for
from amber_lib.storage.s3 import has_own_server
from amber_lib.tracking.run_logger import connect

logger = logging.getLogger(__name__)
OUTCOME = "outcome.json"
VOLUMES = "AMBER_VOLUMES"  # in a pod: the paths of its mounted volumes, with colons between them
# For a pipeline that worked, `kfp.local` passes SUCCEEDED and a server COMPLETE.
MLFLOW_STATUS = {"SUCCEEDED": "FINISHED", "COMPLETE": "FINISHED", "CANCELLED": "KILLED", "CANCELED": "KILLED"}


class Verdict(BaseModel):
    """What a pod of a re-selection hands on: its outcome's `action` and `lines`, or nothing if the run goes on."""

    action: str | None = None
    lines: list[str] = []

    @classmethod
    def read(cls, directory: Location) -> Verdict:
        """The verdict that `report_outcome` wrote to this directory."""
        return cls.model_validate(read_json(Path(directory, OUTCOME)))


def check_for_cluster(tracking: Tracking, *results: str | None, volumes: Iterable[str] | None = None) -> None:
    """Refuse what would be lost with a pod. `volumes` are the paths that outlast it: by default, this pod's."""
    tracking.on_cluster()
    lasting = [path for path in (os.environ.get(VOLUMES, "").split(":") if volumes is None else volumes) if path]
    for place in filter(None, results):
        if not is_remote(place) and not any(map(PurePosixPath(posixpath.normpath(place)).is_relative_to, lasting)):
            raise AmberError(
                f"On a cluster, {place} would die with its pod. Give a gs:// or s3:// address, or a path in a --volume."
            )


def begin(
    request: Request,
    dataset: Location,
    tracking: Tracking,
    store: str | None = None,
    *,
    out: str | None = None,
    force: bool = False,
    overwrite: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Outcome | None:
    """Run the ingest step. Returns an outcome if a re-selection into `store` ends here. `out` is only checked.

    The step's own artifact must reach MLflow. Otherwise the pipeline would succeed and leave no model there.
    """
    from amber_lib.tracking.client import check_schemes  # loads MLflow, which not every pod needs

    check_schemes(tracking)
    if out:
        check_folder(request, out)
    if not store:
        executor = Executor(tracking, request, progress_factory)
        with executor.logger.running(finish=False, must_log=True):
            executor.execute_at(ingest.STEP, [], dataset, overwrite=overwrite)
        return None
    outcome = publishing.begin(
        request,
        dataset,
        Store(store),
        tracking,
        force=force,
        overwrite=overwrite,
        must_log=True,
        progress_factory=progress_factory,
    )
    if outcome and tracking.pipeline_run:  # no later step will end a run that this try, or an earlier one, began
        _close_if_open(tracking, "FAILED" if outcome.action == "refused" else "FINISHED")
    return outcome


def run_step(
    name: str,
    inputs: Sequence[Location],
    out: Location,
    tracking: Tracking | None,
    *,
    share: Share = WHOLE,
    checkpoints: Location | None = None,
    finish: bool = False,
    overwrite: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> None:
    """Run any later step alone. `inputs` are in the order that it declares. With `finish`, end the MLflow run."""
    executor = Executor(tracking, progress_factory=progress_factory)
    with executor.logger.running(finish=finish):
        executor.execute_at(all_steps()[name], inputs, out, share=share, checkpoints=checkpoints, overwrite=overwrite)


def report_outcome(outcome: Outcome | None, directory: str) -> None:
    """Print what a step of a re-selection decided, if anything, and write it down for the tasks that follow."""
    verdict = Verdict(action=outcome.action, lines=outcome.lines()) if outcome else Verdict()
    for line in verdict.lines:
        print(line)
    Path(directory).mkdir(parents=True, exist_ok=True)
    write_json(Path(directory, OUTCOME), verdict.model_dump())


def checkpoints(dataset_uri: str, part: str) -> str | None:
    """A pod's directory for checkpoints, or None if the pod cannot reach the place where Kubeflow keeps the dataset.

    It lies beside the dataset, since a pod's own output is only uploaded when it succeeds. Its name must not begin
    with the dataset's, because launchers up to 2.16.1 download all that does.
    """
    dataset = dataset_uri.rstrip("/")
    if scheme_of(dataset) == "minio" and has_own_server():  # Kubeflow's name for its own S3 server
        dataset = dataset.replace("minio", "s3", 1)
    if problem := _why_out_of_reach(dataset):
        logger.warning("This pod keeps no checkpoint, so a retry would start the step again. %s", problem)
        return None
    parent, slash, name = dataset.rpartition("/")
    return f"{parent}{slash}checkpoint-{part.replace('/', '-of-')}-{name}"


def _why_out_of_reach(dataset: str) -> str | None:
    """The launcher has a server and keys of its own, so the pod's may lead elsewhere, or nowhere."""
    advice = "Give --s3-endpoint and --s3-secret for the server of the pipeline root."
    if scheme_of(dataset) not in ("", *BUCKET_SCHEMES):
        return advice
    try:
        return None if storage_for(dataset).find(f"{dataset}/{MANIFEST}") else advice
    except AmberError as error:
        return str(error)


def gather(name: str, dataset: str, parts: Sequence[str], out: str, tracking: Tracking) -> None:
    """Put the parts of the training step `name` together in `out`, and log it."""
    step, directory = all_steps()[name], DatasetDirectory(dataset)
    gathered = step.output(out)
    assert isinstance(gathered, ModelsDirectory)
    gather_models([Path(part) for part in parts], gathered, directory.require().run)
    executor = Executor(tracking)
    executor.logger.open(directory, required=False)
    executor.log(step, gathered)


def save(directories: Sequence[str], out: str, tracking: Tracking) -> None:
    """Write the run folder if one is wanted, log what an outage left out, and end the MLflow run.

    `directories` are the steps' outputs, with the dataset first.
    """
    executor = Executor(tracking)
    executor.logger.open(DatasetDirectory(directories[0]), required=False)
    with executor.logger.running():
        if out:
            save_run(directories, out)
        for directory in (open_directory(Path(path)) for path in directories):
            executor.log(all_steps()[directory.STEP], directory)


def conclude_comparison(dataset: str, trials: Sequence[str], report: str, out: str, tracking: Tracking) -> None:
    """Write a comparison's report, and its folder if one is wanted, and end the MLflow run."""
    executor = Executor(tracking)
    with executor.logger.running():
        executor.execute_at(conclude.STEP, [dataset], report, share=Share(gathered=[Path(path) for path in trials]))
        if out:
            save_run([dataset, *trials, report], out)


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
