"""Columns that must not be features: identifiers, and copies of the target."""

import re

import numpy as np

from amber_lib.data.columns.table import Table

MIN_ROWS = 20  # in fewer rows, an honest column looks like either by chance
GLANCE = 128  # rows that rule out nearly every column cheaply
UNIQUE_SHARE = 0.95  # an export may repeat some rows
ROW_NUMBER = "identifier: a row number"
TARGET_COPY = "a copy of the target"
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|no|nr))$|[a-z]I[Dd]$|^(?i:id)[\W_]|^Unnamed: \d+$")


def identifiers(table: Table) -> dict[str, str]:
    """Each such column's name, with the reason."""
    if len(table) < MIN_ROWS:
        return {}
    head = np.sort(table.take(np.arange(min(len(table), GLANCE)), np.arange(len(table.columns))), axis=0)
    head[np.isinf(head)] = np.nan
    varied = (np.diff(head, axis=0) != 0).mean(0) > 0.7
    whole = ~(head % 1 > 0).any(0)
    n, found = len(table), {}
    span = np.fmax.reduce(head) - np.fmin.reduce(head)
    for j in np.flatnonzero(varied & whole).tolist():
        column = table.columns[j]
        named = bool(ID_NAME.search(column.name))
        if column.kind == "date" or (column.kind == "number" and not named and not span[j] < 1.25 * n):
            continue
        values = table.column(j)
        values = values[np.isfinite(values)]
        if len(values) < MIN_ROWS or len(np.unique(values)) < UNIQUE_SHARE * len(values):
            continue
        if column.kind != "number":
            found[column.name] = "identifier: text that is unique per row"
        elif len(values) >= UNIQUE_SHARE * n and (values % 1 == 0).all() and (named or np.ptp(values) < 1.25 * n):
            found[column.name] = ROW_NUMBER
    return found


def target_copies(table: Table, rows: np.ndarray, y: np.ndarray, classification: bool) -> dict[str, str]:
    """Each such column's name, with the reason. `y` is the target of `rows`."""
    if len(rows) < MIN_ROWS:
        return {}
    by_target = np.argsort(y, kind="stable")
    rows, y = rows[by_target], y[by_target]
    glance = np.linspace(0, len(rows) - 1, min(len(rows), GLANCE)).astype(int)
    sample = table.take(rows[glance], np.arange(len(table.columns))).astype(np.float64)
    steps, same = np.diff(np.where(np.isinf(sample), np.nan, sample), axis=0), np.diff(y[glance]) == 0
    if classification:
        suspects = ~(np.abs(steps[same]) > 0).any(0) & (steps[~same] != 0).all(0)
    else:
        moves = np.nansum(np.abs(steps), 0)
        suspects = (moves > 0) & (np.abs(np.nansum(steps, 0)) >= 0.5 * moves)
    found = {}
    for j in np.flatnonzero(suspects).tolist():
        x = table.column(j)[rows]
        known = np.isfinite(x)
        is_copy = _recoded if classification or table.columns[j].kind != "number" else _in_other_units
        if known.mean() > 0.5 and is_copy(x[known], y[known]):
            found[table.columns[j].name] = TARGET_COPY
    return found


def _recoded(x: np.ndarray, y: np.ndarray) -> bool:
    return 1 < len(np.unique(x)) == len(np.unique(y)) == len(np.unique(x + 1j * y))


def _in_other_units(x: np.ndarray, y: np.ndarray) -> bool:
    """A line through x gives y to within rounding, or, as with a logarithm, both put the rows in one order."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    slope = (x * y).mean()
    if np.array_equal(np.sign(np.diff(x) * slope), np.sign(np.diff(y))):
        return True
    rounding = sum(np.diff(np.unique(values)).min() for values in (x, y))
    return bool(slope**2 > 0.99 and np.abs(y - slope * x).max() <= 0.6 * rounding + 1e-6)
