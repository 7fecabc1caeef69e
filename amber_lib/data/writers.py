"""Writes batches of rows to a text or Parquet file, with every value as it was read."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from amber_lib.data.columns.column import Column
from amber_lib.data.columns.table import Table
from amber_lib.data.readers.sources import PARQUET
from amber_lib.errors import AmberError

SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A cell that a spreadsheet would run: it starts with = or @, or with a sign and is more than a number or signs.
FORMULA = r"(?s)^\s*[=@]|^\s*[+-](?![\d.,]+([eE][+-]?\d+)?\s*$|[\s+-]*$)"
# The spellings that a Parquet type holds without loss. A leading zero or a unit would be lost, a 16th digit might be,
# and so would a time zone. The century of a two-digit year would be a guess.
INTEGER = r"[+-]?(0|[1-9]\d{0,14})"
WHOLE_PART = r"(0|[1-9]\d{0,14}|[1-9]\d{0,2}(" + "[ \u00a0\u202f'\u2019]" + r"\d{3}){1,4})"
DECIMAL = rf"[+-]?({WHOLE_PART}?(\.\d{{3}}|,\d{{2,3}})*[.,]\d+|{WHOLE_PART})([eE][+-]?\d+)?"  # not the time 18.00.00
DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|(\d\d?[-/.]\d\d?[-/.]|\d\d?\S{0,2}[- ][a-z]+\.?[- ]|[a-z]+\.? \d\d?[a-z]*,? )\d{4}"
TIMESTAMP = rf"(?i)({DAY})(,?[ t]\d\d?:\d\d(:\d\d(\.\d{{1,3}})?)?( ?[ap]m)?)?"
# For each kind of column, the Parquet types to try in turn, each with the spellings that it holds.
TYPES = {"number": {pa.int64(): INTEGER, pa.float64(): DECIMAL}, "date": {pa.timestamp("us"): TIMESTAMP}}


@dataclass(frozen=True)
class Batch:
    """Rows to write.

    Attributes:
        cells: The cells, as they were read.
        table: The parsed values of some of their columns.
        parsed: The names of the columns of numbers or dates in `cells` that are also in `table`.
    """

    cells: pd.DataFrame
    table: Table
    parsed: list[str]

    def column(self, name: str) -> Column:
        """The description of a parsed column."""
        return self.table.columns[self.table.position[name]]

    def values(self, name: str) -> np.ndarray:
        """The numbers, or seconds since 1970, of a parsed column, shape (rows,)."""
        return self.table.column(self.table.position[name])


def check_format(path: Path) -> None:
    """Refuse a path whose ending names no format that can be written."""
    if path.suffix.lower() not in PARQUET and _separator(path) is None:
        raise AmberError(f"Cannot tell the format of {path.name}. End its name in .parquet, .csv, .tsv or .csv.gz.")


def write_batches(batches: Iterable[Batch], path: Path) -> int:
    """Write one or more batches in the format that the path's ending names, and return the number of rows."""
    return _write_parquet(iter(batches), path) if path.suffix.lower() in PARQUET else _write_text(batches, path)


def _separator(path: Path) -> str | None:
    return SEPARATORS.get(Path(path.name.removesuffix(".gz")).suffix.lower())


def _write_text(batches: Iterable[Batch], path: Path) -> int:
    """Write CSV or TSV, in which no cell or name is a spreadsheet formula."""
    separator, rows = str(_separator(path)), 0
    with pa.output_stream(path) as file:
        for batch in batches:
            frame = batch.cells
            if rows == 0:
                names = _escape_formulas(pd.Series(frame.columns, dtype="str"), np.zeros(frame.shape[1], bool))
                file.write(_lines([pd.Series([name]) for name in names], separator))
            file.write(_lines([_cells_as_text(batch, name) for name in frame.columns], separator))
            rows += len(frame)
    return rows


def _cells_as_text(batch: Batch, name: str) -> pd.Series:
    cells = batch.cells[name]
    if cells.dtype.kind != "O":
        return cells.astype("str")
    is_number = np.isfinite(batch.values(name)) if name in batch.parsed else np.zeros(len(cells), bool)
    return _escape_formulas(cells.astype("str"), is_number)


def _lines(columns: list[pd.Series], separator: str) -> pa.Buffer:
    """Columns of text as lines, with quotes only where they are needed.

    pandas writes a cell at a time, and Arrow's own writer would put quotes around every number that was read as text.
    """
    needs_quotes = rf'["\r\n{separator}]' if len(columns) > 1 else rf'["\r\n{separator}]|^$'  # an empty line is no row
    fields = []
    for column in columns:
        cells = column.fillna("")
        if (is_quoted := cells.str.contains(needs_quotes)).any():
            cells = cells.mask(is_quoted, '"' + cells.str.replace('"', '""') + '"')
        fields.append(cells)
    fields[-1] = fields[-1] + "\n"
    lines = pc.binary_join_element_wise(
        *pa.table(fields, names=[""] * len(fields)).columns, pa.scalar(separator, pa.large_string())
    )
    whole = pa.LargeListArray.from_arrays([0, len(lines)], lines.combine_chunks())
    return pc.binary_join(whole, pa.scalar("", pa.large_string()))[0].as_buffer()


def _escape_formulas(cells: pd.Series, is_number: np.ndarray) -> pd.Series:
    """The cells with an apostrophe before each formula. A spreadsheet would run `=1+1`, but shows `'=1+1` as text.

    A cell that `is_number`, such as -$1,200, stays as it is.
    """
    texts = cells[~is_number].drop_duplicates()
    formulas = [text for text in texts[texts.str.contains(r"^\s*[=@+-]")] if re.match(FORMULA, text)]
    return cells.mask(cells.isin(formulas) & ~is_number, "'" + cells) if formulas else cells


def _write_parquet(batches: Iterator[Batch], path: Path) -> int:
    """Write Parquet, in which a parsed column of text becomes numbers or timestamps if that loses nothing in any row.

    The last row may decide that, so the batches wait in a scratch file, with both their text and their values.
    """
    first = next(batches)
    text_columns = [name for name in first.parsed if isinstance(first.cells[name].dtype, pd.StringDtype)]
    candidates = {name: dict(TYPES[first.column(name).kind]) for name in text_columns}
    schemas, sizes = [], []
    with tempfile.TemporaryFile() as scratch:
        for batch in chain([first], batches):
            table = pa.Table.from_pandas(batch.cells, preserve_index=False).replace_schema_metadata()
            schemas.append(table.schema)
            for name in text_columns:
                candidates[name] = _lossless_types(batch, name, candidates[name])
                table = table.append_column(f"values of {name}", pa.array(batch.values(name), from_pandas=True))
            sizes.append(scratch.write(_serialised(table)))

        scratch.seek(0)
        tables = (pa.ipc.open_stream(scratch.read(size)).read_all() for size in sizes)
        types = {name: next(iter(candidates[name]), None) for name in text_columns}
        try:
            return _write_typed(tables, pa.unify_schemas(schemas, promote_options="permissive"), types, path)
        except pa.ArrowException as error:
            raise AmberError(f"The data's files differ in a column's type: {error}. Write a .csv file.") from error


def _serialised(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return sink.getvalue()


def _lossless_types(batch: Batch, name: str, candidates: dict[pa.DataType, str]) -> dict[pa.DataType, str]:
    """Those of the `candidates` whose pattern matches every cell of the column that is not a missing value."""
    if batch.column(name).unreadable:
        return {}
    present = batch.cells[name][np.isfinite(batch.values(name))].astype("str")
    return {kind: pattern for kind, pattern in candidates.items() if present.str.fullmatch(pattern).all()}


def _write_typed(
    tables: Iterator[pa.Table], schema: pa.Schema, types: dict[str, pa.DataType | None], path: Path
) -> int:
    """Write the tables with each column of `types` in its new type, or as its text where that is None.

    Each table has the columns of `schema`, and then the parsed values of each column of `types`.
    """
    position_of_values = {name: len(schema) + i for i, name in enumerate(types)}
    schema, rows = pa.schema([(field.name, types.get(field.name) or field.type) for field in schema]), 0
    with pq.ParquetWriter(path, schema) as writer:
        for table in tables:
            columns = []
            for j, field in enumerate(schema):
                if types.get(field.name):
                    columns.append(_values_as(table.column(position_of_values[field.name]), field.type))
                else:
                    columns.append(table.column(j).cast(field.type))
            writer.write_table(pa.table(columns, schema=schema))
            rows += len(table)
    return rows


def _values_as(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | pa.Array:
    """Parsed floats in one of `TYPES`. Seconds are rounded to milliseconds, which a float holds exactly enough."""
    if pa.types.is_timestamp(kind):
        microseconds = np.round(values.to_numpy() * 1000) * 1000
        return pa.array(microseconds, from_pandas=True).cast(pa.int64(), safe=False).cast(kind)
    return values.cast(kind)
