"""Kills, full disks, cut-off files, outages, rivals for a folder, and folders that name code."""

import json
import multiprocessing
import os
import shutil
import signal
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import keras
import mlflow
import numpy as np
import pandas as pd
import pytest
import skops.io
from kfp import dsl
from sklearn.preprocessing import FunctionTransformer

import components.steps
from amber_lib import AmberError
from amber_lib.artifacts import checkpoint
from amber_lib.artifacts.manifest import FORMAT
from amber_lib.artifacts.mirror import open_mirror
from amber_lib.selection import curve
from amber_lib.settings.engine import ENGINE
from amber_lib.storage import storage_for
from tests import forked
from tests.stand_ins import forwarded, standing_in
from tests.support import amber, history, simple_table, summary

RUN = "run t.parquet --target y --keep 2 --counts 2"


@pytest.fixture(autouse=True)
def table():
    simple_table(300, 12).to_parquet("t.parquet")


def ranking(folder):
    return pd.read_parquet(Path(folder, "ranking.parquet")).drop(columns="redundant_with")


@pytest.mark.long
def test_twenty_kills_at_random_moments_lose_nothing():
    """Each life is a fork of one process that has done the imports, so the kills fall in the work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.forked"])

    def life(name, seconds=None):
        words = f"{RUN} --out {name} --tracking-uri sqlite:///{Path(name).resolve()}.db".split()
        process = context.Process(target=forked.amber, args=(os.getcwd(), words))
        process.start()
        start = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        return time.monotonic() - start if process.exitcode == 0 else None

    whole, rng, kills, names = life("unbroken"), np.random.default_rng(0), 0, ["run0"]
    while kills < 20:
        if life(names[-1], rng.uniform(0, 0.35 * whole)) is None:
            kills += 1
        else:
            names.append(f"run{len(names)}")
    assert life(names[-1])
    for name in names:
        pd.testing.assert_frame_equal(ranking(f"{name}/ranking"), ranking("unbroken/ranking"))
        assert summary(name)["test_scores"] == summary("unbroken")["test_scores"]
        assert {path.relative_to(name) for path in Path(name).rglob("*")} == {
            path.relative_to("unbroken") for path in Path("unbroken").rglob("*")
        }
        client = mlflow.MlflowClient(f"sqlite:///{Path(name).resolve()}.db")
        (run,) = client.search_runs([client.get_experiment_by_name("amber").experiment_id])
        assert (run.info.run_id, run.info.status) == (summary(name)["mlflow_run_id"], "FINISHED")
        assert len(history(client, run.info.run_id, "val_accuracy")) == 12
        assert len(history(client, run.info.run_id, "test_accuracy")) == 2
        assert len(client.get_run(run.info.run_id).outputs.model_outputs) == 1


@contextmanager
def stopping(monkeypatch, after=None, cores=1):
    """Counts the measurements of the curve, with a checkpoint at every round, and presses Ctrl-C `after` so many."""
    calls, add = [], curve.CurveRecorder.add

    def counted(self, outputs):
        if after is not None and len(calls) >= after:
            raise KeyboardInterrupt
        calls.append(len(outputs))
        add(self, outputs)

    with monkeypatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", str(cores))
        patch.setattr(curve.CurveRecorder, "add", counted)
        patch.setattr(checkpoint, "LEAST_SECONDS", 0)
        patch.setattr(checkpoint, "WORK_PER_SAVE", 0)
        yield calls


@pytest.mark.parametrize(
    ("options", "after"),
    [
        ("--keep 2", 7),
        ("--repeats 2", 41),  # in the first fold, after three whole eliminations
        ("--keep 2 --ranker tests.own_models:with_own_layer --overfit-epochs 2", 7),
        ("--keep 2 --method amber-retrain --step 4", 3),
    ],
)
@pytest.mark.slow
def test_ctrl_c_and_the_same_command_give_the_unbroken_ranking(options, after, monkeypatch):
    monkeypatch.setitem(vars(ENGINE.autoencoder), "max_inputs", 10)
    monkeypatch.setitem(vars(ENGINE.autoencoder), "hinge_max_inputs", 8)
    words = f"select t.parquet --target y {options}"
    with stopping(monkeypatch) as unbroken:
        amber(words, "--out", "unbroken")
    with stopping(monkeypatch, after):
        assert "The same command" in amber(words, "--out", "run", status=130).output
    assert not Path("run/selected.txt").exists()
    with stopping(monkeypatch) as resumed:
        amber(words, "--out", "run")
    assert len(resumed) <= len(unbroken) - after + 1
    pd.testing.assert_frame_equal(ranking("run/ranking"), ranking("unbroken/ranking"))
    assert not Path("run/ranking/checkpoint.npz").exists()


@pytest.mark.parametrize("change", ["data", "settings", "cut off"])
def test_a_checkpoint_that_does_not_fit_is_not_used(change, monkeypatch):
    words = "select t.parquet --target y --keep 2 --out run"
    with stopping(monkeypatch, 7):
        amber(words, status=130)
    saved = Path("run/ranking/checkpoint.npz").read_bytes()
    if change == "data":
        simple_table(300, 12, seed=1).to_parquet("t.parquet")
    if change != "cut off":
        words += " --seed 1" * (change == "settings")
        assert "another run" in amber(words, status=2).output
        with stopping(monkeypatch, 3):
            amber(words, "--overwrite", status=130)
    Path("run/ranking/checkpoint.npz").write_bytes(saved[:-100] if change == "cut off" else saved)
    with stopping(monkeypatch) as calls:
        amber(words)
    assert sum(calls) == 7 * 12  # the ranking, its curve, and five folds for the evidence


@pytest.mark.parametrize(("kind", "scheme"), [("bucket", "gs"), ("s3_bucket", "s3"), ("s3_bucket", "minio")])
def test_a_retried_pod_goes_on_from_the_bucket(kind, scheme, request, store, monkeypatch):
    bucket = request.getfixturevalue(kind)
    root, storage = f"{scheme}://{bucket.name}/", storage_for(bucket.uri)

    class Launched(dsl.Artifact):
        """The launcher gives a pod a local copy of what is at the address."""

        @property
        def path(self):
            return self.uri.removeprefix(root)

    def in_bucket():
        return {file.name for file in storage.files_below(bucket.uri)}

    amber("select t.parquet --target y --keep 2 --out run")
    storage.upload(Path("run/dataset/manifest.json"), f"{bucket.uri}/run/dataset/manifest.json")
    dataset, ranker, out = (Launched(uri=root + name) for name in ("run/dataset", "run/ranker", "retried"))
    with stopping(monkeypatch, 7), pytest.raises(KeyboardInterrupt):
        components.steps.eliminate(dataset, ranker, store, out)
    shutil.rmtree("retried", ignore_errors=True)
    assert any(name.endswith("checkpoint.npz") for name in in_bucket())
    # An older launcher downloads all that begins with the dataset's address.
    assert [name for name in in_bucket() if name.startswith("run/dataset")] == ["run/dataset/manifest.json"]
    with stopping(monkeypatch) as calls:
        components.steps.eliminate(dataset, ranker, store, out)
    assert sum(calls) == 7 * 12 - 7
    pd.testing.assert_frame_equal(ranking("retried"), ranking("run/ranking"))
    assert in_bucket() == {"run/dataset/manifest.json"}


def test_a_run_folder_in_a_bucket_goes_on(bucket_uri, monkeypatch):
    words = f"select t.parquet --target y --keep 2 --out {bucket_uri}/run"
    with stopping(monkeypatch, 7):
        amber(words, status=130)
    with stopping(monkeypatch) as calls:
        amber(words)
    assert sum(calls) == 7 * 12 - 7
    files = storage_for(bucket_uri).files_below(bucket_uri)
    assert not [file.name for file in files if file.name.endswith(("checkpoint.npz", "unfinished"))]


def test_logging_a_step_again_doubles_nothing(store):
    amber(RUN, "--out", "run")
    client, run_id = mlflow.MlflowClient(store), summary("run")["mlflow_run_id"]
    for step in summary("run")["seconds"]:
        client.delete_tag(run_id, f"amber.logged.{step}")
    manifest = Path("run/dataset/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"mlflow_run_id": None}))
    amber(RUN, "--out", "run")
    assert summary("run")["mlflow_run_id"] == run_id
    assert len(history(client, run_id, "val_accuracy")) == 12
    assert len(client.load_table(client.get_run(run_id).info.experiment_id, "ranking.json", [run_id])) == 12


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["dataset/train.parquet", "ranking/ranking.parquet", "model/model.keras"])
def test_a_full_disk_is_named_and_the_same_command_goes_on(name):
    path = Path("run", name)
    for directory in (Path("run/dataset"), path.parent):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "unfinished").touch()
    path.symlink_to("/dev/full")
    assert "Free some space" in amber(RUN, "--out", "run", status=2).output
    assert not (path.parent / "manifest.json").exists()
    path.unlink(missing_ok=True)
    amber(RUN, "--out", "run")
    assert summary("run")["test_score"] > 0.9


@pytest.mark.slow
def test_a_cut_off_artifact_is_refused_by_a_step_and_made_again_by_the_run():
    amber(RUN, "--out", "run")
    before = summary("run")["test_scores"]
    for name in ("model/model.keras", "ranking/ranking.parquet", "dataset/train.parquet"):
        os.truncate(f"run/{name}", 100)
        assert f"{name} is missing or cut off" in amber("apply run t.parquet --predict --out p.csv", status=2).output
        amber(RUN, "--out", "run")
        assert summary("run")["test_scores"] == before
    os.truncate("run/model/manifest.json", 20)
    assert "delete its directory" in amber(RUN, "--out", "run", status=2).output


def test_a_tracking_server_that_goes_away_in_the_midst_of_a_step(tracking_server, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    state = ["up"]

    def failing(method, url, headers, body):
        if state == ["down"]:
            raise ConnectionAbortedError
        if state == ["up"] and b"val_accuracy" in body:
            state[0] = "down"
        return forwarded(tracking_server, method, url, headers, body)

    with standing_in(failing) as address:
        amber(RUN, "--out", "run", "--tracking-uri", address)
        assert "The results are saved" in caplog.text
        assert summary("run")["test_score"] > 0.9
        state[0] = "back"
        amber(RUN, "--out", "run", "--tracking-uri", address)
    client, run_id = mlflow.MlflowClient(tracking_server), summary("run")["mlflow_run_id"]
    assert len(history(client, run_id, "val_accuracy")) == 12
    assert client.get_run(run_id).info.status == "FINISHED"


def test_a_second_run_in_one_folder_is_refused():
    with open_mirror("run") as first, first.exclusive():
        assert "Another run is writing" in amber(RUN, "--out", "run", status=2).output
    assert not Path("run").exists()


def test_of_two_runs_in_one_bucket_folder_the_later_writer_stops(bucket_uri):
    with open_mirror(f"{bucket_uri}/run") as first, open_mirror(f"{bucket_uri}/run") as second:
        for mirror, text in ((first, "first"), (second, "second")):
            (mirror.path / "selected.txt").write_text(text)
        first.push()
        with pytest.raises(AmberError, match="Another run is writing"):
            second.push()
    assert storage_for(bucket_uri).read(f"{bucket_uri}/run/selected.txt") == b"first"


@pytest.mark.slow
def test_folds_that_ran_side_by_side_go_on_from_their_checkpoint(monkeypatch):
    simple_table(columns=12).to_csv("twelve.csv", index=False)
    with stopping(monkeypatch) as unbroken:
        amber("select twelve.csv --target y --out unbroken")
    with stopping(monkeypatch, after=25, cores=4):
        amber("select twelve.csv --target y --out run", status=130)
    with stopping(monkeypatch, cores=4) as rest:
        amber("select twelve.csv --target y --out run")
    assert sum(rest) < sum(unbroken) - 10
    pd.testing.assert_frame_equal(ranking("run/ranking"), ranking("unbroken/ranking"))


def resized(path):
    """As somebody who edits a run folder would leave it."""
    manifest = json.loads((path.parent / "manifest.json").read_text())
    manifest["sizes"][path.name] = path.stat().st_size
    (path.parent / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("kind", ["lambda", "keras class", "skops", "settings"])
def test_somebody_elses_folder_runs_no_code(kind, finished):
    shutil.copytree(finished[0], "theirs")
    Path("theirs_code.py").write_text("open('ran', 'w')\ndef build(): pass")
    path, words = Path("theirs/model/model.keras"), f"apply theirs {finished[1]} --predict --out p.csv"
    if kind != "settings":  # a blend's own file would be read first
        Path("theirs/model/model.blend.json").unlink()
        manifest = json.loads((manifest_file := Path("theirs/model/manifest.json")).read_text())
        del manifest["sizes"]["model.blend.json"]
        manifest["files"].remove("model.blend.json")
        manifest_file.write_text(json.dumps(manifest))
    if kind == "lambda":
        keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: open("ran", "w") and x)]).save(path)  # noqa: SIM115
        Path("ran").unlink()
    elif kind == "keras class":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("config.json", json.dumps({"module": "theirs_code", "class_name": "build", "config": {}}))
    elif kind == "skops":
        skops.io.dump(FunctionTransformer(os.mkdir), path := path.with_suffix(".skops"))
    else:
        source = json.loads((path := Path("theirs/dataset/source.json")).read_text())
        source["settings"]["ranker"] = "theirs_code:build"
        path.write_text(json.dumps(source))
        words = "step train-ranker --dataset theirs/dataset --out ranker --tracking-uri sqlite:///own.db"
    resized(path)
    assert "AMBER_TRUST" in amber(words, status=2).output
    assert not Path("ran").exists()


def test_a_newer_format_is_refused_by_name(finished):
    shutil.copytree(finished[0], "newer")
    manifest = Path("newer/ranking/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": FORMAT + 1}))
    assert f"ranking has format {FORMAT + 1}" in amber("apply newer", finished[1], "--out", "p.csv", status=2).output
