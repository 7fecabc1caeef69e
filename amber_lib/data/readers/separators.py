"""Finds what separates the cells of a text table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import clevercsv

SEPARATORS = [",", ";", "\t", "|"]
ALIGNED = "  "  # stands for any run of spaces and tabs
WITHIN_CELLS = r'"[^"]*"|(?<=\d),(?=\d)'  # quoted text and decimal commas
SNIFF_CHARACTERS = 20_000


def detect_separator(lines: list[str], named_csv: bool) -> str:
    """One of `SEPARATORS`, a space, or `ALIGNED`, from a file's first lines. The default is a comma.

    Spaces also occur within cells. So they win only if they give more lines of one width than the likeliest mark, and
    that mark either splits few lines or is a decimal comma.
    """
    separator = _likeliest_mark(lines)
    lines = [line for line in lines if line.strip()]
    if not all(" " in line or "\t" in line for line in lines if len(line) > csv.field_size_limit()):
        return separator  # split at spaces, such a line would be one cell that is too long
    marked = _lines_of_one_width(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    aligned_rows = list(split_aligned(lines))
    aligned = _lines_of_one_width(aligned_rows)
    single = _lines_of_one_width(csv.reader(lines, delimiter=" "))
    if separator == "\t" and aligned == len(lines) and all(ALIGNED in line for line in lines):
        return ALIGNED  # columns lined up with spaces, and a tab here and there
    if max(aligned, single) <= max(marked, len(lines) / 2):
        return separator
    if marked and any(separator in re.sub(WITHIN_CELLS, "", line) for line in lines):
        return separator
    if named_csv and not marked and len(aligned_rows[0]) < 3:
        return separator  # one column, of names or of dates with times
    # Two spaces in a row are an empty cell, as pandas writes one, unless they line the columns up.
    has_runs = any(ALIGNED in line or "\t" in line or line.startswith(" ") for line in lines)
    return ALIGNED if has_runs and aligned >= single else " "


def split_aligned(lines: Iterable[str]) -> Iterator[list[str]]:
    """The cells of each line, between runs of spaces and tabs. A cell with spaces is in double quotes."""
    return csv.reader((line.replace("\t", " ").strip() for line in lines), delimiter=" ", skipinitialspace=True)


def _likeliest_mark(lines: list[str]) -> str:
    """One of `SEPARATORS`, judged on the last of `lines`, since the first may be a title."""
    sample, size = [], 0
    for line in reversed(lines):
        if size > SNIFF_CHARACTERS:
            break
        sample.append(line)
        size += len(line)
    dialect = clevercsv.Detector().detect("".join(reversed(sample)), delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _lines_of_one_width(rows: Iterable[list[str]]) -> int:
    """How many rows have the commonest number of cells. None count if that number is 1."""
    widths = Counter(map(len, rows)).most_common(1)
    return widths[0][1] if widths and widths[0][0] > 1 else 0
