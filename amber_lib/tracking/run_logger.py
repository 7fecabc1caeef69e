"""When to log to MLflow, and what an outage may cost: the start of a run, but never a result."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from amber_lib.artifacts.manifest import find_manifest, require
from amber_lib.data.readers.sources import table_name
from amber_lib.errors import TrackingError
from amber_lib.settings import Tracking
from amber_lib.steps import STEPS
from amber_lib.steps.ingest import read_settings

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker

logger = logging.getLogger(__name__)


def connect(tracking: Tracking) -> "Tracker":
    from amber_lib.tracking.tracker import Tracker  # a mistake should not wait seconds for MLflow to load

    return Tracker(tracking)


class RunLogger:
    """The MLflow run of a dataset, whose manifest holds the run's id. Without `tracking`, nothing is logged."""

    def __init__(self, tracking: Tracking | None, dataset: Path, *, starting: bool) -> None:
        manifest, settings = require(dataset, "ingest"), read_settings(dataset)
        self._tracker: Tracker | None = None
        if tracking is None:
            return
        try:
            tracker = connect(tracking)
            run_id = tracker.open(
                manifest.mlflow_run_id,
                manifest.token,
                f"{table_name(settings.data)} {'comparison' if settings.methods else settings.method}",
            )
        except TrackingError as error:
            if starting:
                raise
            self._give_up(error)
            return
        self._tracker = tracker
        if run_id != manifest.mlflow_run_id:
            manifest.model_copy(update={"mlflow_run_id": run_id}).save(dataset)

    def attempt(self, action: Callable[["Tracker"], object]) -> None:
        try:
            if self._tracker is not None:
                action(self._tracker)
        except TrackingError as error:
            self._give_up(error)

    def log(self, step: str, directory: Path) -> None:
        self.attempt(lambda tracker: tracker.log(step, directory))

    def log_folder(self, folder: Path) -> None:
        """Log whatever finished steps the run still lacks."""
        for step in STEPS.values():
            if find_manifest(folder / step.output):
                self.log(step.name, folder / step.output)

    @contextmanager
    def running(self, *, last: bool = True) -> Iterator[None]:
        """End the MLflow run if the block fails, or if it is the `last` work of the run."""
        try:
            yield
        except BaseException as error:
            status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
            self.attempt(lambda tracker: tracker.close(status))
            raise
        if last:
            self.attempt(lambda tracker: tracker.close("FINISHED"))

    def _give_up(self, error: TrackingError) -> None:
        self._tracker = None
        logger.warning("%s\nThe results are saved without it. The same command logs them once MLflow is back.", error)
