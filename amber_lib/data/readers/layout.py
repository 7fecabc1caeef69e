"""Finds the header and the data in a grid of cells, for text files and workbooks alike."""

import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from amber_lib.data.columns.cells import MISSING
from amber_lib.errors import AmberError, UnusableData

HEAD_ROWS = 200  # the first rows, by which the layout is judged
MAX_TITLE_ROWS = 4  # above a narrow table
MAX_FOOTER_ROWS = 50
MIN_ROWS_WITH_TOTAL = 11
TOTAL = r"(?i)\s*(grand )?(totals?|sum|summe)\s*:?\s*"


@dataclass(frozen=True)
class Layout:
    """Where a table lies in a grid of cells.

    Attributes:
        start: The number of the first row of data.
        width: The number of cells in a row.
        header: A name for each cell, which may be blank. The list is empty if there is no header.
        every_row: Whether blank rows, a last row of totals and a footer of full width are data, as for scoring.
        first_shapes: The shapes of the first cells of the first rows; see `_shape`.
    """

    start: int
    width: int
    header: list[str]
    every_row: bool
    first_shapes: frozenset[str]

    @classmethod
    def find(cls, head: list[list[str]], no_header: bool, every_row: bool = False) -> Layout:
        """The layout of a grid whose first rows are `head`. Rows with far fewer filled cells at the top are a title."""
        n_filled = [sum(bool(cell.strip()) for cell in row) for row in head]
        rows_of_width = Counter(len(row) for row, n in zip(head, n_filled, strict=True) if n)
        if not rows_of_width:
            raise UnusableData("it is empty")
        # The width that accounts for most cells.
        width = max(rows_of_width, key=lambda width: (rows_of_width[width] * width, width))
        most_filled = max(n for row, n in zip(head, n_filled, strict=True) if len(row) == width)
        least_filled = min(2, most_filled) if no_header else most_filled // 2 + 1
        top = next(i for i, n in enumerate(n_filled) if n >= least_filled)
        if no_header:
            first_of_width = next(i for i, row in enumerate(head) if len(row) == width)
            start, header = first_of_width if every_row else top, []
        else:
            start = _header_row(head, n_filled, top, most_filled) + 1
            header = _header_names(head[start - 1], head[start:], width, most_filled)
        data = (row for row, n in zip(head[start:], n_filled[start:], strict=True) if len(row) == width and n > 1)
        shapes = frozenset(_shape(row[0]) for row in data if not row[0].endswith(":"))
        return cls(start, width, header, every_row, shapes)

    def is_note(self, first_cell: str) -> bool:
        """Whether a row's first cell is words or a rule, of a shape with which no first cell of the data starts."""
        if first_cell.strip() in MISSING or not re.search(r"[^\W\d]{2}|^\s*#|[-=*_]{3}", first_cell):
            return False
        return not any(shape.startswith(_shape(first_cell)) for shape in self.first_shapes)

    def padding_columns(self, first_batch: pd.DataFrame) -> list[int]:
        """The positions of the nameless, empty columns, such as a separator at the end of each line makes."""
        nameless = [j for j, name in enumerate(self.header) if not name] if self.header else [self.width - 1]
        return [j for j in nameless if _is_blank(first_batch.iloc[:, j]).all()]

    def table(self, cells: pd.DataFrame, padding: list[int]) -> pd.DataFrame:
        """A batch of cells with named columns, less the `padding` ones and the rows that are not data."""
        header = self.header or [""] * self.width
        cells = cells.reset_index(drop=True)
        not_data = cells.index[:0]
        if not self.every_row:
            not_data = not_data.union(_rows_equal_to(cells, [""] * self.width))
        if self.header:
            not_data = not_data.union(_rows_equal_to(cells, self.header))
        if len(not_data):
            cells = cells.drop(not_data).reset_index(drop=True)
        if not self.every_row and self.first_shapes:
            cells = cells[: len(cells) - self._footer_rows(cells)]
        if not self.every_row and _ends_in_totals(cells):
            cells = cells[:-1]
        cells = cells.set_axis([name or f"c{j + 1}" for j, name in enumerate(header)], axis=1)
        return cells.iloc[:, [j for j in range(self.width) if j not in padding]] if padding else cells

    def _footer_rows(self, cells: pd.DataFrame) -> int:
        """How many last rows are a footer that a spreadsheet padded: a note, and then rows with a first cell alone."""
        n_rows = 0
        for n in range(1, min(MAX_FOOTER_ROWS, len(cells)) + 1):
            row = cells.iloc[-n]
            # Split at its spaces, `Source: a survey` may fill a row by chance.
            if not _is_blank(row.iloc[1:]).all() and not str(row.iloc[0]).endswith(":"):
                break
            if self.is_note(str(row.iloc[0])):
                n_rows = n
        return n_rows


def _shape(cell: str) -> str:
    """The cell with `a` for each run of letters and `9` for each run of digits: `a-9` for `CUST-0012`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell.strip()))


def _rows_equal_to(cells: pd.DataFrame, texts: list[str]) -> pd.Index:
    """The rows whose trimmed cells are `texts`. The first few columns usually rule out all of them."""
    rows = cells.index
    for j, text in enumerate(texts):
        if rows.empty:
            break
        rows = rows[cells.iloc[:, j][rows].fillna("").str.strip() == text]
    return rows


def _ends_in_totals(cells: pd.DataFrame) -> bool:
    """Whether the last row, and no other, starts with a word such as Total."""
    if len(cells) < MIN_ROWS_WITH_TOTAL:
        return False
    first_cells = cells.iloc[:, 0]
    return bool(first_cells[-1:].str.fullmatch(TOTAL).all() and first_cells.str.fullmatch(TOTAL).sum() == 1)


def _is_blank(column: pd.Series) -> pd.Series:
    return column.fillna("").str.strip() == ""


def _header_row(head: list[list[str]], n_filled: list[int], top: int, most_filled: int) -> int:
    """The number of the header row: `top`, unless that is a title which is nearly as wide as a narrow table.

    It is one if a full row of words follows soon, and then rows that each hold a number.
    """
    rows = [i for i in range(top, len(head)) if n_filled[i]]
    is_full = (n_filled[i] >= most_filled and not head[i][0].startswith("#") for i in rows)
    title_rows = next((n for n, full in enumerate(is_full) if full), 0)
    candidate, *below = rows[title_rows : title_rows + 10]
    words_above_numbers = below and not _has_number(head[candidate]) and all(_has_number(head[i]) for i in below)
    return candidate if title_rows <= MAX_TITLE_ROWS and words_above_numbers else top


def _has_number(row: list[str]) -> bool:
    return any(re.fullmatch(r"\s*[+-]?[\d.,]+\s*", cell) for cell in row)


def _header_names(row: list[str], below: list[list[str]], width: int, most_filled: int) -> list[str]:
    """`width` names, some perhaps blank, from the header `row`. `below` are the first rows of data."""
    names = [" ".join(cell.split()) for cell in row]
    if names[0] == "#" and len(names) == width + 1 and names[-1]:
        del names[0]  # NumPy writes its header as a comment
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1 and all(cells[-1].strip() for cells in below if len(cells) == width):
        names = ["", *names]  # R writes no name for its row names
    if len(names) > width or len(names) < min(most_filled, width - 1):
        raise AmberError(f"its header has {len(names)} names, and its rows have {width} cells")
    return names + [""] * (width - len(names))
