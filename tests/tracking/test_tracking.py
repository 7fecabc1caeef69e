"""Real MLflow, on SQLite and on a server."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from amber_lib.data.readers.sources import fingerprint
from amber_lib.settings.engine import ENGINE
from amber_lib.steps import eliminate
from amber_lib.tracking.tracker import Tracker
from tests.support import amber, churn_table, free_port, history, serving, simple_table, summary


def test_the_run_has_settings_curves_and_artifacts(finished, store):
    folder, data, _ = finished
    client, result = mlflow.MlflowClient(store), summary(folder)
    run = client.get_run(result["mlflow_run_id"])
    assert run.info.status == "FINISHED"
    assert (
        run.data.params.items() >= {"keep": "4", "target": "churn", "data_fingerprint": fingerprint(str(data))}.items()
    )
    assert run.data.metrics["selected_test_accuracy"] == result["test_score"]
    curve = pd.read_parquet(folder / "report" / "curve.parquet").set_index("n_features")
    assert curve.val_accuracy.notna().sum() == 7
    for side in ("val", "test"):
        for name in (f"{side}_{score}" for score in ("accuracy", "balanced_accuracy", "log_loss", "roc_auc")):
            assert history(client, run.info.run_id, name) == curve[name].dropna().to_dict()
    assert (
        pd.read_parquet(client.download_artifacts(run.info.run_id, "ranking.parquet", ".")).feature[:4].tolist()
        == result["selected"]
    )


@pytest.mark.slow
def test_the_model_loads_with_its_own_code_and_takes_raw_columns(finished):
    result, new = summary(finished[0]), churn_table(300, seed=1)
    new[result["selected"][::-1]].to_parquet("new.parquet")
    script = f"""
import json, sys, mlflow, pandas
model = mlflow.pyfunc.load_model("runs:/{result["mlflow_run_id"]}/model")
print(json.dumps([sys.modules["amber_lib"].__file__, list(model.predict(pandas.read_parquet("new.parquet")))]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    source, predictions = json.loads(done.stdout)
    assert Path(source).parts[-3] == "code"
    assert (new.churn == predictions).mean() > 0.88


def test_a_tracking_server_gets_the_same(tracking_server):
    simple_table().to_csv("table.csv", index=False)
    amber("run table.csv --target y --keep 2 --out run --experiment trial --tracking-uri", tracking_server)
    client, run_id = mlflow.MlflowClient(tracking_server), summary("run")["mlflow_run_id"]
    assert client.get_run(run_id).info.experiment_id == client.get_experiment_by_name("trial").experiment_id
    assert sorted(history(client, run_id, "val_accuracy")) == [1, 2, 3, 4, 5, 6]
    (model,) = client.get_run(run_id).outputs.model_outputs
    assert client.get_logged_model(model.model_id).status == "READY"


def test_an_unreachable_server_is_refused_before_training_and_its_password_hidden(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    simple_table().to_csv("table.csv", index=False)
    address = f"http://me:hunter2@127.0.0.1:{free_port()}"
    printed = amber("run table.csv --target y --out run --tracking-uri", address, status=2).output
    assert "Cannot use MLflow" in printed
    assert "hunter2" not in printed
    assert not Path("run/ranker").exists()


def test_an_outage_loses_no_result_and_the_same_command_logs_it_later(monkeypatch, store, caplog):
    simple_table().to_csv("table.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr(mlflow.MlflowClient, "log_artifact", lambda *_: Path("gone").read_text())
        amber("select table.csv --target y --keep 2 --out run")
    assert "The results are saved" in caplog.text
    assert set(summary("run")["selected"]) == {"x0", "x1"}
    amber("select table.csv --target y --keep 2 --out run")
    client, run_id = mlflow.MlflowClient(store), summary("run")["mlflow_run_id"]
    assert len(history(client, run_id, "val_accuracy")) == 6
    assert client.get_run(run_id).info.status == "FINISHED"


@pytest.mark.parametrize("fault", ["in AMBER's code", "in a call to MLflow"])
def test_a_fault_of_ambers_own_is_not_taken_for_an_outage(monkeypatch, caplog, fault):
    simple_table().to_csv("table.csv", index=False)
    if fault == "in AMBER's code":
        monkeypatch.setattr(Tracker, "log_table", lambda *_: {}["no such key"])
    else:
        monkeypatch.setattr(Tracker, "log_table", lambda tracker, *_: tracker.client.log_text(no_such_argument=1))
    with pytest.raises((KeyError, TypeError), match=r"no.such"):
        amber("select table.csv --target y --keep 2 --out run")
    assert "Cannot use MLflow" not in caplog.text
    assert set(summary("run")["selected"]) == {"x0", "x1"}


def test_a_failed_step_fails_the_run(monkeypatch, store):
    monkeypatch.setitem(vars(ENGINE.dense_ranker), "learning_rate", 1e30)
    simple_table().to_csv("table.csv", index=False)
    amber("run table.csv --target y --out run", status=2)
    run_id = json.loads(Path("run/dataset/manifest.json").read_text())["mlflow_run_id"]
    assert mlflow.MlflowClient(store).get_run(run_id).info.status == "FAILED"


@pytest.mark.slow
def test_ui_serves_the_store(finished):
    port, run_id = free_port(), summary(finished[0])["mlflow_run_id"]
    with serving([sys.executable, "-m", "amber_lib", "ui", "--port", str(port)], Path(), port) as address:
        answer = json.load(urllib.request.urlopen(f"{address}/api/2.0/mlflow/runs/get?run_id={run_id}"))
    assert answer["run"]["info"]["run_name"] == "churn: churn (amber)"


@pytest.mark.parametrize(("uri", "message"), [("sqlite:///none.db", "no runs"), ("http://127.0.0.1:1", "own UI")])
def test_ui_refusals(uri, message):
    assert message in amber("ui --tracking-uri", uri, status=2).output


def test_a_very_wide_table_logs_its_accuracy_at_every_count_and_other_scores_at_some(monkeypatch, store):
    monkeypatch.setattr(eliminate, "FULLY_LOGGED_COUNTS", 4)
    simple_table(columns=14).to_parquet("t.parquet")
    amber("select t.parquet --target y --keep 5 --out run")
    client, run_id = mlflow.MlflowClient(store), summary("run")["mlflow_run_id"]
    assert sorted(history(client, run_id, "val_accuracy")) == list(range(1, 15))
    assert sorted(history(client, run_id, "val_roc_auc")) == [1, 2, 3, 4, 5, 8, 12, 14]
