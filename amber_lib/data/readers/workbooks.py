"""Excel and OpenDocument workbooks. Every cell is read as text."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import python_calamine

from amber_lib.data.columns.cells import cell_text
from amber_lib.data.readers.layout import HEAD_ROWS, Layout
from amber_lib.errors import AmberError, did_you_mean, quote_names
from amber_lib.settings import Reading


def read_workbook(path: Path, reading: Reading, every_row: bool) -> Iterator[pd.DataFrame]:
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
