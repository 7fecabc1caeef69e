"""The files behind a path, as batches of rows."""

import csv
import glob
import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import python_calamine

from amber_lib.data.cells import cell_text
from amber_lib.data.delimited import read_delimited
from amber_lib.data.layout import HEAD_ROWS, Layout
from amber_lib.data.table import check_unique
from amber_lib.errors import AmberError, did_you_mean, listed
from amber_lib.settings import Reading

PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
BATCH_CELLS = 16_000_000


def find_files(data: str) -> list[Path]:
    """A file, the Parquet files under a folder, or the matches of a glob."""
    path = Path(data).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        # Writers keep their bookkeeping and unfinished parts under names that start with _ or a dot.
        visible = (file for file in path.rglob("*") if not any(p[0] in "._" for p in file.relative_to(path).parts))
        files = sorted(file for file in visible if file.is_file() and file.suffix.lower() in PARQUET)
        if not files:
            raise AmberError(f"The folder {data} holds no Parquet file. Give a file, or a glob such as '{data}/*.csv'.")
        return files
    files = sorted(file for name in glob.glob(str(path), recursive=True) if (file := Path(name)).is_file())
    if not files:
        raise AmberError(f"There is no file {data}. Check the path.")
    return files


def fingerprint(data: str) -> str:
    """A SHA-256 hash of the files' content and partition values."""
    digest, files = hashlib.sha256(), find_files(data)
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
        digest.update("/".join(part for part in path.parent.parts if "=" in part and len(files) > 1).encode())
    return digest.hexdigest()


def read_table(data: str, reading: Reading) -> pd.DataFrame:
    return pd.concat(read_batches(data, reading), ignore_index=True)


def read_batches(data: str, reading: Reading) -> Iterator[pd.DataFrame]:
    """At least one batch, and all with the same columns."""
    names: list[str] | None = None
    for path, batch in _batches(data, reading):
        if names is None:
            names = list(batch.columns)
            try:
                check_unique(names)
            except AmberError as error:
                raise AmberError(f"{error} If the first row is data, add --no-header.") from None
        if list(batch.columns) != names:
            if odd := sorted(set(names) ^ set(batch.columns)):
                raise AmberError(f"{path} differs from the files before it in the columns {listed(odd)}.")
            batch = batch[names]
        yield batch
    if names is None:
        raise AmberError(f"{data} has no rows.")


def _batches(data: str, reading: Reading) -> Iterator[tuple[Path, pd.DataFrame]]:
    files = find_files(data)
    for path in files:
        try:
            if path.suffix.lower() in PARQUET:
                batches = _read_parquet(path, Path(data) if Path(data).is_dir() else None)
            elif path.suffix.lower() in WORKBOOKS:
                batches = _read_workbook(path, reading)
            else:
                batches = read_delimited(path, reading)
            yield from ((path, batch) for batch in batches if len(batch))
        except UnicodeError as error:
            raise AmberError(f"Cannot read {path}: {error}. Name its --encoding.") from error
        except AmberError as error:
            raise AmberError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
        except (OSError, csv.Error, pa.ArrowException, python_calamine.CalamineError) as error:
            raise AmberError(f"Cannot read {path}, which may be cut off or of another format: {error}") from error


def _read_parquet(path: Path, root: Path | None) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        schema = file.schema_arrow
        check_unique(schema.names)
        # A folder such as year=2024 holds a column's value, and pandas saves a nameless index as a column.
        folders: Sequence[str] = path.parent.relative_to(root).parts if root else ()
        partition = {name: unquote(value) for name, is_pair, value in (f.partition("=") for f in folders) if is_pair}
        columns = [name for name in schema.names if not name.startswith("__index_level_")]
        for batch in file.iter_batches(
            int(np.clip(BATCH_CELLS // max(len(columns), 1), 2000, 250_000)), columns=columns
        ):
            frame = batch.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_nullable(batch))
            yield frame.assign(**partition) if partition else frame


def _nullable(batch: pa.RecordBatch) -> Callable[[pa.DataType], pd.ArrowDtype | None]:
    """Integers with gaps would become floats, which lose the last digits of a long identifier."""
    gapped = {column.type for column in batch.columns if column.null_count and pa.types.is_integer(column.type)}
    return lambda kind: pd.ArrowDtype(kind) if kind in gapped else None


def _read_workbook(path: Path, reading: Reading) -> Iterator[pd.DataFrame]:
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: sheet
            for name in book.sheet_names
            if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height
        }
        if reading.sheet is None and len(sheets) != 1:
            raise AmberError(
                f"it has the sheets {listed(list(sheets))}. Name one with --sheet" if sheets else "it is empty"
            )
        name = reading.sheet or next(iter(sheets))
        if name not in sheets:
            raise AmberError(f"it has no sheet {name!r} with cells. {did_you_mean(name, sheets)}")
        rows = [[cell_text(cell) for cell in row] for row in sheets[name].to_python()]
    layout = Layout.find(rows[:HEAD_ROWS], reading.no_header)
    cells = pd.DataFrame(rows[layout.start :], columns=range(layout.width), dtype="str").replace("", None)
    yield layout.table(cells, layout.padding(cells))
