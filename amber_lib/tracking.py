"""Logs finished steps to MLflow, where a selection is one run and a metric's step is the feature count."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # the default waits minutes for a dead server
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")

import mlflow
import pandas as pd
from mlflow.entities import LoggedModelOutput, Metric, Param
from mlflow.exceptions import MlflowException

from amber_lib import __version__, predictor
from amber_lib.artifacts import as_lines, read_json, require
from amber_lib.data.dataset import read_description
from amber_lib.errors import TrackingError, without_secrets
from amber_lib.steps.ingest import SOURCE

MODEL_NEEDS = ("keras", "mlflow", "numpy", "pandas", "pyarrow", "pydantic", "pyyaml", "scipy", "tensorflow")


class Tracker:
    """Connects at once, so that a bad address is known before any training."""

    def __init__(self, uri: str, experiment: str) -> None:
        self._uri, self._experiment, self._run = uri, experiment, ""
        with self._talking():
            self._client = mlflow.MlflowClient(uri)
            found = self._client.get_experiment_by_name(experiment)
        if found is not None and found.lifecycle_stage != "active":
            raise TrackingError(f"The MLflow experiment {experiment!r} was deleted. Restore it, or set --experiment.")

    def open(self, run_id: str | None, name: str) -> str:
        """Go on with the run `run_id` if this store has it, or else start one. Return its id."""
        with self._talking():
            if run_id is None or not self._has(run_id):
                tags = {"amber.version": __version__, "mlflow.source.name": "amber"}
                run_id = self._client.create_run(self._experiment_id(), tags=tags, run_name=name).info.run_id
        self._run = run_id
        return run_id

    def log(self, step: str, directory: Path) -> None:
        """Log a finished step, unless the run has it already."""
        log_step = {
            "ingest": self._log_dataset,
            "train_ranker": self._log_ranker,
            "eliminate": self._log_ranking,
            "train_final": self._log_model,
            "evaluate": self._log_report,
        }[step]
        with self._talking():
            if f"amber.logged.{step}" not in self._client.get_run(self._run).data.tags:
                log_step(directory)
                self._log_values({f"seconds_{step}": require(directory, step).seconds})
                self._client.set_tag(self._run, f"amber.logged.{step}", "true")

    def close(self, status: str) -> None:
        with self._talking():
            self._client.set_terminated(self._run, status)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each store raises its own driver's errors
            cause = str(error).strip().partition("\n")[0]
            raise TrackingError(without_secrets(f"Cannot use MLflow at {self._uri}: {cause}")[:500]) from None

    def _has(self, run_id: str) -> bool:
        try:
            return bool(self._client.get_run(run_id).info.lifecycle_stage == "active")
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _experiment_id(self) -> str:
        if self._client.get_experiment_by_name(self._experiment) is None:
            try:
                # Without this tag, the UI opens on its pages for tracing language models.
                self._client.create_experiment(
                    self._experiment, tags={"mlflow.experimentKind": "custom_model_development"}
                )
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another run got there first
                    raise
        return str(self._client.get_experiment_by_name(self._experiment).experiment_id)

    def _log_dataset(self, directory: Path) -> None:
        source, description = read_json(directory / SOURCE), read_description(directory)
        params = {name: value for name, value in source["settings"].items() if value not in (None, [], {})} | {
            "task": description.target.task_name,
            "data_fingerprint": source["fingerprint"],
            "n_features_total": len(description.encoding.features),
            **{f"{side}_rows": n for side, n in description.rows.items()},
        }
        # MLflow cuts a parameter at 6,000 characters, so the whole settings are an artifact too.
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in params.items()}
        self._client.log_batch(self._run, params=[Param(name, text[:6000]) for name, text in texts.items()])
        self._client.log_dict(self._run, source["settings"], "settings.json")

    def _log_ranker(self, directory: Path) -> None:
        self._client.log_artifact(self._run, str(directory / "history.parquet"), "ranker")

    def _log_ranking(self, directory: Path) -> None:
        ranking = pd.read_parquet(directory / "ranking.parquet")
        selected = read_json(directory / "selection.json")["selected"]
        curve = ranking.set_index("rank").filter(regex="^val_")
        self._log_curve(curve)
        self._log_values({"n_selected": len(selected), **curve.loc[len(selected)].add_prefix("selected_")})
        self._client.log_artifact(self._run, str(directory / "ranking.parquet"))
        self._client.log_table(
            self._run, ranking.assign(redundant_with=ranking["redundant_with"].map(", ".join)), "ranking.json"
        )
        self._client.log_text(self._run, as_lines(selected), "selected.txt")

    def _log_model(self, directory: Path) -> None:
        """Through the client, because `mlflow.pyfunc.log_model` would change the caller's active run and store."""
        client, run = self._client, self._run
        model = client.create_logged_model(client.get_run(run).info.experiment_id, "model", source_run_id=run)
        with tempfile.TemporaryDirectory() as scratch:
            data, code, saved = (Path(scratch, name) for name in ("model", "amber_lib", "saved"))
            data.mkdir()
            for name in (predictor.MODEL, predictor.SCHEMA):
                shutil.copy(directory / name, data)
            # With AMBER's own code, the model loads where AMBER is not installed.
            shutil.copytree(Path(__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
            mlflow.pyfunc.save_model(
                saved,
                loader_module=predictor.__name__,
                data_path=str(data),
                code_paths=[str(code)],
                pip_requirements=[f"{name}=={metadata.version(name)}" for name in MODEL_NEEDS],
                mlflow_model=mlflow.models.Model(model.artifact_location, run, model_id=model.model_id),
            )
            client.log_model_artifacts(model.model_id, str(saved))
        client.finalize_logged_model(model.model_id, "READY")
        client.log_outputs(run, [LoggedModelOutput(model.model_id, step=0)])

    def _log_report(self, directory: Path) -> None:
        self._log_curve(pd.read_parquet(directory / "curve.parquet").set_index("n_features").filter(regex="^test_"))
        scores = read_json(directory / "scores.json")
        values = {
            f"{model}_test_{name}": value
            for model in ("selected", "all_features")
            for name, value in scores[model].items()
        }
        metric = scores["metric"]
        values[f"selected_test_{metric}_low"], values[f"selected_test_{metric}_high"] = scores["intervals"][metric]
        self._log_values(values)
        self._client.log_artifact(self._run, str(directory / "curve.parquet"))

    def _log_curve(self, curve: pd.DataFrame) -> None:
        now = int(time.time() * 1000)
        points = [Metric(name, value, now, count) for (count, name), value in curve.stack().dropna().items()]
        self._client.log_batch(self._run, points)  # the client splits them into requests of 1,000

    def _log_values(self, values: Mapping[str, float]) -> None:
        self._log_curve(pd.DataFrame([values], dtype=float))
