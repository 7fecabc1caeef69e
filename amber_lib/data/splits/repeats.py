"""Finds rows that are copies of one record, and so must stay together in every split."""

import math

import numpy as np
from scipy import sparse

from amber_lib.data.columns.table import Table
from amber_lib.data.rows import evenly_spaced
from amber_lib.settings.memory import MEMORY

MAX_CHANCE_COPIES = 0.01  # if chance alone would give a row more copies than this, its copies are separate records
FREQUENCY_ROWS = 2048  # the sample in which the frequency of a value is estimated
COLUMNS_AT_ONCE = 64


def row_hashes(table: Table, columns: np.ndarray, keys: np.ndarray | None = None) -> np.ndarray:
    """A uint64 hash of each row's values in `columns`, whatever their type or storage.

    It is `sum_j bits(value_j) * key_j` modulo 2**64, where `keys` has a random number for each column. A zero adds
    nothing, so a sparse table needs only its stored cells.
    """
    if keys is None:
        keys = np.random.default_rng(0).integers(0, 2**64, len(columns), np.uint64)
    factors = keys | np.uint64(1)  # an odd factor loses no bits
    if sparse.issparse(table.values):
        part = table.values[:, columns]
        running_sum = np.concatenate([np.zeros(1, np.uint64), (_bits(part.data) * factors[part.indices]).cumsum()])
        return np.diff(running_sum[part.indptr])
    rows_at_once = max(16, MEMORY.cache_cells // 2 // len(columns))  # half, since each chunk is also copied
    chunks = np.array_split(np.arange(len(table)), math.ceil(len(table) / rows_at_once))
    return np.concatenate([np.einsum("ij,j->i", _bits(table.take(rows, columns)), factors) for rows in chunks])


def record_numbers(table: Table, columns: np.ndarray, rows: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, which the copies of one record share. `hashes` are the hashes of those rows.

    Identical rows are separate records if chance explains them, as in a table of a few yes-or-no columns.
    """
    _, first, distinct_of_row, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts > 1)
    by_chance = repeated[_likely_by_chance(table, columns, rows, rows[first[repeated]])]
    return np.where(np.isin(distinct_of_row, by_chance), np.arange(len(rows)), first[distinct_of_row])


def _likely_by_chance(table: Table, columns: np.ndarray, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The positions in `candidates` of the rows that independent columns could well have repeated among `rows`.

    The expected number of copies of a row is `len(rows) * prod_j frequency(value_j)`.
    """
    sample = evenly_spaced(rows, FREQUENCY_ROWS)
    likely = np.arange(len(candidates))
    expected = np.full(len(candidates), float(len(rows)))
    # The product only falls, so most rows are settled by the first columns.
    for part in np.array_split(columns, math.ceil(len(columns) / COLUMNS_AT_ONCE)):
        if not len(likely):
            break
        sorted_samples = np.sort(table.take(sample, part).T)
        for seen, values in zip(sorted_samples, table.take(candidates[likely], part).T, strict=True):
            expected *= (seen.searchsorted(values, "right") - seen.searchsorted(values)) / len(seen)
        still_likely = expected > MAX_CHANCE_COPIES
        likely, expected = likely[still_likely], expected[still_likely]
    return likely


def _bits(values: np.ndarray) -> np.ndarray:
    """The float64 bits of each value as uint64. High bits are mixed into the low ones, which small numbers leave 0."""
    values = np.add(values, 0.0, dtype=np.float64)  # also turns -0.0 into 0.0
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        values[~np.isfinite(values)] = np.nan
    bits = values.view(np.uint64)
    bits ^= bits >> np.uint64(31)
    return bits
