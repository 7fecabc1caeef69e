"""The encoders, and the encoding as stored data."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import sparse, stats
from sklearn.neighbors import KNeighborsClassifier

from amber_lib.data.columns.column import Column
from amber_lib.data.columns.table import ANY_SPELLING, Table, parse_table
from amber_lib.data.encoding import Encoding, FittingRows, Input, fit_encoding
from amber_lib.data.encoding.base import Encoder
from amber_lib.data.encoding.encoders import ENCODERS, input_name
from tests.support import ROOT, encoding_of, ingested, noise_table

FRAME = pd.DataFrame(
    {
        "size": [1.0, 2, np.nan, 4] * 5,
        "plan": ["a", "b", None, "c"] * 4 + ["a", "b", "c", "rare"],
        "paid": ["yes", "no"] * 10,
    }
)


def fitted(frame):
    table = parse_table(frame, ANY_SPELLING)
    return encoding_of(table)


def raw_values(encoding, table):
    scale, offset = encoding.to_raw()
    return encoding.source(table)(np.arange(len(table)), np.arange(len(scale))) * scale + offset


def test_each_kind_of_column_gets_its_inputs():
    encoding = fitted(FRAME)
    names = ["size", "size is missing", "plan=a", "plan=b", "plan=c", "plan is missing", "paid=yes"]
    assert [input_name(item) for item in encoding.inputs] == names
    assert encoding.reference_levels == {"paid": "no"}
    new = pd.DataFrame({"paid": ["no", "yes"], "plan": ["unseen", "c"], "size": [np.nan, 3]})
    expected = [[7 / 3, 1, 0, 0, 0, 0, 0], [3, 0, 0, 0, 1, 0, 1]]
    np.testing.assert_allclose(raw_values(encoding, parse_table(new, ANY_SPELLING)), expected, atol=1e-6)


def test_a_stored_encoding_is_written_back_as_it_was():
    stored = json.loads((ROOT / "tests/stored/store-2/store/versions/0002-7d7936ae/dataset/dataset.json").read_text())
    written = Encoding.model_validate(stored["encoding"]).model_dump(exclude_unset=True)
    assert json.dumps(written) == json.dumps(stored["encoding"])


def test_an_unknown_encoder_is_refused():
    with pytest.raises(ValidationError, match="no encoder 'cube'"):
        Encoding(features={"a": ["a"]}, kinds={"a": "number"}, inputs=[Input(column="a", shows="cube")])


class AboveMedian(Encoder):
    shows = "above median"
    kinds = ("number",)

    @classmethod
    def fit(cls, table, columns, rows):
        medians = {table.columns[j].name: float(np.nanmedian(table.column(j)[rows.training])) for j in columns}
        return [Input(column=name, shows=cls.shows, median=median) for name, median in medians.items()]

    def encode(self, values, which):
        return values > np.array([item.median for item in self.inputs])[which]


def test_a_new_encoding_is_one_class(monkeypatch):
    monkeypatch.setitem(ENCODERS, AboveMedian.shows, AboveMedian)
    encoding = Encoding.model_validate_json(fitted(FRAME).model_dump_json()).subset(["size"])
    assert [input_name(item) for item in encoding.inputs] == ["size", "size (above median)", "size is missing"]
    assert raw_values(encoding, parse_table(FRAME[:4], ANY_SPELLING))[:, 1].round().tolist() == [0, 0, 0, 1]


def test_new_sparse_data_is_not_flagged_as_missing():
    table = Table([Column("size")], sparse.csr_array([[3.0], [0.0]]))
    np.testing.assert_allclose(raw_values(fitted(FRAME[["size"]]), table), [[3, 0], [0, 0]], atol=1e-6)


def input_values(encoding, frame, shows):
    """The raw values of one encoder's inputs, by their `level`."""
    scale, offset = encoding.to_raw()
    table = parse_table(frame, ANY_SPELLING, encoding.kinds)
    raw = encoding.source(table, 1e30)(np.arange(len(table)), np.arange(len(scale))) * scale + offset
    return {item.level: raw[:, i] for i, item in enumerate(encoding.inputs) if item.shows == shows}


def test_a_heavy_tail_also_gets_its_normal_scores_and_a_bell_does_not():
    z = np.random.default_rng(0).normal(size=1000)
    frame = pd.DataFrame({"amount": np.exp(3 * z), "bell": z})
    encoding = Encoding.model_validate_json(fitted(frame).model_dump_json())
    assert [input_name(item) for item in encoding.inputs] == ["amount", "amount (rank)", "bell"]
    expected = stats.norm.ppf((stats.rankdata(z) - 0.5) / 1000)
    assert np.abs(input_values(encoding, frame, "rank")[None] - expected)[np.abs(z) < 2].max() < 0.1


@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=30))
def test_ranks_keep_the_order_of_any_new_values(values):
    amounts = np.exp(3 * np.random.default_rng(0).normal(size=300)) * (np.arange(300) % 3 > 0)
    ranks = input_values(fitted(pd.DataFrame({"a": amounts})), pd.DataFrame({"a": sorted(values)}), "rank")[None]
    assert (np.diff(ranks) >= -1e-6).all()


def test_a_sparse_table_with_a_heavy_tail_and_a_gap_is_encoded_as_the_dense_one():
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(size=(500, 4)) * [3, 0, 0, 0]) * (rng.random((500, 4)) < 0.3)
    x[7, 2] = np.nan
    tables = [Table([Column(name) for name in "abcd"], values) for values in (x, sparse.csr_array(x))]
    assert [input_name(item) for item in encoding_of(tables[1]).inputs] == [
        "a",
        "a (rank)",
        "b",
        "c",
        "c is missing",
        "d",
    ]
    np.testing.assert_allclose(*(raw_values(encoding_of(table), table) for table in tables), atol=1e-4)


def test_a_date_shows_its_hour_weekday_and_season():
    times = pd.Series(pd.Timestamp("1969-03-01") + pd.to_timedelta(np.arange(0, 20_000, 7), "h"))
    parts = input_values(fitted(times.to_frame("t")), times.to_frame("t"), "calendar")
    np.testing.assert_allclose(parts["hour"] / 3600, times.dt.hour, atol=1e-3)
    for day in times.dt.day_name().unique():
        np.testing.assert_allclose(parts[day], times.dt.day_name() == day, atol=1e-4)
    np.testing.assert_allclose(parts["cosine of the year"], np.cos(2 * np.pi * times.dt.day_of_year / 365), atol=0.04)


@pytest.mark.parametrize(
    ("dates", "parts"),
    [(pd.date_range("2024-01-01", periods=60), 7), (pd.date_range("2020-01-01", periods=40, freq="MS"), 3)],
)
def test_a_date_gets_only_the_cycles_that_it_shows(dates, parts):
    assert len(fitted(pd.DataFrame({"t": dates})).inputs) == 1 + parts


def effects_in_fitting_rows(levels, y, turn, n_validation=50):
    table, n = parse_table(pd.DataFrame({"shop": levels}), ANY_SPELLING), len(y)
    rows = FittingRows(np.arange(n), np.arange(n) >= n - n_validation, y, np.ones(n), turn)
    return fit_encoding(table, {"shop": ["shop"]}, rows)[1].values["shop", "0"]


@given(st.integers(0, 1000))
def test_a_rows_effect_comes_from_the_training_rows_of_earlier_turns(seed):
    rng = np.random.default_rng(seed)
    shop, turn = np.arange(300) % 90, rng.integers(40, size=300)  # no shop has rows enough for a flag
    y = rng.normal(size=90)[shop] * 3 + rng.normal(size=300) / 10
    found = effects_in_fitting_rows([f"shop {i}" for i in shop], y, turn)
    is_training = np.arange(300) < 250
    for row in range(0, 300, 7):
        earlier = y[(shop == shop[row]) & is_training & ((turn < turn[row]) | ~is_training[row])] - y[:250].mean()
        assert found[row] == pytest.approx(earlier.sum() / (len(earlier) + 0.5), abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 5, 30])
def test_many_levels_tell_any_number_of_classes_apart(n_classes):
    rng = np.random.default_rng(0)
    shop = rng.integers(300, size=6000)
    y = np.where(rng.random(6000) < 0.1, rng.integers(n_classes, size=6000), shop % n_classes)
    dataset, test = ingested(pd.DataFrame({"shop": [f"s{i}" for i in shop], "y": [f"c{i}" for i in y]}))
    inputs = np.arange(len(dataset.metadata.encoding.inputs))
    assert len(inputs) <= 9
    model = KNeighborsClassifier(15).fit(dataset.train.x(inputs), dataset.train.y)
    assert model.score(test.x(inputs), test.y) > 0.85


def test_a_level_that_only_one_group_has_tells_nothing():
    rng = np.random.default_rng(0)
    group = np.arange(2000) // 10
    frame = noise_table(2000, 1).assign(g=group, clinic=[f"c{i}" for i in group], y=rng.normal(size=200)[group])
    dataset, _ = ingested(frame.assign(y=frame.y + rng.normal(size=2000)), group_column="g")
    assert not dataset.train.x(dataset.metadata.encoding.inputs_of_column("clinic")).any()


def test_a_folds_effects_owe_nothing_to_its_held_out_labels():
    rng = np.random.default_rng(0)
    shop = rng.integers(200, size=2000)
    dataset, _ = ingested(noise_table(2000, 1).assign(shop=[f"s{i}" for i in shop], y=shop % 3), independent_rows=True)
    train, held_out, inputs = (
        dataset.train[:900],
        dataset.train[900:],
        dataset.metadata.encoding.inputs_of_column("shop"),
    )
    usual = dataset.as_fold(train, held_out)
    relabelled = dataset.as_fold(train, replace(held_out, y=rng.permutation(held_out.y)))
    for rows, others in zip(usual, relabelled, strict=True):
        np.testing.assert_allclose(rows.x(inputs), others.x(inputs), atol=1e-6)
    assert KNeighborsClassifier().fit(usual[0].x(inputs), train.y).score(usual[1].x(inputs), held_out.y) > 0.9
