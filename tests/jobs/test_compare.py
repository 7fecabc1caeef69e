"""`amber compare`, and its pipeline."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from amber_lib.selection.baselines import filters
from amber_lib.settings.names import METHODS
from pipelines.__main__ import main
from tests.support import amber, children, history, noise_table, simple_table, summary


def test_the_table_and_a_child_run_for_each_method(compared, store):
    table, result = pd.read_parquet(compared / "comparison.parquet"), summary(compared)
    assert list(table) == ["method", "seed", "n_features", "test_score", "seconds"]
    assert len(table.drop_duplicates(["method", "seed", "n_features"])) == len(table) == 3 * 2 * 4
    assert (table[table.n_features == 12].groupby("seed").test_score.nunique() == 1).all()
    assert (next(iter(result["test_score"])), result["within_noise"]) == ("amber", [])
    assert set(result["selected"]["amber"]) == {"x0", "x1"}
    client, runs = children(store, compared)
    assert set(runs) == {"amber", "fisher", "pca"}
    for method, run_id in runs.items():
        means = table[table.method == method].groupby("n_features").test_score.mean()
        assert history(client, run_id, "test_accuracy") == pytest.approx(means.to_dict())
        assert len(history(client, run_id, "val_accuracy")) == 12


def test_the_parent_run_carries_the_winner_and_a_chart(compared, store):
    client, result = children(store, compared)[0], summary(compared)
    parent = client.get_run(result["mlflow_run_id"])
    assert parent.info.run_name == "t: y (comparison)"
    assert result["winner"] == parent.data.tags["amber.winner"] == "amber"
    assert "amber wins beyond noise" in parent.data.tags["mlflow.note.content"]
    assert parent.data.metrics["selected_test_accuracy"] == pytest.approx(result["test_score"]["amber"])
    assert Path(client.download_artifacts(parent.info.run_id, "curves.png", ".")).read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_rare_class_is_judged_by_roc_auc_and_a_repeat_keeps_the_children(store):
    table = noise_table(1500)
    table.assign(y=table.x5 + 2 * np.random.default_rng(1).normal(size=1500) > 3.3).to_parquet("t.parquet")
    words = "compare t.parquet --target y --methods fisher,cmim --keep 1 --counts 1 --out run"
    assert amber(words).output.count("tied") == 2
    result, (client, runs) = summary("run"), children(store, "run")
    assert (result["metric"], result["winner"], result["at_chance"]) == ("roc_auc", None, [])
    assert client.get_run(result["mlflow_run_id"]).data.tags["amber.winner"] == "tie: cmim, fisher"
    assert "selected_test_accuracy" in client.get_run(runs["cmim"]).data.metrics

    client.set_tag(result["mlflow_run_id"], "mlflow.note.content", "My own words")
    amber(words)
    assert children(store, "run")[1] == runs
    assert client.get_run(result["mlflow_run_id"]).data.tags["mlflow.note.content"] == "My own words"


@pytest.mark.long
def test_all_sixteen_methods_on_cancer_with_none_ahead_of_amber_beyond_noise():
    load_breast_cancer(as_frame=True).frame.to_parquet("cancer.parquet")
    printed = amber("compare cancer.parquet --target target --methods all --counts 3 --out run").output
    result = summary("run")
    assert set(result["test_score"]) == set(METHODS)
    assert len(METHODS) == 16
    assert "amber" in [next(iter(result["test_score"])), *result["within_noise"]]
    assert "3 of 30 features" in printed


@pytest.mark.slow
def test_a_failure_loses_no_other_method_and_is_tried_again(monkeypatch, store):
    simple_table().to_parquet("t.parquet")
    words = "compare t.parquet --target y --methods cmim,fisher --counts 2 --out run"
    with monkeypatch.context() as patch:
        patch.setattr(filters, "cmim", lambda study: 1 / 0)
        assert "cmim with seed 0 failed: ZeroDivisionError" in amber(words, status=1).output
    assert set(pd.read_parquet("run/comparison.parquet").method) == {"fisher"}
    assert "ZeroDivisionError" in Path("run/report/report.html").read_text()
    assert summary("run")["winner"] is None
    first_child = children(store, "run")[1]["fisher"]
    assert "fisher, seed 0" not in amber(words).output
    assert children(store, "run")[1]["fisher"] == first_child
    assert set(children(store, "run")[1]) == {"cmim", "fisher"}
    assert "another run" in amber("select t.parquet --target y --out run", status=2).output
    amber("run t.parquet --target y --keep 2 --counts 2 --out run --overwrite")
    assert not list(Path("run").glob("**/comparison.parquet")) + list(Path("run").glob("trials/*/*.parquet"))


@pytest.mark.slow
def test_a_method_that_does_not_fit_is_refused_before_training():
    noise_table().rename(columns={"x5": "y"}).to_parquet("t.parquet")
    assert "'fisher' needs classes" in amber("compare t.parquet --target y --methods amber,fisher", status=2).output
    assert "Did you mean 'rfs'" in amber("compare t.parquet --target y --methods rsf", status=2).output
    assert not Path("amber-runs").exists()
    amber("compare t.parquet --target y --counts 1 --out run")
    assert set(summary("run")["test_score"]) == {"amber", "cmim", "rfs", "fqi"}
    assert summary("run")["metric"] == "r2"


@pytest.mark.long
def test_the_pipeline_gives_the_commands_table_and_its_status_when_a_method_fails(store):
    simple_table().to_parquet("t.parquet")
    Path("broken.py").write_text("def build():\n    raise RuntimeError('no ranker')")
    words = "t.parquet --target y --methods amber,fisher,pca --ranker broken:build --keep 2 --counts 2"
    printed = amber(f"local {words} --out piped", command=main, status=1).output
    assert (printed.count("trial ..."), "amber with seed 0 failed" in printed) == (3, True)
    amber(f"compare {words} --out plain", status=1)
    piped, plain = (
        pd.read_parquet(f"{name}/comparison.parquet").drop(columns="seconds") for name in ("piped", "plain")
    )
    pd.testing.assert_frame_equal(piped, plain)
    assert {path.relative_to("piped") for path in Path("piped").rglob("*")} == {
        path.relative_to("plain") for path in Path("plain").rglob("*")
    }
    assert set(children(store, "piped")[1]) == {"pca", "fisher"}
