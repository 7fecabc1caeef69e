"""Numbers that stand apart from the rest of their column: codes for missing, such as -999, and wild values."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from amber_lib.data.columns.cells import cell_text
from amber_lib.data.columns.sample import Sample
from amber_lib.data.columns.table import Table

MOST_APART = 3  # distinct values at either end of a column
MIN_CODE_ROWS = 3
MIN_REST = 10  # distinct values; fewer do not show where a column ends
FAR_HALF_RANGES = 4  # any value is a code this far beyond the rest
CLEAR_STEPS = 8  # one that is written like a code need only skip this many of the steps between its neighbours
SHOWN_VALUES = 6
NINES = re.compile(r"-?99+[0-9]?(\.9+)?")
WILD_FACTOR, WILD_MIN_ROWS, WILD_SHARE = 5, 20, 0.002


def named_codes(missing: list[str]) -> list[float]:
    """The numbers among the values that the user calls missing."""
    numbers = pd.to_numeric(pd.Series(missing, dtype="str").str.replace(",", "."), errors="coerce")
    return list(numbers[np.isfinite(numbers)].astype(float))


def missing_codes(values: np.ndarray) -> list[float]:
    """The values of a column that repeat and stand apart from the rest, on the side away from zero.

    So zero, and a minimum fee, are never codes. Nor is a cap, which has neighbours.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_apart = np.zeros(len(distinct), bool)
    is_apart[: _n_apart_at_top(-distinct[::-1], is_low_end=True)] = True
    is_apart[len(distinct) - _n_apart_at_top(distinct[~is_apart], is_low_end=False) :] = True
    return list(distinct[is_apart & (counts >= MIN_CODE_ROWS)].tolist())


def find_missing_codes(sample: Sample) -> dict[str, list[float]]:
    """The `missing_codes` of each column of numbers that has some."""
    ends, has_rest = sample.ends, sample.n_distinct > MIN_REST
    repeats = ends[:, 2:] == ends[:, :-2]
    low = repeats[:, :3].any(1) & (ends[:, 0] < 0)
    high = repeats[:, -3:].any(1) & (has_rest | (ends[:, -1] >= 99))
    found = {}
    for j in np.flatnonzero((low | high) & (sample.n_distinct > 2)).tolist():
        column = sample.table.columns[j]
        if column.kind == "number" and (codes := missing_codes(sample.table.column(j))):
            found[column.name] = codes
    return found


def with_missing_codes(table: Table, found: Mapping[str, list[float]]) -> Table:
    """The table in which the `found` codes of each column, and the numbers that the user calls missing, are NaN."""
    named = named_codes(table.spelling.missing)
    if not named and not found:
        return table
    codes = np.full((len(named) + max(map(len, found.values()), default=0), len(table.columns)), np.nan)
    codes[: len(named), [column.kind == "number" for column in table.columns]] = np.array(named)[:, None]
    for name, own in found.items():
        j = table.position[name]
        if table.columns[j].is_category:  # in new data, whole numbers that act as codes are levels from the start
            own = table.columns[j].levels.get_indexer([cell_text(code) for code in own]).tolist()
        codes[len(named) : len(named) + len(own), j] = own
    return replace(table, missing_codes=codes)


def wild_values(values: np.ndarray) -> list[float]:
    """The few values that are many times as far from the median as any other, and further than the tail explains."""
    values = values[np.isfinite(values)]
    distances = np.abs(values - np.median(values))
    ordered = np.sort(distances[distances > 0])
    if len(ordered) < WILD_MIN_ROWS:
        return []
    most_wild = max(MOST_APART, int(WILD_SHARE * len(ordered)))
    usual = ordered[int(0.9 * (len(ordered) - most_wild))]
    for n_wild in range(most_wild, 0, -1):
        nearest = ordered[-n_wild - 1]
        if ordered[-n_wild] > nearest * max(WILD_FACTOR, nearest / usual):
            return list(np.unique(values[distances > nearest]).tolist())
    return []


def as_text(values: list[float]) -> str:
    """Such as `-999, 9999`."""
    return ", ".join(f"{value:.7g}" for value in values[:SHOWN_VALUES]) + (
        ", ..." if len(values) > SHOWN_VALUES else ""
    )


def _n_apart_at_top(distinct: np.ndarray, *, is_low_end: bool) -> int:
    """How many of the highest `distinct` values stand apart. For a column's low end, they come negated."""
    for count in range(min(MOST_APART, len(distinct) - 2), 0, -1):
        rest, value = distinct[:-count], distinct[-count]
        gap, neighbours = value - rest[-1], rest[-MIN_REST:]
        if value <= 0 or gap < CLEAR_STEPS * np.ptp(neighbours) / (len(neighbours) - 1):
            continue
        is_only_negative = is_low_end and rest[-1] <= 0
        is_far = len(rest) >= MIN_REST and gap > FAR_HALF_RANGES * (rest[-1] - rest[len(rest) // 2])
        if is_only_negative or is_far or NINES.fullmatch(as_text([value])):
            return count
    return 0
