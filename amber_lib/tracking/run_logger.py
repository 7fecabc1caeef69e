"""When to log to MLflow, and what an outage may cost: the start of a run, but never a result."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.directory import StepDirectory
from amber_lib.data.readers.sources import table_name
from amber_lib.errors import TrackingError
from amber_lib.models.trust import Trust
from amber_lib.settings import Tracking

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker

logger = logging.getLogger(__name__)
NAME_PART = 100  # MLflow's databases hold 250 characters of a run's name


def connect(tracking: Tracking, trust: Trust | None = None) -> Tracker:
    """A tracker, or a TrackingError if MLflow cannot be used."""
    from amber_lib.tracking.tracker import Tracker  # a mistake should not wait seconds for MLflow to load

    return Tracker(tracking, trust or Trust.of())


class RunLogger:
    """Logs to the MLflow run of a dataset. It does nothing before `open`, after an outage, or without `tracking`."""

    def __init__(self, tracking: Tracking | None, trust: Trust) -> None:
        self._tracking, self._trust = tracking, trust
        self._tracker: Tracker | None = None
        self.is_enabled, self.is_opened = tracking is not None, False
        self._must_log = False

    def open(self, dataset: DatasetDirectory, *, required: bool) -> None:
        """Find or start the dataset's run, and save its id in the manifest. An outage is an error if `required`."""
        self.is_opened = True
        if self._tracking is None:
            return
        manifest, settings = dataset.require(), dataset.settings
        kind = "comparison" if settings.methods else settings.method
        name = f"{table_name(settings.data)[:NAME_PART]}: {dataset.metadata.target.name[:NAME_PART]} ({kind})"
        try:
            tracker = connect(self._tracking, self._trust)
            run_id = tracker.open(manifest.mlflow_run_id, manifest.token, name)
        except TrackingError as error:
            if required:
                raise
            self._give_up(error)
            return
        self._tracker = tracker
        if run_id != manifest.mlflow_run_id:
            dataset.set_mlflow_run(run_id)

    def attempt(self, action: Callable[[Tracker], object]) -> None:
        """Call `action` with the tracker. An outage is a warning, and ends the logging."""
        try:
            if self._tracker is not None:
                action(self._tracker)
        except TrackingError as error:
            if self._must_log:
                raise
            self._give_up(error)

    def log_step(self, directory: StepDirectory, log: Callable[[Tracker, Any], None], *, once: bool) -> None:
        """Log a finished step with `log`, and its time and device. With `once`, not if the run has it already."""
        manifest = directory.require()
        tag = f"amber.logged.{manifest.step}"

        def log_all(tracker: Tracker) -> None:
            if once and tracker.has_tag(tag):
                return
            log(tracker, directory)
            if once:
                tracker.log_values({f"seconds_{manifest.step}": manifest.seconds})
                if manifest.device:
                    tracker.set_tag("amber.device", manifest.device)
                tracker.set_tag(tag, "true")

        self.attempt(log_all)

    def close(self, status: str) -> None:
        """End the run as FINISHED, FAILED or KILLED."""
        self.attempt(lambda tracker: tracker.close(status))

    @contextmanager
    def running(self, *, finish: bool = True, must_log: bool = False) -> Iterator[None]:
        """End the run as failed if the block fails. If it succeeds and `finish` is set, end it as finished.

        With `must_log`, what cannot be logged within the block is an error.
        """
        self._must_log, status = must_log, "FINISHED" if finish else None
        try:
            yield
        except BaseException as error:
            status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
            raise
        finally:
            self._must_log = False
            if status:
                self.close(status)

    def _give_up(self, error: TrackingError) -> None:
        self._tracker = None
        logger.warning("%s\nThe results are saved without it. The same command logs them once MLflow is back.", error)
