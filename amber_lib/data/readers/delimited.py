"""CSV and its kin, in any dialect and encoding. Every cell is read as text."""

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

# Among all code pages, a few accented letters are too little to go by.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
SNIFF_CHARACTERS = 20_000


def read_delimited(path: Path, reading: Reading, every_row: bool = False) -> Iterator[pd.DataFrame]:
    encoding = reading.encoding or _encoding(path)
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding in ("utf_8", "utf-8") else encoding) as text:
        lines = list(islice(text, HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise AmberError("it holds NUL characters, so it is not a text table. Parquet files must end in .parquet")
    separator = _separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head = [(row, reader.line_num) for row in reader]
    check_size(0, max((len(row) for row, _ in head), default=0))
    layout = Layout.find([row for row, _ in head], reading.no_header, every_row)

    names = [str(j) for j in range(layout.width)]
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    padding = cells = None
    try:
        batches = pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(
                encoding=encoding,
                skip_rows=head[layout.start - 1][1] if layout.start else 0,
                column_names=names,
                # Each batch costs time for every column, so a wide table gets larger ones.
                block_size=min(2**27, max(2**22, 2000 * max(map(len, lines)))),
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not (every_row and layout.width == 1),  # in one column, an empty line is a gap
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )
        for batch in batches:
            cells = batch.to_pandas()
            padding = layout.padding(cells) if padding is None else padding
            yield layout.table(cells, padding)
        if cells is not None:
            _check_last_cell(path, cells.iloc[:, -1])
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise UnusableData(
            f"row {row.number} has {row.actual_columns} cells where the others have {row.expected_columns} "
            f"({row.text[:40]!r}). The file is cut off, or that row needs mending or removing"
        ) from error


def _check_last_cell(path: Path, column: pd.Series) -> None:
    """A file cut off within its last cell still has all its cells, but ends on the mere start of a common value."""
    counts, last = column.value_counts(dropna=False), column.fillna("").iloc[-1]
    if path.suffix == ".gz" or len(counts) * 10 > len(column) or (column.fillna("") == last).sum() > 1:
        return
    with path.open("rb") as file:
        file.seek(-2, io.SEEK_END)
        ends_a_line = bool(set(file.read()) & set(b"\r\n"))
    if not ends_a_line and any(value.startswith(last) for value in counts.index[counts > 1].dropna()):
        raise UnusableData(f"it ends in {last!r}, so it seems to be cut off. If it is whole, end it with a line break")


def _encoding(path: Path) -> str:
    """Judged on the first stretch of the file that is not plain ASCII, however late it comes."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        stretch = b""
        while stretch.isascii() and b"\0" not in stretch and (more := stream.read(2**20)):
            stretch = more if b"\0" in more else more + stream.readline()
    match = charset_normalizer.from_bytes(stretch, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise AmberError("it is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its --encoding")
    return match.encoding


def _separator(lines: list[str]) -> str:
    sample, size = [], 0
    for line in reversed(lines):  # the last lines are rows, where the first may be a title
        if size > SNIFF_CHARACTERS:
            break
        sample.append(line)
        size += len(line)
    dialect = clevercsv.Detector().detect("".join(reversed(sample)), delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","
