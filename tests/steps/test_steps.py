"""What the steps declare: their keys, and that a new one is found by itself."""

import builtins
import sys
from pathlib import Path

import mlflow
import pytest

from amber_lib import steps
from amber_lib.settings import Settings
from amber_lib.steps.request import Request
from pipelines.__main__ import main as pipelines
from tests.support import amber, simple_table, summary

ORDER = ["ingest", "train_ranker", "eliminate", "train_final", "evaluate"]


@pytest.fixture(autouse=True)
def table():
    simple_table().to_csv("t.csv", index=False)


def keys(**settings):
    return Request.of(Settings.parse({"data": "t.csv", "target": "y", "keep": 2, **settings})).step_keys()


def test_every_setting_that_decides_a_result_is_in_some_steps_key():
    declared = {name for step in steps.all_steps().values() for name in step.settings}
    assert set(Settings.model_fields) - declared == {"data", "device"}


@pytest.mark.parametrize(
    ("change", "first_changed"),
    [
        ({"seed": 1}, "ingest"),
        ({"ignore": ["x5"]}, "ingest"),
        ({"repeats": 2}, "train_ranker"),
        ({"keep": "auto"}, "train_ranker"),
        ({"keep": 3}, "eliminate"),
        ({"final_model": "sklearn.svm:SVC"}, "train_final"),
    ],
)
def test_a_setting_changes_its_steps_key_and_the_later_ones(change, first_changed):
    before, after = keys(), keys(**change)
    assert [name for name in ORDER if before[name] != after[name]] == ORDER[ORDER.index(first_changed) :]


@pytest.mark.parametrize(
    "words", ["run t.csv --counts 2", "reselect t.csv --store store", "compare t.csv --methods pca"]
)
@pytest.mark.slow
def test_the_data_is_hashed_once(words, monkeypatch):
    opened, real = [], builtins.open
    monkeypatch.setattr(
        builtins, "open", lambda file, *more, **options: opened.append(file) or real(file, *more, **options)
    )
    amber(f"{words} --target y --keep 2")
    assert opened.count("t.csv") == 1


NEW_STEP = """
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.ranking import RankingDirectory
from amber_lib.steps.step import Step


class Shouted(StepDirectory):
    NAME, STEP = "shouted", "shout"


def shout(context, out):
    out.new_file("best.txt").write_text(context.input(RankingDirectory).choice.selected[0].upper())


def log(tracker, out):
    tracker.set_tag("shout", "yes")


STEP = Step("Shout", (DatasetDirectory, RankingDirectory), Shouted, shout, log=log)
"""


@pytest.fixture
def new_step(monkeypatch):
    Path("more").mkdir()
    Path("more/shout.py").write_text(NEW_STEP)
    monkeypatch.setattr(steps, "__path__", [*steps.__path__, str(Path("more").resolve())])
    steps.all_steps.cache_clear()
    yield
    steps.all_steps.cache_clear()
    del sys.modules["amber_lib.steps.shout"]


@pytest.mark.usefixtures("new_step")
def test_a_new_step_needs_only_its_own_file():
    amber("run t.csv --target y --keep 2 --counts 2 --out run")
    result = summary("run")
    assert Path("run/shouted/best.txt").read_text() == result["selected"][0].upper()
    assert "shout" in result["seconds"]
    assert mlflow.get_run(result["mlflow_run_id"]).data.tags["shout"] == "yes"
    amber("step shout --dataset run/dataset --ranking run/ranking --out alone")
    assert Path("alone/best.txt").exists()
    words = "airflow t --target y --image i --work gs://w --tracking-uri https://m.example.org --out dag.py --cron"
    amber(words, "0 3 * * *", command=pipelines)
    assert "['amber', 'step', 'shout']" in Path("dag.py").read_text()
