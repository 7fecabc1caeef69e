"""Estimators that release 0.3.0 stored with scikit-learn 1.9.1, beside what they predicted then."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from amber_lib.models.estimator import Estimator
from amber_lib.models.skops_files import migrated
from amber_lib.models.stored import load
from amber_lib.models.trust import Trust
from tests.support import ROOT

FOLDER = ROOT / "tests" / "stored" / "scikit-learn-1.9"


@pytest.mark.parametrize("name", ["forest", "boosting", "bagged_pipeline", "passive_aggressive", "logistic"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_earlier_estimator_predicts_as_it_did(name):
    with np.load(FOLDER / "predicted.npz") as stored:
        x, outputs = stored[f"{name}_x"], stored[name]
    np.testing.assert_allclose(load(FOLDER, name, outputs.shape[1], Trust.of()).predict(x), outputs, atol=1e-12)


def test_a_present_estimator_is_left_as_it_is(tmp_path):
    path = tmp_path / "model.skops"
    Estimator(RandomForestClassifier(2).fit([[0], [1], [2]], [0, 1, 1]), 2).save(path)
    assert migrated(path) == path.read_bytes()
