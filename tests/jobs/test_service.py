"""What is in service after a week of drift, of bad data, or with a rollback behind it."""

import json
import re
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from amber_lib.jobs.reselection import publishing
from amber_lib.jobs.reselection.store import Store
from tests.support import amber, noise_table

RESELECT = "reselect week.parquet --target y --store store"


def customers(seed, rows=1500, **effects):
    frame, noise = noise_table(rows, 6, seed), np.random.default_rng([seed, 1]).normal(0, 0.3, rows)
    score = sum(frame[name] * effect for name, effect in ({"x0": 1, "x1": 1} | effects).items()) + noise
    return frame.assign(customer=[f"c{i}" for i in range(rows)], y=np.where(score > 0, "yes", "no"))


def reselect(week, more="--keep 2", status=0):
    week.to_parquet("week.parquet")
    return amber(f"{RESELECT} {more}", status=status).stdout


def served_accuracy(frame):
    frame.to_parquet("later.parquet")
    amber("apply store later.parquet --predict --out scored.parquet --overwrite")
    return accuracy_score(frame.y, pd.read_parquet("scored.parquet").prediction)


def current():
    return Store("store").read()[0]


def files(but=None):
    return {path: path.read_bytes() for path in Path("store").rglob("*") if path.is_file() and but not in path.parts}


@pytest.fixture(scope="module")
def first_store(tmp_path_factory, store):
    home = tmp_path_factory.mktemp("first")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        reselect(customers(0), f"--keep 2 --tracking-uri {store}")
    return home / "store"


@pytest.fixture
def serving(first_store):
    """A store whose version 1 has x0 and x1."""
    shutil.copytree(first_store, "store")


@pytest.mark.usefixtures("serving")
@pytest.mark.parametrize(
    "drift",
    [
        lambda seed: customers(seed, x1=-1),
        lambda seed: customers(seed).assign(x0=lambda frame: frame.x0 * 100 + 500),
    ],
    ids=["sign", "units"],
)
def test_the_same_columns_with_a_better_model_are_a_new_version(drift):
    before, stale = current(), served_accuracy(drift(9))
    printed = reselect(drift(1))
    assert "Published version 2: the same columns do better with a retrained model" in printed
    stored = float(re.search(r"Version 1 as stored: accuracy ([\d.]+)", printed)[1])
    retrained = float(re.search(r"version 1, retrained \(serves\): accuracy ([\d.]+)", printed)[1])
    assert stored == pytest.approx(stale, abs=0.07)
    assert retrained == pytest.approx(served_accuracy(drift(9)), abs=0.04)
    assert retrained > 0.9 > 0.6 > stored
    assert re.search(r"Drifted: 'x[01]'\.", printed)
    assert current().selected == before.selected


@pytest.mark.slow
def test_a_retrained_version_is_a_whole_run_folder_and_the_registrys_champion():
    reselect(customers(0), "--keep 3 --always-keep x5")
    week, selected = customers(1, x1=-1), current().selected
    printed = reselect(week, "")
    assert "version 2: the same columns" in printed
    assert "The new selection: accuracy 0.9" in printed
    folder = Path("store", current().folder)
    ranking = pd.read_parquet(folder / "ranking/ranking.parquet")
    assert current().selected == selected == (folder / "selected.txt").read_text().split()
    assert ranking.feature[ranking.reason == "selected"].tolist() == ranking.feature[:3].tolist() == selected
    amber(f"step evaluate --dataset {folder}/dataset --ranking {folder}/ranking --model {folder}/model --out report")
    accuracy = json.loads(Path("report/scores.json").read_text())["selected"]["accuracy"]
    assert f"retrained (serves): accuracy {accuracy:.4f}" in printed

    assert served_accuracy(week) > 0.9
    champion = mlflow.pyfunc.load_model(f"models:/{current().model_name}@champion")
    assert champion.metadata.get_input_schema().input_names() == selected
    assert list(champion.predict(week)) == pd.read_parquet("scored.parquet").prediction.tolist()


def only_for_yes(frame, values, otherwise, share=1.0):
    return np.where((frame.y == "yes") & (frame.index < share * len(frame)), values, otherwise)


def flipped(frame, every):
    return (frame.y == "yes") ^ (frame.index % every == 0)


BAD_WEEKS = {
    "shuffled labels": (lambda week: week.assign(y=week.y.to_numpy()[::-1]), "at chance"),
    "a third shuffled": (lambda week: week.assign(y=np.where(week.index % 3, week.y, week.y[::-1])), "clearly below"),
    "30 rows": (
        lambda week: week[:30],
        "most rows are gone: it has 30 with a label, and the last sound data had 1,500",
    ),
    "most labels gone": (lambda week: week.assign(y=week.y.where(week.index < 500)), "most rows are gone"),
    "5 rows": (lambda week: week[:5], "too few"),
    "no rows": (lambda week: week[:0], "has no rows"),
    "one class": (lambda week: week.assign(y="no"), "only one class"),
    "empty column": (lambda week: week.assign(x1=np.nan), "column 'x1' is empty, and nothing makes up"),
    "zeroed column": (lambda week: week.assign(x1=0), "column 'x1' is empty"),
    "gone column": (lambda week: week.drop(columns="x1"), "column 'x1' is gone"),
    "half-empty column": (lambda week: week.assign(x1=week.x1.where(week.index % 2 == 0)), "column 'x1' is"),
    "a date of leaving": (
        lambda week: week.assign(left=only_for_yes(week, [f"2024-01-{i % 28 + 1:02}" for i in week.index], "")),
        "'left' gives the answer away: it is filled for one class alone",
    ),
    "some refunds": (lambda week: week.assign(refund=only_for_yes(week, week.x4.abs(), 0, 0.8)), "'refund' gives"),
    "a near copy": (lambda week: week.assign(status=flipped(week, 40)), "'status' gives the answer away"),
    "a copy": (lambda week: week.assign(status=week.y.str.upper()), "'status' gives the answer away"),
    "an old column overwritten": (lambda week: week.assign(x4=week.x4 + 6 * (week.y == "yes")), "'x4' gives"),
}


@pytest.mark.usefixtures("serving")
@pytest.mark.parametrize("fault", BAD_WEEKS)
@pytest.mark.slow
def test_bad_data_is_refused_and_only_the_history_changes(fault):
    spoil, reason = BAD_WEEKS[fault]
    before = files(but="checks")
    assert reason in reselect(spoil(customers(1)), status=3)
    assert files(but="checks") == before
    assert reason in amber("history --store store").output


@pytest.mark.usefixtures("serving")
@pytest.mark.slow
def test_a_refusal_is_not_trained_again_fails_its_run_and_yields_to_force(monkeypatch):
    week = BAD_WEEKS["shuffled labels"][0](customers(1))
    reselect(week, "--keep 2 --experiment refusing", status=3)
    (run,) = mlflow.search_runs(experiment_names=["refusing"], output_format="list")
    assert (run.info.status, run.data.tags["amber.reselection"]) == ("FAILED", "refused")
    with monkeypatch.context() as patch:
        patch.delattr(publishing, "Executor")
        assert "at chance" in amber(f"{RESELECT} --keep 2", status=3).output
    assert "Published version 2: --force was given, although" in amber(f"{RESELECT} --keep 2 --force").output
    assert "Published version 3" in reselect(customers(2)[:60], "--keep 2 --force")


@pytest.mark.slow
def test_a_first_selection_at_chance_is_refused_and_the_store_stays_usable():
    week = BAD_WEEKS["shuffled labels"][0](customers(1, 600))
    assert "kept the store empty" in reselect(week, status=3)
    assert "at chance" in amber("history --store store").output
    assert "Published version 1" in reselect(customers(1, 600))


@pytest.mark.usefixtures("serving")
@pytest.mark.slow
def test_honest_changes_are_not_refused():
    renamed = customers(1).rename(columns={"x1": "Balance"})
    assert "version 2: the columns 'x1' of the one in service are gone" in reselect(renamed)
    respelled = renamed.rename(columns={"Balance": "BALANCE"}).assign(y=renamed.y == "yes")
    assert "Kept version 2" in reselect(respelled)
    stronger = customers(2, x0=0.3, x1=0.3, x4=1).rename(columns={"x1": "Balance", "x4": "usage"})
    assert "Came: 'usage'" in reselect(stronger, "")


@pytest.mark.slow
def test_a_rarely_set_column_that_a_week_lacks_by_chance_stays():
    reselect(customers(0, 600).assign(rare=lambda frame: frame.index < 4), "--always-keep rare")
    reselect(customers(1, 600).assign(rare=False), "")
    assert "rare" in current().columns


@pytest.mark.slow
def test_a_smaller_set_needs_a_cause_and_enough_rows():
    reselect(customers(0, 200), "--keep 4")
    assert "as good" not in reselect(customers(1, 200), "")
    assert len(current().selected) == 4
    assert "as good and smaller" in reselect(customers(2, 20_000), "")
    assert set(current().selected) == {"x0", "x1"}


@pytest.mark.usefixtures("serving")
@pytest.mark.slow
def test_a_rolled_back_selection_returns_only_with_force():
    other = {"x0": 0, "x1": 0, "x4": 1, "x5": 1}
    reselect(customers(1, **other))
    amber("rollback --store store")
    printed = reselect(customers(2, **other), "--keep 3")
    assert re.search("Kept version 1: .* version 2, which was rolled back and needs --force", printed)
    assert "Published version 3" in reselect(customers(2, **other), "--keep 2 --force")
    assert set(current().selected) == {"x4", "x5"}
    assert "Rolled back to version 1" in amber("rollback --store store").output


@pytest.mark.usefixtures("serving")
@pytest.mark.slow
def test_a_rolled_back_model_stays_out_until_the_data_moves_on():
    reselect(customers(1, x1=-1))
    amber("rollback --store store")
    assert "was rolled back" in reselect(customers(2, x1=-1))
    assert "Published version 3" in reselect(customers(3, x0=-1))


@pytest.mark.usefixtures("serving")
def test_a_dry_run_decides_and_writes_nothing():
    before, dry = files(), "--keep 2 --dry-run --tracking-uri sqlite:///dry.db"
    assert "Would publish version 2" in reselect(customers(1, x1=-1), dry)
    assert "Would refuse" in reselect(customers(1)[:30], dry, status=3)
    assert "Would publish version 1" in reselect(customers(1, 300), f"{dry} --store other")
    assert files() == before
    assert sorted(path.name for path in Path().iterdir()) == ["store", "week.parquet"]


@pytest.mark.usefixtures("serving")
@pytest.mark.slow
def test_the_report_says_why_columns_came_and_went_and_which_drifted():
    reselect(
        customers(1, x1=0, x4=1).rename(columns={"x5": "<b>"}).assign(x0=lambda frame: frame.x0 + 3),
        "--always-keep <b>",
    )
    page = Path("store", current().folder, "report/report.html").read_text()
    table = page.partition('id="columns"')[2].split("<tr>")[2:]
    rows = {cells[0]: cells[1:] for row in table if (cells := re.findall(r"<td[^>]*>(.*?)</td>", row))}
    assert {name: row[0] for name, row in rows.items()} == {
        "x4": "came",
        "&lt;b&gt;": "came",
        "x1": "went",
        "x0": "stayed",
    }
    assert re.search(r"correlation with the target went from -?0\.0\d to 0\.5", rows["x4"][2])
    assert "no signal" in rows["x1"][1]
    assert re.search(r"went from 0\.5\d to -?0\.0", rows["x1"][2])
    assert "higher than in training" in rows["x0"][2]
    assert "--always-keep" in rows["&lt;b&gt;"][1]


@pytest.mark.slow
def test_a_quantity_that_changes_its_units_gets_a_new_model_and_a_leak_is_refused():
    def week(seed, unit):
        frame = noise_table(1000, 5, seed)
        return frame.assign(y=unit * (frame.x0 + frame.x1 + 0.7 * frame.x4 + 5)).drop(columns="x4")

    reselect(week(0, 1))
    assert "version 2: the same columns" in reselect(week(1, 100))
    leaky = week(2, 100)
    assert "'invoiced' gives" in reselect(leaky.assign(invoiced=leaky.y + 15 * leaky.x3), status=3)


@pytest.mark.parametrize(
    ("place", "message"),
    [("mine", "holds other files, such as notes.txt"), ("mine/notes.txt/store", "Cannot write the store")],
)
def test_an_unfit_store_is_refused_before_any_work(place, message, monkeypatch):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    monkeypatch.delattr(publishing, "Executor")
    customers(0).to_parquet("week.parquet")
    assert message in amber(f"{RESELECT} --store {place}", status=2).output
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_a_bucket_of_other_files_is_refused(bucket):
    bucket.blob("store/notes.txt").upload_from_string("mine")
    customers(0).to_parquet("week.parquet")
    assert "holds other files" in amber(f"{RESELECT} --store {bucket.uri}/store", status=2).output
