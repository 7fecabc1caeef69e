"""The split in which a row keeps its split from week to week."""

import numpy as np
import pandas as pd
import pytest

from amber_lib.data.columns.roles import TEST
from amber_lib.data.columns.table import ANY_SPELLING, parse_table
from amber_lib.data.readers.files import read_table
from amber_lib.data.splits.stable import stable_split
from amber_lib.settings import Reading, SplitKey
from tests.support import churn_table, noise_table


def held_out(frame, key=None, group=None):
    split, key = stable_split(frame, parse_table(frame, ANY_SPELLING), group, key or SplitKey(seed=0))
    return pd.Series(split == TEST, frame.index), key


@pytest.mark.parametrize(
    ("dropped", "group", "hashed"), [([], None, "customer"), (["customer"], None, "tenure"), ([], "visits", "visits")]
)
def test_a_row_keeps_its_split_as_the_table_grows(dropped, group, hashed):
    table = churn_table(3000).drop(columns=["churn", "split", *dropped])
    table.loc[2000:, "plan"] = "a new plan"
    before, key = held_out(table[:1000], group=group)
    after, _ = held_out(table.sample(frac=1, random_state=0).iloc[:, ::-1].assign(added=range(3000)), key, group)
    assert key.columns[0] == hashed
    assert after[before.index].equals(before)
    assert group or after.mean() == pytest.approx(0.2, abs=0.03)
    assert not held_out(table[:1000], key.model_copy(update={"seed": 1}), group)[0].equals(before)


def test_rows_alike_by_chance_are_spread_and_keep_their_splits():
    table = (noise_table(2000, 2) > 0).astype(int)
    before, after = held_out(table[:1000])[0], held_out(table)[0]
    assert after[:1000].equals(before)
    assert after.groupby([table.x0, table.x1]).mean().between(0.13, 0.27).all()


def test_the_hash_never_changes():
    """Stores depend on it: with another hash, a selection in service would have seen the held-out rows."""
    held = held_out(pd.DataFrame({"a": np.arange(20) / 4, "b": list("xyzw") * 5}))[0]
    assert np.flatnonzero(held).tolist() == [5, 7, 8]


def test_cells_that_are_now_read_otherwise_keep_their_hash():
    """The expected rows are those that release 0.3.0 holds out."""
    rows = range(30)
    columns = {
        "wait": [f"{i % 7}h {i}m" for i in rows],
        "price": [f"USD {i % 9}.50" for i in rows],
        "region": ["NA", "EU", "AS"] * 10,
        "drink": ["cafe\u0301", "tea"] * 15,
        "postcode": [f"0{i % 4}234" for i in rows],
        "shop": pd.Categorical([10, 20, None, 30, 40] * 6),
        "at": [f"{i % 24:02}.00.00" for i in rows],
    }
    pd.DataFrame(columns).to_parquet("t.parquet")
    frame = read_table("t.parquet", Reading())
    assert np.flatnonzero(held_out(frame, SplitKey(seed=0, columns=list(frame)))[0]).tolist() == [3, 15, 19]
    by_region = held_out(frame, SplitKey(seed=0, columns=["region"], by_content=False))[0]
    assert np.flatnonzero(by_region).tolist() == sorted([3, 15, *range(1, 30, 3)])
