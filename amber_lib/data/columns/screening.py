"""Finds columns that must not be features: identifiers, and copies of the target.

Each search first rules out nearly all columns on a small sample of rows, and then reads the rest in full.
"""

import re

import numpy as np

from amber_lib.data.columns.roles import TEST, LabelledRows
from amber_lib.data.columns.table import Table
from amber_lib.data.rows import evenly_spaced

MIN_ROWS = 20  # in fewer rows, an honest column looks like either by chance
SAMPLE_ROWS = 128
UNIQUE_SHARE, UNIQUE_SHARE_OF_SAMPLE = 0.95, 0.7  # below 1, since an export may repeat some rows
ROW_NUMBER_SPAN = 1.25  # row numbers span less than this many times the number of rows
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|no|nr))$|[a-z]I[Dd]$|^(?i:id)[\W_]|^Unnamed: \d+$")

UNIQUE_TEXT = "identifier: text that is unique per row"
ROW_NUMBER = "identifier: a row number"
TARGET_COPY = "a copy of the target"


def screen(table: Table, labelled: LabelledRows) -> dict[str, str]:
    """The identifiers and the copies of the target, each with the reason. Labels of given test rows are not read."""
    rows, y = labelled.index, labelled.y
    if labelled.split is not None:
        rows, y = rows[labelled.split != TEST], y[labelled.split != TEST]
    return identifiers(table) | target_copies(table, rows, y, labelled.target.is_classification)


def identifiers(table: Table) -> dict[str, str]:
    """The columns that identify rows, each with the reason.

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


def target_copies(table: Table, rows: np.ndarray, y: np.ndarray, classification: bool) -> dict[str, str]:
    """The columns that hold the target in another form, each with the reason. `y` is the target of `rows`."""
    if len(rows) < MIN_ROWS:
        return {}
    by_target = np.argsort(y, kind="stable")
    rows, y = rows[by_target], y[by_target]
    found = {}
    for j in _possible_copies(table, rows, y, classification):
        x = table.column(j)[rows]
        present = np.isfinite(x)
        is_copy = _is_recoding if classification or table.columns[j].kind != "number" else _is_rescaling
        if present.mean() > 0.5 and is_copy(x[present], y[present]):
            found[table.columns[j].name] = TARGET_COPY
    return found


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
    """Whether distinct whole numbers with this span are nearly consecutive, or have a name such as `order_id`."""
    return bool(ID_NAME.search(name) or span < ROW_NUMBER_SPAN * n_rows)


def _possible_copies(table: Table, rows: np.ndarray, y: np.ndarray, classification: bool) -> list[int]:
    """The columns that move in step with the target, in a sample of `rows`. Both `rows` and `y` are sorted by `y`."""
    sample = table.take(evenly_spaced(rows, SAMPLE_ROWS), np.arange(len(table.columns))).astype(np.float64)
    steps = np.diff(np.where(np.isinf(sample), np.nan, sample), axis=0)
    if classification:
        same_class = np.diff(evenly_spaced(y, SAMPLE_ROWS)) == 0
        constant_within_classes = ~(np.abs(steps[same_class]) > 0).any(0)
        in_step = constant_within_classes & (steps[~same_class] != 0).all(0)
    else:
        # A column that rises or falls with the target spends most of its movement in one direction.
        movement = np.nansum(np.abs(steps), 0)
        in_step = (movement > 0) & (np.abs(np.nansum(steps, 0)) >= 0.5 * movement)
    return list(np.flatnonzero(in_step).tolist())


def _is_recoding(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether the values of `x` and `y` correspond one to one."""
    n_pairs = len(np.unique(x + 1j * y))  # a complex number holds a pair
    return 1 < len(np.unique(x)) == len(np.unique(y)) == n_pairs


def _is_rescaling(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether `x` orders the rows as the sorted `y` does, as its logarithm would, or is linear in it up to rounding."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    slope = (x * y).mean()
    if np.array_equal(np.sign(np.diff(x) * slope), np.sign(np.diff(y))):
        return True
    # Rounding moves a value by up to half of the smallest step between two values.
    smallest_steps = sum(np.diff(np.unique(values)).min() for values in (x, y))
    return bool(slope**2 > 0.99 and np.abs(y - slope * x).max() <= 0.6 * smallest_steps + 1e-6)
