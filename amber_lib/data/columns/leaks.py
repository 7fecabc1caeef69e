"""Finds the columns that give the answer away. A sample of the rows rules out most, and the rest are read in full."""

import numpy as np
import pandas as pd
from scipy import stats

from amber_lib.data.columns.table import Table
from amber_lib.data.rows import evenly_spaced

MIN_ROWS = 20  # in fewer rows, an honest column looks like a leak by chance
SAMPLE_ROWS = 128
# Wrong rows, as a share of those that a constant answer gets wrong. An honest predictor is allowed to be very good.
COPY_ERRORS, OWN_LEVELS_ERRORS = 0.04, 0.01
MIN_CONSTANT_ERRORS = 10  # with fewer, only an exact copy counts
MAX_OWN_LEVELS = 9  # more are subjects, or a catalogue that honestly decides the class
STRAY_SHARE = 0.02  # of the rows, in which a copy of a quantity may differ
LEAST_EXPECTED, MOST_SHARE_OF_EXPECTED = 15, 0.03  # of the rows that chance would put in the other classes
# The share of its class for which a column must be filled. A zero or a common level says less than a missing value.
LEAST_FILLED, LEAST_WITH_OWN_LEVELS, LEAST_WITH_OWN_NUMBERS = 0.1, 0.5, 0.9

TARGET_COPY = "a copy of the target"
FILLED_FOR_ONE_CLASS = "filled for one class alone"
OWN_VALUES = "made of values that each belong to one class"
REASONS = (TARGET_COPY, FILLED_FOR_ONE_CLASS, OWN_VALUES)


def leaks(table: Table, rows: np.ndarray, y: np.ndarray) -> dict[str, str]:
    """The columns that hold the target in another form, each with the reason. `y` is the target of `rows`."""
    if len(rows) < MIN_ROWS or np.ptp(y) == 0:
        return {}
    is_quantity, found = y.dtype.kind == "f", {}
    for j in _may_copy_quantity(table, rows, y) if is_quantity else _may_give_class_away(table, rows, y):
        column, x = table.columns[j], table.column(j)[rows]
        if is_quantity:
            reason = TARGET_COPY if _copies_quantity(x, y, is_number=column.kind == "number") else None
        else:
            reason = _how_class_is_given_away(x, y, is_category=column.is_category)
        if reason:
            found[column.name] = reason
    return found


def only_class(in_part: np.ndarray, in_all: np.ndarray, least_share: float) -> int | None:
    """The class that has nearly all of some rows, if chance cannot explain that and they are `least_share` of it.

    `in_part` and `in_all` count those rows and all the rows by class.
    """
    label, n_rows = int(in_part.argmax()), in_part.sum()
    expected, others = n_rows * (1 - in_all[label] / in_all.sum()), n_rows - in_part[label]
    is_pure = expected >= LEAST_EXPECTED and others <= MOST_SHARE_OF_EXPECTED * expected
    return label if is_pure and in_part[label] >= least_share * in_all[label] else None


def _may_give_class_away(table: Table, rows: np.ndarray, y: np.ndarray) -> list[int]:
    """The categories, and the columns that one of the two largest classes lacks, or has a value of its own in."""
    columns = np.arange(len(table.columns))
    is_possible = np.array([column.is_category for column in table.columns])
    largest = np.argsort(-np.bincount(y), kind="stable")[:2]
    samples = [table.take(evenly_spaced(rows[y == label], SAMPLE_ROWS // 2), columns) for label in largest]
    for own, other in (samples, samples[::-1]):
        filled = np.isfinite(own)
        middle = np.sort(own, axis=0)[np.maximum(filled.sum(0) - 1, 0) // 2, columns]
        is_own_value = ((own == middle).sum(0) >= 0.8 * filled.sum(0)) & ((other == middle).mean(0) <= 0.3)
        is_possible |= is_own_value | (filled.mean(0) < LEAST_FILLED)
    return list(np.flatnonzero(is_possible).tolist())


def _how_class_is_given_away(x: np.ndarray, y: np.ndarray, *, is_category: bool) -> str | None:
    filled, in_all = np.isfinite(x), np.bincount(y)
    in_filled = np.bincount(y[filled], minlength=len(in_all))
    if only_class(in_filled, in_all, LEAST_FILLED) is not None:
        return FILLED_FOR_ONE_CLASS
    if filled.mean() <= 0.5:
        return None
    value, y = pd.factorize(x[filled])[0], y[filled]
    n_values, n_classes = value.max() + 1, np.count_nonzero(in_filled)

    if 1 < n_values <= max(n_classes, MAX_OWN_LEVELS if is_category else 0):
        counts = np.bincount(value * len(in_all) + y, minlength=n_values * len(in_all)).reshape(n_values, -1)
        errors, constant_errors = len(y) - counts.max(1).sum(), len(y) - in_filled.max()
        is_copy = n_values <= n_classes
        if constant_errors < MIN_CONSTANT_ERRORS:
            return TARGET_COPY if is_copy and not errors else None
        if errors <= max(1, (COPY_ERRORS if is_copy else OWN_LEVELS_ERRORS) * constant_errors):
            return TARGET_COPY if is_copy else OWN_VALUES

    # A placeholder such as 0 or `active` may stand where nothing is filled in. Among many classes, a pixel or a word
    # that only one of them has is honest.
    if n_values > 2 and (is_category or n_classes == 2):
        least_share = LEAST_WITH_OWN_LEVELS if is_category else LEAST_WITH_OWN_NUMBERS
        for label in np.argsort(-in_filled, kind="stable")[: min(2, n_classes)]:
            is_set = value != np.bincount(value[y == label]).argmax()
            if only_class(np.bincount(y[is_set], minlength=len(in_all)), in_filled, least_share) is not None:
                return FILLED_FOR_ONE_CLASS
    return None


def _may_copy_quantity(table: Table, rows: np.ndarray, y: np.ndarray) -> list[int]:
    """The columns that mostly rise, or mostly fall, from one sampled row to that with the next higher target."""
    sampled = evenly_spaced(np.argsort(y, kind="stable"), SAMPLE_ROWS)
    sample = table.take(rows[sampled], np.arange(len(table.columns)))
    steps = np.sign(np.diff(np.where(np.isinf(sample), np.nan, sample), axis=0))
    n_moves = np.nansum(np.abs(steps), 0)
    return list(np.flatnonzero((n_moves > 0) & (np.abs(np.nansum(steps, 0)) >= 0.4 * n_moves)).tolist())


def _copies_quantity(x: np.ndarray, y: np.ndarray, *, is_number: bool) -> bool:
    filled = np.isfinite(x)
    if filled.mean() <= 0.5:
        return False
    x, y = x[filled], y[filled]
    if not is_number:
        n_pairs = len(np.unique(x + 1j * y))  # a complex number holds a pair
        return 1 < len(np.unique(x)) == len(np.unique(y)) == n_pairs
    x_rank, y_rank = (stats.rankdata(values) - (len(values) + 1) / 2 for values in (x, y))
    misplaced = np.abs(x_rank * np.sign(x_rank @ y_rank) - y_rank)
    usual = np.argsort(misplaced, kind="stable")[: len(x) - max(1, int(STRAY_SHARE * len(x)))]
    return _is_rescaling(x, y) or _is_rescaling(x[usual], y[usual])


def _is_rescaling(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether `x` orders the rows as `y` does, as its logarithm would, or is linear in it up to rounding."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    order = np.argsort(y, kind="stable")
    x, y = ((values[order] - values.mean()) / values.std() for values in (x, y))
    slope = (x * y).mean()
    if (np.sign(np.diff(x) * slope) == np.sign(np.diff(y))).mean() >= 1 - STRAY_SHARE / 2 and _is_fine(x, y):
        return True
    # Rounding moves a value by up to half of the smallest step between two values.
    smallest_steps = sum(np.diff(np.unique(values)).min() for values in (x, y))
    return bool(slope**2 > 0.99 and np.abs(y - slope * x).max() <= 0.6 * smallest_steps + 1e-6)


def _is_fine(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether `x` has about as many distinct values as `y`, and so is no mere threshold of it."""
    return len(np.unique(x)) >= (1 - STRAY_SHARE) * len(np.unique(y))
