"""Rankers and final models that the user names."""

import random
from pathlib import Path

import keras
import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from amber_lib import AmberSelector
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.row_files import read_rows
from amber_lib.models import stored
from amber_lib.models.keras.architectures import ARCHITECTURES
from amber_lib.models.keras.files import load_net
from amber_lib.models.keras.network import Network
from amber_lib.models.mlp.dense import Dense, initial_weights
from amber_lib.models.net import Reconstruction
from amber_lib.models.trust import Trust
from amber_lib.settings.names import MODELS
from tests import own_models
from tests.support import amber, noise_table, simple_table, summary

OWN = "tests.own_models"


@pytest.fixture(autouse=True)
def table():
    simple_table().to_parquet("t.parquet")


@pytest.mark.parametrize("reconstructed", [False, True])
def test_a_keras_model_acts_as_the_dense_network_with_its_weights(reconstructed):
    rng = np.random.default_rng(0)
    dense = Dense(initial_weights([9, 8, 3], rng))
    nets = [dense, Network.of(dense.to_keras())]
    for removed in ([1, 7], [0]):
        width = nets[0].kernel.shape[0]
        a, b = (rng.standard_normal((rows, len(removed)), np.float32) for rows in (width, len(removed)))
        nets = [net.without_inputs(np.array(removed), Reconstruction(a, b) if reconstructed else None) for net in nets]
    x, inputs, ends = rng.standard_normal((300, 6), np.float32), np.array([4, 0, 2]), np.array([2, 3])
    signs, mixing = rng.choice(np.float32([-1, 1]), (2, 300, 3)), rng.standard_normal((3, 3), np.float32)
    results = [
        [
            net.predict(x),
            net.gradients(x, signs, "cross_entropy"),
            np.concatenate(list(net.perturbed_outputs(x, x[:, inputs], inputs, ends, cumulative=False))),
            np.concatenate(list(net.perturbed_outputs(x, x[:, inputs], inputs, ends, cumulative=True, mixing=mixing))),
        ]
        for net in nets
    ]
    for theirs, ours in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert np.allclose(
        nets[1].input_replacer()(np.ones((1, 9), np.float32)), nets[1]._expanded(np.ones((1, 6), np.float32))
    )


def test_the_built_in_models_have_the_papers_layers():
    assert tuple(ARCHITECTURES) == MODELS
    assert ARCHITECTURES["cnn"].build((28, 28), 10).count_params() == 1_199_882  # as in Keras's own MNIST example
    assert ARCHITECTURES["mlp-512-512"].build((784,), 10).count_params() == 669_706
    cldnn = ARCHITECTURES["cldnn"].build((2, 128), 10)
    assert [layer.filters for layer in cldnn.layers if hasattr(layer, "filters")] == [256, 256, 80, 80]
    pools = [
        sum(isinstance(layer, keras.layers.MaxPooling1D) for layer in ARCHITECTURES["resnet"].build((2, n), 10).layers)
        for n in (1, 13, 128)
    ]
    assert pools == [1, 1, 4]


@pytest.mark.slow
def test_a_function_ranks_alike_through_the_command_and_the_selector_and_needs_trust_elsewhere(monkeypatch):
    frame = simple_table().assign(split=["train"] * 350 + ["test"] * 50)
    frame.to_parquet("t.parquet")
    name = f"{OWN}:with_own_layer"
    models = f"--ranker {name} --final-model {name}"
    amber(f"run t.parquet --target y --split-column split --keep 2 --counts 2 {models} --out run")
    assert set(summary("run")["selected"]) == {"x0", "x1"}
    assert summary("run")["test_score"] > 0.9
    assert summary("run")["device"] == "CPU"
    before = random.getstate()
    selector = AmberSelector(2, ranker=own_models.with_own_layer).fit(frame.iloc[:350, :6], frame.y[:350])
    assert random.getstate() == before
    pd.testing.assert_frame_equal(
        selector.features_[["feature", "relevance"]],
        pd.read_parquet("run/ranking/ranking.parquet")[["feature", "relevance"]],
        atol=1e-4,
    )
    for words in ("apply run t.parquet --predict --out p.csv", "step train-ranker --dataset run/dataset --out again"):
        assert "AMBER_TRUST" in amber(words, status=2).output
    monkeypatch.setenv("AMBER_TRUST", OWN)
    amber("apply run t.parquet --predict --out p.csv")
    assert (pd.read_csv("p.csv").prediction == frame.y).mean() > 0.9


def raw_table():
    """Far from unit scale, and with values that the usual bounds would cut."""
    x = noise_table(600) * [100, 0.01, 1, 1, 1, 1] + [500, 3, 0, 0, 0, 0]
    x.loc[::50, "x2"] = 1000
    return x, (x.x0 - 500) / 100 + (x.x1 - 3) * 100


def linear(kernel, bias, activation=None):
    model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(len(bias), activation)])
    model.set_weights([np.array(kernel, np.float32), np.array(bias, np.float32)])
    return model


@pytest.mark.parametrize("kind", ["sigmoid", "logit", "softmax", "regression"])
def test_a_trained_file_ranks_as_it_is_on_raw_columns(kind):
    x, score = raw_table()
    x.assign(y=7 + score if kind == "regression" else np.where(score > 0, "b", "a")).to_parquet("t.parquet")
    kernel = np.array([[0.01], [100], [0.0002], [0], [0], [0]])
    model = {
        "sigmoid": linear(kernel, [-305], "sigmoid"),
        "logit": linear(kernel, [-305]),
        "softmax": linear(np.hstack([0 * kernel, kernel]), [0, -305], "softmax"),
        "regression": linear(kernel, [-298]),
    }[kind]
    model.save("mine.keras")
    content = Path("mine.keras").read_bytes()
    output = amber("select t.parquet --target y --keep 2 --ranker mine.keras --out run").output
    assert "may have seen the test rows" in output
    assert Path("mine.keras").read_bytes() == content
    ranking = pd.read_parquet("run/ranking/ranking.parquet")
    assert set(ranking.feature[:2]) == {"x0", "x1"}
    assert ranking.feature[2] == "x2"
    assert ranking.filter(regex="val_(accuracy|r2)").iloc[-1, 0] > 0.97

    data = DatasetDirectory("run/dataset").read(bounded=False)
    inputs = data.train.x(np.arange(6))
    scale, offset = data.metadata.encoding.to_raw()
    assert (inputs * scale + offset)[:, 2].max() == pytest.approx(1000, rel=1e-4)
    assert read_rows(Path("run/dataset/train.parquet"))[0].x(np.arange(6)).max() <= 5


@pytest.mark.slow
def test_the_report_warns_of_a_trained_ranker_and_a_changed_file_is_another_run():
    linear([[1], [1], [0], [0], [0], [0]], [0.01]).save("mine.keras")
    words = "run t.parquet --target y --keep 2 --counts 2 --ranker mine.keras --out run"
    amber(words)
    assert "may have seen the test rows" in Path("run/report/report.html").read_text("utf-8")
    linear([[0], [1], [1], [0], [0], [0]], [0.01]).save("mine.keras")
    assert "another run" in amber(words, status=2).output


@pytest.mark.slow
def test_an_untrained_model_is_trained_as_a_copy():
    frame, model = simple_table(), own_models.one_sigmoid_of_six()
    before = model.get_weights()
    with pytest.warns(UserWarning, match="a copy of it was trained"):
        selector = AmberSelector(2, ranker=model).fit(frame.drop(columns="y"), frame.y)
    assert set(selector.get_feature_names_out()) == {"x0", "x1"}
    assert all(map(np.array_equal, before, model.get_weights(), strict=True))


@pytest.mark.slow
def test_a_final_model_of_one_size_gets_zeros_for_the_dropped_columns():
    own_models.one_sigmoid_of_six().save("final.keras")
    amber("run t.parquet --target y --keep 2 --counts 2 --final-model final.keras --out run")
    assert summary("run")["test_score"] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"--ranker {OWN}:nine_in", "inputs of shape (9,), and the table gives (6,)"),
        (f"--final-model {OWN}:nine_in", "inputs of shape (9,), and the table gives"),
        (f"--ranker {OWN}:five_out", "outputs of shape (5,), and 'y' needs (2,)"),
        ("--ranker cnn", "the table gives (6,). Say how the columns fold"),
        ("--input-shape 2,4", "(2, 4) takes 8 columns, and the table has 6"),
        ("--input-shape 2,3 --group-axis 2", "Cannot group by axis 2"),
        ("--group-axis 0", "no --input-shape"),
        ("--ranker cnnn", "Did you mean 'cnn'"),
        ("--ranker nowhere:build", "Cannot import 'nowhere'"),
        ("--ranker gone.keras", "no file gone.keras"),
        ("--ranker sklearn.svm:SVC", "not a Keras model"),
        ("--final-model sklearn.svm:SVR", "not a classifier"),
        ("--ranker cnn --method fisher", "has no ranker"),
        ("--autoencoder conv", "needs the method amber-paper"),
        ("--device gpu", "A GPU was asked for"),
    ],
)
def test_a_misfit_is_refused_before_training(options, message):
    assert message in amber(f"run t.parquet --target y --out run {options}", status=2).output
    assert not Path("run/ranker").exists()


@pytest.mark.slow
def test_a_forest_as_the_final_model_is_scikit_learns_own_and_loads_from_mlflow():
    amber("run t.parquet --target y --keep 2 --final-model sklearn.ensemble:RandomForestClassifier --out run")
    data, (test,) = DatasetDirectory("run/dataset").read(), read_rows(Path("run/dataset/test.parquet"))
    saved, rows = stored.load(Path("run/model"), "model", 2, Trust()).estimator, data.train + data.validation
    forest = RandomForestClassifier(random_state=saved.random_state).fit(rows.x(np.arange(2)), rows.y)
    assert summary("run")["test_score"] == forest.score(test.x(np.arange(2)), test.y)
    model = mlflow.pyfunc.load_model(f"runs:/{summary('run')['mlflow_run_id']}/model")
    assert (model.predict(simple_table(seed=1)) == simple_table(seed=1).y).mean() > 0.9


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        ("sklearn.ensemble:HistGradientBoostingClassifier", "classification"),
        ("sklearn.svm:LinearSVC", "classification"),
        ("sklearn.neighbors:KNeighborsRegressor", "regression"),
        (f"{OWN}:SignOfSum", "classification"),
    ],
)
@pytest.mark.slow
def test_other_estimators(estimator, task):
    amber(f"run t.parquet --target y --task {task} --keep 2 --counts 2 --final-model {estimator} --out run")
    assert summary("run")["test_score"] > 0.8
    refused = estimator.startswith(OWN)
    output = amber("apply run t.parquet --predict --out p.csv", status=2 * refused).output
    assert ("AMBER_TRUST=tests" in output) == refused


@pytest.mark.parametrize("kind", ["conv", "lstm"])
@pytest.mark.slow
def test_the_other_autoencoders_see_that_a_channel_repeats(kind):
    z = np.random.default_rng(0).normal(size=(800, 2, 4))
    x = np.concatenate([z, z[:, :1]], 1)
    selector = AmberSelector(2, method="amber-paper", autoencoder=kind, group_axis=0, step=2).fit(x, z[:, 1, 0] > 0)
    assert selector.features_.feature[0] == "slice_1"
    assert selector.features_.redundancy[1:].min() > 0.1 + selector.features_.redundancy[0]


@pytest.mark.parametrize("method", ["amber", "amber-relevance"])
def test_an_overfitted_ranker_trains_on_and_learns_pure_noise_by_heart(method):
    noise_table(200, 30).assign(y=np.arange(200) % 2).to_parquet("t.parquet")
    amber(f"select t.parquet --target y --keep 2 --method {method} --overfit-epochs 30 --out run")
    assert len(pd.read_parquet("run/ranker/history.parquet")) == 30
    train = DatasetDirectory("run/dataset").read().train
    assert (
        load_net(Path("run/ranker/ranker.keras"), Trust()).predict(train.x(np.arange(30))).argmax(1) == train.y
    ).all()
