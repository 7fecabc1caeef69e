"""`AmberSelector` as scikit-learn's users know selectors."""

import datetime
import os
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from amber_lib import AmberError, AmberSelector
from amber_lib.selection.runner import SelectionRunner
from amber_lib.settings.memory import MEMORY
from tests.support import amber, churn_table, noise_table, simple_table

X = simple_table().drop(columns="y")
Y = simple_table().y


@pytest.mark.slow
@parametrize_with_checks([AmberSelector()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_attributes_output_and_pickling():
    selector = AmberSelector(0.34).set_output(transform="pandas").fit(X, Y)
    assert sorted(selector.ranking_) == [1, 2, 3, 4, 5, 6]
    assert selector.support_.tolist() == (selector.ranking_ <= 2).tolist()
    assert selector.curve_.n_features.tolist() == [1, 2, 3, 4, 5, 6]
    assert selector.curve_.val_accuracy[1] > 0.9 > selector.curve_.val_accuracy[0]
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(selector)).transform(X), X[["x0", "x1"]])
    with pytest.raises(ValueError, match="same order"):
        selector.transform(X.iloc[:, ::-1])


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(AmberSelector(), LogisticRegression())
    search = GridSearchCV(pipeline, {"amberselector__n_features_to_select": [1, 2]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"amberselector__n_features_to_select": 2}
    assert search.best_score_ > 0.95


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_mixed_frame_transforms_to_a_frame_or_an_array():
    frame = churn_table().drop(columns="split").astype({"joined": "datetime64[s]", "region": "category"})
    x, y = frame.drop(columns="churn"), frame.churn
    selector = AmberSelector(4).fit(x, y)
    assert selector.get_feature_names_out().tolist() == ["tenure", "plan", "joined", "income"]
    assert list(selector.excluded_) == ["customer"]
    assert selector.ranking_[[0, -1]].tolist() == [8, 7]
    assert selector.transform(x).shape == (1500, 4)
    numbers_and_dates = x[["tenure", "joined", "visits"]]
    assert AmberSelector(2).fit_transform(numbers_and_dates, y).shape == (1500, 2)
    assert AmberSelector(4).fit(x.to_numpy(), y.tolist()).ranking_.tolist() == selector.ranking_.tolist()


@pytest.mark.slow
def test_equal_values_of_any_type_give_one_ranking():
    x = (X * 10).round().astype(int)
    expected = AmberSelector(2).fit(x, Y).features_
    forms = [
        x.astype(dtype)
        for dtype in ("float32", "float64", "int16", "Int64", "int32[pyarrow]", "Sparse[int]", "str", object)
    ]
    for form in [*forms, x.to_numpy(), sparse.csc_array(x.to_numpy())]:
        pd.testing.assert_frame_equal(AmberSelector(2).fit(form, Y).features_, expected)


def test_x_and_y_are_paired_by_position():
    selector = AmberSelector(2).fit(X, Y.set_axis(Y.index[::-1]), sample_weight=pd.Series(1.0, Y.index + 1000))
    assert selector.get_feature_names_out().tolist() == ["x0", "x1"]


def test_read_only_input_is_left_alone():
    x = X.mask(X > 2, np.inf).to_numpy(np.float32, copy=True)
    before = x.copy()
    x.flags.writeable = False
    assert AmberSelector(2).fit(x, Y).get_support(indices=True).tolist() == [0, 1]
    np.testing.assert_array_equal(x, before)


@pytest.mark.long
def test_a_sparse_matrix_is_never_dense_as_a_whole(monkeypatch):
    monkeypatch.setattr(MEMORY, "cells", 4_000_000)
    rng = np.random.default_rng(0)
    signal = rng.random((200_000, 2)) < 0.3
    x = sparse.hstack(
        [sparse.csr_array(signal * 1.0), sparse.random_array((200_000, 600), density=0.005, rng=rng)]
    ).tocsr()
    before = x.copy()
    tracemalloc.start()
    selector = AmberSelector(2).fit(x, signal.any(1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * x.shape[0] * x.shape[1] / 2
    assert selector.get_support(indices=True).tolist() == [0, 1]
    assert sparse.issparse(selector.transform(x))
    assert (x != before).nnz == 0


def test_weights_decide_which_rows_count():
    first = np.arange(400) < 200
    y = np.where(first, X.x2 > 0, X.x3 > 0)
    for weight, best in ((np.where(first, 50, 1), "x2"), (np.where(first, 0, 1), "x3")):
        assert AmberSelector(1).fit(X, y, sample_weight=weight).get_feature_names_out().tolist() == [best]


@pytest.mark.slow
def test_groups_keep_the_validation_score_honest():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 15)
    x, y = rng.normal(size=(40, 12))[groups] + 0.05 * rng.normal(size=(600, 12)), groups % 2
    assert AmberSelector().fit(x, y).curve_.val_accuracy.iloc[-1] > 0.95
    assert AmberSelector().fit(x, y, groups=groups).curve_.val_accuracy.iloc[-1] < 0.75


def test_groups_and_weights_are_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        selector = AmberSelector(2).set_fit_request(groups=True, sample_weight=True)
        pipeline = make_pipeline(selector, LogisticRegression().set_fit_request(sample_weight=False))
        params = {"groups": np.arange(400) // 10, "sample_weight": np.ones(400)}
        scores = cross_validate(
            pipeline,
            X,
            Y,
            cv=GroupKFold(2),
            params=params,
            scoring={"right": lambda model, x, y: (model.predict(x) == y).mean()},
        )
        assert scores["test_right"].min() > 0.9


@pytest.mark.slow
def test_small_tables_redo_the_elimination_in_each_fold_and_rank_on_all_rows(monkeypatch):
    seen, original = [], SelectionRunner._method_on
    monkeypatch.setattr(
        SelectionRunner, "_method_on", lambda self, *rows, **how: seen.append(rows[:2]) or original(self, *rows, **how)
    )
    x = noise_table(100, 300)
    selector = AmberSelector().fit(x, np.arange(100) % 2)
    (everything, _), *folds = seen
    assert len(everything) == 100
    assert sorted(np.concatenate([held.index for _, held in folds])) == list(range(100))
    assert all(not set(train.index) & set(held.index) for train, held in folds)
    assert selector.curve_.val_accuracy.max() < 0.7  # one ranking for all folds would score far above chance
    assert selector.n_features_ >= 1


def test_ignore_always_keep_and_groups():
    selector = AmberSelector(2, ignore=["x0"], always_keep=[5], feature_groups={"pair": ["x1", "x3"]}).fit(X, Y)
    assert selector.features_.feature[:2].tolist() == ["x5", "pair"]
    assert selector.get_feature_names_out().tolist() == ["x1", "x3", "x5"]
    assert selector.ranking_[[5, 1, 3, 0]].tolist() == [1, 2, 2, 5]
    assert len(selector.curve_) == 4


def test_tolerance_trades_score_for_fewer_features():
    y = 3 * X.x0 + X.x1
    assert [AmberSelector(tolerance=tolerance).fit(X, y).n_features_ for tolerance in (0.01, 0.2)] == [2, 1]


@pytest.fixture(scope="module")
def fitted():
    return AmberSelector(2, always_keep=["x5"]).set_output(transform="pandas").fit(X, Y)


def test_with_count_gives_a_fitted_copy_without_an_elimination(fitted, monkeypatch):
    before = pickle.dumps(fitted)
    monkeypatch.delattr(SelectionRunner, "select")
    three = pickle.loads(before).with_count(3)
    assert three.n_features_to_select == clone(three).n_features_to_select == three.n_features_ == 3
    assert list(three.transform(X).columns) == ["x0", "x1", "x5"]
    assert set(three.features_.feature[three.features_.reason == "selected"]) == {"x0", "x1", "x5"}
    assert three.ranking_.tolist() == fitted.ranking_.tolist()
    pd.testing.assert_frame_equal(three.with_count(2).features_, fitted.features_)

    half = fitted.with_count(0.5).set_output(transform="default")
    assert half.support_.tolist() == three.support_.tolist()
    half.ranking_[:], half.curve_["val_accuracy"] = 0, 0
    assert pickle.dumps(fitted) == before
    assert len(before) < X.to_numpy().nbytes / 2


def test_with_count_refuses_what_is_no_count(fitted):
    for count in ("auto", 0, 2.5):
        with pytest.raises(AmberError, match="Give a count"):
            fitted.with_count(count)
    with pytest.warns(UserWarning, match="only 6, so all are kept"):
        assert fitted.with_count(9).support_.all()
    with pytest.raises(NotFittedError):
        AmberSelector().with_count(1)


def test_a_selector_pickled_by_release_0_3_still_transforms(fitted):
    old = pickle.loads(pickle.dumps(fitted))
    del old.time_column, old._selection  # all that it lacked
    old = pickle.loads(pickle.dumps(old))
    pd.testing.assert_frame_equal(old.transform(X), fitted.transform(X))
    assert clone(old).time_column is None
    with pytest.raises(AmberError, match="Fit it again"):
        old.with_count(3)


def test_fit_leaves_the_environment_and_the_import_path_alone(fitted):
    """The fixture has loaded the backend, which sets its own variables once."""
    before = dict(os.environ), list(sys.path)
    clone(fitted).fit(X, Y)
    assert (dict(os.environ), sys.path) == before


MIXED = pl.DataFrame(
    {
        "plan": pl.Series(np.where(X.x0 > 0, "plus", "basic"), dtype=pl.Enum(["plus", "basic"])).scatter(0, None),
        "noise": X.x2.to_numpy(),
        "visits": pl.Series((X.x1 > 0).to_numpy(int)).scatter(1, None),
        "town": ["north", "a name that is long", None, "south"] * 100,
        "day": [datetime.date(2024, 1, 1 + i % 27) for i in range(400)],
        "flag": [True, False, None, True, True] * 80,
    }
)
MIXED_Y = pl.Series("label", np.where((X.x0 > 0) & (X.x1 > 0), "yes", "no"))
LIBRARIES = {
    "pandas": (MIXED.to_pandas(), MIXED_Y.to_pandas()),
    "polars": (MIXED, MIXED_Y),
    "lazy": (MIXED.lazy(), MIXED_Y.cast(pl.Categorical)),
    "arrow": (MIXED.to_arrow(), pa.chunked_array([MIXED_Y.to_list()])),
}


@pytest.fixture(scope="module")
def mixed_features():
    return AmberSelector(2).fit(*LIBRARIES["pandas"]).features_


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_table_with_text_from_any_library(library, mixed_features):
    x, y = LIBRARIES[library]
    pipeline = make_pipeline(AmberSelector(2), OneHotEncoder(), LogisticRegression()).fit(x, y)
    assert pipeline.score(x, MIXED_Y) > 0.99
    selector = pipeline[0]
    assert selector.feature_names_in_.tolist() == MIXED.columns
    assert selector.get_feature_names_out().tolist() == ["plan", "visits"]
    pd.testing.assert_frame_equal(selector.features_, mixed_features)

    everything = selector.with_count(6)
    assert pd.isna(everything.transform(x)).sum(0).tolist() == [1, 0, 1, 100, 0, 80]
    as_pandas = everything.set_output(transform="pandas").transform(x)
    assert (list(as_pandas.columns), as_pandas.plan.dtype.name, as_pandas.day.dtype.kind) == (
        MIXED.columns,
        "category",
        "M",
    )
    as_polars = everything.set_output(transform="polars").transform(x)
    assert as_polars["town"].to_list() == MIXED["town"].to_list()
    if library != "pandas":
        assert as_polars.schema == MIXED.schema
        assert as_polars.equals(MIXED)
    with pytest.raises(ValueError, match="same order"):
        selector.transform(MIXED.select(reversed(MIXED.columns)))


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_the_next_step_can_pick_columns_by_name(container):
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["plan", "visits"]))
    pipeline = make_pipeline(AmberSelector(2), encoder, LogisticRegression()).set_output(transform=container)
    assert pipeline.fit(MIXED, MIXED_Y).score(MIXED, MIXED_Y) > 0.99


@pytest.mark.parametrize(("table", "column"), [(pl.from_pandas, pl.Series), (pa.table, pa.array)])
def test_a_numeric_table_keeps_its_names_and_takes_its_librarys_columns(table, column):
    x, groups, weight = X.add_prefix("sensor "), [f"g{i // 4}" for i in range(400)], [1, 2] * 200
    expected = AmberSelector(2).fit(x, Y, groups, weight)
    selector = AmberSelector(2).fit(table(x), column(Y.tolist()), column(groups), column(weight))
    assert selector.get_feature_names_out().tolist() == ["sensor x0", "sensor x1"]
    pd.testing.assert_frame_equal(selector.features_, expected.features_)
    np.testing.assert_array_equal(selector.transform(table(x)), expected.transform(x), strict=True)


DAYS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).permutation(400), "D"))


def test_validation_in_time_order_shows_that_the_latest_rows_differ():
    y = (X.x0 > 0) ^ (DAYS.rank() > 340)
    by_column = AmberSelector(1, time_column="day").fit(X.assign(day=DAYS.dt.strftime("%Y-%m-%d")), y)
    assert by_column.excluded_ == {"day": "the time column"}
    assert not by_column.with_count(1.0).support_[-1]
    assert by_column.curve_.val_accuracy[0] < 0.2 < 0.7 < AmberSelector(1).fit(X, y).curve_.val_accuracy[0]
    for other in (
        AmberSelector(1).fit(X, y, time=pl.from_pandas(DAYS)),
        AmberSelector(1, time_column=-1).fit(sparse.csr_array(X.assign(day=DAYS.rank()).to_numpy()), y),
    ):
        pd.testing.assert_frame_equal(other.features_, by_column.features_)


@pytest.mark.slow
def test_time_order_gives_the_commands_ranking():
    X.assign(day=DAYS, y=Y).to_parquet("t.parquet")
    amber("run t.parquet --target y --time-column day --keep 2 --counts 2 --out run")
    training = DAYS.rank() <= 320
    selector = AmberSelector(2, time_column="day").fit(X.assign(day=DAYS)[training], Y[training])
    columns = ["feature", "relevance", "val_log_loss"]
    pd.testing.assert_frame_equal(selector.features_[columns], pd.read_parquet("run/ranking/ranking.parquet")[columns])


@pytest.mark.parametrize(
    ("time_column", "time", "message"),
    [
        ("x2", DAYS, "not both"),
        (None, "x2", "use time_column"),
        (None, DAYS.mask(Y == 1), "missing values or text"),
        (None, DAYS[:5], "inconsistent numbers of samples"),
    ],
)
def test_bad_times(time_column, time, message):
    with pytest.raises(ValueError, match=message):
        AmberSelector(time_column=time_column).fit(X, Y, time=time)


def test_more_features_than_there_are():
    with pytest.warns(UserWarning, match="only 6, so all are kept"):
        assert AmberSelector(50).fit(X, Y).support_.all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_features_to_select": 0}, "0 for n_features_to_select"),
        ({"n_features_to_select": 2.5}, "count such as 50"),
        ({"n_features_to_select": True}, "count such as 50"),
        ({"method": "ember"}, "Did you mean 'amber'"),
        ({"random_state": -1}, "random_state"),
        ({"ignore": ["x11"]}, "Did you mean 'x1'"),
        ({"time_column": "x11"}, r"no column 'x11' \(the time column\)"),
        ({"time_column": 1, "always_keep": [1]}, "because it is the time column"),
        ({"ignore": [6]}, "none at position 6"),
        ({"ignore": ["x1"], "always_keep": ["x1"]}, "because it is ignored"),
        ({"n_features_to_select": 1, "always_keep": ["x1", "x2"]}, "2 are always kept"),
        ({"feature_groups": {"a": ["x1"], "b": ["x1"]}}, "more than one feature group"),
        ({"feature_groups": {"x2": ["x1"]}}, "name of a column"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(AmberError, match=message):
        AmberSelector(**settings).fit(X, Y)
