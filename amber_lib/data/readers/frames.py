"""Tables that are already in memory: pandas, polars and Arrow. polars is reached through Arrow, and never imported."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from amber_lib.data.columns import cells
from amber_lib.data.columns.table import check_unique
from amber_lib.errors import AmberError
from amber_lib.settings.memory import MEMORY

MIN_BATCH_ROWS, MAX_BATCH_ROWS = 2000, 250_000


def is_table(data: Any) -> bool:
    """Whether `data` is a pandas, polars or Arrow table, or any other that can stream itself to Arrow."""
    if isinstance(data, pd.DataFrame) or _is_lazy(data):
        return True
    return hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")


def collect(data: Any) -> Any:
    """The result of a polars LazyFrame. Anything else is returned as it is."""
    return data.collect() if _is_lazy(data) else data


def as_pandas(table: Any) -> pd.DataFrame:
    """The table as a DataFrame, with its names and types. A DataFrame is returned as it is."""
    if isinstance(table, pd.DataFrame):
        return table
    return arrow_to_pandas(_as_arrow(table), nullable_booleans=True)


def is_arrow_column(data: Any) -> bool:
    """Whether `data` is a polars Series or an Arrow array."""
    if isinstance(data, pd.Series) or is_table(data):
        return False
    return isinstance(data, pa.Array) or hasattr(data, "__arrow_c_stream__")


def as_series(column: Any) -> pd.Series:
    """A polars Series or an Arrow array as a pandas Series, with its type and any name."""
    values = column if isinstance(column, pa.Array) else pa.chunked_array(column)
    return as_pandas(pa.table({"values": values}))["values"].rename(getattr(column, "name", None))


def arrow_to_pandas(table: pa.Table | pa.RecordBatch, *, nullable_booleans: bool = False) -> pd.DataFrame:
    """Arrow data as a DataFrame in which dates are timestamps, and integers with missing values stay integers.

    As floats, they would lose the last digits of a long identifier. Booleans with missing values become Python objects
    or, with `nullable_booleans`, pandas' `boolean`.
    """
    with_nulls = {column.type for column in table.columns if column.null_count}
    dtypes: dict[pa.DataType, Any] = {kind: pd.ArrowDtype(kind) for kind in with_nulls if pa.types.is_integer(kind)}
    if nullable_booleans and pa.bool_() in with_nulls:
        dtypes[pa.bool_()] = pd.BooleanDtype()
    return table.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=dtypes.get)


def pandas_categories(schema: pa.Schema) -> list[str]:
    """The columns that pandas saved as categories. Parquet itself keeps that type only for text."""
    described = (schema.pandas_metadata or {}).get("columns", [])
    names = [column.get("field_name", column["name"]) for column in described if column["pandas_type"] == "categorical"]
    return [name for name in names if name in schema.names]


def without_index_columns(names: Collection[str]) -> list[str]:
    """The names, less those under which pandas saves a nameless index in Arrow or Parquet."""
    return [name for name in names if not name.startswith("__index_level_")]


def parquet_batch_rows(n_columns: int) -> int:
    """How many rows of a Parquet file to read or write at once. Each batch costs time for every column."""
    return int(np.clip(MEMORY.batch // max(n_columns, 1), MIN_BATCH_ROWS, MAX_BATCH_ROWS))


def write_parquet(table: Any, path: Path) -> None:
    """Write a table so that `read_table` gives the columns that the selector would see in it.

    A pandas index is dropped, and column labels become text. Rows are converted a batch at a time.
    """
    batches = _pandas_batches(table) if isinstance(table, pd.DataFrame) else _arrow_batches(_as_arrow(table))
    first = next(batches)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        del first
        for batch in batches:
            writer.write_table(batch)


def text_category(series: pd.Series) -> pd.Series:
    """The column as a category whose levels are text."""
    codes, texts = cells.written_texts(series)
    return texts.mask(texts == "").astype("category").iloc[codes].set_axis(series.index)


def _is_lazy(data: Any) -> bool:
    # On the type, since a DataFrame's columns are its attributes too.
    return hasattr(type(data), "collect") and hasattr(type(data), "collect_schema")


def _as_arrow(table: Any) -> pa.Table:
    """A table of any library but pandas as an Arrow table, in types that pandas and Parquet both take."""
    arrow = table if isinstance(table, pa.Table) else pa.table(collect(table))
    check_unique(arrow.column_names)
    arrow = arrow.select(without_index_columns(arrow.column_names))
    return pa.table([_without_views(column) for column in arrow.columns], names=arrow.column_names)


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with plain strings in place of polars' string views, and one dictionary for all its chunks."""
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_dictionary(column.type):
        levels = pa.large_string() if pa.types.is_string_view(column.type.value_type) else column.type.value_type
        return column.cast(pa.dictionary(pa.int32(), levels, column.type.ordered)).unify_dictionaries()
    return column


def _batch_slices(n_rows: int, n_columns: int) -> list[slice]:
    """The rows of each batch. A table without rows has one empty batch, which carries its columns."""
    size = parquet_batch_rows(n_columns)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def _arrow_batches(table: pa.Table) -> Iterator[pa.Table]:
    """An Arrow table in batches of rows. Levels become text, since Parquet keeps only a category of text."""
    columns = [
        column.cast(pa.dictionary(pa.int32(), pa.string())) if pa.types.is_dictionary(column.type) else column
        for column in table.columns
    ]
    table = pa.table(columns, names=table.column_names)
    for rows in _batch_slices(*table.shape):
        yield table[rows]


def _pandas_batches(frame: pd.DataFrame) -> Iterator[pa.Table]:
    """A DataFrame in batches of rows, so that sparse columns are never dense as a whole."""
    names = [str(label) for label in frame.columns]
    check_unique(names)
    columns = [_storable(series) for _, series in frame.items()]
    for rows in _batch_slices(*frame.shape):
        yield pa.table([_to_arrow(series.iloc[rows]) for series in columns], names=names)


def _storable(series: pd.Series) -> pd.Series:
    """The column in a type that Parquet keeps. Python objects become the text that `parse_table` reads them as."""
    cells.check_not_complex(series)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return text_category(series)
    if series.dtype.kind in "biufmM" or isinstance(series.dtype, pd.StringDtype):
        return series
    try:
        codes, texts = cells.written_texts(series)
    except AmberError:
        # Lists or records stay lists, so that the column is refused when it is read, unless it is ignored.
        return pd.Series([[str(value)] for value in series], dtype=pd.ArrowDtype(pa.list_(pa.string())))
    return texts.mask(texts == "").iloc[codes]


def _to_arrow(series: pd.Series) -> pa.Array:
    is_sparse = isinstance(series.dtype, pd.SparseDtype)
    return pa.array(series.sparse.to_dense() if is_sparse else series, from_pandas=True)
