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

from amber_lib.data.prepare import TEST
from amber_lib.data.rows import Rows
from amber_lib.data.stable_split import stable_sides
from amber_lib.data.table import OPEN, parse_table
from amber_lib.errors import TrackingError
from amber_lib.reselection import decision
from amber_lib.reselection.decision import verdict
from amber_lib.reselection.store import Store
from amber_lib.settings import SplitKey
from amber_lib.tracking.tracker import Tracker
from tests.support import amber, churn_table, drifting_table, noise_table


@pytest.fixture(params=["folder", "bucket"])
def place(request):
    return "store" if request.param == "folder" else request.getfixturevalue("bucket").uri + "/store"


def reselect(table, place="store", more="--keep 2"):
    table.to_parquet("table.parquet")
    return amber(f"reselect table.parquet --target y --store {place} {more}").output


def champion(place):
    current = Store(place).read()[0]
    return mlflow.MlflowClient().get_model_version_by_alias(current.model_name, "champion")


def test_publish_skip_publish_keep_and_roll_back(place):
    assert "Published version 1" in reselect(drifting_table(1000), place, "")
    assert "Skipped" in reselect(drifting_table(1000), place, "")
    printed = reselect(drifting_table(1000, ("x4", "x5")), place, "")
    assert "Published version 2: the new one is better beyond noise" in printed
    assert "not unbiased test scores" in printed
    came, went = (next(line for line in printed.splitlines() if line.startswith(word)) for word in ("Came", "Went"))
    assert ("x4" in came, "x5" in came, "x0" in went, "x1" in went) == (True,) * 4
    assert "Kept version 2" in reselect(drifting_table(1500, ("x4", "x5")), place, "")
    assert "Skipped" in reselect(drifting_table(1500, ("x4", "x5")), place, "")

    current = Store(place).read()[0]
    assert (current.version, set(current.selected), len(current.history)) == (2, {"x4", "x5"}, 2)
    assert champion(place).tags["amber.folder"] == current.folder
    metrics = mlflow.MlflowClient().get_run(champion(place).run_id).data.metrics
    assert metrics["comparison_new_accuracy"] > 0.85 > 0.6 > metrics["comparison_in_service_accuracy"]
    assert not [name for name in metrics if "test" in name]

    assert "Rolled back to version 1" in amber(f"rollback --store {place}").output
    assert champion(place).tags["amber.folder"] == current.history[0].folder
    assert "Skipped, and kept version 1" in reselect(drifting_table(1500, ("x4", "x5")), place, "")
    amber(f"apply {place} table.parquet --predict --out out.csv")
    assert set(pd.read_csv("out.csv")) == {"x0", "x1", "prediction"}
    assert "no version 3" in amber(f"rollback --to 3 --store {place}", status=2).output
    amber(f"rollback --to 2 --store {place}")
    assert Store(place).read()[0] == current


def test_gone_columns_a_smaller_set_and_a_larger_one():
    table = drifting_table(1000).assign(spare=lambda frame: frame.x0)
    reselect(table, more="--keep 4 --ignore spare --always-keep x7")
    assert "version 2: the new one is as good and smaller" in reselect(table, more="--keep 2 --ignore spare")
    assert "Kept version 2" in reselect(table, more="--keep 3 --ignore spare")
    printed = reselect(table.drop(columns="x0"))
    assert "version 3: the columns 'x0' of the one in service are gone" in printed
    assert "may have seen held-out rows" in printed
    current = json.loads(Path("store/current.json").read_text())
    assert (current["version"], set(current["selected"])) == (3, {"spare", "x1"})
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


def test_an_overtaken_run_yields(place, monkeypatch):
    real = decision.decide

    def slow(*arguments):
        monkeypatch.setattr(decision, "decide", real)
        reselect(drifting_table(600, ("x4", "x5")), place)
        return real(*arguments)

    monkeypatch.setattr(decision, "decide", slow)
    assert "Kept version 1: the store changed" in reselect(drifting_table(600), place)
    current, revision = Store(place).read()
    assert (set(current.selected), len(current.history)) == ({"x4", "x5"}, 1)
    assert champion(place).tags["amber.folder"] == current.folder

    with ThreadPoolExecutor(8) as pool:
        won = list(
            pool.map(lambda i: Store(place).replace(current.model_copy(update={"reason": str(i)}), revision), range(8))
        )
    assert [str(i) for i in np.flatnonzero(won)] == [Store(place).read()[0].reason]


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
        patch.setattr(Tracker, "_log_model", down)
        assert "Published version 1" in reselect(drifting_table(600))
    assert "moves the registry's alias" in caplog.text
    assert "Skipped" in reselect(drifting_table(600))
    assert champion("store").tags["amber.folder"] == Store("store").read()[0].folder


def test_a_foreign_or_newer_store_is_refused():
    Path("store").mkdir()
    for content, message in (("{}", "not AMBER's"), ('{"format": 99}', "format 99")):
        Path("store/current.json").write_text(content)
        assert message in amber("rollback --store store", status=2).output


def sides(frame, key=None, group=None):
    side, key = stable_sides(frame, parse_table(frame, OPEN), group, key or SplitKey(seed=0))
    return pd.Series(side == TEST, frame.index), key


@pytest.mark.parametrize(
    ("dropped", "group", "hashed"), [([], None, "customer"), (["customer"], None, "tenure"), ([], "visits", "visits")]
)
def test_a_row_keeps_its_side_as_the_table_grows(dropped, group, hashed):
    table = churn_table(3000).drop(columns=["churn", "split", *dropped])
    table.loc[2000:, "plan"] = "a new plan"
    before, key = sides(table[:1000], group=group)
    after, _ = sides(table.sample(frac=1, random_state=0).iloc[:, ::-1].assign(added=range(3000)), key, group)
    assert key.columns[0] == hashed
    assert after[before.index].equals(before)
    assert group or after.mean() == pytest.approx(0.2, abs=0.03)
    assert not sides(table[:1000], key.model_copy(update={"seed": 1}), group)[0].equals(before)


def test_rows_alike_by_chance_are_spread_and_keep_their_sides():
    table = (noise_table(2000, 2) > 0).astype(int)
    before, after = sides(table[:1000])[0], sides(table)[0]
    assert after[:1000].equals(before)
    assert after.groupby([table.x0, table.x1]).mean().between(0.13, 0.27).all()


def test_the_hash_never_changes():
    """Stores depend on it: with another hash, a selection in service would have seen the held-out rows."""
    held = sides(pd.DataFrame({"a": np.arange(20) / 4, "b": list("xyzw") * 5}))[0]
    assert np.flatnonzero(held).tolist() == [5, 7, 8]


@pytest.mark.parametrize(
    ("change", "noise", "smaller", "publish"),
    [
        (-0.1, 0.1, False, True),
        (-0.1, 2, False, False),
        (-0.005, 0, False, False),
        (0.005, 0, True, True),
        (0.1, 0.1, True, False),
    ],
)
def test_verdict(change, noise, smaller, publish):
    n = np.arange(400)
    new = 1 + change + noise * (-1) ** n
    assert verdict(new, np.ones(400), held=Rows(None, n, n, np.ones(400), n), smaller=smaller)[0] == publish
