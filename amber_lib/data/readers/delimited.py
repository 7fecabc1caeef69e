"""CSV, TSV and other delimited text, in any dialect and encoding. Every cell is read as text."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from amber_lib.data.readers.layout import HEAD_ROWS, Layout
from amber_lib.data.readers.limits import check_size
from amber_lib.errors import AmberError, UnusableData
from amber_lib.settings import Reading

# Only these are detected: a few accented letters are too little to choose among all the code pages.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
SNIFF_CHARACTERS = 20_000
# Each block costs time for every column, so a block holds this many rows, within the bounds on its bytes.
BLOCK_ROWS, MIN_BLOCK_BYTES, MAX_BLOCK_BYTES = 2000, 2**22, 2**27


def read_delimited(path: Path, reading: Reading, every_row: bool = False) -> Iterator[pd.DataFrame]:
    """Batches of rows from a text table, which may be gzipped. For `every_row`, see `Layout`."""
    encoding = reading.encoding or _detect_encoding(path)
    lines = _first_lines(path, encoding)
    separator = _detect_separator(lines)
    layout, lines_before_data = _find_layout(lines, separator, reading.no_header, every_row)
    options = pyarrow.csv.ReadOptions(
        encoding=encoding,
        skip_rows=lines_before_data,
        column_names=[str(j) for j in range(layout.width)],
        block_size=min(MAX_BLOCK_BYTES, max(MIN_BLOCK_BYTES, BLOCK_ROWS * max(map(len, lines)))),
        use_threads=False,
    )
    # In a table of one column, an empty line is a missing value.
    keep_empty_lines = every_row and layout.width == 1
    padding = cells = None
    for cells in _read_cells(path, options, separator, keep_empty_lines):
        if padding is None:
            padding = layout.padding_columns(cells)
        yield layout.table(cells, padding)
    if cells is not None:
        _check_last_cell(path, cells.iloc[:, -1])


def _first_lines(path: Path, encoding: str) -> list[str]:
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding in ("utf_8", "utf-8") else encoding) as text:
        lines = list(islice(text, HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise AmberError("it holds NUL characters, so it is not a text table. Parquet files must end in .parquet")
    return lines


def _find_layout(lines: list[str], separator: str, no_header: bool, every_row: bool) -> tuple[Layout, int]:
    """The layout, and the number of lines before the data. A row with a quoted line break has several lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_before_row = [], [0]
    for row in reader:
        rows.append(row)
        lines_before_row.append(reader.line_num)
    check_size(0, max(map(len, rows), default=0))
    layout = Layout.find(rows, no_header, every_row)
    return layout, lines_before_row[layout.start]


def _read_cells(
    path: Path, options: pyarrow.csv.ReadOptions, separator: str, keep_empty_lines: bool
) -> Iterator[pd.DataFrame]:
    """Batches of text cells. A row with too few or too many cells is refused, unless it is blank."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=not keep_empty_lines,
        invalid_row_handler=on_ragged,
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(options.column_names, pa.large_string()), null_values=[""], strings_can_be_null=True
    )
    try:
        for batch in pyarrow.csv.open_csv(path, options, parsing, as_text):
            yield batch.to_pandas()
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise UnusableData(
            f"row {row.number} has {row.actual_columns} cells where the others have {row.expected_columns} "
            f"({row.text[:40]!r}). The file is cut off, or that row needs mending or removing"
        ) from error


def _check_last_cell(path: Path, last_column: pd.Series) -> None:
    """Refuse a file that was cut off within its last cell, and so still has all its cells.

    Such a file has no final line break, and its last cell is a new value that is the start of a common one.
    """
    counts, last = last_column.value_counts(dropna=False), last_column.fillna("").iloc[-1]
    has_few_values = len(counts) * 10 <= len(last_column)
    if path.suffix == ".gz" or not has_few_values or (last_column.fillna("") == last).sum() > 1:
        return
    with path.open("rb") as file:
        file.seek(-2, io.SEEK_END)
        ends_a_line = bool(set(file.read()) & set(b"\r\n"))
    if not ends_a_line and any(value.startswith(last) for value in counts.index[counts > 1].dropna()):
        raise UnusableData(f"it ends in {last!r}, so it seems to be cut off. If it is whole, end it with a line break")


def _detect_encoding(path: Path) -> str:
    """The text encoding, judged on the first megabyte of the file that is not plain ASCII, however late it comes."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        sample = b""
        while sample.isascii() and b"\0" not in sample and (block := stream.read(2**20)):
            # Reading on to the line's end keeps a UTF-8 character whole, but would cut a UTF-16 one in two.
            sample = block if b"\0" in block else block + stream.readline()
    match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise AmberError("it is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its --encoding")
    return match.encoding


def _detect_separator(lines: list[str]) -> str:
    """The separator, judged on the last of `lines`, since the first may be a title. The default is a comma."""
    sample, size = [], 0
    for line in reversed(lines):
        if size > SNIFF_CHARACTERS:
            break
        sample.append(line)
        size += len(line)
    dialect = clevercsv.Detector().detect("".join(reversed(sample)), delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","
