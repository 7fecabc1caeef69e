"""What is made of columns before the split: codes, leaks, identifiers, subjects, and the kind of target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amber_lib import AmberError, AmberSelector
from amber_lib.data.columns.apart import missing_codes, wild_values
from tests.support import amber, ingested, noise_table, simple_table, summary

N = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def metadata(frame, **settings):
    return ingested(frame, **settings)[0].metadata


BELL, AMOUNTS = np.random.default_rng(1).normal(size=500), np.random.default_rng(1).lognormal(5, 1, 500)


@pytest.mark.parametrize(
    ("rest", "spikes", "codes"),
    [
        (BELL, [-999], [-999]),
        (BELL, [-999, -998, 9999], [-999, -998, 9999]),
        (BELL * 10, [-200], [-200]),
        (BELL, [32767], [32767]),
        (AMOUNTS.round(), [-200], [-200]),
        (AMOUNTS / 1e4, [-1], [-1]),
        (np.arange(500) % 2, [-9], [-9]),
        (np.arange(500) % 5, [99], [99]),
        (BELL + 1000, [0], []),
        (BELL + 1000, [5], []),
        (np.minimum(AMOUNTS, 500), [500], []),
        (np.arange(500) % 5, [-1], []),
        (np.arange(500) % 2 + 1, [7], []),
        (np.arange(500) % 99, [99], []),
        (np.zeros(500), [999], []),
    ],
)
def test_a_code_for_missing_stands_apart_and_repeats(rest, spikes, codes):
    assert missing_codes(np.append(rest, spikes * 30).astype(float)) == codes


@given(st.integers(0, 1000), st.sampled_from([30, 300, 3000]))
def test_ordinary_columns_have_no_codes_and_no_wild_values(seed, n):
    rng = np.random.default_rng(seed)
    for values in (rng.normal(size=n), rng.poisson(3, n), rng.exponential(50, n).round(), rng.integers(-9, 120, n)):
        assert missing_codes(values.astype(float)) == []
        assert wild_values(values.astype(float)) == []


def test_a_code_is_missing_in_training_and_in_new_data_and_is_named(rng):
    frame = simple_table(N).round(3)
    frame["x0"] = frame.x0.mask(rng.random(N) < 0.1, -999)
    frame.to_csv("coded.csv", index=False)
    assert "-999 stands apart in 'x0'" in amber("run coded.csv --target y --keep 2 --out run").output
    frame.replace(-999, np.nan).to_csv("empty.csv", index=False)
    for name in ("coded", "empty"):
        amber(f"apply run {name}.csv --probabilities --out {name}.parquet")
    coded, empty = pd.read_parquet("coded.parquet"), pd.read_parquet("empty.parquet")
    np.testing.assert_array_equal(coded.probability_1, empty.probability_1)
    assert coded.x0.min() == -999


def test_a_named_code_is_missing_wherever_it_stands(rng):
    frame = pd.DataFrame({"a": rng.integers(0, 9, 400), "b": rng.normal(size=400), "y": rng.integers(0, 4, 400)})
    found = metadata(frame, missing=[3])
    assert found.target.classes == [0, 1, 2]
    assert [item.column for item in found.encoding.inputs if item.shows == "gap"] == ["a"]


def test_a_code_or_a_wild_value_in_the_target_leaves_its_rows_out():
    frame = noise_table().assign(y=lambda frame: frame.x0 + frame.x1)
    frame.loc[:9, "y"], frame.loc[10, "y"] = -999, 12345.5
    found = metadata(frame)
    assert sum(found.rows.values()) == 389
    assert found.target.scale < 2
    assert "-999" in found.notes[1]
    assert "12345.5" in found.notes[2]


def test_a_heavy_tailed_target_keeps_all_its_rows(rng):
    assert sum(metadata(noise_table(N).assign(y=rng.lognormal(0, 2.5, N))).rows.values()) == N


def test_a_categorical_target_keeps_a_label_that_looks_like_a_code():
    frame = noise_table().assign(y=[1, 2, 3, 99] * 100)
    assert metadata(frame).target.classes == [1, 2, 3]
    assert metadata(frame, categorical=["y"]).target.classes == [1, 2, 3, 99]


@pytest.mark.parametrize("n_codes", [15, 40, 400])
def test_whole_numbers_are_codes_only_if_neighbours_act_unalike(rng, n_codes):
    place, age = rng.integers(n_codes, size=4000), rng.integers(18, 80, 4000)
    y = rng.normal(size=n_codes)[place] + 2 * (age > 65) + np.sin(age / 8) + rng.normal(size=4000)
    frame = pd.DataFrame({"area": place * 7 + 1000, "age": age, "idle": rng.integers(40, size=4000), "y": y})
    encoding = metadata(frame).encoding
    assert {item.column for item in encoding.inputs if item.shows in ("level", "effect")} == {"area"}


@pytest.mark.slow
def test_codes_are_served_as_codes(rng):
    place = rng.integers(100, size=4000)
    y = (rng.random(100) < 0.5)[place] ^ (rng.random(4000) < 0.05)
    frame = noise_table(4000).assign(area=np.where(rng.random(4000) < 0.02, -999, 1000 + 10 * place), y=y)
    frame.to_csv("areas.csv", index=False)
    amber("run areas.csv --target y --keep 1 --out run")
    assert summary("run")["test_scores"]["accuracy"] > 0.9
    assert "unknown" not in amber("apply run areas.csv --predict --out known.csv").output
    frame.assign(area=frame.area + 1).to_csv("others.csv", index=False)
    assert "unknown levels" in amber("apply run others.csv --predict --out out.csv", status=2).output


def test_columns_that_give_a_class_away_are_left_out_and_honest_ones_stay(rng):
    y = rng.random(N) < 0.3

    def some(share):
        return y & (rng.random(N) < share)

    leaks = {
        "cancelled_on": pd.Series(pd.date_range("2024-01-01", periods=N, freq="h")).where(y),
        "exit_survey": np.where(some(0.4), rng.normal(size=N), np.nan),
        "next_bill": np.where(y, np.nan, rng.normal(size=N)),
        "reason": np.where(some(0.8), rng.choice(["price", "moved"], N), "active"),
        "status": np.where(y, rng.choice(["lost", "left"], N), rng.choice(["trial", "paying"], N)),
        "refund": np.where(y, rng.lognormal(size=N), 0),
        "near_copy": np.where(y ^ (rng.random(N) < 0.005), "gone", "here"),
    }
    honest = {
        "test": y ^ (rng.random(N) < 0.04),
        "margin": y * 10 + rng.normal(size=N),
        "complained": some(0.5),
        "complaints": np.where(some(0.3), rng.integers(1, 9, N), 0),
        "often_missing": np.where(some(0.7), np.nan, rng.normal(size=N)),
    }
    assert set(metadata(pd.DataFrame({**leaks, **honest, "y": y})).excluded) == set(leaks)


def test_among_many_classes_a_column_filled_for_one_is_a_leak_and_a_pixel_is_not(rng):
    y = rng.integers(12, size=N)
    frame = noise_table(N).assign(
        y=y,
        name=[f"class {i}" for i in y],
        class_id=y * 3 + 1,
        dose=np.where(y == 11, rng.normal(size=N), np.nan),
        pixel=np.where(y == 0, rng.random(N), 0),
    )
    assert set(metadata(frame).excluded) == {"name", "class_id", "dose"}


def test_a_copy_of_a_quantity_may_differ_in_a_few_rows(rng):
    frame = noise_table(N).assign(y=lambda frame: np.exp(frame.x0 + 0.1 * frame.x1))
    stray = rng.random(N) < 0.01
    frame = frame.assign(cents=(frame.y * 100).mask(stray, 0), log=np.log(frame.y).mask(stray, 9), high=frame.y > 1)
    assert set(metadata(frame).excluded) == {"cents", "log"}


def test_a_word_in_its_name_does_not_make_a_measurement_an_identifier(rng):
    scattered = {name: rng.choice(10**6, N, replace=False) for name in ("price_index", "order_no", "customer_id")}
    frame = pd.DataFrame(scattered).assign(index=np.sort(rng.choice(10**6, N, replace=False)))
    y = frame[["price_index", "customer_id", "index"]].sum(axis=1) + rng.normal(size=N)
    assert set(metadata(frame.assign(y=y)).excluded) == {"order_no", "customer_id", "index"}


def subjects_table(rng, quantity=False):
    """60 subjects of 10 shuffled rows. The features tell the subjects apart, and the labels are random."""
    subject = rng.permutation(600) // 10
    labels = rng.normal(size=60).round(2) if quantity else rng.permutation(["ill", "well"] * 30)
    return subject, (noise_table(600) / 10 + rng.normal(size=(60, 6))[subject]).assign(y=labels[subject])


@pytest.mark.parametrize("quantity", [False, True])
@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", lambda subject, row: 7919 * subject),
        ("Subject", lambda subject, row: subject),
        ("who", lambda subject, row: f"P{subject}"),
        ("sample", lambda subject, row: f"{subject}_{row}"),
        ("file", lambda subject, row: f"scan-{subject}-{row}.png"),
    ],
)
def test_repeated_subjects_stay_on_one_side(rng, name, spell, quantity):
    subject, frame = subjects_table(rng, quantity)
    dataset, test = ingested(frame.assign(**{name: list(map(spell, subject, range(600), strict=True))}))
    assert dataset.metadata.excluded == {name: "the group column"}
    assert "60 subjects" in dataset.metadata.notes[0]
    assert "--independent-rows" in dataset.metadata.notes[0]
    assert set(np.unique(test.group, return_counts=True)[1]) == {10}


def test_an_ignored_identifier_still_groups_unless_the_rows_are_independent(rng):
    subject, frame = subjects_table(rng)
    frame["patient_id"] = subject
    assert len(set(ingested(frame, ignore=["patient_id"])[1].group)) == 12
    assert len(set(ingested(frame, independent_rows=True)[1].group)) == 120


def test_features_that_decide_the_target_are_no_subjects(rng):
    age, shop = rng.integers(18, 80, N), rng.integers(50, size=N)
    assert metadata(noise_table(N).assign(age=age, y=age > 40)).notes == []
    y = (shop % 2 == 0) ^ (rng.random(N) < 0.03)
    assert metadata(noise_table(N).assign(shop=[f"s{i}" for i in shop], y=y)).notes == []
    doubled = simple_table().assign(email=[f"user{i}@example.org" for i in range(400)]).iloc[np.arange(800) // 2]
    assert metadata(doubled).notes == []


@pytest.mark.slow
def test_the_selector_finds_subjects_too(rng):
    subject, frame = subjects_table(rng)
    with pytest.warns(UserWarning, match="Left out|subjects|chance") as caught:
        selector = AmberSelector().fit(frame.drop(columns="y").assign(mouse=subject), frame.y)
    assert any("60 subjects" in str(warning.message) for warning in caught)
    assert selector.curve_.val_accuracy.max() < 0.7


@pytest.mark.slow
def test_a_reselection_holds_out_whole_subjects(rng):
    subject, frame = subjects_table(rng)
    frame.assign(x0=frame.x0 + 3 * (frame.y == "ill"), tube=[f"{s}_{i}" for i, s in enumerate(subject)]).to_csv(
        "tubes.csv", index=False
    )
    amber("reselect tubes.csv --target y --keep 1 --store store")
    (folder,) = Path("store/versions").iterdir()
    assert set(pd.read_parquet(folder / "dataset/test.parquet")["__unit__"].value_counts()) == {10}


@pytest.mark.parametrize("start", [0, 18])
def test_many_whole_numbers_are_a_quantity_if_the_features_order_them(rng, start):
    frame = noise_table(N)
    age = (12 + 5 * frame.x0 + rng.normal(0, 3, N)).round().clip(0, 25).astype(int)
    assert metadata(frame.assign(y=start + age)).target.task_name == "regression"
    assert metadata(frame.assign(y=start + rng.permutation(26)[age])).target.task_name == "classification"


def test_a_whole_number_names_a_column_only_where_it_has_one_meaning():
    frame = noise_table().set_axis(range(1, 7), axis=1)
    with pytest.raises(AmberError, match=r"2 is ambiguous.*'2' for the label, or 'x2'"):
        AmberSelector(1, ignore=[2]).fit(frame, frame[2] > 0)
    assert AmberSelector(1, ignore=["2", 6, 0]).fit(frame, frame[3] > 0).excluded_.keys() == {"x1", "x5", "x0"}


@pytest.mark.slow
def test_noise_in_every_kind_of_column_is_at_chance(rng):
    frame = pd.DataFrame({f"shop{j}": [f"s{i}" for i in rng.integers(j, size=900)] for j in range(30, 330, 25)})
    frame = frame.assign(
        when=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 30_000, 900), "h"),
        area=rng.integers(1000, 1040, 900),
        amount=np.where(rng.random(900) < 0.1, -999, rng.lognormal(0, 3, 900)),
        y=rng.integers(2, size=900),
    )
    frame.to_csv("noise.csv", index=False)
    amber("run noise.csv --target y --out run")
    assert summary("run")["at_chance"]
    assert pd.read_parquet("run/ranking/ranking.parquet").val_roc_auc.max() < 0.56


def test_a_few_codes_that_zigzag_get_effects_and_a_few_ordered_ones_do_not(rng):
    kind, grade = rng.integers(6, size=(2, N))
    encoding = metadata(
        pd.DataFrame({"kind": kind, "grade": grade, "y": kind % 2 + grade / 2 + rng.normal(size=N)})
    ).encoding
    assert [(item.column, item.shows) for item in encoding.inputs if item.shows != "value"] == [("kind", "effect")]
