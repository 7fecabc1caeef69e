"""Which rows go to which split."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amber_lib import AmberError
from amber_lib.data.splits.splitter import Splitter
from tests.support import ingested, noise_table, simple_table


def splits(frame, **settings):
    """The original row numbers in each split, carried through the step as sample weights."""
    dataset, test = ingested(frame.assign(w=np.arange(len(frame)) + 1.0), weight_column="w", **settings)
    return [frame.iloc[rows.weight.astype(int) - 1] for rows in (dataset.train, dataset.validation, test)], dataset


@given(st.integers(0, 10_000), st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(1, 4))
def test_groups_stay_whole_and_every_class_is_trained_on(seed, sizes, group_size):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes) + 1), [40, *sizes]))
    splitter = Splitter(y, True, np.arange(len(y)) // group_size, None)
    folds = [held for _, held in splitter.folds(rng)]
    assert np.sum(folds, axis=0).max() == 1
    for held in [splitter.hold_out(0.2, rng), *folds]:
        assert held.any()
        assert set(y[~held]) == set(y)
        assert not set(splitter.group[held]) & set(splitter.group[~held])


def test_default_split_is_stratified():
    (train, validation, test), _ = splits(noise_table(1000).assign(y=(np.arange(1000) < 50).astype(int)))
    assert [len(train), len(validation), len(test)] == [680, 120, 200]
    assert [train.y.sum(), validation.y.sum(), test.y.sum()] == [34, 6, 10]


def test_a_group_stays_in_one_split():
    parts, dataset = splits(simple_table().assign(mouse=[f"m{i % 40}" for i in range(400)]), group_column="mouse")
    assert sum(part.mouse.nunique() for part in parts) == 40
    assert len(parts[2]) == 80
    assert "mouse" not in dataset.metadata.encoding.features


def test_the_latest_rows_are_tested_on():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).permutation(400) // 4, "D")
    (train, validation, test), dataset = splits(simple_table().assign(day=days), time_column="day")
    assert train.day.max() < validation.day.min() <= validation.day.max() < test.day.min()
    assert len(test) == 80
    rows = dataset.train + dataset.validation
    folds = Splitter(rows.y, True, rows.group, rows.time).folds(None)
    assert len(folds) == 5
    assert all(rows.time[past].max() < rows.time[held].min() for past, held in folds)


def test_a_given_split_is_obeyed_and_its_overlap_reported():
    frame = simple_table().assign(part=["Train "] * 250 + ["val"] * 50 + ["TEST"] * 100)
    frame.iloc[-3:, :7] = frame.iloc[:3, :7].to_numpy()
    parts, dataset = splits(frame, split_column="part")
    assert [set(part.part) for part in parts] == [{"Train "}, {"val"}, {"TEST"}]
    assert "repeat a training row or share its group: 3" in dataset.metadata.notes[0]


def test_repeated_rows_stay_in_one_split():
    dataset, test = ingested(pd.concat([simple_table(100)] * 3))
    values = [set(rows.x(np.array([0]))[:, 0]) for rows in (dataset.train, dataset.validation, test)]
    assert sum(map(len, values)) == 100
    assert set(dataset.train.weight) == {3}


def test_rows_that_repeat_by_chance_are_split_as_usual():
    frame = (simple_table(1000, 3) > 0).astype(int)
    dataset, test = ingested(frame)
    assert len(test) == 200
    assert [len(np.unique(rows.x(np.arange(3)), axis=0)) for rows in (dataset.train, test)] == [8, 8]


@pytest.mark.parametrize(
    ("column", "setting", "message"),
    [
        (np.arange(400), "group_column", "groups nothing"),
        (np.arange(400) % 2, "group_column", "fewer than 3 groups"),
        (["train", "holdout"] * 200, "split_column", "holds 'holdout'"),
        ("train", "split_column", "no labelled test row"),
        (["soon", "later"] * 200, "time_column", "missing values or text"),
        (5, "time_column", "too few different times"),
    ],
)
def test_refusals(column, setting, message):
    with pytest.raises(AmberError, match=message):
        ingested(simple_table().assign(c=column), **{setting: "c"})
