"""`--from RUN`, and models whose code is edited between runs."""

import json
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from amber_lib.selection.runner import SelectionRunner
from amber_lib.steps import ingest
from tests.support import amber, history, simple_table, summary

RUN = "run t.csv --target y --counts 2"
TREE = "--final-model sklearn.tree:DecisionTreeClassifier"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, store):
    home = tmp_path_factory.mktemp("first")
    simple_table(300).to_csv(home / "t.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        amber(f"{RUN} --keep 4 --always-keep x4 --always-keep x5 --out first --tracking-uri", store)
    return home


@pytest.fixture(autouse=True)
def first(first_run):
    shutil.copytree(first_run, ".", dirs_exist_ok=True)


@pytest.fixture
def no_ranking(monkeypatch):
    """From here on, reading the table or ranking is an error."""

    def forbid():
        monkeypatch.delattr(ingest, "load_dataset")
        monkeypatch.delattr(SelectionRunner, "__init__")

    return forbid


def tables(folder):
    return [pd.read_parquet(f"{folder}/{name}.parquet") for name in ("ranking/ranking", "report/curve")]


def taken_over(result):
    return [line.split()[3] for line in result.stderr.splitlines() if line.startswith("Take over")]


@pytest.mark.parametrize("change", ["--keep 3", "--keep 90%", f"--keep 4 {TREE}"])
@pytest.mark.slow
def test_another_count_or_model_equals_a_fresh_run_without_ranking_again(change, no_ranking, store):
    words = f"{RUN} --always-keep x4 --always-keep x5 {change}"
    amber(f"{words} --out fresh")
    before = summary("first")
    no_ranking()
    assert taken_over(amber(f"{words} --from first --out second")) == ["dataset", "ranker", "ranking"]
    for got, expected in zip(tables("second"), tables("fresh"), strict=True):
        pd.testing.assert_frame_equal(got, expected)
    assert summary("first") == before
    client, run_id = mlflow.MlflowClient(store), summary("second")["mlflow_run_id"]
    assert run_id != before["mlflow_run_id"]
    assert len(history(client, run_id, "val_accuracy")) == 6
    assert json.loads(client.get_run(run_id).data.params["keep"]) in (3, 0.9, 4)
    assert not taken_over(amber(f"{words} --out second"))


def test_without_data_the_settings_are_inherited_and_the_folder_may_be_the_same(no_ranking):
    order = tables("first")[0].feature.tolist()
    no_ranking()
    assert "another run" in amber("run --from first --keep 3 --out first", status=2).output
    amber("run --from first --keep 3 --out first --overwrite")
    assert summary("first")["selected"] == order[:3]
    assert "always kept" in amber("run --from first --keep 1 --out one", status=2).output
    assert "not a run folder" in amber("run --from . --keep 1", status=2).output


def test_what_the_settings_change_is_done_again(caplog):
    assert taken_over(amber("select --from first --step 2 --out a")) == ["dataset", "ranker"]
    assert taken_over(amber("select --from first --method fisher --out b")) == ["dataset"]
    simple_table(300, seed=1).to_csv("t.csv", index=False)
    assert not taken_over(amber("select --from first --out c"))
    assert "Nothing is taken over" in caplog.text


@pytest.mark.slow
def test_a_count_cuts_the_ranking_of_an_automatic_run(no_ranking):
    amber("select t.csv --target y --out auto")
    amber("select --from auto --keep 1 --out one")
    assert taken_over(amber("select --from one --step 2 --out other")) == ["dataset"]
    no_ranking()
    amber("run --from one --keep 5 --out five")
    assert summary("five")["selected"] == pd.read_parquet("auto/ranking/ranking.parquet").feature[:5].tolist()


@pytest.mark.slow
def test_an_edited_module_is_never_answered_with_an_old_result():
    def write(model):
        Path("my_final.py").write_text(f"from sklearn import dummy, svm\n\n\ndef build():\n    return {model:<25}\n")

    words = "run --from first --final-model my_final:build"
    write("svm.SVC()")
    amber(f"{words} --out good")
    write("dummy.DummyClassifier()")
    assert "another run" in amber(f"{words} --out good", status=2).output
    assert "model" not in taken_over(amber("run --from good --final-model my_final:build --out bad"))
    assert summary("bad")["at_chance"]
    assert not summary("good")["at_chance"]
    # A module that only the folder names is not trusted.
    assert "AMBER_TRUST" in amber("run --from good --keep 3 --out theirs", status=2).output
