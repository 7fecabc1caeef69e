"""Writes batches of rows to a text or Parquet file, with every value as it was read."""

import io
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from amber_lib.data.columns.table import Table
from amber_lib.data.readers.sources import PARQUET
from amber_lib.errors import AmberError

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMULA = r"(?s)^\s*[=@]|^\s*[+-](?![\d.,]+([eE][+-]?\d+)?\s*$|[\s+-]*$)"
# The spellings that a Parquet type holds without loss. A leading zero or a unit would be lost, a 16th digit might be,
# and so would a time zone. The century of a two-digit year would be a guess.
INTEGER = r"[+-]?(0|[1-9]\d{0,14})"
WHOLE_PART = r"(0|[1-9]\d{0,14}|[1-9]\d{0,2}(" + "[ \u00a0\u202f'\u2019]" + r"\d{3}){1,4})"
DECIMAL = rf"[+-]?({WHOLE_PART}?([.,]\d+)+|{WHOLE_PART})([eE][+-]?\d+)?"
DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|(\d\d?[-/.]\d\d?[-/.]|\d\d?\S{0,2}[- ][a-z]+\.?[- ]|[a-z]+\.? \d\d?[a-z]*,? )\d{4}"
TIMESTAMP = rf"(?i)({DAY})(,?[ t]\d\d?:\d\d(:\d\d(\.\d{{1,3}})?)?( ?[ap]m)?)?"
TYPES = {"number": {pa.int64(): INTEGER, pa.float64(): DECIMAL}, "date": {pa.timestamp("us"): TIMESTAMP}}


@dataclass(frozen=True)
class Batch:
    """The `cells` to write. `table` has the parsed values of some of their columns, and `parsed` names those."""

    cells: pd.DataFrame
    table: Table
    parsed: list[str]

    def values(self, name: str) -> np.ndarray:
        return self.table.column(self.table.position[name])


def check_format(path: Path) -> None:
    if path.suffix.lower() not in PARQUET and _separator(path) is None:
        raise AmberError(f"Cannot tell the format of {path.name}. End its name in .parquet, .csv, .tsv or .csv.gz.")


def write_batches(batches: Iterable[Batch], path: Path) -> int:
    """Write at least one batch, in the format that the path's ending names, and return the number of rows."""
    return _write_parquet(iter(batches), path) if path.suffix.lower() in PARQUET else _write_text(batches, path)


def _separator(path: Path) -> str | None:
    return SEPARATORS.get(Path(path.name.removesuffix(".gz")).suffix.lower())


def _write_text(batches: Iterable[Batch], path: Path) -> int:
    rows = 0
    with io.TextIOWrapper(pa.output_stream(path), "utf-8", newline="") as file:
        for batch in batches:
            frame = batch.cells
            for name, dtype in frame.dtypes.items():
                if dtype.kind == "O":
                    text = frame[name].astype("str")
                    frame[name] = _without_formulas(text)
                    if name in batch.parsed:  # -$1,200 is a number
                        frame[name] = frame[name].mask(np.isfinite(batch.values(name)), text)
            header = _without_formulas(pd.Series(frame.columns, dtype="str")).tolist()
            frame.to_csv(file, sep=_separator(path), header=header if rows == 0 else False, index=False)
            rows += len(frame)
    return rows


def _without_formulas(cells: pd.Series) -> pd.Series:
    """A spreadsheet would run `=1+1`, but shows `'=1+1` as text."""
    suspects = cells[cells.str.contains(r"^\s*[=@+-]")]
    formulas = suspects.index[[bool(re.match(FORMULA, cell)) for cell in suspects]]
    return cells.mask(cells.index.isin(formulas), "'" + cells) if len(formulas) else cells


def _write_parquet(batches: Iterator[Batch], path: Path) -> int:
    """A column of text becomes numbers or timestamps if that loses nothing in any row.

    The last row may decide that, so the batches wait in a scratch file, with both their text and their values.
    """
    first = next(batches)
    text = [name for name in first.parsed if isinstance(first.cells[name].dtype, pd.StringDtype)]
    fitting = {name: dict(TYPES[first.table.columns[first.table.position[name]].kind]) for name in text}
    schemas, sizes = [], []
    with tempfile.TemporaryFile() as scratch:
        for batch in chain([first], batches):
            table = pa.Table.from_pandas(batch.cells, preserve_index=False).replace_schema_metadata()
            schemas.append(table.schema)
            for name in text:
                fitting[name] = _fitting_types(batch, name, fitting[name])
                table = table.append_column(f"values of {name}", pa.array(batch.values(name), from_pandas=True))
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
                stream.write_table(table)
            sizes.append(scratch.write(sink.getvalue()))
        scratch.seek(0)
        tables = (pa.ipc.open_stream(scratch.read(size)).read_all() for size in sizes)
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            return _write_typed(tables, schema, {name: next(iter(fitting[name]), None) for name in text}, path)
        except pa.ArrowException as error:
            raise AmberError(f"The data's files differ in a column's type: {error}. Write a .csv file.") from error


def _fitting_types(batch: Batch, name: str, candidates: dict[pa.DataType, str]) -> dict[pa.DataType, str]:
    """Those of the `candidates` whose pattern matches every cell of the column but its gaps."""
    if batch.table.columns[batch.table.position[name]].unreadable:
        return {}
    filled = batch.cells[name][np.isfinite(batch.values(name))].astype("str")
    return {kind: pattern for kind, pattern in candidates.items() if filled.str.fullmatch(pattern).all()}


def _write_typed(
    tables: Iterator[pa.Table], schema: pa.Schema, types: dict[str, pa.DataType | None], path: Path
) -> int:
    """Each table has the columns of `schema`, and then the values of each column of `types`. None keeps the text."""
    value_at = {name: len(schema) + i for i, name in enumerate(types)}
    schema, rows = pa.schema([(field.name, types.get(field.name) or field.type) for field in schema]), 0
    with pq.ParquetWriter(path, schema) as writer:
        for table in tables:
            columns = []
            for j, field in enumerate(schema):
                column = table.column(value_at[field.name] if types.get(field.name) else j)
                if types.get(field.name) == pa.timestamp("us"):
                    microseconds = np.round(column.to_numpy() * 1000) * 1000
                    column = pa.array(microseconds, from_pandas=True).cast(pa.int64(), safe=False)
                columns.append(column.cast(field.type))
            writer.write_table(pa.table(columns, schema=schema))
            rows += len(table)
    return rows
