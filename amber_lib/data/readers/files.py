"""Reads a table's files, in any format, as batches of rows. A new format is one more case in `_read_file`."""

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
from amber_lib.data.readers.sources import File, find_files
from amber_lib.data.readers.spill import Frame, concatenate
from amber_lib.errors import AmberError, UnusableData, did_you_mean, quote_names
from amber_lib.settings import Reading

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(data: str, reading: Reading) -> Frame:
    """The whole table at the address `data`: a DataFrame, or a `SpilledFrame` on disk if it is too large for memory."""
    # Local Parquet files tell their number of rows, so one that is too long is refused before it is read.
    parts = [file.address for file in find_files(data) if file.is_parquet and not file.is_remote]
    check_size(sum(map(_parquet_rows, parts)), 0)
    return concatenate(_within_limits(read_batches(data, reading)))


def read_batches(data: str, reading: Reading, *, every_row: bool = False) -> Iterator[pd.DataFrame]:
    """The table at the address `data` as one or more batches of rows, all with the same columns in the same order.

    With `every_row`, blank rows and a last row of totals are kept.
    """
    names: list[str] | None = None
    for address, batch in _batches_of_all_files(data, reading, every_row):
        if names is None:
            names = list(batch.columns)
            try:
                check_unique(names)
            except AmberError as error:
                raise AmberError(f"{error} If the first row is data, add --no-header.") from None
        if list(batch.columns) != names:
            if differing := sorted(set(names) ^ set(batch.columns)):
                raise AmberError(f"{address} differs from the files before it in the columns {quote_names(differing)}.")
            batch = batch[names]
        yield batch
    if names is None:
        raise UnusableData(f"{data} has no rows.")


def _parquet_rows(path: str) -> int:
    with _explaining_errors(path):
        return int(pyarrow.parquet.read_metadata(path).num_rows)


def _within_limits(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Pass the batches on, and refuse the table as soon as it has too many rows or columns."""
    rows = 0
    for batch in batches:
        rows += len(batch)
        check_size(rows, batch.shape[1])
        yield batch


def _batches_of_all_files(data: str, reading: Reading, every_row: bool) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each batch that has rows, with the columns that its folders give, and with the address of its file."""
    for file in find_files(data):
        with file.local() as path, _explaining_errors(file.address):
            for batch in _read_file(file, path, reading, every_row):
                if len(batch):
                    partition = {name: value for name, value in file.partition.items() if name not in batch.columns}
                    yield file.address, batch.assign(**partition) if partition else batch


def _read_file(file: File, path: Path, reading: Reading, every_row: bool) -> Iterator[pd.DataFrame]:
    """The batches of one file, whose local copy is at `path`, from the reader of its format."""
    if reading.snr is not None and not arrays.is_pickle(path):
        raise AmberError("--snr picks signals from RadioML's pickle, which this is not")
    if file.is_parquet:
        return _read_parquet(path)
    if path.suffix.lower() in WORKBOOKS:
        return _read_workbook(path, reading, every_row)
    if path.suffix.lower() in arrays.SUFFIXES:
        return arrays.read_numpy(path)
    if arrays.is_pickle(path):
        return arrays.read_radioml(path, reading.snr)
    return read_delimited(path, reading, every_row)


@contextmanager
def _explaining_errors(path: str) -> Iterator[None]:
    """Turn a reader's error into "Cannot read PATH: ...". The readers word their own messages to follow that."""
    try:
        yield
    except UnicodeError as error:
        raise AmberError(f"Cannot read {path}: {error}. Name its --encoding.") from error
    except AmberError as error:
        raise type(error)(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
    except (OSError, csv.Error, zipfile.BadZipFile, pa.ArrowException, python_calamine.CalamineError) as error:
        # An error number means a fault of the disk, which is no reason to refuse the data.
        kind = AmberError if getattr(error, "errno", None) else UnusableData
        raise kind(f"Cannot read {path}, which may be cut off or of another format: {error}") from error


def _read_parquet(path: Path) -> Iterator[pd.DataFrame]:
    """Batches of rows."""
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        schema = file.schema_arrow
        check_size(0, len(schema.names))
        check_unique(schema.names)
        columns = frames.without_index_columns(schema.names)
        categories = {name: "category" for name in frames.pandas_categories(schema) if name in columns}
        for batch in file.iter_batches(frames.parquet_batch_rows(len(columns)), columns=columns):
            frame = frames.arrow_to_pandas(batch)
            yield frame.astype(categories) if categories else frame


def _read_workbook(path: Path, reading: Reading, every_row: bool) -> Iterator[pd.DataFrame]:
    """One batch of text cells: the sheet that `reading` names, or the only one that has cells."""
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
    yield layout.table(cells, layout.padding_columns(cells))
