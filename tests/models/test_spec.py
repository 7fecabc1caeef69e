"""Which model a setting means, and objects as the final model."""

import keras
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from amber_lib import AmberError
from amber_lib.models.final import check_final_model, final_model
from amber_lib.models.spec import ModelKind, ModelSpec
from amber_lib.models.trust import Trust
from amber_lib.settings import Settings
from tests import own_models
from tests.support import ingested, simple_table


@pytest.fixture
def data():
    return ingested(simple_table())[0]


def with_final(model):
    return Settings(data="t", target="y", keep=2).model_copy(update={"final_model": model})


def trained_keras():
    model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(2)])
    model.set_weights([np.zeros((6, 2)), np.array([0.3, -0.2])])
    return model


def accuracy(model, data, inputs):
    return (model.predict(data.validation.x(inputs)).argmax(1) == data.validation.y).mean()


def test_each_source_has_its_kind_and_only_a_trained_ranker_wants_raw_units(data):
    for source, role, kind in [
        (None, "ranker", ModelKind.DEFAULT),
        ("cnn", "ranker", ModelKind.BUILT_IN),
        ("tests.own_models:large", "ranker", ModelKind.FUNCTION),
        (own_models.large, "ranker", ModelKind.FUNCTION),
        (Ridge, "final model", ModelKind.FUNCTION),
        (Ridge(), "final model", ModelKind.ESTIMATOR),
        (own_models.nine_in(), "ranker", ModelKind.UNTRAINED_KERAS),
        (trained_keras(), "ranker", ModelKind.TRAINED_KERAS),
        (trained_keras(), "final model", ModelKind.UNTRAINED_KERAS),
    ]:
        spec = ModelSpec.of(source, role, data, Trust(("tests.own_models",)))
        assert (spec.kind, spec.wants_raw_units) == (kind, kind is ModelKind.TRAINED_KERAS)


@pytest.mark.parametrize("fitted", [False, True])
def test_an_estimator_is_cloned_and_trained_afresh_for_each_count(data, fitted):
    forest = RandomForestClassifier(10)
    pipeline = make_pipeline(StandardScaler(), forest)
    if fitted:
        pipeline.fit(np.eye(3), [0, 1, 2])
    before = dict(vars(forest))
    check_final_model(data, with_final(pipeline), Trust())
    for count in (2, 4):
        model = final_model(data, with_final(pipeline), Trust(), np.arange(count), count).model
        assert model.estimator.n_features_in_ == count
        assert accuracy(model, data, np.arange(count)) > 0.85
    assert vars(forest).keys() == before.keys()
    assert all(vars(forest)[name] is value for name, value in before.items())


def test_a_function_that_returns_an_estimator(data):
    model = final_model(data, with_final(lambda: LogisticRegression(alpha=3)), Trust(), np.arange(2), 2).model
    assert model.estimator.alpha == 3
    assert accuracy(model, data, np.arange(2)) > 0.9


@pytest.mark.slow
def test_a_keras_object_is_trained_as_a_copy(data):
    theirs = own_models.one_sigmoid_of_six()
    before = theirs.get_weights()
    model = final_model(data, with_final(theirs), Trust(), np.arange(2), 2).model
    assert accuracy(model, data, np.arange(2)) > 0.85
    assert all(map(np.array_equal, before, theirs.get_weights(), strict=True))


def test_an_estimator_of_the_wrong_task_is_refused_before_training(data):
    with pytest.raises(AmberError, match="not a classifier"):
        check_final_model(data, with_final(Ridge()), Trust())
