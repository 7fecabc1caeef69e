"""A table's files, as batches of rows."""

import csv
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import python_calamine

from amber_lib.data.columns.cells import cell_text
from amber_lib.data.columns.table import check_unique
from amber_lib.data.readers import arrays, frames
from amber_lib.data.readers.delimited import read_delimited
from amber_lib.data.readers.layout import HEAD_ROWS, Layout
from amber_lib.data.readers.limits import check_size
from amber_lib.data.readers.sources import find_files
from amber_lib.data.readers.spill import Frame, collected
from amber_lib.errors import AmberError, UnusableData, did_you_mean, quote_names
from amber_lib.settings import Reading

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(data: str, reading: Reading) -> Frame:
    """The whole table, which is on disk if it is large."""
    parts = [file.address for file in find_files(data) if file.is_parquet and not file.stored]
    check_size(sum(map(_parquet_rows, parts)), 0)  # at once, where the files say so
    return collected(_within_limits(read_batches(data, reading)))


def _parquet_rows(path: str) -> int:
    with _explained(path):
        return int(pyarrow.parquet.read_metadata(path).num_rows)


def _within_limits(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    rows = 0
    for batch in batches:
        check_size(rows := rows + len(batch), batch.shape[1])
        yield batch


def read_batches(data: str, reading: Reading, *, every_row: bool = False) -> Iterator[pd.DataFrame]:
    """At least one batch, and all with the same columns. With `every_row`, rows of gaps or totals are kept."""
    names: list[str] | None = None
    for path, batch in _batches(data, reading, every_row):
        if names is None:
            names = list(batch.columns)
            try:
                check_unique(names)
            except AmberError as error:
                raise AmberError(f"{error} If the first row is data, add --no-header.") from None
        if list(batch.columns) != names:
            if odd := sorted(set(names) ^ set(batch.columns)):
                raise AmberError(f"{path} differs from the files before it in the columns {quote_names(odd)}.")
            batch = batch[names]
        yield batch
    if names is None:
        raise UnusableData(f"{data} has no rows.")


def _batches(data: str, reading: Reading, every_row: bool) -> Iterator[tuple[str, pd.DataFrame]]:
    for file in find_files(data):
        with file.local() as path, _explained(file.address):
            if reading.snr is not None and not arrays.is_pickle(path):
                raise AmberError("--snr picks signals from RadioML's pickle, which this is not")
            if file.is_parquet:
                batches = _read_parquet(path, file.partition)
            elif path.suffix.lower() in WORKBOOKS:
                batches = _read_workbook(path, reading, every_row)
            elif path.suffix.lower() in arrays.SUFFIXES:
                batches = arrays.read_numpy(path)
            elif arrays.is_pickle(path):
                batches = arrays.read_radioml(path, reading.snr)
            else:
                batches = read_delimited(path, reading, every_row)
            yield from ((file.address, batch) for batch in batches if len(batch))


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise AmberError(f"Cannot read {path}: {error}. Name its --encoding.") from error
    except AmberError as error:
        raise type(error)(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
    except (OSError, csv.Error, zipfile.BadZipFile, pa.ArrowException, python_calamine.CalamineError) as error:
        kind = AmberError if getattr(error, "errno", None) else UnusableData  # a fault of the disk, or of the file
        raise kind(f"Cannot read {path}, which may be cut off or of another format: {error}") from error


def _read_parquet(path: Path, partition: dict[str, str]) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        schema = file.schema_arrow
        check_size(0, len(schema.names))
        check_unique(schema.names)
        columns = frames.without_index_columns(schema.names)
        for batch in file.iter_batches(frames.parquet_batch_rows(len(columns)), columns=columns):
            frame = frames.arrow_to_pandas(batch)
            yield frame.assign(**partition) if partition else frame


def _read_workbook(path: Path, reading: Reading, every_row: bool) -> Iterator[pd.DataFrame]:
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: sheet
            for name in book.sheet_names
            if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height
        }
        if reading.sheet is None and len(sheets) != 1:
            raise AmberError(
                f"it has the sheets {quote_names(list(sheets))}. Name one with --sheet" if sheets else "it is empty"
            )
        name = reading.sheet or next(iter(sheets))
        if name not in sheets:
            raise AmberError(f"it has no sheet {name!r} with cells. {did_you_mean(name, sheets)}")
        rows = [[cell_text(cell) for cell in row] for row in sheets[name].to_python()]
    layout = Layout.find(rows[:HEAD_ROWS], reading.no_header, every_row)
    cells = pd.DataFrame(rows[layout.start :], columns=range(layout.width), dtype="str").replace("", None)
    yield layout.table(cells, layout.padding(cells))
