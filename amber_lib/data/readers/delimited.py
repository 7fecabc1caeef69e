"""CSV, TSV and other delimited text, in any dialect and encoding. Every cell is read as text."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from amber_lib.data.readers.layout import HEAD_ROWS, MAX_FOOTER_ROWS, Layout
from amber_lib.data.readers.limits import check_size
from amber_lib.data.readers.packed import STREAMED
from amber_lib.data.readers.separators import ALIGNED, detect_separator, split_aligned
from amber_lib.data.readers.text_files import NOT_TEXT, detect_encoding, open_text
from amber_lib.errors import AmberError, UnusableData
from amber_lib.settings import Reading
from amber_lib.threads import read_ahead

TAIL_BYTES = 2**14
# Each block costs time for every column, so a block holds this many rows, within the bounds on its bytes.
BLOCK_ROWS, MIN_BLOCK_BYTES, MAX_BLOCK_BYTES = 2000, 2**22, 2**27


def read_delimited(path: Path, reading: Reading, every_row: bool = False) -> Iterator[pd.DataFrame]:
    """Batches of rows from a text table, which may be compressed. For `every_row`, see `Layout`."""
    encoding = reading.encoding or detect_encoding(path)
    separator = detect_separator(_first_lines(path, encoding), named_csv=".csv" in path.name.lower())
    if separator != ALIGNED:
        yield from _read_separated(path, encoding, separator, reading, every_row)
        return
    # Arrow takes a separator of one character only.
    with open_text(path, encoding) as text, tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="") as copy:
        csv.writer(copy, delimiter=" ").writerows(split_aligned(text))
        copy.flush()
        yield from _read_separated(Path(copy.name), "utf-8", " ", reading, every_row)


def _read_separated(
    path: Path, encoding: str, separator: str, reading: Reading, every_row: bool
) -> Iterator[pd.DataFrame]:
    lines = _first_lines(path, encoding)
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
    tail = _last_text(path, encoding)
    ragged = _RaggedRows(layout, separator, tail)
    padding = cells = None
    for cells in _read_cells(path, options, separator, keep_empty_lines, ragged):
        if padding is None:
            padding = layout.padding_columns(cells)
        yield layout.table(cells, padding)
    if cells is not None and tail and not tail.endswith(("\n", "\r")) and not ragged.footer:
        _check_last_cell(cells.iloc[:, -1])


def _first_lines(path: Path, encoding: str) -> list[str]:
    with open_text(path, encoding) as text:
        lines = list(islice(text, HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise AmberError(NOT_TEXT)
    return lines


def _last_text(path: Path, encoding: str) -> str:
    """The end of the file. It is empty for a compressed one, whose own checks tell whether it is whole."""
    if path.suffix in STREAMED:
        return ""
    with path.open("rb") as file:
        byte_order_mark = file.read(4) if path.stat().st_size > TAIL_BYTES else b""
        file.seek(max(0, file.seek(0, io.SEEK_END) - TAIL_BYTES))
        return (byte_order_mark + file.read()).decode(encoding, errors="ignore")


def _find_layout(lines: list[str], separator: str, no_header: bool, every_row: bool) -> tuple[Layout, int]:
    """The layout, and the number of lines before the data. A row with a quoted line break has several lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, lines_before_row = [], [0]
    for row in reader:
        rows.append(row)
        lines_before_row.append(reader.line_num)
    check_size(0, max(map(len, rows), default=0))
    layout = Layout.find(rows, no_header, every_row)
    return layout, lines_before_row[layout.start]


class _RaggedRows:
    """Tells Arrow what to do with a row of too few or too many cells: skip a blank one or a footer, or else stop."""

    def __init__(self, layout: Layout, separator: str, tail: str) -> None:
        self._layout, self._separator, self._tail = layout, separator, tail
        self.footer: list[pyarrow.csv.InvalidRow] = []
        self.refused: pyarrow.csv.InvalidRow | None = None
        self.blank_above_footer = 0

    def __call__(self, row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(self._separator, "").strip():
            self.blank_above_footer += not self.footer
            return "skip"
        if len(self.footer) < MAX_FOOTER_ROWS and (self.footer or self._starts_a_footer(row)):
            self.footer.append(row)
            return "skip"
        self.refused = self.footer[0] if self.footer else row
        return "error"

    def _starts_a_footer(self, row: pyarrow.csv.InvalidRow) -> bool:
        """Whether the row is prose, and not the start of a row of data. In prose, a space follows a comma."""
        if row.actual_columns > 1 and self._separator != " " and re.search(rf"[{self._separator}](?! )", row.text):
            return False
        stands_apart = re.search(rf"\n[ \r]*\n{re.escape(row.text)}\r?\n", self._tail)
        first_cell = next(csv.reader([row.text], delimiter=self._separator))[0]
        return self._layout.is_note(first_cell) or (row.actual_columns == 1 and bool(stands_apart))


def _read_cells(
    path: Path, options: pyarrow.csv.ReadOptions, separator: str, keep_empty_lines: bool, ragged: _RaggedRows
) -> Iterator[pd.DataFrame]:
    """Batches of text cells. A row with too few or too many cells is refused, unless it is blank or in a footer."""
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=not keep_empty_lines,
        invalid_row_handler=ragged,
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(options.column_names, pa.large_string()), null_values=[""], strings_can_be_null=True
    )
    n_rows = options.skip_rows
    try:
        for batch in read_ahead(pyarrow.csv.open_csv(path, options, parsing, as_text)):
            n_rows += len(batch)
            yield batch.to_pandas()
    except pa.ArrowInvalid as error:
        if ragged.refused is None:
            raise
        raise _refusal(ragged.refused) from error
    # Arrow numbers rows from 1, and counts no empty line below the header.
    if ragged.footer and ragged.footer[0].number <= n_rows + ragged.blank_above_footer:
        raise _refusal(ragged.footer[0])  # data follows it


def _refusal(row: pyarrow.csv.InvalidRow) -> UnusableData:
    return UnusableData(
        f"row {row.number} has {row.actual_columns} cells where the others have {row.expected_columns} "
        f"({row.text[:40]!r}). The file is cut off, or that row needs mending or removing"
    )


def _check_last_cell(last_column: pd.Series) -> None:
    """Refuse a file without a final line break if it was cut off within its last cell, and so has all its cells.

    That cell is then a new value which is the start of a common one.
    """
    counts, last = last_column.value_counts(dropna=False), last_column.fillna("").iloc[-1]
    has_few_values = len(counts) * 10 <= len(last_column)
    is_new = (last_column.fillna("") == last).sum() == 1
    if has_few_values and is_new and any(value.startswith(last) for value in counts.index[counts > 1].dropna()):
        raise UnusableData(f"it ends in {last!r}, so it seems to be cut off. If it is whole, end it with a line break")
