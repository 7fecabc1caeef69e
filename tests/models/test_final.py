"""The default final model, and what a user's own estimator is given."""

import json
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression

import amber_lib
from amber_lib.models import stored
from amber_lib.models.backend import keras
from amber_lib.models.final import final_model
from amber_lib.models.trust import Trust
from amber_lib.settings import Settings
from tests.support import amber, churn_table, ingested, noise_table, summary

pytestmark = pytest.mark.slow


def trained(frame, **settings):
    """A final model on all the features, the test rows, and its outputs for them."""
    data, test = ingested(frame, **settings)
    inputs, chosen = np.arange(len(data.metadata.encoding.inputs)), Settings(data="table", target="y", **settings)
    model = final_model(data, chosen, Trust.of(), inputs, len(data.metadata.encoding.features)).model
    return model, test, model.predict(test.x(inputs))


def test_trees_lead_on_a_map_and_the_curve_shows_it():
    rng = np.random.default_rng(0)
    east, north = rng.random((2, 6000))
    price = rng.normal(size=(8, 8))[(east * 8).astype(int), (north * 8).astype(int)] + rng.normal(0, 0.2, 6000)
    frame = noise_table(6000, 3).assign(east=east, north=north, y=price)
    result = amber_lib.run(frame, target="y", out="run")
    assert sorted(result.selected) == ["east", "north"]
    assert result.summary["test_score"] > 0.9
    assert result.curve.val_r2[1] > 0.8
    mixture = json.loads(Path("run/model/model.blend.json").read_text())
    assert mixture["trees"] > 2 * mixture["network"]


def test_with_few_rows_the_blend_is_as_good_as_a_logistic_regression():
    rng, x = np.random.default_rng(1), noise_table(4200, 10)
    frame = x.assign(y=x.sum(axis=1) / 2 + rng.logistic(size=4200) > 0, side=["train"] * 200 + ["test"] * 4000)
    _, test, outputs = trained(frame, split_column="side")
    linear = LogisticRegression().fit(x[:200], frame.y[:200]).decision_function(x[200:])
    ours = metrics.roc_auc_score(test.y, outputs[:, 1] - outputs[:, 0])
    assert ours > metrics.roc_auc_score(frame.y[200:], linear) - 0.02


def test_it_learns_from_the_validation_rows():
    x = noise_table(3000, 2)
    side = np.resize(["train", "train", "validation", "test"], 3000)
    is_new = (side != "train") & (x.x1 > 1)  # only validation and test rows show this
    frame = x.assign(x1=x.x1.mask(is_new, 4), y=x.x0 + 3 * is_new + noise_table(3000, 1, seed=1).x0 / 10, side=side)
    _, test, outputs = trained(frame, split_column="side")
    assert metrics.r2_score(test.y, outputs[:, 0]) > 0.8


@pytest.mark.parametrize("rate", [0.5, 0.03])
def test_probabilities_are_calibrated(rate):
    rng, x = np.random.default_rng(1), noise_table(24_000)
    truth = 1 / (1 + (1 / rate - 1) * np.exp(-x.x0 - x.x1 * x.x2))
    frame = x.assign(y=rng.random(24_000) < truth, side=["train"] * 6000 + ["test"] * 18_000)
    _, test, outputs = trained(frame, split_column="side")
    line = LogisticRegression(alpha=0).fit(outputs[:, 1:] - outputs[:, :1], test.y)
    assert line.coef_[0, 0] == pytest.approx(1, abs=0.3)  # 900 validation rows tell it to about 0.1
    assert (1 / (1 + np.exp(outputs[:, 0] - outputs[:, 1]))).mean() == pytest.approx(test.y.mean(), rel=0.15)


def test_columns_that_were_picked_from_noise_give_no_confidence():
    frame = noise_table(200, 1000).assign(y=np.arange(200) % 2)
    result = amber_lib.run(frame, target="y", keep=20, counts=[20], out="run")
    assert result.predict_proba(noise_table(500, 1000, seed=1)).max(1).mean() < 0.72


def test_the_test_score_is_that_of_the_saved_model():
    table = churn_table()
    result, test = amber_lib.run(table, target="churn", split_column="split", out="run"), table[table.split == "test"]
    yes = amber_lib.load_run("run").predict_proba(test)[:, 1]
    scores = result.summary["test_scores"]
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(test.churn, yes), rel=1e-4)
    assert scores["average_precision"] == pytest.approx(metrics.average_precision_score(test.churn == "Yes", yes))


def test_an_image_gets_the_network_alone():
    model, _, _ = trained(noise_table(400, 4).assign(y=lambda x: x.x0 > 0), input_shape=[2, 2])
    assert (model.trees, model.mixture.kernel) == (None, [])


class Recorder(RegressorMixin, BaseEstimator):
    """Keeps what it is given. It fails on what it is told to `refuse`."""

    def __init__(self, refuse=()):
        self.refuse = refuse

    def fit(self, x, y):
        if "text" in self.refuse:
            np.asarray(x, float)
        if "nan" in self.refuse and pd.isna(x).any(axis=None):
            raise ValueError("NaN")
        self.x_, self.y_ = x, y
        return self

    def predict(self, x):
        return np.full(len(x), self.y_.mean())


def prices():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": np.where(np.arange(500) % 10 == 0, np.nan, rng.normal(size=500)),
            "plan": np.resize(["basic", "plus", "pro", "basic", None], 500),
            "zip": pd.Categorical(np.resize([10001, 90210], 500)),
            "y": rng.uniform(100, 200, 500),
        }
    )


def test_an_estimator_gets_the_users_units_with_missing_values_and_categories():
    model, _, outputs = fitted(Recorder())
    x, y = model.estimator.x_, model.estimator.y_
    assert set(y.round(6)) <= set(prices().y.round(6))
    assert abs(outputs).max() < 0.1  # standardised again
    assert list(x) == ["size", "plan", "zip"]
    given = prices().set_index(prices().y.round(6)).loc[y.round(6)]
    assert x["size"].isna().tolist() == given["size"].isna().tolist()
    assert x.plan.astype("str").fillna("").tolist() == given.plan.fillna("").tolist()
    assert x.zip.tolist() == [f"code {number}" for number in given.zip]


@pytest.mark.parametrize(
    ("refuse", "is_frame", "has_nan"),
    [(["nan"], True, False), (["text"], False, True), (["text", "nan"], False, False)],
)
def test_an_estimator_gets_flags_for_what_it_cannot_take(refuse, is_frame, has_nan):
    x = fitted(Recorder(refuse))[0].estimator.x_
    assert (isinstance(x, pd.DataFrame), bool(pd.isna(x).any(axis=None))) == (is_frame, has_nan)


def fitted(estimator):
    data, test = ingested(prices())
    inputs, settings = (
        np.arange(len(data.metadata.encoding.inputs)),
        Settings(data="t", target="y", final_model=estimator),
    )
    model = final_model(data, settings, Trust.of(), inputs, 3).model
    return model, test, model.predict(test.x(inputs))


@pytest.mark.parametrize("name", ["sklearn.ensemble:HistGradientBoostingClassifier", "sklearn.svm:SVC"])
def test_a_stored_estimator_predicts_new_rows_with_unseen_levels(name):
    churn_table().drop(columns="split").to_csv("churn.csv", index=False)
    amber(f"run churn.csv --target churn --keep 4 --counts 4 --final-model {name} --out run")
    new = churn_table(300, seed=1)
    new.loc[:2, "plan"] = "gold"
    assert summary("run")["test_score"] > 0.85
    assert (amber_lib.load_run("run").predict(new) == new.churn).mean() > 0.85


def test_the_default_model_predicts_without_keras_what_its_keras_copy_and_lightgbm_give():
    amber_lib.run(noise_table().assign(y=lambda x: x.x0 * x.x1 > 0), target="y", keep=2, counts=[2], out="run")
    noise_table(20).to_csv("new.csv", index=False)
    code = "import amber_lib, sys; amber_lib.load_run('run').predict('new.csv'); sys.exit('keras' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

    x, mixture = noise_table(20, 2).to_numpy(np.float32), json.loads(Path("run/model/model.blend.json").read_text())
    raw_score = lightgbm.Booster(model_file="run/model/model.trees.txt").predict(x, raw_score=True)
    expected = mixture["network"] * np.asarray(keras.saving.load_model("run/model/model.keras")(x))
    expected = expected + mixture["trees"] * np.outer(raw_score, [-0.5, 0.5]) + x @ mixture["kernel"] + mixture["bias"]
    np.testing.assert_allclose(stored.load(Path("run/model"), "model", 2, Trust.of()).predict(x), expected, atol=1e-4)
