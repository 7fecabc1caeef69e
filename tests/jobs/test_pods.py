"""The components, called as a pod would call them: how a run ends, a missing GPU, and a refusal."""

import json
import uuid
from pathlib import Path

import mlflow
import pytest
from kfp import dsl

from amber_lib.jobs.reselection import publishing
from amber_lib.models import backend
from components import comparison, joins, steps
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
        status = dsl.PipelineTaskFinalStatus(state, "job", "exit-handler-1", None, None)
        joins.end_run(status, pipeline_run=self.id, **self.log)

    def status(self):
        runs = self.client.search_runs(self.client.get_experiment_by_name(self.id).experiment_id)
        (run,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
        return run.info.status


@pytest.fixture
def pipeline(store):
    return Pipeline(store)


# A server passes the state of an ML Metadata execution, and kfp.local SUCCEEDED or FAILED.
@pytest.mark.parametrize(
    ("state", "status"),
    [
        ("COMPLETE", "FINISHED"),
        ("SUCCEEDED", "FINISHED"),
        ("RUNNING", "FAILED"),
        ("FAILED", "FAILED"),
        ("CANCELED", "KILLED"),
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
    for state in ("RUNNING", "COMPLETE", "FAILED"):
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
