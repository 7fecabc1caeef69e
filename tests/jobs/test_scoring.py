"""Scoring new data, alike in `amber apply` and in the MLflow model."""

import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from amber_lib.data.columns.table import ANY_SPELLING, parse_table
from amber_lib.data.new_data.profile import Profile, Profiler, training_profiles
from amber_lib.data.new_data.shifts import find_shifts
from amber_lib.models.trust import Trust
from amber_lib.tracking.model import requirements
from tests.support import ROOT, amber, encoding_of, free_port, serving, simple_table, summary

COLUMNS = ["plan", "spend", "member", "autopay", "zip", "born"]


def members(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "plan": rng.choice(["Total", "None", "Basic"], rows),
            "spend": rng.normal(5, 2, rows).round(2),
            "member": rng.choice(["yes", "no"], rows),
            "autopay": rng.choice([True, False], rows),
            "zip": rng.choice([10001, 90210], rows),
            "born": [
                f"{day}/{month}/19{year}" for day, month, year in rng.integers((13, 1, 50), (29, 13, 99), (rows, 3))
            ],
            "id": [f"{i:05}" for i in range(rows)],
        }
    )
    score = (
        frame.spend
        - 8
        + 3 * (frame.member == "yes")
        + 3 * frame.autopay
        + frame.plan.map({"Total": 3, "None": -3, "Basic": 0})
    )
    return frame.assign(y=np.where(score + rng.logistic(size=rows) > 0, "yes", "no"))


NEW = members(600, seed=1)


@pytest.fixture(scope="module")
def run(tmp_path_factory, store):
    home = tmp_path_factory.mktemp("members")
    members().to_csv(home / "t.csv", index=False)
    amber(f"run {home}/t.csv --target y --keep 6 --counts 6 --out {home}/run --tracking-uri", store)
    return home / "run"


@pytest.fixture(scope="module")
def model_folder(run, store, tmp_path_factory):
    uri, folder = f"runs:/{summary(run)['mlflow_run_id']}/model", str(tmp_path_factory.mktemp("model"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", store)
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=folder))


@pytest.fixture(scope="module")
def model(model_folder):
    return mlflow.pyfunc.load_model(str(model_folder))


def apply(run, frame, more="--probabilities", status=0):
    """The output as text, or None after a refusal, and what was printed."""
    frame.to_csv("new.csv", index=False)
    printed = amber(f"apply {run} new.csv --out out.csv --overwrite --predict {more}", status=status).output
    return None if status else pd.read_csv("out.csv", dtype=str, keep_default_na=False), printed


def probabilities(run, frame):
    return apply(run, frame)[0].probability_yes.astype(float).to_numpy()


@pytest.mark.parametrize("file", ["new.csv", "new.xlsx", "new.parquet"])
def test_each_row_in_gives_one_row_out(run, file):
    frame = pd.concat([NEW[NEW.plan != "Total"][:19], NEW[NEW.plan == "Total"][:1]], ignore_index=True).astype("str")
    frame.iloc[[0, 7]] = None
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[file[4:]](file, index=False)
    amber(f"apply {run} {file} --out out.csv --predict --carry ID")
    out = pd.read_csv("out.csv", dtype="str", keep_default_na=False)
    assert out.columns[0] == "id"
    pd.testing.assert_frame_equal(out[["id", *COLUMNS]], frame[["id", *COLUMNS]].fillna(""))
    assert out.prediction.isin(["yes", "no"]).all()


def test_an_empty_line_is_a_row_of_a_table_of_one_column():
    simple_table().to_csv("t.csv", index=False)
    amber("select t.csv --target y --keep 1 --always-keep x0 --out run")
    Path("new.csv").write_text("x0\n1.5\n\n-2\n")
    amber("apply run new.csv --out out.parquet")
    np.testing.assert_array_equal(pd.read_parquet("out.parquet").x0, [1.5, np.nan, -2])


@pytest.mark.slow
def test_parquet_gets_a_type_only_where_no_row_loses_by_it(run):
    frame = pd.concat([NEW] * 250, ignore_index=True)
    frame.to_csv("plain.csv", index=False)
    amber(f"apply {run} plain.csv --out plain.parquet")
    plain = pd.read_parquet("plain.parquet")
    pd.testing.assert_frame_equal(plain[["spend", "zip"]], frame[["spend", "zip"]])
    assert plain.born[:600].tolist() == pd.to_datetime(NEW.born, dayfirst=True).tolist()

    frame = frame.astype("str")
    frame.loc[len(frame) - 1, ["zip", "born", "spend"]] = "02134", "14/03/55", "see note"
    frame.to_csv("late.csv", index=False)
    assert Path("late.csv").stat().st_size > 2**22  # more than one batch
    amber(f"apply {run} late.csv --out late.parquet --carry id")
    pd.testing.assert_frame_equal(pd.read_parquet("late.parquet")[["id", *COLUMNS]], frame[["id", *COLUMNS]])


@pytest.mark.parametrize("born", ["20 Oct 1971", "October 20, 1971", "20.10.1971 00:00", "1971-10-20T00:00:00"])
def test_spellings_that_lose_nothing_get_a_type(run, born):
    NEW[:1].assign(born=born, spend="1\u00a0200,5").to_csv("new.csv", index=False)
    amber(f"apply {run} new.csv --out out.parquet")
    assert pd.read_parquet("out.parquet").loc[0, ["born", "spend"]].tolist() == [pd.Timestamp("1971-10-20"), 1200.5]


def test_a_negative_amount_is_no_formula(run):
    out, _ = apply(run, NEW[:2].assign(spend=["-$1.50", "-cmd|x"], id=["=1+1", "7"]), "--carry id")
    assert (out.spend.tolist(), out.id.tolist()) == (["-$1.50", "'-cmd|x"], ["'=1+1", "7"])


def test_probabilities_and_a_threshold(run, model):
    out, printed = apply(run, NEW, "--probabilities --threshold 0.2")
    yes, no = out.probability_yes.astype(float), out.probability_no.astype(float)
    np.testing.assert_allclose(yes + no, 1)
    assert yes.mean() == pytest.approx((members().y == "yes").mean(), abs=0.03)
    assert (out.prediction == "yes").equals(yes >= 0.2)
    assert "'yes' where its probability is at least 0.2" in printed
    served = model.predict(NEW.set_axis(NEW.index + 5), {"probabilities": True, "threshold": 0.2})
    assert (served.prediction.tolist(), served.index[0]) == (out.prediction.tolist(), 5)
    np.testing.assert_allclose(served.probability_yes, yes, atol=1e-6)
    assert "from 0 to 1" in apply(run, NEW, "--threshold 20", status=2)[1]
    assert "Did you mean 'id'" in apply(run, NEW, "--carry idd", status=2)[1]


@pytest.mark.parametrize(
    ("y", "message"), [(lambda t: t.x0 * 3 + t.x1, "is a quantity"), (lambda t: t.y + (t.x0 > 0), "two classes")]
)
def test_a_threshold_needs_two_classes(y, message):
    simple_table().assign(y=y).to_csv("t.csv", index=False)
    amber(
        "run t.csv --target y --keep 2 --counts 2 --out run --final-model sklearn.tree:DecisionTree"
        + ("Regressor" if "quantity" in message else "Classifier")
    )
    assert message in amber("apply run t.csv --out out.csv --threshold 0.3", status=2).output


UNFIT = [
    ("spend", np.nan, "is missing in 100%"),
    ("spend", np.where(NEW.index % 2, "see note", NEW.spend), "'see note' in 50%"),
    ("born", NEW.spend, "should hold dates"),
    ("plan", np.where(NEW.index % 2, "Gold", NEW.plan), "unknown levels, such as 'gold', in 50%"),
    ("plan", None, "is missing in 100%"),
    ("member", NEW.member.map({"yes": "oui", "no": "non"}), "unknown levels"),
    ("member", NEW.member.replace("no", "lapsed"), "unknown levels, such as 'lapsed'"),
]


@pytest.mark.parametrize(("name", "cells", "message"), UNFIT)
def test_an_unfit_column_is_refused_by_name_unless_forced(run, model, name, cells, message):
    frame = NEW.assign(**{name: cells})
    assert re.search(f"Column '{name}' .*{message}.*--force", apply(run, frame, status=2)[1])
    assert [path.name for path in Path().iterdir()] == ["new.csv"]
    with pytest.raises(ValueError, match=f"Column '{name}' .*{message}"):
        model.predict(frame)
    out, printed = apply(run, frame, "--force")
    assert f"Note: Column '{name}'" in printed
    assert list(model.predict(frame, {"force": True})) == out.prediction.tolist()


def test_a_milder_shift_is_reported_and_sound_data_is_not(run, model, caplog):
    assert "Note" not in apply(run, NEW)[1]
    frame = NEW.assign(spend=NEW.spend * 100, plan=NEW.plan.mask(NEW.index % 10 == 0, "Gold"), member="yes")
    printed = apply(run, frame)[1]
    model.predict(frame)
    for note in ("'spend' is higher than in training", "'plan' has unknown levels", "'member' is '"):
        assert note in printed
        assert note in caplog.text


def test_a_single_row_works_whatever_it_holds(run, model):
    usual = probabilities(run, NEW)
    assert probabilities(run, NEW[:1]) == pytest.approx(usual[:1], abs=1e-6)
    for row in (NEW[:1].assign(plan="Gold", spend=np.nan), NEW[:1].assign(**dict.fromkeys(COLUMNS))):
        served = model.predict(row, {"probabilities": True}).probability_yes.to_numpy()
        assert probabilities(run, row) == pytest.approx(served, abs=1e-6)


@pytest.mark.parametrize("spelling", [("Y", "N"), ("TRUE", "FALSE"), (True, False), ("Yes", "No"), (1, 0)])
def test_yes_and_no_have_one_spelling(run, model, spelling):
    yes, no = spelling
    frame = NEW.assign(member=np.where(NEW.member == "yes", yes, no), autopay=np.where(NEW.autopay, yes, no))
    usual = probabilities(run, NEW)
    np.testing.assert_array_equal(probabilities(run, frame), usual)
    np.testing.assert_allclose(model.predict(frame, {"probabilities": True}).probability_yes, usual, atol=1e-6)


def test_the_model_agrees_with_apply_however_pandas_reads_the_file(run, model):
    usual = probabilities(run, NEW)
    for options in (
        {},
        {"dtype": str},
        {"dtype_backend": "numpy_nullable"},
        {"parse_dates": ["born"], "dayfirst": True},
    ):
        served = model.predict(pd.read_csv("new.csv", **options), {"probabilities": True})
        np.testing.assert_allclose(served.probability_yes, usual, atol=1e-6)


def test_none_that_pandas_mixed_up_with_real_gaps_is_refused():
    before = Profile("category", 1000, 0.1, {"basic": 0.8, "none": 0.1})
    (shift,) = find_shifts({"plan": before}, {"plan": Profile("category", 500, 0.2, {"basic": 0.8})})
    assert shift.severe
    assert "keep_default_na" in shift.change


@given(st.integers(0, 2**32), st.sampled_from([0, 0.05, 0.5, 0.95]), st.sampled_from([1, 3, 20, 300, 5000]))
def test_the_training_profile_is_right_and_like_data_is_never_refused(seed, gaps, rows):
    rng = np.random.default_rng(seed)

    def table(n):
        frame = pd.DataFrame({"x": rng.normal(7, 3, n), "shop": rng.zipf(1.3, n).astype(str)}).assign(
            shop=lambda t: "s" + t.shop
        )
        return frame.mask(rng.random((n, 2)) < gaps)

    train, new, kinds = table(2000), table(rows), {"x": "number", "shop": "category"}
    encoding = encoding_of(parse_table(train, ANY_SPELLING, kinds))
    trained = training_profiles(encoding)
    assert (trained["x"].missing, trained["x"].mean, trained["shop"].levels["s1"]) == pytest.approx(
        (train.x.isna().mean(), train.x.mean(), (train.shop == "s1").mean()), abs=1e-4
    )
    profiler = Profiler(trained)
    profiler.add(parse_table(new, ANY_SPELLING, kinds))
    assert not [shift for shift in find_shifts(trained, profiler.profiles()) if shift.severe]


def test_out_never_lands_on_a_file_of_a_run_or_a_store(run):
    shutil.copytree(run, "run")
    shutil.copytree(ROOT / "tests/stored/format-2/store", "store")
    Path("link").symlink_to("run/dataset")
    NEW.to_csv("new.csv", index=False)
    (version,) = Path("store/versions").iterdir()
    before = {path: path.read_bytes() for path in Path().rglob("*.parquet")}
    for source, out in (
        ("run", "run/ranking/ranking.parquet"),
        ("run", "run/../link/test.parquet"),
        ("run", f"{version}/dataset/train.parquet"),
        ("store", f"{version}/dataset/train.parquet"),
        ("store", "store/versions/new.csv"),
    ):
        assert "among the files of a run" in amber(f"apply {source} new.csv --out {out} --overwrite", status=2).output
    assert {path: path.read_bytes() for path in Path().rglob("*.parquet")} == before
    amber("apply run new.csv --out run/scored.csv")


@pytest.mark.slow
def test_a_rest_client_gets_probabilities_and_errors_that_name_the_column(run, model, model_folder):
    assert model.metadata.get_input_schema().input_names() == summary(run)["selected"]
    example = json.loads((model_folder / "serving_input_example.json").read_text())
    port, scripts = free_port(), Path(sys.executable).parent
    command = f"env PATH={scripts}:/usr/bin:/bin mlflow models serve -m {model_folder} -p {port} --env-manager local"
    with serving(command.split(), Path(), port) as address:

        def post(frame, **params):
            body = {"dataframe_records": json.loads(frame.to_json(orient="records")), "params": params}
            return requests.post(f"{address}/invocations", json=body, timeout=60)

        assert requests.post(f"{address}/invocations", json=example, timeout=60).json()["predictions"][0] in (
            "yes",
            "no",
        )
        answer = pd.DataFrame(post(NEW, probabilities=True).json()["predictions"])
        np.testing.assert_allclose(answer.probability_yes, probabilities(run, NEW), atol=1e-6)
        for frame, message in ((NEW.assign(spend=None), "'spend' is missing"), (NEW.drop(columns="plan"), "['plan']")):
            refusal = post(frame)
            assert refusal.status_code == 400
            assert message in refusal.json()["message"]


ONLY_THESE = """
import importlib.machinery, json, sys
hidden, find = set(json.loads(sys.argv[2])), importlib.machinery.PathFinder.find_spec
importlib.machinery.PathFinder.find_spec = lambda name, *rest: None if name in hidden else find(name, *rest)
import mlflow
model = mlflow.pyfunc.load_model(sys.argv[1])
print(model.predict(model.input_example)[0])
"""


@pytest.mark.slow
def test_the_model_runs_with_its_requirements_alone(model_folder):
    waiting, installed = (
        [(Requirement(line), {""}) for line in (model_folder / "requirements.txt").read_text().split()],
        set(),
    )
    while waiting:
        wanted, extras = waiting.pop()
        entry = (canonicalize_name(wanted.name), frozenset(wanted.extras))
        if entry not in installed and (not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in extras)):
            installed.add(entry)
            waiting += [(Requirement(line), {"", *wanted.extras}) for line in metadata.requires(wanted.name) or []]
    names = {name for name, _ in installed} | {"amber-lib"}
    providers = metadata.packages_distributions().items()
    hidden = [module for module, packages in providers if names.isdisjoint(map(canonicalize_name, packages))]
    assert {"filelock", "clevercsv", "jax"} <= set(hidden)
    done = subprocess.run(
        [sys.executable, "-c", ONLY_THESE, model_folder, json.dumps(hidden)], capture_output=True, text=True
    )
    assert done.stdout.strip() in ("yes", "no"), done.stderr


def test_the_requirements_name_the_packages_of_a_users_estimator(monkeypatch):
    import skops.io
    from clevercsv.dialect import SimpleDialect
    from sklearn.pipeline import Pipeline

    monkeypatch.setenv("AMBER_TRUST", "python_calamine,not_installed")
    skops.io.dump(Pipeline([("step", SimpleDialect(",", "", ""))]), "model.skops")
    names = {canonicalize_name(Requirement(line).name) for line in requirements([Path("model.skops")], Trust.of())}
    assert {"skops", "clevercsv", "python-calamine", "scikit-learn"} <= names
