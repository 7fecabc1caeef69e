"""The command, the run folder and the steps."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from amber_lib import AmberSelector
from amber_lib.cli import main
from amber_lib.jobs.pods import run_step
from amber_lib.steps.counts import counts_around
from tests.support import amber, churn_table, ingested, noise_table, simple_table, summary


def ranking(folder):
    return pd.read_parquet(Path(folder, "ranking", "ranking.parquet"))


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def table():
    simple_table().to_csv("table.csv", index=False)


def test_run_folder(finished):
    folder, _, printed = finished
    result, table = summary(folder), ranking(folder)
    assert set(result["selected"]) == {"tenure", "plan", "joined", "income"}
    assert (folder / "selected.txt").read_text().splitlines() == result["selected"] == table.feature[:4].tolist()
    assert (result["n_features"], result["task"], result["metric"]) == (4, "classification", "accuracy")
    assert set(result["excluded"]) == {"customer", "split"}
    assert result["constant"] == ["country"]
    assert list(result["seconds"]) == ["ingest", "train_ranker", "eliminate", "train_final", "evaluate"]
    assert 0.85 < result["test_score_interval"][0] < result["test_score"] < result["test_score_interval"][1]
    assert result["test_score_all_features"] > 0.85
    assert not result["at_chance"]
    assert table["rank"].tolist() == list(range(1, 8))
    curve = pd.read_parquet(folder / "report" / "curve.parquet").set_index("n_features")
    assert curve.val_accuracy.tolist() == table.val_accuracy.tolist()
    assert curve.test_accuracy[[4, 7]].tolist() == [result["test_score"], result["test_score_all_features"]]
    assert all(
        word in printed for word in ["Kept 4 of 7", "classification", "customer", "country", "balanced accuracy"]
    )


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_selector_ranks_the_training_rows_as_the_command_does(finished):
    train = churn_table().query("split == 'train'").drop(columns="split")
    features = AmberSelector(4, evidence=True).fit(train.drop(columns="churn"), train.churn).features_
    pd.testing.assert_frame_equal(
        features.drop(columns="redundant_with"), ranking(finished[0]).drop(columns="redundant_with")
    )


@pytest.mark.slow
def test_a_new_process_gives_the_same_ranking_without_noise_and_logs_to_the_working_folder(finished):
    folder, data, _ = finished
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "TF_"))}
    command = [sys.executable, "-m", "amber_lib", "run", data, "--target=churn", "--split-column=split", "--keep=4"]
    done = subprocess.run(
        command, env=environment | {"PYTHONHASHSEED": "7"}, capture_output=True, text=True, check=True
    )
    assert all(line.endswith(" ...") for line in done.stderr.splitlines()), done.stderr
    (made,) = Path("amber-runs").glob("churn-*")
    pd.testing.assert_frame_equal(ranking(made), ranking(folder))
    assert summary(made)["test_score"] == summary(folder)["test_score"]
    assert Path("mlflow.db").exists()


@pytest.mark.parametrize("words", ["--help", "run --help", "step eliminate --help", "run none.csv --target y"])
def test_help_and_mistakes_load_neither_tensorflow_nor_mlflow(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "amber_lib", *words.split()], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"tensorflow", "keras", "mlflow"}
    assert done.returncode == (0 if "--help" in words else 2)


def test_help_shows_the_common_options_first_and_every_option_once():
    text = amber("run --help").output
    common = text.partition("Common options:")[2].partition("\n\n")[0]
    assert re.findall(r"^  (--[\w-]+)", common, re.MULTILINE) == [
        *("--target", "--keep", "--ignore", "--always-keep", "--out", "--overwrite", "--from", "--config")
    ]
    flags = [option.opts[0] for option in main.commands["run"].params if option.opts[0].startswith("--")]
    assert sorted(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)) == sorted(flags)


@pytest.mark.slow
def test_the_five_steps_one_by_one_match_the_run(finished):
    folder, data, _ = finished
    amber("step ingest --target churn --split-column split --keep 4 --out dataset", data)
    amber("step train_ranker --dataset dataset --out ranker")
    amber("step eliminate --dataset dataset --ranker ranker --out ranking")
    amber("step train-final --dataset dataset --ranking ranking --out model")
    amber("step evaluate --dataset dataset --ranking ranking --model model --out report")
    assert Path("report/scores.json").read_text() == (folder / "report" / "scores.json").read_text()
    assert (
        "not a finished output of the train_ranker"
        in amber("step eliminate --dataset dataset --ranker model --out x", status=2).output
    )
    assert "other files" in amber("step train-ranker --dataset dataset --out model --overwrite", status=2).output


def test_nothing_before_evaluate_depends_on_the_test_rows():
    frame = simple_table().assign(split=["train"] * 300 + ["test"] * 100)
    changed = frame.copy()
    changed.loc[300:, ["x0", "x1", "y"]] = [1e6, np.nan, 1]
    results = []
    for version in (frame, changed):
        ingested(version, split_column="split", keep=2, counts=[2])
        Path("dataset/test.parquet").write_bytes(b"not to be opened")
        run_step("train_ranker", ["dataset"], "ranker", None, overwrite=True)
        run_step("eliminate", ["dataset", "ranker"], "ranking", None, overwrite=True)
        run_step("train_final", ["dataset", "ranking"], "model", None, overwrite=True)
        results.append(
            [
                Path(name).read_bytes()
                for name in ("ranking/ranking.parquet", "model/history.parquet", "model/schema.json")
            ]
        )
    assert results[0] == results[1]


@pytest.mark.slow
def test_regression_with_a_config_file_groups_and_all_counts():
    noise_table(600).assign(no=lambda frame: 100 + 10 * frame.x0 + 5 * frame.x1 * frame.x2).to_parquet("table.parquet")
    Path("groups.yaml").write_text("pair: [x1, x2]")
    Path("run.yaml").write_text(
        "data: table.parquet\ntarget: no\nkeep: 1\nfeature-groups: groups.yaml\nignore: [x5]\ncounts: all"
    )
    printed = amber("run --config run.yaml --keep 50% --out run").output
    result = summary("run")
    assert (result["selected"], result["metric"], result["excluded"]) == (["x0", "pair"], "r2", {"x5": "ignored"})
    assert result["test_score"] > 0.95
    curve = pd.read_parquet("run/report/curve.parquet")
    assert list(curve) == ["n_features", "val_r2", "val_rmse", "test_r2", "test_rmse", "test_mae"]
    assert curve.notna().all().all()
    assert curve.test_rmse[0] == pytest.approx(5, rel=0.3)
    assert "regression" in printed
    assert "RMSE" in printed


@pytest.mark.long
def test_pure_noise_scores_at_chance_and_says_so():
    noise_table(2000, 1000).assign(y=np.arange(2000) % 2).to_parquet("noise.parquet")
    printed = amber("run noise.parquet --target y --out run").output
    result = summary("run")
    assert result["test_score"] == pytest.approx(0.5, abs=0.06)
    assert result["at_chance"]
    assert result["n_features"] >= 1
    assert "at chance" in printed


def test_names_stay_text():
    names = {"x0": "[red]a/b", "x1": "$x$ <script>\x1b[2J", "x2": "__target__", "y": "=1+1"}
    simple_table().rename(columns=names).to_parquet("[bold]t.parquet")
    printed = amber("run [bold]t.parquet --target =1+1 --keep 2 --counts 2").output
    (folder,) = Path("amber-runs").iterdir()
    assert set(summary(folder)["selected"]) == {names["x0"], names["x1"]}
    assert "[red]a/b" in printed
    assert "\x1b" not in printed


@pytest.mark.usefixtures("table")
def test_run_goes_on_from_select_and_select_keeps_the_model():
    assert "so all are kept" in amber("select table.csv --target y --keep 9 --out run").output
    assert "test_score" not in summary("run")
    assert not Path("run/model").exists()
    before, run_id = snapshot("run/ranking"), summary("run")["mlflow_run_id"]
    amber("run table.csv --target y --keep 9 --out run")
    amber("select table.csv --target y --keep 9 --out run")
    assert snapshot("run/ranking") == before
    assert summary("run")["mlflow_run_id"] == run_id
    assert summary("run")["test_score"] > 0.9


@pytest.mark.usefixtures("table")
def test_other_files_are_never_overwritten():
    Path("mine/dataset").mkdir(parents=True)
    Path("mine/dataset/manifest.json").write_text("[]")
    before = snapshot(".")
    for out in ("mine", "table.csv", "."):
        assert "other files" in amber("select table.csv --target y --overwrite --out", out, status=2).output
    assert snapshot(".") == before


@pytest.mark.usefixtures("table")
def test_an_earlier_run_is_replaced_only_when_asked_and_only_by_good_input(finished):
    shutil.copytree(finished[0], "run")
    Path("run/notes.txt").write_text("mine")
    Path("run/model/notes.txt").write_text("mine")
    before = snapshot("run")
    assert "--overwrite" in amber("select table.csv --target y --out run", status=2).output
    amber("select table.csv --target nope --out run --overwrite", status=2)
    amber("select table.csv --target y --out run --overwrite --tracking-uri nope://x", status=2)
    assert snapshot("run") == before
    amber("select table.csv --target y --keep 2 --out run --overwrite")
    assert set(summary("run")["selected"]) == {"x0", "x1"}
    assert not Path("run/model/model.keras").exists()
    assert Path("run/notes.txt").exists()
    assert Path("run/model/notes.txt").exists()
    assert "no final model" in amber("apply run table.csv --out new.csv --predict", status=2).output


def test_a_newer_format_is_refused(finished):
    shutil.copytree(finished[0], "run")
    manifest = Path("run/dataset/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    assert "format 99" in amber("apply run --out new.csv", finished[1], status=2).output


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("none.csv --target y", "no file none.csv"),
        ("--target y", "DATA is required"),
        ("table.csv", "--target is required"),
        ("table.csv --target x11", "Did you mean 'x1'"),
        ("table.csv --target y --ignore z", "no column 'z'"),
        ("table.csv --target y --keep 0", "'0' for --keep"),
        ("table.csv --target y --keep 120%", "'120%' for --keep"),
        ("table.csv --target y --counts 1,x", "for --counts"),
        ("table.csv --target y --method cmin", "Did you mean 'cmim'"),
        ("table.csv --target y --seed one", "for --seed"),
        ("table.csv --target y --encoding nope", "for --encoding"),
        ("table.csv --target y --feature-groups none.yaml", "cannot read none.yaml"),
        ("table.csv --target y --config bad.yaml", "Did you mean 'keep'"),
        ("table.csv --target y --split-column y", "both the target"),
    ],
)
def test_mistakes_get_a_short_message_and_leave_nothing(words, message):
    Path("bad.yaml").write_text("kep: 3")
    error = amber(f"run {words}", status=2).output.splitlines()[-1]
    assert message in error
    assert len(error) < 200
    assert not Path("amber-runs").exists()


def test_counts_of_the_final_models():
    assert counts_around(None, 78, 784) == [19, 39, 78, 156, 784]
    assert counts_around(None, 1, 1) == [1]
    assert counts_around([2, 99], 5, 10) == [2, 5, 10]
