"""Keeps MLflow's model registry in step with a store."""

import hashlib
import logging

from amber_lib.artifacts.manifest import require
from amber_lib.data.readers.sources import table_name
from amber_lib.errors import TrackingError
from amber_lib.jobs.reselection.store import Store
from amber_lib.settings import Tracking
from amber_lib.storage.mirror import open_mirror
from amber_lib.tracking.run_logger import RunLogger, connect

logger = logging.getLogger(__name__)


def model_name(store: Store) -> str:
    """The name under which a new store registers its models."""
    return f"amber-{table_name(store.location)}-{hashlib.sha256(store.location.encode()).hexdigest()[:6]}"


def move_alias(store: Store, tracking: Tracking) -> None:
    """Point the registry at the version in service, and look again in case another was published meanwhile."""
    tracking = tracking.model_copy(update={"pipeline_run": None})  # a version's run is not this pipeline's
    served = None
    try:
        tracker = connect(tracking)
        while (current := store.read()[0]) and current.folder != served:
            served = current.folder
            if not tracker.serve(current.model_name, served):
                with open_mirror(store.address(served)) as mirror:
                    run_logger = RunLogger(tracking, mirror.path / "dataset", starting=True)
                    with run_logger.running():
                        run_logger.log_folder(mirror.path)
                    run_id = require(mirror.path / "dataset", "ingest").mlflow_run_id
                tracker.register(current.model_name, served, str(run_id))
    except TrackingError as error:
        logger.warning("%s\nThe store is up to date; the next re-selection moves the registry's alias.", error)
