"""One MLflow run. A selection is one run, in which a metric's step is the feature count."""

import copy
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from amber_lib.tracking.client import Client, ignoring  # isort: skip
import mlflow
import pandas as pd
from mlflow.entities import LoggedModelOutput, Metric, Param

from amber_lib import __version__
from amber_lib.artifacts.models import ModelDirectory
from amber_lib.errors import TrackingError
from amber_lib.models.trust import Trust
from amber_lib.settings import Tracking
from amber_lib.tracking.model import save_model

PIPELINE_TAG, DATASET_TAG, PARENT_TAG = "amber.pipeline_run", "amber.dataset", "mlflow.parentRunId"
CONTENT_TAG, DESCRIPTION_TAG, OWN_DESCRIPTION_TAG = "amber.content", "mlflow.note.content", "amber.conclusion"
MAX_PARAM_LENGTH = 6000  # MLflow's limit


class Tracker:
    """Connects at once, so that a bad address is known before any training. `open` chooses the run to log to."""

    def __init__(self, tracking: Tracking, trust: Trust) -> None:
        self._tracking, self._trust, self.client = tracking, trust, Client(tracking.uri)
        self._run, self._start_time = "", 0
        experiment = self._find_experiment()
        if experiment is not None and experiment.lifecycle_stage != "active":
            raise TrackingError(
                f"The MLflow experiment {experiment.name!r} was deleted. Restore it, or set --experiment."
            )

    def runs_page(self) -> str:
        """The path at which the UI lists the runs. Its start page is about tracing language models."""
        experiment = self._find_experiment()
        runs = f"/{experiment.experiment_id}/runs" if experiment else ""
        return f"#/experiments{runs}?workflowType=machine_learning"

    def open(self, run_id: str | None, token: str | None, name: str) -> str:
        """Go on with the run `run_id`, the pipeline's, or that of the dataset's `token`; or else start one.

        Returns the run's id.
        """
        pipeline_run = self._tracking.pipeline_run
        run = self._active_run(run_id) or self._tagged_run(PIPELINE_TAG, pipeline_run)
        run = run or self._tagged_run(DATASET_TAG, token)
        if run is None:
            tags = {"amber.version": __version__, "mlflow.source.name": "amber"}
            tags |= {tag: value for tag, value in ((PIPELINE_TAG, pipeline_run), (DATASET_TAG, token)) if value}
            run = self.client.create_run(self._experiment_id(), tags=tags, run_name=name)
        self._run, self._start_time = run.info.run_id, run.info.start_time
        return self._run

    def close(self, status: str) -> None:
        """End the run as FINISHED, FAILED or KILLED."""
        self.client.set_terminated(self._run, status)

    def close_pipeline(self, status: str) -> None:
        """End the pipeline's run, if it began one and no step has ended it."""
        run = self._tagged_run(PIPELINE_TAG, self._tracking.pipeline_run)
        if run and run.info.status == "RUNNING":
            self.client.set_terminated(run.info.run_id, status)

    def start_child(self, name: str, key: str) -> Tracker:
        """A tracker of a new run below this one. `key` is a hash of what it will hold."""
        child, tags = copy.copy(self), {PARENT_TAG: self._run, CONTENT_TAG: key}
        child._run = self.client.create_run(self._run_info().experiment_id, tags=tags, run_name=name).info.run_id
        return child

    def keep_children(self, keys: set[str]) -> set[str]:
        """Delete the runs below this one, except finished ones with these keys. Returns the keys that were found."""
        found = set()
        for run in self.client.search_runs([self._run_info().experiment_id], f"tags.`{PARENT_TAG}` = '{self._run}'"):
            key = run.data.tags.get(CONTENT_TAG)
            if key in keys and run.info.status == "FINISHED":
                found.add(key)
            else:
                self.client.delete_run(run.info.run_id)
        return found

    def set_description(self, text: str) -> None:
        """Set the text at the top of the run's page, unless someone has written their own there."""
        tags = self.client.get_run(self._run).data.tags
        if tags.get(DESCRIPTION_TAG) == tags.get(OWN_DESCRIPTION_TAG):
            self.set_tag(DESCRIPTION_TAG, text)
        self.set_tag(OWN_DESCRIPTION_TAG, text)

    def has_tag(self, name: str) -> bool:
        """Whether the run has this tag."""
        return name in self.client.get_run(self._run).data.tags

    def set_tag(self, name: str, value: str) -> None:
        """Set a tag of the run."""
        self.client.set_tag(self._run, name, value)

    def log_params(self, params: Mapping[str, str]) -> None:
        """Each value is cut to MLflow's limit."""
        self.client.log_batch(self._run, params=[Param(name, text[:MAX_PARAM_LENGTH]) for name, text in params.items()])

    def log_curve(self, curve: pd.DataFrame) -> None:
        """A metric for each column, with the index as its step. Missing values are left out."""
        # All have one time, since MLflow keeps a point only once if it comes again whole, as it does after a kill.
        values = curve.stack().dropna().items()
        points = [Metric(name, value, self._start_time, step) for (step, name), value in values]
        self.client.log_batch(self._run, points)  # the client splits them into requests of 1,000

    def log_values(self, values: Mapping[str, float]) -> None:
        """Metrics that have a single value."""
        self.log_curve(pd.DataFrame([values], dtype=float))

    def log_file(self, path: Path, folder: str | None = None) -> None:
        """Log a file as an artifact, at the top or in a `folder`."""
        self.client.log_artifact(self._run, str(path), folder)

    def log_text(self, text: str, name: str) -> None:
        """Log text as the artifact `name`."""
        self.client.log_text(self._run, text, name)

    def log_bytes(self, content: bytes, name: str) -> None:
        """Log bytes as the artifact `name`."""
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).write_bytes(content)
            self.log_file(Path(scratch, name))

    def log_json(self, content: Mapping[str, Any], name: str) -> None:
        """Log a mapping as the JSON artifact `name`."""
        self.client.log_dict(self._run, dict(content), name)

    def log_table(self, table: pd.DataFrame, name: str) -> None:
        """The run's one table, as MLflow's `log_table` writes it. That would append the rows again after a kill."""
        self.log_text(table.to_json(orient="split", index=False), name)
        self.set_tag("mlflow.loggedArtifacts", json.dumps([{"path": name, "type": "table"}]))

    def log_model(self, directory: ModelDirectory) -> None:
        """Log the final model, unless the run has one.

        This goes through the client, because `mlflow.pyfunc.log_model` would change the caller's active run and store.
        """
        client, run = self.client, self.client.get_run(self._run)
        if run.outputs and run.outputs.model_outputs:
            return
        for unfinished in client.search_logged_models([run.info.experiment_id], f"source_run_id = '{self._run}'"):
            client.delete_logged_model(unfinished.model_id)
        logged = client.create_logged_model(run.info.experiment_id, "model", source_run_id=self._run)
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(scratch, "saved")
            model = mlflow.models.Model(logged.artifact_location, self._run, model_id=logged.model_id)
            save_model(directory, saved, model, self._trust)
            client.log_model_artifacts(logged.model_id, str(saved))
        client.finalize_logged_model(logged.model_id, "READY")
        client.log_outputs(self._run, [LoggedModelOutput(logged.model_id, step=0)])

    def _run_info(self) -> Any:
        return self.client.get_run(self._run).info

    def _active_run(self, run_id: str | None) -> Any:
        """The run, unless it was deleted or is of another server."""
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            if run_id and (run := self.client.get_run(run_id)).info.lifecycle_stage == "active":
                return run
        return None

    def _tagged_run(self, tag: str, value: str | None) -> Any:
        experiment = self._find_experiment() if value else None
        if experiment is None:
            return None
        runs = self.client.search_runs([experiment.experiment_id], f"tags.`{tag}` = '{value}'")
        return runs[0] if runs else None

    def _find_experiment(self) -> Any:
        return self.client.get_experiment_by_name(self._tracking.experiment)

    def _experiment_id(self) -> str:
        if self._find_experiment() is None:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            with ignoring("RESOURCE_ALREADY_EXISTS"):
                self.client.create_experiment(self._tracking.experiment, self._tracking.artifact_location, tags)
        return str(self._find_experiment().experiment_id)
