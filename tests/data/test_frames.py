"""Tables in memory, from pandas, polars and Arrow, and the Parquet file that the Python API makes of them."""

import datetime
import decimal
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from amber_lib import AmberError
from amber_lib.data.columns.table import parse_table
from amber_lib.data.readers import frames
from amber_lib.data.readers.files import read_table
from amber_lib.settings import Reading

DAY = datetime.date(2024, 3, 1)
POLARS = pl.DataFrame(
    {
        "text": ["north", None, "a rather long name, out of line"],
        "category": pl.Series(["10", "20", None], dtype=pl.Categorical),
        "enum": pl.Series(["low", None, "high"], dtype=pl.Enum(["low", "high"])),
        "day": [DAY, None, DAY.replace(day=9)],
        "whole": [2**60 + 1, None, 3],
        "flag": [True, None, False],
        "number": [0.5, None, 2.0],
        "duration": [datetime.timedelta(hours=1), None, datetime.timedelta(0)],
        "nothing": [None, None, None],
    }
)
FORMS = {
    "polars": POLARS,
    "lazy": POLARS.lazy(),
    "chunked": pl.concat([POLARS[:1], POLARS[1:]], rechunk=False),
    "arrow": POLARS.to_arrow(),
    "views": pa.table(POLARS),
    "batch": POLARS.to_arrow().to_batches()[0],
}


def parsed(frame):
    table = parse_table(frame, Reading())
    return {
        column.name: (column.kind, list(column.levels), np.nan_to_num(table.column(j), nan=-1).tolist())
        for j, column in enumerate(table.columns)
    }


def read_back(table):
    frames.write_parquet(table, Path("t.parquet"))
    return read_table("t.parquet", Reading())


@pytest.mark.parametrize("form", FORMS)
def test_names_and_types_survive(form):
    assert frames.is_table(FORMS[form])
    frame = frames.as_pandas(FORMS[form])
    assert list(frame.columns) == POLARS.columns
    assert [dtype.kind for dtype in frame.dtypes] == list("OOOMibfmO")
    assert frame.dtypes.category.name == frame.dtypes.enum.name == "category"
    assert frame.whole[0] == 2**60 + 1
    assert frame.isna().sum().tolist() == [1] * 8 + [3]
    assert parsed(read_back(FORMS[form])) == parsed(frame)


@pytest.mark.parametrize("other", ["t.csv", np.zeros((2, 2)), pd.Series([1]), pl.Series([1]), pa.chunked_array([[1]])])
def test_paths_arrays_and_columns_are_not_tables(other):
    assert not frames.is_table(other)


def test_a_pandas_frame_is_read_back_as_the_selector_sees_it(monkeypatch):
    monkeypatch.setattr(frames, "MAX_BATCH_ROWS", 2)
    frame = pd.DataFrame(
        {
            7: [1.5, np.nan, 3],
            "mixed": [1, "two", None],
            "objects": pd.Series([1, 2.5, decimal.Decimal("3.25")], dtype=object),
            "days": [DAY, None, DAY.replace(day=20)],
            "sparse": pd.arrays.SparseArray([0, 0, 4]),
            "codes": pd.Categorical([10, None, 20]),
            "bins": pd.cut([1, 5, 9], 2),
            "months": pd.period_range("2024-01", periods=3, freq="M"),
            "zoned": pd.date_range("2024-01-01", periods=3, tz="Europe/Lisbon"),
            "whole": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "arrow": pd.array(["a", None, "b"], pd.ArrowDtype(pa.string())),
        }
    ).set_axis(pd.Index([5, 5, 1], name="row"))
    assert parsed(read_back(frame)) == parsed(frame.rename(columns=str))


def test_an_arrow_category_of_numbers_stays_a_category_and_a_saved_index_is_dropped():
    table = pa.Table.from_pandas(pd.DataFrame({"shop": pd.Categorical([10, 20, 10])}, index=[4, 2, 9]))
    assert parsed(read_back(table)) == parsed(frames.as_pandas(table)) == {"shop": ("code", ["10", "20"], [0, 1, 0])}


def test_lists_are_written_and_refused_only_if_they_are_used():
    frame = read_back(pd.DataFrame({"tags": [[1], {"a": 2}, "x"], "n": [1, 2, 3]}))
    assert frame.n.tolist() == [1, 2, 3]
    with pytest.raises(AmberError, match="'tags' holds lists"):
        parsed(frame)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "More than one column is called '1'"),
        (pa.table([[1], [2]], names=["a", "a"]), "More than one column is called 'a'"),
        (pd.DataFrame({"z": [1j]}), "Complex data"),
        (pd.DataFrame({"a": []}), "no rows"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(AmberError, match=message):
        read_back(table)


def test_sparse_columns_are_never_dense_as_a_whole(monkeypatch):
    monkeypatch.setattr(frames, "MAX_BATCH_ROWS", 10_000)
    frame = pd.DataFrame.sparse.from_spmatrix(sparse.random_array((100_000, 20), density=0.001, rng=0))
    tracemalloc.start()
    frames.write_parquet(frame, Path("t.parquet"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * frame.size / 3
