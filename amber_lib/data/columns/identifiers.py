"""Finds the columns that identify rows. A sample of the rows rules out nearly all, and the rest are read in full."""

import re

import numpy as np
from scipy import stats

from amber_lib.data.columns.table import Table

MIN_ROWS = 20  # in fewer rows, an honest column looks like one by chance
SAMPLE_ROWS = 128
UNIQUE_SHARE, UNIQUE_SHARE_OF_SAMPLE = 0.95, 0.7  # below 1, since an export may repeat some rows
ROW_NUMBER_SPAN = 1.25  # row numbers span less than this many times the number of rows
ID_WORD = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[Dd]$|^(?i:id)[\W_]|^Unnamed: \d+$")
ID_NAME = re.compile(ID_WORD.pattern + r"|(?i:(^|[\W_])(key|index|row|no|nr))$")  # these may also name a quantity
RELATED_P_VALUE, RANK_BINS = 1e-4, 5

UNIQUE_TEXT = "identifier: text that is unique per row"
ROW_NUMBER = "identifier: a row number"


def identifiers(table: Table) -> dict[str, str]:
    """The columns that look like identifiers, each with the reason.

    Those are text that is unique per row, and unique whole numbers that are nearly consecutive or named like an ID.
    """
    if len(table) < MIN_ROWS:
        return {}
    found = {}
    for j in _possible_identifiers(table):
        column, values = table.columns[j], table.column(j)
        values = values[np.isfinite(values)]
        if len(values) < MIN_ROWS or len(np.unique(values)) < UNIQUE_SHARE * len(values):
            continue
        if column.is_category:
            found[column.name] = UNIQUE_TEXT
            continue
        whole_and_filled = (values % 1 == 0).all() and len(values) >= UNIQUE_SHARE * len(table)
        if whole_and_filled and _may_number_rows(column.name, np.ptp(values), len(table)):
            found[column.name] = ROW_NUMBER
    return found


def is_measurement(table: Table, name: str, rows: np.ndarray, y: np.ndarray) -> bool:
    """Whether one of the `identifiers`, such as `house_price_index`, is one by nothing but a word in its name.

    Its numbers are then scattered, not in the file's order, and related to `y`, which is the target of `rows`.
    """
    values = table.column(table.position[name])[rows]
    values, y = values[np.isfinite(values)], y[np.isfinite(values)]
    if table.columns[table.position[name]].is_category or ID_WORD.search(name) or len(values) < MIN_ROWS:
        return False
    if is_consecutive(np.ptp(values), len(table)) or abs(np.sign(np.diff(values)).mean()) > UNIQUE_SHARE:
        return False
    counts = stats.contingency.crosstab(_rank_bins(values), _rank_bins(y) if y.dtype.kind == "f" else y).count
    return bool(stats.chi2_contingency(counts).pvalue < RELATED_P_VALUE)


def is_consecutive(span: float, n_values: int) -> bool:
    """Whether so many distinct whole numbers with this span leave few gaps."""
    return bool(span < ROW_NUMBER_SPAN * n_values)


def _rank_bins(values: np.ndarray) -> np.ndarray:
    return stats.rankdata(values, "min") * RANK_BINS // (len(values) + 1)


def _possible_identifiers(table: Table) -> list[int]:
    """The columns whose first rows are mostly distinct texts, or mostly distinct whole numbers that may number rows."""
    sample = np.sort(table.take(np.arange(min(len(table), SAMPLE_ROWS)), np.arange(len(table.columns))), axis=0)
    sample[np.isinf(sample)] = np.nan
    mostly_distinct = (np.diff(sample, axis=0) != 0).mean(0) > UNIQUE_SHARE_OF_SAMPLE
    whole = ~(sample % 1 > 0).any(0)
    span = np.fmax.reduce(sample) - np.fmin.reduce(sample)
    possible = []
    for j in np.flatnonzero(mostly_distinct & whole).tolist():
        column = table.columns[j]
        if column.is_category or (column.kind == "number" and _may_number_rows(column.name, span[j], len(table))):
            possible.append(j)
    return possible


def _may_number_rows(name: str, span: float, n_rows: int) -> bool:
    return bool(ID_NAME.search(name)) or is_consecutive(span, n_rows)
