"""The components, called as a pod would call them: how a run ends, what a pod lacks, and a refusal."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from kfp import dsl
from kfp.dsl.executor import Executor

from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.errors import AmberError
from amber_lib.jobs import pods
from amber_lib.jobs.reselection import publishing
from amber_lib.models import backend
from amber_lib.settings import Tracking
from amber_lib.steps import counts
from components import comparison, joins, steps
from tests.stand_ins import forwarded, standing_in
from tests.support import amber, simple_table


def artifact(name):
    return dsl.Artifact(uri=str(Path(name).resolve()))


class Pipeline:
    """One run of a pipeline, with an MLflow experiment of its own."""

    def __init__(self, tracking_uri):
        self.id = uuid.uuid4().hex
        self.log = {"tracking_uri": tracking_uri, "experiment": self.id}
        self.client, self.dataset, self.outcome = mlflow.MlflowClient(tracking_uri), artifact("d"), artifact("outcome")

    def ingest(self, settings=(), **options):
        simple_table().to_csv("t.csv", index=False)
        settings = json.dumps({"data": "t.csv", "target": "y", "keep": 2, **dict(settings)})
        options |= {"dataset": self.dataset, "outcome": self.outcome, "pipeline_run": self.id, "on_cluster": False}
        return steps.ingest(settings, **options, **self.log)

    def exit_handler(self, state):
        """Through Kubeflow's executor, with the status as a driver spells it."""
        status = {"state": state, "pipelineTaskName": "exit-handler-1", "pipelineJobResourceName": "job"}
        if state == "FAILED":
            status["error"] = {"code": 2, "message": "It failed."}
        values = {"status": status, "pipeline_run": self.id, **self.log}
        call = {"inputs": {"parameterValues": values}, "outputs": {"outputFile": str(Path("output.json").resolve())}}
        Executor(call, joins.end_run).execute()

    def status(self):
        runs = self.client.search_runs(self.client.get_experiment_by_name(self.id).experiment_id)
        (run,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
        return run.info.status


@pytest.fixture
def pipeline(store):
    return Pipeline(store)


# A released driver passes the state of an ML Metadata execution, which after a loop may stay RUNNING.
# `kfp.local` passes SUCCEEDED or FAILED.
@pytest.mark.parametrize(
    ("state", "status"),
    [
        ("COMPLETE", "FINISHED"),
        ("SUCCEEDED", "FINISHED"),
        ("RUNNING", "FAILED"),
        ("FAILED", "FAILED"),
        ("CANCELED", "KILLED"),
        ("CACHED", "FAILED"),
        ("NEW", "FAILED"),
        ("UNKNOWN", "FAILED"),
    ],
)
def test_the_exit_handler_ends_a_run_that_is_still_open(pipeline, state, status):
    pipeline.ingest()
    assert pipeline.status() == "RUNNING"
    pipeline.exit_handler(state)
    assert pipeline.status() == status


def test_a_comparison_ends_its_run_and_no_exit_handler_changes_that(pipeline):
    pipeline.ingest({"methods": "fisher"})
    comparison.trial(pipeline.dataset, "fisher.0", trial := artifact("trial"))
    comparison.conclude(pipeline.dataset, [trial], report=artifact("report"), page=artifact("page"), **pipeline.log)
    assert pipeline.status() == "FINISHED"
    for state in ("UNKNOWN", "NEW", "RUNNING", "COMPLETE", "FAILED", "CACHED", "CANCELED"):
        pipeline.exit_handler(state)
        assert pipeline.status() == "FINISHED"
    amber(f"step fail --pipeline-run {pipeline.id} --experiment {pipeline.id}", status=1)
    assert pipeline.status() == "FINISHED"


def test_airflows_fail_task_fails_an_open_run(pipeline):
    pipeline.ingest()
    amber(f"step fail --pipeline-run {pipeline.id} --experiment {pipeline.id}", status=1)
    assert pipeline.status() == "FAILED"


def test_a_selection_ends_as_its_last_step_does(pipeline):
    pipeline.ingest({"counts": "2"})
    dataset, (ranker, ranking, model, report) = pipeline.dataset, map(artifact, ("a", "b", "c", "report"))
    steps.train_ranker(dataset, ranker=ranker, **pipeline.log)
    steps.eliminate(dataset, ranker, ranking=ranking, **pipeline.log)
    steps.train_final(dataset, ranking, model=model, **pipeline.log)
    outputs = {"report": report, "metrics": dsl.Metrics(), "page": artifact("page")}
    steps.evaluate(dataset, ranking, model, finish=False, **outputs, **pipeline.log)
    assert pipeline.status() == "RUNNING"
    Path("mine").mkdir()
    Path("mine/notes.txt").touch()
    with pytest.raises(SystemExit):
        joins.save(dataset, ranker, ranking, model, report, out="mine", **pipeline.log)
    assert pipeline.status() == "FAILED"
    joins.save(dataset, ranker, ranking, model, report, out="run", **pipeline.log)
    pipeline.exit_handler("RUNNING")
    assert pipeline.status() == "FINISHED"


def test_a_pod_that_asked_for_a_gpu_and_sees_none_fails(pipeline, monkeypatch, capsys):
    monkeypatch.setenv("AMBER_REQUIRE_GPU", "1")
    monkeypatch.setattr(backend, "has_gpu", lambda: False)
    pipeline.ingest()
    with pytest.raises(SystemExit):
        steps.train_ranker(pipeline.dataset, ranker=artifact("ranker"), part="1/1", **pipeline.log)
    assert "asked for a GPU" in capsys.readouterr().err
    assert "--cpu-only" in amber("step train-ranker --dataset d --out ranker", status=2).output

    amber("step ingest t.csv --target y --device cpu --out on-cpu")
    assert "Wrote ranker" in amber("step train-ranker --dataset on-cpu --out ranker").output


def test_amber_shares_a_gpu_and_keeps_full_precision_unless_the_user_says_otherwise():
    script = "import os; from amber_lib.cli.pod import pod\nwith pod('', ''): print(*map(os.environ.get, {}))"
    names = ["TF_FORCE_GPU_ALLOW_GROWTH", "NVIDIA_TF32_OVERRIDE", "XLA_PYTHON_CLIENT_PREALLOCATE"]
    environment = {name: value for name, value in os.environ.items() if name not in names} | {names[2]: "true"}
    printed = subprocess.check_output([sys.executable, "-c", script.format(names)], env=environment, text=True)
    assert printed.split() == ["true", "0", "true"]


@pytest.mark.parametrize("options", [{}, {"store": "store"}])
def test_the_first_step_fails_if_mlflow_cannot_store_an_artifact(pipeline, options, capsys):
    Path("file").touch()
    with pytest.raises(SystemExit):
        pipeline.ingest(artifact_location=str(Path("file/artifacts").resolve()), **options)
    assert "An artifact could not be stored" in capsys.readouterr().err
    assert pipeline.status() == "FAILED"


def test_the_first_step_fails_without_access_to_mlflows_bucket(pipeline, s3_bucket, monkeypatch, capsys):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)  # MLflow's, which keeps the keys that it first found
    with pytest.raises(SystemExit):
        pipeline.ingest(artifact_location=f"{s3_bucket.uri}/mlflow")
    assert "An artifact could not be stored" in capsys.readouterr().err


def test_a_host_name_that_mlflow_refuses_is_explained(tracking_server, capsys):
    def renamed(method, url, headers, body):
        return forwarded(tracking_server, method, url, headers, body, host="mlflow.example.org")

    with standing_in(renamed) as address, pytest.raises(SystemExit):
        Pipeline(address).ingest()
    assert "--allowed-hosts" in capsys.readouterr().err


def test_a_pod_takes_a_store_in_one_of_its_volumes_and_no_other_path(monkeypatch):
    tracking = Tracking(tracking_uri="https://mlflow.example.org")
    monkeypatch.setenv("AMBER_VOLUMES", "/a:/mnt/ml")
    pods.check_for_cluster(tracking, "/mnt/ml/store", "")
    with pytest.raises(AmberError, match="/mnt/store would die"):
        pods.check_for_cluster(tracking, "/mnt/store")


@pytest.mark.parametrize("scheme", ["minio", "s3", "oci"])
def test_a_pod_that_cannot_reach_the_pipeline_root_keeps_no_checkpoint(scheme, monkeypatch, caplog):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    assert pods.checkpoints(f"{scheme}://mlpipeline/run/dataset", "1/2") is None
    assert "keeps no checkpoint" in caplog.text


def test_kubeflows_own_bucket_is_not_looked_for_at_amazon(monkeypatch):
    monkeypatch.setattr(pods, "has_own_server", lambda: False)
    monkeypatch.delattr(pods, "storage_for")
    assert pods.checkpoints("minio://mlpipeline/run/dataset", "1/2") is None


def test_a_pod_whose_s3_is_not_the_launchers_keeps_no_checkpoint(s3_bucket):
    assert pods.checkpoints(f"minio://{s3_bucket.name}/run/dataset", "1/2") is None


class Decided:
    """As much of an `Outcome` as a pod uses."""

    def __init__(self, action):
        self.action = action

    def lines(self):
        return [f"It was {self.action}.", "{{$}} and python3 are columns."]

    def metrics(self):
        return {}


@pytest.mark.parametrize(("action", "status"), [("skipped", "FINISHED"), ("refused", "FAILED")])
def test_a_reselection_that_ends_at_ingest_leaves_no_run_open(pipeline, monkeypatch, action, status):
    pipeline.ingest()  # a first try, whose pod was lost
    monkeypatch.setattr(publishing, "begin", lambda *_, **__: Decided(action))
    assert not pipeline.ingest(store="store")
    pipeline.exit_handler("RUNNING")
    assert pipeline.status() == status


@pytest.mark.parametrize(
    ("step", "action"),
    [("ingest", "skipped"), ("ingest", "refused"), ("publish", "kept"), ("publish", "refused")],
)
def test_a_refusal_fails_only_the_task_after_the_step(pipeline, monkeypatch, capsys, step, action):
    monkeypatch.setattr(publishing, {"ingest": "begin", "publish": "publish"}[step], lambda *_, **__: Decided(action))
    if step == "ingest":
        assert not pipeline.ingest(store="store")
    else:
        joins.publish(*[pipeline.dataset] * 4, comparison=dsl.Metrics(), outcome=pipeline.outcome, **pipeline.log)
    # After a parallel loop, `kfp.local` may leave `print` indenting its lines.
    assert [line.strip() for line in capsys.readouterr().out.splitlines()] == Decided(action).lines()
    if action == "refused":
        with pytest.raises(SystemExit) as ended:
            joins.fail_if_refused(pipeline.outcome)
        assert (ended.value.code, capsys.readouterr().err.splitlines()) == (3, Decided(action).lines())
    else:
        joins.fail_if_refused(pipeline.outcome)


@pytest.mark.parametrize("force", [False, True])
def test_force_reaches_the_reselection(pipeline, monkeypatch, force):
    asked = {}
    monkeypatch.setattr(publishing, "begin", lambda *_, **options: asked.update(options))
    assert pipeline.ingest(store="store", force=force)
    assert asked["force"] is force


def test_a_small_tables_default_models_share_one_pod(finished, monkeypatch):
    folder = RunFolder(finished[0])
    assert counts.n_final_pods(folder.dataset, folder.ranking) == 1
    monkeypatch.setattr(counts, "ONE_POD_CELLS", 100)
    assert counts.n_final_pods(folder.dataset, folder.ranking) == len(
        pd.read_parquet(finished[0] / "model/history.parquet").n_features.unique()
    )
