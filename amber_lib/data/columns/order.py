"""Whether the order of whole numbers means anything: neighbouring quantities act alike, and neighbouring codes do not.

This is von Neumann's ratio. Take the mean of some other variable at each of the numbers. If they are codes, the means
of neighbours differ as much as any two, and the ratio is near 1. If they are a quantity, it is near 0.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from amber_lib.data.columns import cells
from amber_lib.data.columns.column import Column
from amber_lib.data.columns.sample import Sample
from amber_lib.data.columns.table import Table
from amber_lib.data.rows import evenly_spaced

UNORDERED_RATIO, NO_ORDER_RATIO = 1 / 3, 0.8  # between them, both the codes and their order count
LARGEST_STEPS = 2  # left out of the ratio, since a quantity may have a threshold, or one special value
MIN_CODES, MIN_ROWS_PER_CODE = 5, 2  # a model learns fewer codes from the number itself
MIN_PURE_CODES = 8  # fewer cannot show that their order means nothing
MAX_COMMONEST_SHARE = 0.7  # a column with more of one value is a count or an amount
MOST_EXAMINED = 256  # columns, those with the fewest values first; a table with more holds pixels or spectra
STANDARD_ERRORS = 6
FALSE_ALARM_RATE = 0.001
TARGET_ROWS, TARGET_COLUMNS = 4096, 1024


@dataclass(frozen=True)
class _LevelMeans:
    """Variances of some variables, each of shape (variables,), over the levels of a whole number.

    Attributes:
        within: Within a level.
        between: Between the means of levels, beyond what `within` explains.
        between_neighbours: The same, as estimated from neighbouring levels alone.
        p_value: Of the F test that the means are equal.
        neighbours_z: In standard errors, how much more neighbours differ than by chance, in all the variables.
    """

    within: np.ndarray
    between: np.ndarray
    between_neighbours: np.ndarray
    p_value: np.ndarray
    neighbours_z: float

    @classmethod
    def of(cls, numbers: np.ndarray, variables: np.ndarray, skipped_steps: int = 0) -> _LevelMeans | None:
        """From each row's whole number, and `variables` of shape (rows, variables). None if few numbers repeat."""
        level = pd.factorize(numbers, sort=True)[0] + 1  # 0 is a missing value
        repeats = np.bincount(level) >= MIN_ROWS_PER_CODE
        repeats[:1] = False
        if repeats.sum() < MIN_CODES:
            return None
        level, variables = (repeats.cumsum() - 1)[level[repeats[level]]], variables[repeats[level]]
        n_rows, sizes = len(level), np.bincount(level)
        n_levels, variables = len(sizes), variables - variables.mean(0)
        members = sparse.csc_array((np.ones(n_rows), level, np.arange(n_rows + 1)))
        means = members @ variables / sizes[:, None]
        explained = sizes @ np.square(means)
        squares = members @ np.square(variables) - sizes[:, None] * np.square(means)
        within = np.maximum(squares.sum(0), 1e-9) / (n_rows - n_levels)
        between = (explained - (n_levels - 1) * within) / (n_rows - sizes @ sizes / n_rows)
        p_value = special.fdtrc(n_levels - 1, n_rows - n_levels, explained / (n_levels - 1) / within)

        # The square of a step between neighbours is 2 between_neighbours, plus the sampling noise of their two means.
        noise = squares / (sizes * (sizes - 1))[:, None]
        step_weight = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
        excess = step_weight[:, None] * (np.square(np.diff(means, axis=0)) - noise[1:] - noise[:-1])
        kept = np.argsort(excess.sum(1))[: len(excess) - skipped_steps]
        total_excess = excess[kept].sum(0)
        z = total_excess.sum() / np.sqrt(3 * len(kept) * np.square(within).sum())
        return cls(within, between, total_excess / (2 * step_weight[kept].sum()), p_value, float(z))


def columns_of_codes(
    sample: Sample, candidates: np.ndarray, rows: np.ndarray, y: np.ndarray, group: np.ndarray
) -> dict[int, bool]:
    """The `candidates`, a mask, whose whole numbers act on the target as codes do; and whether their order counts too.

    `rows` are positions in the sample, and `y` and `group` have an entry for each.
    """
    one_per_group = np.unique(group, return_index=True)[1]  # the others add no evidence
    rows, y = rows[one_per_group], y[one_per_group]
    is_possible = sample.is_whole & (sample.commonest_share <= MAX_COMMONEST_SHARE) & (sample.n_distinct >= MIN_CODES)
    is_possible &= candidates & (sample.n_distinct * MIN_ROWS_PER_CODE <= len(sample.chosen))
    if len(rows) < MIN_CODES * MIN_ROWS_PER_CODE or not is_possible.any():
        return {}
    targets = stats.rankdata(y)[:, None] if y.dtype.kind == "f" else y[:, None] == _commonest_classes(y)
    found = {}
    possible = np.flatnonzero(is_possible)
    for j in np.sort(possible[sample.n_distinct[possible].argsort(kind="stable")[:MOST_EXAMINED]]).tolist():
        means = _LevelMeans.of(sample.table.column(j)[rows], targets, LARGEST_STEPS)
        if means and means.neighbours_z > STANDARD_ERRORS:
            ratio = means.between_neighbours.sum() / max(means.between.sum(), 1e-12)
            if ratio >= UNORDERED_RATIO:
                found[j] = bool(ratio < NO_ORDER_RATIO or sample.n_distinct[j] < MIN_PURE_CODES)
    return found


def with_codes(table: Table, columns: dict[int, bool]) -> Table:
    """The table with the `columns_of_codes` as categories or, where their order counts too, marked `partly_codes`."""
    marked, categories = list(table.columns), {}
    for j, has_order in columns.items():
        if has_order:
            marked[j] = replace(marked[j], partly_codes=True)
        else:
            levels, codes = numbers_as_levels(table.column(j))
            categories[j] = Column(marked[j].name, "category", levels), codes
    return replace(table, columns=marked).with_columns(categories)


def numbers_as_levels(values: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """The distinct numbers as texts, and each value's position among them, or NaN."""
    codes, distinct = pd.factorize(np.where(np.isfinite(values), values, np.nan), sort=True)
    return pd.Index(list(map(cells.cell_text, distinct)), dtype="str"), np.where(codes < 0, np.nan, codes)


def is_quantity(y: np.ndarray, readable: np.ndarray, table: Table) -> bool:
    """Whether a target `y` of whole numbers is ordered, by the columns that differ between its values.

    Only labelled rows under the mask `readable` count. If no column tells, numbers from 0 or 1 up are classes.
    """
    rows = evenly_spaced(np.flatnonzero(np.isfinite(y) & readable), TARGET_ROWS)
    columns = evenly_spaced(np.arange(len(table.columns)), TARGET_COLUMNS)
    x = pd.DataFrame(table.take(rows, columns)).replace([np.inf, -np.inf], np.nan).rank(pct=True).fillna(0.5)
    if means := _LevelMeans.of(y[rows], x.to_numpy()):
        tells = (
            (means.p_value < FALSE_ALARM_RATE / len(columns)) & (means.between > 0) & (means.within > 1e-9)
        )  # no copy of y
        if tells.any():
            return bool(np.median(means.between_neighbours[tells] / means.between[tells]) < UNORDERED_RATIO)
    return bool(np.nanmin(y) not in (0, 1))


def _commonest_classes(y: np.ndarray) -> np.ndarray:
    """Up to eight; and one of two, since the other mirrors it."""
    classes = np.argsort(-np.bincount(y), kind="stable")
    return classes[: min(8, max(1, len(classes) - 1))]
