"""The whole job from Python."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import amber_lib
from amber_lib import AmberError
from tests.support import ROOT, amber, churn_table, noise_table, simple_table, summary

pytestmark = pytest.mark.filterwarnings("ignore:Left out")
NEW = churn_table(300, seed=1).set_axis(range(1000, 1300))
KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


@pytest.fixture(scope="module")
def result(finished):
    return amber_lib.load_run(finished[0])


@pytest.mark.parametrize("kind", [*KINDS, "path"])
@pytest.mark.slow
def test_any_kind_of_table_gives_the_commands_result(kind, finished, result):
    data = finished[1] if kind == "path" else KINDS[kind](churn_table())
    with pytest.warns(UserWarning, match="Left out 'customer"):
        got = amber_lib.run(data, target="churn", split_column="split", keep=4, counts=[4], out=Path("run"))
    assert got.selected == result.selected == summary("run")["selected"]
    assert got.summary["test_scores"] == summary(finished[0])["test_scores"]
    pd.testing.assert_frame_equal(
        got.ranking.drop(columns="redundant_with"), result.ranking.drop(columns="redundant_with")
    )
    assert list(got.curve.n_features) == list(range(1, 8))


@pytest.mark.parametrize("kind", [*KINDS, "path"])
def test_new_data_is_scored_as_apply_scores_it(kind, finished, result):
    NEW.to_csv("new.csv", index=False)
    amber("apply --out out.parquet --probabilities", finished[0], "new.csv")
    expected, data = pd.read_parquet("out.parquet"), "new.csv" if kind == "path" else KINDS[kind](NEW)
    assert result.classes == ["No", "Yes"]
    assert list(result.predict(data)) == list(expected.prediction)
    np.testing.assert_allclose(result.predict_proba(data), expected[["probability_No", "probability_Yes"]], atol=1e-6)
    assert list(result.predict(data, threshold=0.1) == "Yes") == list(expected.probability_Yes >= 0.1)
    if kind == "path":
        assert result.transform(data).equals(expected[result.selected])
    else:
        assert result.transform(data).equals(KINDS[kind](NEW[result.selected]))


def test_new_data_is_checked(result):
    emptied = NEW.assign(tenure=np.nan)
    for method in (result.transform, result.predict, result.predict_proba):
        with pytest.raises(AmberError, match=r"'tenure' is missing.*force=True"):
            method(emptied)
        with pytest.warns(UserWarning, match="'tenure' is missing") as caught:
            assert len(method(emptied, force=True)) == 300
        assert caught[0].filename == __file__
    with pytest.raises(AmberError, match="not a ndarray"):
        result.predict(NEW.to_numpy())


def test_a_result_outlives_its_folder_and_a_pickle(finished, result):
    loaded = amber_lib.load_run(shutil.copytree(finished[0], "run"))
    shutil.rmtree("run")
    assert list(loaded.predict(NEW)) == list(pickle.loads(pickle.dumps(result)).predict(NEW))


@pytest.mark.parametrize("name", ["format-1/run", "format-1/store", "format-2/run", "format-2/store", "store-2/store"])
def test_stored_runs_and_stores_open(name):
    folder = ROOT / "tests/stored" / name
    amber("apply --predict --out out.csv", folder, folder.parent / "table.csv")
    loaded = amber_lib.load_run(folder)
    assert list(loaded.predict(pd.read_csv(folder.parent / "table.csv"))) == list(pd.read_csv("out.csv").prediction)
    assert loaded.selected[0] in loaded._repr_html_()


@pytest.mark.slow
def test_an_estimator_object_is_the_final_model_and_stays_untouched():
    table, estimator = simple_table(), make_pipeline(StandardScaler(), LogisticRegression(alpha=2))
    options = {"target": "y", "keep": 2, "counts": [2], "out": "run"}
    first = amber_lib.run(table, final_model=estimator, **options)
    assert (amber_lib.load_run("run").predict(table) == table.y).mean() > 0.95
    assert not hasattr(estimator[-1], "coef_")
    assert amber_lib.run(table, final_model=estimator, **options).summary == first.summary
    estimator.set_params(logisticregression__alpha=1e6)
    with pytest.raises(AmberError, match="another run"):
        amber_lib.run(table, final_model=estimator, **options)
    second = amber_lib.run(table, final_model=estimator, from_run=first, **options | {"out": "second"})
    assert np.ptp(second.predict_proba(table)[:, 1]) < 0.01
    assert (
        "Python object"
        in amber("step train-final --dataset run/dataset --ranking run/ranking --out m", status=2).output
    )
    with pytest.raises(AmberError, match="was in memory"):
        amber_lib.run(from_run="run", keep=1)


SCRIPT = """
import keras, pandas, amber_lib
from sklearn.linear_model import LogisticRegression

class Mine(LogisticRegression):
    pass

def build(shape, outputs):
    return keras.Sequential([keras.Input(shape), keras.layers.Dense(outputs)])

print("started")
table = pandas.read_csv("t.csv")
for options in ({"final_model": Mine()}, {"ranker": build, "final_model": build}):
    result = amber_lib.run(table, "y", keep=2, counts=[2], **options)
    print(sorted(result.selected), (result.predict(table) == table.y).mean() > 0.8)
"""


@pytest.mark.long
def test_a_scripts_own_class_and_function_are_models():
    simple_table().to_csv("t.csv", index=False)
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["started", "['x0', 'x1'] True", "['x0', 'x1'] True"], done.stderr


def test_a_quantity_with_numbered_columns_and_a_config_file():
    table = noise_table().set_axis(range(6), axis=1)
    table[6] = 50 + 10 * table[1] + 3 * table[2] + table[3]
    Path("run.yaml").write_text("keep: 1\ncounts: 2\nout: from-file")
    got = amber_lib.run(table, 6, keep=2, ignore=[3], final_model=Ridge(), config="run.yaml")
    assert (got.selected, got.classes, got.folder) == (["1", "2"], None, "from-file")
    assert np.abs(got.predict(table) - table[6]).mean() < 1
    with pytest.raises(AmberError, match="is a quantity"):
        got.predict_proba(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "y", "kep": 2}, "Did you mean 'keep'"),
        ({"target": "z"}, "no column 'z'"),
        ({}, "target is required"),
        ({"target": "y", "keep": 0}, "Bad value 0 for keep"),
        ({"target": "y", "out": "abfs://bucket/run"}, "scheme 'abfs'"),
        ({"target": "y", "from_run": "none"}, "not a run folder"),
        ({"target": "y", "methods": ["pca"]}, "no setting 'methods'"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(options, message):
    with pytest.raises(AmberError, match=message):
        amber_lib.run(simple_table(), **options)
    assert not list(Path().iterdir())


def test_an_estimator_that_cannot_be_fitted_is_named():
    with pytest.raises(AmberError, match=r"LogisticRegression cannot be fitted.*'alpha'"):
        amber_lib.run(simple_table(), "y", keep=2, final_model=LogisticRegression(alpha=-1))


def test_a_result_shows_itself_and_plots_its_curve(result):
    assert "4 of 7 features for 'churn'" in repr(result)
    assert all(word in result._repr_html_() for word in ("<svg", "tenure", "ROC AUC"))
    axes = result.plot("roc_auc", Figure().subplots())
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), result.curve.val_roc_auc)
    with pytest.raises(AmberError, match="Choose from accuracy"):
        result.plot("r2")


def test_a_selection_has_no_model_and_its_names_stay_text():
    simple_table().rename(columns={"x0": "<script>"}).to_csv("t.csv", index=False)
    amber("select t.csv --target y --keep 2 --out run")
    selection = amber_lib.load_run("run")
    assert "<script>" not in selection._repr_html_()
    assert set(selection.transform("t.csv")) == {"<script>", "x1"}
    with pytest.raises(AmberError, match="no final model"):
        selection.predict("t.csv")
    with pytest.raises(AmberError, match="neither a run folder nor a store"):
        amber_lib.load_run(".")


def test_compare():
    got = amber_lib.compare(
        pl.from_pandas(simple_table()), "y", methods=("fisher", "pca"), keep=2, counts=[2], out="run"
    )
    assert (list(got.selected), set(got.selected["fisher"])) == (["fisher", "pca"], {"x0", "x1"})
    assert got.scores.equals(pd.read_parquet("run/comparison.parquet"))
    assert amber_lib.load_run("run").summary == got.summary == summary("run")
    assert "behind" in got._repr_html_()
    assert [line.get_label() for line in got.plot(Figure().subplots()).lines[:2]] == ["fisher", "pca"]
