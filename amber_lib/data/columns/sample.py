"""A sample of a table's rows, from which most columns of a wide table are ruled out in a few array calls."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from amber_lib.data.columns.table import Table
from amber_lib.errors import AmberError
from amber_lib.settings.memory import MEMORY

MIN_ROWS, WINDOWS = 1024, 32
COLUMNS_AT_ONCE = 2048


def sorted_blocks(table: Table, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of the `columns` at a time, with their sorted values in `rows`: shape (columns, rows), and NaN last."""
    for part in np.array_split(columns, math.ceil(len(columns) / COLUMNS_AT_ONCE)) if len(columns) else []:
        values = np.ascontiguousarray(table.take(rows, part).T)
        values[np.isinf(values)] = np.nan
        values.sort()
        yield part, values


@dataclass(frozen=True)
class Sample:
    """Stretches of neighbouring rows from all over a table, so that a subject's rows come together.

    Attributes:
        table: The sampled rows, in memory.
        chosen: Their positions in the whole table.
        n_distinct: For each column, the number of its distinct values.
        is_whole: For each column, whether it holds numbers, and only whole ones.
        commonest_share: For each column, the share of the rows that have its commonest value.
        ends: Each column's five lowest and five highest values, in rising order. The shape is (columns, 10).
    """

    table: Table
    chosen: np.ndarray
    n_distinct: np.ndarray
    is_whole: np.ndarray
    commonest_share: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, table: Table, rows: np.ndarray | None = None) -> Sample:
        """A sample of `rows` or of any rows; all of them if the table is small."""
        if not table.columns:
            raise AmberError("There is no usable feature: the table has no column left to select from.")
        columns = np.arange(len(table.columns))
        rows = np.arange(len(table)) if rows is None else rows
        window = math.ceil(max(MIN_ROWS, MEMORY.small_block // 2 // len(columns)) / WINDOWS)
        chosen = np.concatenate([part[:window] for part in np.array_split(rows, WINDOWS)])
        values = table.values[chosen] if sparse.issparse(table.values) else table.take(chosen, columns)
        sampled = replace(table, values=values)
        summaries = [_summary(ordered) for _, ordered in sorted_blocks(sampled, np.arange(len(chosen)), columns)]
        n_distinct, is_whole, commonest_share, ends = map(np.concatenate, zip(*summaries, strict=True))
        is_number = np.array([column.kind == "number" for column in table.columns])
        return cls(sampled, chosen, n_distinct, is_whole & is_number, commonest_share, ends)


def _summary(ordered: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `Sample`, from sorted values of shape (columns, rows)."""
    n_columns, n_rows = ordered.shape
    starts_run = np.ones(ordered.shape, bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]  # each NaN is a run of its own
    starts = np.flatnonzero(starts_run)
    first_of_column = starts.searchsorted(np.arange(n_columns) * n_rows)
    longest_run = np.maximum.reduceat(np.diff(starts, append=ordered.size), first_of_column)
    n_missing = np.isnan(ordered).sum(1)
    last = np.maximum(n_rows - n_missing - 1, 0)[:, None]
    places = np.hstack([np.minimum(np.arange(5), last), np.maximum(last - np.arange(5)[::-1], 0)])
    is_whole = ~(ordered > np.floor(ordered)).any(1)
    return starts_run.sum(1) - n_missing, is_whole, longest_run / n_rows, np.take_along_axis(ordered, places, 1)
