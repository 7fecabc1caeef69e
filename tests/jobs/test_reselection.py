"""Selecting again, and what gets published."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from amber_lib.data.rows import Rows
from amber_lib.errors import TrackingError
from amber_lib.jobs.reselection import concluding
from amber_lib.jobs.reselection.evidence import Gain
from amber_lib.jobs.reselection.store import Store
from amber_lib.tracking.tracker import Tracker
from tests.support import amber, drifting_table


@pytest.fixture(params=["folder", "bucket", "s3_bucket"])
def place(request):
    return "store" if request.param == "folder" else request.getfixturevalue(request.param).uri + "/store"


def reselect(table, place="store", more="--keep 2"):
    table.to_parquet("table.parquet")
    return amber(f"reselect table.parquet --target y --store {place} {more}").output


def champion(place):
    current = Store(place).read()[0]
    return mlflow.MlflowClient().get_model_version_by_alias(current.model_name, "champion")


@pytest.mark.slow
def test_publish_skip_publish_keep_and_roll_back(place):
    assert "Published version 1" in reselect(drifting_table(1000), place, "")
    assert "Skipped" in reselect(drifting_table(1000), place, "")
    printed = reselect(drifting_table(1000, ("x4", "x5")), place, "")
    assert "Published version 2: the new one is better beyond noise" in printed
    assert "not unbiased test scores" in printed
    came, went = (next(line for line in printed.splitlines() if line.startswith(word)) for word in ("Came", "Went"))
    assert ("x4" in came, "x5" in came, "x0" in went, "x1" in went) == (True,) * 4
    assert "Kept version 2" in reselect(drifting_table(1000, ("x4", "x5"))[::-1], place, "")
    assert "Skipped" in reselect(drifting_table(1000, ("x4", "x5"))[::-1], place, "")

    current = Store(place).read()[0]
    assert (current.version, set(current.selected), len(current.history)) == (2, {"x4", "x5"}, 2)
    assert champion(place).tags["amber.folder"] == current.folder
    metrics = mlflow.MlflowClient().get_run(champion(place).run_id).data.metrics
    assert metrics["comparison_new_accuracy"] > 0.85 > 0.6 > metrics["comparison_in_service_accuracy"]
    assert not [name for name in metrics if "test" in name]

    assert "Rolled back to version 1" in amber(f"rollback --store {place}").output
    assert champion(place).tags["amber.folder"] == current.history[0].folder
    assert "Skipped, and kept version 1" in reselect(drifting_table(1000, ("x4", "x5"))[::-1], place, "")
    amber(f"apply {place} table.parquet --predict --out out.csv")
    assert set(pd.read_csv("out.csv")) == {"x0", "x1", "prediction"}
    assert "no version 3" in amber(f"rollback --to 3 --store {place}", status=2).output
    amber(f"rollback --to 2 --store {place}")
    assert Store(place).read()[0] == current

    history = [line.split()[1] for line in amber(f"history --store {place}").output.splitlines() if line[0] == "2"]
    assert " ".join(history) == "Published Skipped, Published Kept Skipped, Rolled Skipped, Rolled"


@pytest.mark.slow
def test_a_version_that_breaks_the_settings_or_loses_a_column_is_replaced():
    table = drifting_table(1000).assign(spare=lambda frame: frame.x0)
    reselect(table, more="--keep 4 --ignore spare --always-keep x7")
    assert "has 4 features, and --keep asks for 1" in reselect(table, more="--keep 1 --ignore spare")
    assert "lacks 'x6' of --always-keep" in reselect(table, more="--ignore spare --always-keep x6")
    assert "has 'x6', which is now ignored" in reselect(table, more="--ignore spare --ignore x6")
    printed = reselect(table.drop(columns="x0"))
    assert "version 5: the columns 'x0' of the one in service are gone" in printed
    assert "may have seen held-out rows" in printed
    current = json.loads(Path("store/current.json").read_text())
    assert (current["version"], set(current["selected"])) == (5, {"spare", "x1"})
    assert all(Path("store", version["folder"], "selected.txt").exists() for version in current["history"])
    assert "for the target 'y'" in amber("reselect table.parquet --target x1 --store store", status=2).output

    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "amber_lib",
        "reselect",
        "table.parquet",
        "--target=y",
        "--store=store",
        "--keep=2",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Skipped" in done.stdout
    assert "tensorflow.python" not in done.stderr
    model = mlflow.artifacts.download_artifacts(f"models:/{current['model_name']}@champion", dst_path="served")
    assert "spare" in Path(model, "data/model/schema.json").read_text()


@pytest.mark.slow
def test_an_overtaken_run_yields(place, monkeypatch):
    real = concluding.decide_first

    def slow(*arguments, **options):
        monkeypatch.setattr(concluding, "decide_first", real)
        reselect(drifting_table(600, ("x4", "x5")), place)
        return real(*arguments, **options)

    monkeypatch.setattr(concluding, "decide_first", slow)
    assert "Kept version 1: the store changed" in reselect(drifting_table(600), place)
    current, revision = Store(place).read()
    assert (set(current.selected), len(current.history)) == ({"x4", "x5"}, 1)
    assert champion(place).tags["amber.folder"] == current.folder

    with ThreadPoolExecutor(8) as pool:
        won = list(
            pool.map(lambda i: Store(place).replace(current.model_copy(update={"reason": str(i)}), revision), range(8))
        )
    assert [str(i) for i in np.flatnonzero(won)] == [Store(place).read()[0].reason]


@pytest.mark.long
def test_two_processes_at_once_leave_a_whole_store():
    runs = []
    for name, signal in (("a", ("x0", "x1")), ("b", ("x4", "x5"))):
        drifting_table(600, signal).to_parquet(f"{name}.parquet")
        words = (
            f"-m amber_lib reselect {name}.parquet --target y --keep 2 --store store --tracking-uri sqlite:///new.db"
        )
        runs.append(subprocess.Popen([sys.executable, *words.split()], stdout=subprocess.PIPE, text=True))
    printed = "".join(run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    current = Store("store").read()[0]
    assert current.version == len(current.history) == printed.count("Published")
    assert Path("store", current.folder, "selected.txt").read_text().split() == current.selected


def test_the_alias_catches_up_after_an_outage(monkeypatch, caplog):
    def down(*_):
        raise TrackingError("MLflow is down")

    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "log_model", down)
        assert "Published version 1" in reselect(drifting_table(600))
    assert "moves the registry's alias" in caplog.text
    assert "Skipped" in reselect(drifting_table(600))
    assert champion("store").tags["amber.folder"] == Store("store").read()[0].folder


def test_a_foreign_or_newer_store_is_refused():
    Path("store").mkdir()
    for content, message in (("{}", "not AMBER's"), ('{"format": 99}', "format 99")):
        Path("store/current.json").write_text(content)
        assert message in amber("rollback --store store", status=2).output


def losses(change, noise, rows):
    n = np.arange(rows)
    return Gain.of(0.3 + change + noise * (-1) ** n, np.full(rows, 0.3), Rows(None, n, n, np.ones(rows), n), 0.7)


def test_the_bound_is_that_of_a_paired_t_test():
    rng, n = np.random.default_rng(0), np.arange(500)
    challenger, incumbent = rng.exponential(size=(2, 500))
    gain = Gain.of(challenger, incumbent, Rows(None, n, n, np.ones(500), n), 2.0)
    assert gain.lower_bound == pytest.approx(stats.ttest_rel(incumbent, challenger).confidence_interval().low, abs=3e-4)


@given(st.floats(-0.05, 0.05), st.floats(0, 0.5), st.integers(1, 2000), st.integers(1, 2000))
def test_less_evidence_never_shows_more(change, noise, pairs, more_pairs):
    few, many = losses(change, noise, 2 * pairs), losses(change, noise, 2 * (pairs + more_pairs))
    assert many.is_shown_as_good >= few.is_shown_as_good
    assert many.is_better_beyond_noise >= few.is_better_beyond_noise


def test_as_good_must_be_shown():
    assert losses(0, 0.05, 4000).is_shown_as_good
    assert not losses(0, 0, 30).is_shown_as_good
    assert not losses(0, 2, 4000).is_shown_as_good
    assert not losses(0.05, 0, 4000).is_shown_as_good
