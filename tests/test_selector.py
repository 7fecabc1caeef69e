"""`AmberSelector` as scikit-learn's users know selectors."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from amber_lib import AmberError, AmberSelector
from amber_lib.selection.runner import SelectionRunner
from tests.support import churn_table, noise_table, simple_table

X = simple_table().drop(columns="y")
Y = simple_table().y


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


def test_a_sparse_matrix_is_never_dense_as_a_whole(monkeypatch):
    monkeypatch.setattr("amber_lib.models.batches.DEVICE_CELLS", 4_000_000)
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


def test_small_tables_redo_the_elimination_in_each_fold_and_rank_on_all_rows(monkeypatch):
    seen, original = [], SelectionRunner._method_on
    monkeypatch.setattr(
        SelectionRunner, "_method_on", lambda self, *rows, **how: seen.append(rows) or original(self, *rows, **how)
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
