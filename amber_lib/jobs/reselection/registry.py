"""Keeps MLflow in step with a store: the outcome of each check, and the registry's alias."""

import hashlib
import logging

from amber_lib.artifacts.mirror import open_mirror
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.data.readers.sources import table_name
from amber_lib.errors import TrackingError
from amber_lib.jobs.reselection.outcome import Outcome
from amber_lib.jobs.reselection.store import Store
from amber_lib.settings import Tracking
from amber_lib.steps.executor import Executor
from amber_lib.tracking.run_logger import RunLogger, connect

logger = logging.getLogger(__name__)


def model_name(store: Store) -> str:
    """The name under which a new store registers its models."""
    return f"amber-{table_name(store.location)}-{hashlib.sha256(store.location.encode()).hexdigest()[:6]}"


def log_outcome(run_logger: RunLogger, outcome: Outcome) -> None:
    """Log what a re-selection decided, and end its MLflow run: as failed if it refused the data."""
    run_logger.attempt(lambda tracker: tracker.log_values(outcome.metrics()))
    run_logger.attempt(lambda tracker: tracker.log_json(outcome.model_dump(), "reselection.json"))
    run_logger.attempt(lambda tracker: tracker.set_tag("amber.reselection", outcome.action))
    run_logger.close("FAILED" if outcome.action == "refused" else "FINISHED")


def for_a_version(tracking: Tracking) -> Tracking:
    """The settings with which a version finds its own MLflow run, which need not be this pipeline's."""
    return tracking.model_copy(update={"pipeline_run": None})


def move_alias(store: Store, tracking: Tracking) -> None:
    """Point the registry at the version in service, and look again in case another was published meanwhile."""
    from amber_lib.tracking import registry  # loads MLflow

    served = None
    try:
        client = connect(tracking).client
        while (current := store.read()[0]) and current.folder != served:
            served = current.folder
            if not registry.move_alias(client, current.model_name, served):
                registry.register(client, current.model_name, served, _log_version(store.address(served), tracking))
                registry.move_alias(client, current.model_name, served)
    except TrackingError as error:
        logger.warning("%s\nThe store is up to date; the next re-selection moves the registry's alias.", error)


def _log_version(address: str, tracking: Tracking) -> str:
    """Log whatever MLflow lacks of a version's folder, and return the id of its run."""
    executor = Executor(for_a_version(tracking))
    with open_mirror(address, only_records=True) as mirror:
        folder = RunFolder(mirror.path)
        mirror.fetch(path for path in mirror.path.iterdir() if path != folder.dataset.path)  # no rows are logged
        executor.logger.open(folder.dataset, required=True)
        with executor.logger.running():
            executor.log_folder(folder)
        return str(folder.dataset.require().mlflow_run_id)
