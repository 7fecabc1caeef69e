"""The evidence as a user meets it, on tables whose truth is known."""

import mlflow
import numpy as np
import pandas as pd
import pytest

import amber_lib
from amber_lib import AmberSelector
from amber_lib.artifacts.run_folder import RunFolder
from tests.support import noise_table, simple_table, summary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def twin_table(rows):
    """`y` follows x0, whose near copy is `twin`; the square of x1; the product of x2 and x3; and `plan`."""
    x, rng = noise_table(rows, 10), np.random.default_rng(1)
    x = x.assign(twin=x.x0 + rng.normal(0, 0.1, rows), plan=rng.choice(list("abcd"), rows))
    return x, x.x0 + x.x1**2 + x.x2 * x.x3 + 2 * (x.plan == "c") + rng.normal(0, 0.5, rows)


@pytest.fixture(scope="module")
def fitted():
    return AmberSelector(7, always_keep=["x9"], ignore=["twin"], evidence=True).fit(*twin_table(600))


def test_true_features_are_confirmed_and_kept_noise_is_not(fitted):
    features = fitted.features_.set_index("feature")
    assert set(fitted.confirmed_) == {"x0", "x1", "x2", "x3", "plan"}
    assert features.q_value["x9"] > 0.1
    assert features.q_value.notna().tolist() == (features.reason == "selected").tolist()
    assert (features.stability[fitted.confirmed_] == 1).all()


def test_another_count_has_its_own_stability_and_no_q_values(fitted):
    for count in (2, 11):
        other = fitted.with_count(count)
        assert other.features_.stability.sum() == pytest.approx(count)
        assert other.features_.q_value.isna().all()
        assert other.confirmed_ is other.swaps_ is None
    assert fitted.with_count(7).confirmed_ == fitted.confirmed_


@pytest.mark.parametrize("rows", [600, 5000])
def test_a_near_copy_is_stable_and_stands_in_for_next_to_no_loss(rows):
    x, y = twin_table(rows)
    selector = AmberSelector(5, evidence=True).fit(x, y)
    (kept,) = {"x0", "twin"} & set(selector.confirmed_)
    assert selector.features_.set_index("feature").stability[["x0", "twin"]].tolist() == [1, 1]
    stand_ins = selector.swaps_.features[kept]
    assert [swap.feature for swap in stand_ins.swaps] == list({"x0", "twin"} - {kept})
    assert abs(stand_ins.swaps[0].loss) < 0.02
    assert stand_ins.without == pytest.approx(1 / y.var(), abs=0.06)  # the share of the variance that x0 makes
    assert selector.swaps_.features["x1"].swaps == []


def test_a_feature_that_only_follows_a_true_one_is_not_confirmed():
    x = noise_table(800, 3)
    x = x.assign(x1=0.8 * x.x0 + 0.6 * x.x1, x2=x.x0**2 + 0.5 * x.x2)
    y = 2 * x.x0 + x.x0**2 + np.random.default_rng(1).normal(size=800)
    assert AmberSelector(3, evidence=True).fit(x, y).confirmed_ == ["x0"]


def test_random_labels_of_subjects_confirm_nothing():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(72), 15)
    x = rng.normal(size=(72, 12))[subject] + 0.3 * rng.normal(size=(len(subject), 12))
    assert AmberSelector(evidence=True).fit(x, rng.integers(0, 2, 72)[subject], groups=subject).confirmed_ == []


def test_the_effects_of_many_meaningless_levels_confirm_nothing():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.integers(0, 40, (600, 4))).map("L{}".format).add_prefix("c")
    selector = AmberSelector(4, evidence=True).fit(x, rng.normal(size=600))
    assert selector.features_.q_value.min() > 0.2


def test_noise_is_unstable_where_the_folds_alone_tell():
    selector = AmberSelector().fit(noise_table(150, 60), np.random.default_rng(1).normal(size=150)).with_count(6)
    assert selector.features_.stability[:6].mean() < 0.7
    assert (selector.features_.chosen_share[:6] == 1).all()
    assert selector.confirmed_ is None


def test_a_given_count_runs_no_resamples_unless_asked():
    table = simple_table(200)
    plain, asked = (AmberSelector(2, evidence=wish).fit(table.drop(columns="y"), table.y) for wish in (False, True))
    assert plain.features_[["q_value", "stability"]].isna().all(axis=None)
    assert asked.features_.stability[:2].tolist() == [1, 1]
    pd.testing.assert_frame_equal(plain.curve_, asked.curve_)


def test_a_run_stores_shows_and_logs_its_evidence(finished, store):
    folder, _, output = finished
    result, true = amber_lib.load_run(folder), {"tenure", "plan", "joined", "income"}
    assert set(summary(folder)["confirmed"]) == set(result.confirmed) == set(result.swaps.features) == true
    assert "Confirmed 4 of 4 at a false discovery rate of 10%" in output
    assert "q-value" in output
    assert "stability" in output
    effects = {effect.column: effect for effect in result.effects}
    assert [effects[name].direction for name in ("tenure", "joined", "income")] == ["rises", "rises", "varies"]
    assert max(effects["plan"].points, key=lambda point: point.prediction).value == "plus"
    assert effects["plan"].label == "Yes"

    client, run_id = mlflow.MlflowClient(store), summary(folder)["mlflow_run_id"]
    assert client.get_run(run_id).data.metrics["n_confirmed"] == 4
    assert {"confirmed.txt", "swaps.json", "effects.json"} <= {file.path for file in client.list_artifacts(run_id)}


def test_another_count_from_a_cross_validated_run_is_tested_anew():
    table = simple_table(300, 4)
    first = amber_lib.run(table, "y", out="first", counts=[2])
    second = amber_lib.run(table, "y", out="second", counts=[2], keep=3, from_run=first)
    assert RunFolder("second").ranking.require().adapted
    assert first.summary["cross_validated"]
    assert set(second.confirmed) == {"x0", "x1"}
    assert second.ranking.q_value.notna().sum() == len(second.swaps.features) == 3
    assert second.ranking.stability.sum() == pytest.approx(3)
