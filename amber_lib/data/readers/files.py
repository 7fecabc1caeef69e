"""Reads a table's files, in any format, as batches of rows. A new format is an entry in `formats`, and a reader."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import python_calamine

from amber_lib.data.columns.table import check_unique
from amber_lib.data.readers import arrays, columnar, datasets, packed
from amber_lib.data.readers.delimited import read_delimited
from amber_lib.data.readers.formats import HEAD_BYTES, TEXT, format_of
from amber_lib.data.readers.limits import check_size
from amber_lib.data.readers.records import read_json
from amber_lib.data.readers.sources import find_files
from amber_lib.data.readers.spill import Frame, concatenate
from amber_lib.data.readers.text_files import detect_encoding
from amber_lib.data.readers.workbooks import read_workbook
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.settings import Reading

# What the libraries raise for a damaged file.
DAMAGE = (
    OSError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
    python_calamine.CalamineError,
)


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
            for batch in _read_file(path, reading, every_row):
                if len(batch):
                    partition = {name: value for name, value in file.partition.items() if name not in batch.columns}
                    yield file.address, batch.assign(**partition) if partition else batch


def _read_file(path: Path, reading: Reading, every_row: bool) -> Iterator[pd.DataFrame]:
    """The batches of one local file, from the reader of its format."""
    found = _format(path)
    if found in packed.FORMATS:
        with packed.unpacked(path, found) as inner:
            yield from _read_file(inner, reading, every_row)
        return
    if reading.snr is not None and found != "pickle":
        raise AmberError("--snr picks signals from RadioML's pickle, which this is not")
    readers: dict[str, Callable[[], Iterator[pd.DataFrame]]] = {
        TEXT: lambda: read_delimited(path, reading, every_row),
        "Parquet": lambda: columnar.read_parquet(path),
        "Feather": lambda: columnar.read_feather(path),
        "ORC": lambda: columnar.read_orc(path),
        "workbook": lambda: read_workbook(path, reading, every_row),
        "NumPy": lambda: arrays.read_numpy(path),
        "pickle": lambda: arrays.read_radioml(path, reading.snr),
        "JSON": lambda: read_json(path, reading.encoding or detect_encoding(path)),
        "ARFF": lambda: datasets.read_arff(path, reading.encoding or detect_encoding(path)),
        "LIBSVM": lambda: datasets.read_libsvm(path),
        "Stata": lambda: datasets.read_stata(path),
        "SAS": lambda: datasets.read_sas(path, reading.encoding),
        "SAS transport": lambda: datasets.read_sas_transport(path, reading.encoding),
    }
    yield from readers[found]()


def _format(path: Path) -> str:
    """The file's format. Compressed text that Arrow can stream counts as text, and so needs no unpacked copy."""
    if path.suffix in packed.STREAMED:
        with pa.input_stream(path) as stream:
            if format_of(path.stem, stream.read(HEAD_BYTES)) == TEXT:
                return TEXT
    with path.open("rb") as file:
        return format_of(path.name, file.read(HEAD_BYTES))


@contextmanager
def _explaining_errors(path: str) -> Iterator[None]:
    """Turn a reader's error into "Cannot read PATH: ...". The readers word their own messages to follow that."""
    try:
        yield
    except UnicodeError as error:
        raise AmberError(f"Cannot read {path}: {error}. Name its --encoding.") from error
    except AmberError as error:
        raise type(error)(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
    except DAMAGE as error:
        # An error number means a fault of the disk, which is no reason to refuse the data.
        kind = AmberError if getattr(error, "errno", None) else UnusableData
        raise kind(f"Cannot read {path}, which may be cut off or of another format: {error}") from error
