"""Logs finished steps to MLflow, where a selection is one run and a metric's step is the feature count."""

import copy
import json
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import amber_lib.tracking.environment  # noqa: F401  # isort: skip
import mlflow
import pandas as pd
from filelock import FileLock
from mlflow.entities import LoggedModelOutput, Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_registered_artifact_repositories
from mlflow.tracking._tracking_service.utils import _tracking_store_registry
from mlflow.utils.uri import get_uri_scheme

from amber_lib import __version__, storage
from amber_lib.artifacts.dataset import read_metadata
from amber_lib.artifacts.manifest import as_lines, atomic_write, read_json, require
from amber_lib.artifacts.summary import headline
from amber_lib.errors import AmberError, TrackingError, without_secrets
from amber_lib.settings import Tracking
from amber_lib.steps.ingest import SOURCE
from amber_lib.steps.parts import HISTORY
from amber_lib.tracking.model import save_model

PIPELINE_TAG, DATASET_TAG, FOLDER_TAG, ALIAS = "amber.pipeline_run", "amber.dataset", "amber.folder", "champion"


def check_schemes(tracking: Tracking) -> None:
    """Refuse an address whose scheme neither MLflow nor one of its installed plugins knows."""
    _check_scheme(tracking.uri, "--tracking-uri", _tracking_store_registry._registry)
    _check_scheme(tracking.artifact_location or "", "--artifact-location", get_registered_artifact_repositories())


def _check_scheme(address: str, option: str, known: Collection[str]) -> None:
    written = storage.scheme_of(address)
    try:
        # MLflow takes a scheme that it cannot parse, such as `my_store`, for a local folder.
        is_known = not written or (get_uri_scheme(address) or written) in known
    except (MlflowException, ValueError):
        is_known = False
    if not is_known:
        raise AmberError(
            f"{storage.printable(address)} has the scheme {written!r}, which MLflow cannot use for {option}. "
            f"It knows {', '.join(sorted(filter(None, known)))}."
        )


class Tracker:
    """Connects at once, so that a bad address is known before any training."""

    def __init__(self, tracking: Tracking) -> None:
        self._tracking, self._uri, self._experiment, self._run = tracking, tracking.uri, tracking.experiment, ""
        # Two processes that make one SQLite store at once can leave it half migrated.
        database = self._uri.removeprefix("sqlite:///").partition("?")[0]
        with self._talking(), FileLock(f"{database}.lock") if self._uri.startswith("sqlite:///") else nullcontext():
            if self._uri.startswith("sqlite:///") and not Path(database).exists():
                with atomic_write(Path(database)) as draft:  # nor may a kill
                    mlflow.MlflowClient(f"sqlite:///{draft}").get_experiment_by_name(self._experiment)
            self._client = mlflow.MlflowClient(self._uri, registry_uri=self._uri)
            found = self._client.get_experiment_by_name(self._experiment)
        if found is not None and found.lifecycle_stage != "active":
            raise TrackingError(f"The MLflow experiment {found.name!r} was deleted. Restore it, or set --experiment.")

    def runs_page(self) -> str:
        """Where the UI lists the runs. Its start page is about tracing language models."""
        with self._talking():
            found = self._client.get_experiment_by_name(self._experiment)
        return f"#/experiments{f'/{found.experiment_id}/runs' if found else ''}?workflowType=machine_learning"

    def open(self, run_id: str | None, token: str | None, name: str) -> str:
        """Go on with the run `run_id`, the pipeline's or the dataset's, or else start one. Return its id."""
        marks = {PIPELINE_TAG: self._tracking.pipeline_run, DATASET_TAG: token}
        with self._talking():
            found = (self._tagged(*mark) for mark in marks.items())
            self._run = run_id if run_id and self._has(run_id) else next(filter(None, found), "")
            if not self._run:
                tags = {"amber.version": __version__, "mlflow.source.name": "amber"}
                tags |= {tag: value for tag, value in marks.items() if value}
                self._run = self._client.create_run(self._experiment_id(), tags=tags, run_name=name).info.run_id
            self._started = self._client.get_run(self._run).info.start_time
        return self._run

    def close_pipeline(self, status: str) -> None:
        """End the pipeline's run, if it began one and no step has ended it."""
        with self._talking():
            run_id = self._tagged(PIPELINE_TAG, self._tracking.pipeline_run)
            if run_id and self._client.get_run(run_id).info.status == "RUNNING":
                self._client.set_terminated(run_id, status)

    def log_outcome(self, outcome: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        """What a re-selection decided."""
        with self._talking():
            self._log_values(metrics)
            self._client.log_dict(self._run, dict(outcome), "reselection.json")
            self._client.set_tag(self._run, "amber.reselection", outcome["action"])

    def log_version_report(self, page: str) -> None:
        with self._talking():
            self._client.log_text(self._run, page, "report.html")

    def log_comparison(self, report: Path) -> None:
        """A child run for each method, with its mean curves, so that selecting the children draws them together."""
        summary, curves = read_json(report / "comparison.json"), pd.read_parquet(report / "curves.parquet")
        with self._talking():
            client, parent = self._client, self._run
            experiment = client.get_run(parent).info.experiment_id
            for earlier in client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{parent}'"):
                client.delete_run(earlier.info.run_id)  # of a try in which some methods failed
            for method in reversed(summary["test_score"]):
                run = client.create_run(experiment, tags={"mlflow.parentRunId": parent}, run_name=method)
                child = copy.copy(self)
                child._run = run.info.run_id
                child._log_method(method, curves[curves["method"] == method].drop(columns="method"), summary)
            for name in ("comparison.parquet", "comparison.json", "report.html"):
                client.log_artifact(parent, str(report / name))

    def serve(self, model_name: str, folder: str) -> bool:
        """Move the alias to the model of a store's folder, and say whether the registry has that model."""
        with self._talking():
            versions = self._client.search_model_versions(f"name = '{model_name}' and tags.`{FOLDER_TAG}` = '{folder}'")
            if versions:
                self._client.set_registered_model_alias(model_name, ALIAS, versions[0].version)
        return bool(versions)

    def register(self, model_name: str, folder: str, run_id: str) -> None:
        with self._talking():
            with _unless_it_exists():
                self._client.create_registered_model(model_name)
            outputs = self._client.get_run(run_id).outputs.model_outputs
            model = self._client.get_logged_model(outputs[-1].model_id)
            self._client.create_model_version(
                model_name, model.artifact_location, run_id, {FOLDER_TAG: folder}, model_id=model.model_id
            )
        self.serve(model_name, folder)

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
                manifest = require(directory, step)
                self._log_values({f"seconds_{step}": manifest.seconds})
                if manifest.device:
                    self._client.set_tag(self._run, "amber.device", manifest.device)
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

    def _tagged(self, tag: str, value: str | None) -> str | None:
        experiment = value and self._client.get_experiment_by_name(self._experiment)
        if not experiment:
            return None
        found = self._client.search_runs([experiment.experiment_id], f"tags.`{tag}` = '{value}'")
        return found[0].info.run_id if found else None

    def _experiment_id(self) -> str:
        if self._client.get_experiment_by_name(self._experiment) is None:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            with _unless_it_exists():
                self._client.create_experiment(self._experiment, self._tracking.artifact_location, tags)
        return str(self._client.get_experiment_by_name(self._experiment).experiment_id)

    def _log_dataset(self, directory: Path) -> None:
        source, metadata = read_json(directory / SOURCE), read_metadata(directory)
        params = {name: value for name, value in source["settings"].items() if value not in (None, [], {})} | {
            "task": metadata.target.task_name,
            "data_fingerprint": source["fingerprint"],
            "n_features_total": len(metadata.encoding.features),
            **{f"{side}_rows": n for side, n in metadata.rows.items()},
        }
        params.pop("plan", None)  # differs when a pipeline's first step is retried, and a parameter cannot change
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in params.items()}
        # MLflow cuts a parameter at 6,000 characters, so the whole settings are an artifact too.
        self._client.log_batch(self._run, params=[Param(name, text[:6000]) for name, text in texts.items()])
        self._client.log_dict(self._run, source["settings"], "settings.json")

    def _log_ranker(self, directory: Path) -> None:
        self._client.log_artifact(self._run, str(directory / HISTORY), "ranker")

    def _log_ranking(self, directory: Path) -> None:
        ranking = pd.read_parquet(directory / "ranking.parquet")
        selected = read_json(directory / "selection.json")["selected"]
        curve = ranking.set_index("rank").filter(regex="^val_")
        self._log_curve(curve)
        self._log_values({"n_selected": len(selected), **curve.loc[len(selected)].add_prefix("selected_")})
        self._client.log_artifact(self._run, str(directory / "ranking.parquet"))
        # As `log_table` writes it, but that would append the rows again after a kill.
        table = ranking.assign(redundant_with=ranking["redundant_with"].map(", ".join))
        self._client.log_text(self._run, table.to_json(orient="split", index=False), "ranking.json")
        self._client.set_tag(
            self._run, "mlflow.loggedArtifacts", json.dumps([{"path": "ranking.json", "type": "table"}])
        )
        self._client.log_text(self._run, as_lines(selected), "selected.txt")

    def _log_model(self, directory: Path) -> None:
        """Through the client, because `mlflow.pyfunc.log_model` would change the caller's active run and store."""
        client, run = self._client, self._run
        found = client.get_run(run)
        if found.outputs and found.outputs.model_outputs:
            return
        for unfinished in client.search_logged_models([found.info.experiment_id], f"source_run_id = '{run}'"):
            client.delete_logged_model(unfinished.model_id)
        model = client.create_logged_model(found.info.experiment_id, "model", source_run_id=run)
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(scratch, "saved")
            save_model(directory, saved, mlflow.models.Model(model.artifact_location, run, model_id=model.model_id))
            client.log_model_artifacts(model.model_id, str(saved))
        client.finalize_logged_model(model.model_id, "READY")
        client.log_outputs(run, [LoggedModelOutput(model.model_id, step=0)])

    def _log_report(self, directory: Path) -> None:
        self._log_curve(pd.read_parquet(directory / "curve.parquet").set_index("n_features").filter(regex="^test_"))
        self._log_values(headline(directory))
        for name in ("curve.parquet", "report.html"):
            self._client.log_artifact(self._run, str(directory / name))

    def _log_method(self, method: str, curves: pd.DataFrame, summary: Mapping[str, Any]) -> None:
        seeds, score, seconds = curves.pop("seed").nunique(), summary["test_score"][method], summary["seconds"][method]
        self._client.log_batch(self._run, params=[Param("method", method), Param("seeds", str(seeds))])
        self._log_curve(curves.groupby("n_features").mean())
        self._log_values({f"selected_test_{summary['metric']}": score, "seconds_to_rank": seconds})
        self._client.log_text(self._run, as_lines(summary["selected"][method]), "selected.txt")
        self.close("FINISHED")

    def _log_curve(self, curve: pd.DataFrame) -> None:
        # All with one time, since MLflow keeps a point only once if it comes again whole, as it does after a kill.
        points = [Metric(name, value, self._started, count) for (count, name), value in curve.stack().dropna().items()]
        self._client.log_batch(self._run, points)  # the client splits them into requests of 1,000

    def _log_values(self, values: Mapping[str, float]) -> None:
        self._log_curve(pd.DataFrame([values], dtype=float))


@contextmanager
def _unless_it_exists() -> Iterator[None]:
    """Another run may have got there first."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
