"""Where the table is in a grid of cells, for text files and workbooks alike."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amber_lib.errors import AmberError, UnusableData

HEAD_ROWS = 200
TOTAL = r"(?i)\s*(grand )?(totals?|sum|summe)\s*:?\s*"


@dataclass(frozen=True)
class Layout:
    """The data starts at row `start` and has `width` cells a row. `header` is empty if there is none.

    With `every_row`, a row of gaps and a last row that starts with Total are data, as they must be for scoring.
    """

    start: int
    width: int
    header: list[str]
    every_row: bool = False

    @classmethod
    def find(cls, head: list[list[str]], no_header: bool, every_row: bool = False) -> "Layout":
        """`head` holds the first rows. A title has fewer cells, or far fewer filled ones, than the table below it."""
        filled = [sum(bool(cell.strip()) for cell in row) for row in head]
        widths = Counter(len(row) for row, n in zip(head, filled, strict=True) if n)
        if not widths:
            raise UnusableData("it is empty")
        width = max(widths, key=lambda width: (widths[width] * width, width))
        fullest = max(n for row, n in zip(head, filled, strict=True) if len(row) == width)
        least = min(2, fullest) if no_header else fullest // 2 + 1
        top = next(i for i, n in enumerate(filled) if n >= least)
        if no_header:
            first_full = next(i for i, row in enumerate(head) if len(row) == width)
            return cls(first_full if every_row else top, width, [], every_row)
        top = _below_title(head, filled, top, fullest)
        header = [" ".join(cell.split()) for cell in head[top]]
        while len(header) > width and not header[-1]:
            header.pop()
        if len(header) == width - 1 and all(row[-1].strip() for row in head[top + 1 :] if len(row) == width):
            header = ["", *header]  # R writes no name for its row names
        if len(header) > width or len(header) < min(fullest, width - 1):
            raise AmberError(f"its header has {len(header)} names, and its rows have {width} cells")
        return cls(top + 1, width, header + [""] * (width - len(header)), every_row)

    def padding(self, first: pd.DataFrame) -> list[int]:
        """The nameless, empty columns, such as a separator at the end of each line makes."""
        nameless = [j for j, name in enumerate(self.header) if not name] if self.header else [self.width - 1]
        return [j for j in nameless if _is_blank(first.iloc[:, j]).all()]

    def table(self, cells: pd.DataFrame, padding: list[int]) -> pd.DataFrame:
        """Name the columns, and drop the rows that are blank, repeat the header or sum up the others."""
        cells = cells.reset_index(drop=True)
        blank = cells.index[:0] if self.every_row else cells.index
        repeated = cells.index if self.header else cells.index[:0]
        for j, name in enumerate(self.header or [""] * self.width):
            if not len(blank) + len(repeated):
                break
            column = cells.iloc[:, j]
            blank = blank[_is_blank(column[blank])]
            repeated = repeated[column[repeated].fillna("").str.strip() == name]
        names = [name or f"c{j + 1}" for j, name in enumerate(self.header or [""] * self.width)]
        if len(blank) + len(repeated):
            cells = cells.drop(blank.union(repeated)).reset_index(drop=True)
        if not self.every_row and _ends_in_totals(cells):
            cells = cells[:-1]
        cells = cells.set_axis(names, axis=1)
        return cells.iloc[:, [j for j in range(self.width) if j not in padding]] if padding else cells


def _ends_in_totals(cells: pd.DataFrame) -> bool:
    return len(cells) > 10 and np.flatnonzero(cells.iloc[:, 0].str.fullmatch(TOTAL)).tolist() == [len(cells) - 1]


def _is_blank(column: pd.Series) -> pd.Series:
    return column.fillna("").str.strip() == ""


def _below_title(head: list[list[str]], filled: list[int], top: int, fullest: int) -> int:
    """Above a narrow table a title can be nearly as full, but then comes a full row of words, and rows with numbers."""
    rows = [i for i in range(top, len(head)) if filled[i]]
    full = next((at for at, i in enumerate(rows) if filled[i] >= fullest and not head[i][0].startswith("#")), 0)
    has_number = [any(re.fullmatch(r"\s*[+-]?[\d.,]+\s*", cell) for cell in head[i]) for i in rows[full : full + 10]]
    return rows[full] if full < 5 and len(has_number) > 1 and not has_number[0] and all(has_number[1:]) else top
