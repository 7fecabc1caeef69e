"""Rows that are the same record, and so must stay on one side of a split."""

import numpy as np
from scipy import sparse

from amber_lib.data.columns.table import Table

CHANCE = 0.01  # copies of a row that a table may be expected to hold, for a copy to still mean the same record
FREQUENCY_ROWS = 2048


def row_hashes(table: Table, columns: np.ndarray, keys: np.ndarray | None = None) -> np.ndarray:
    """A hash of each row's values, whatever their type or storage. `keys` has a random number for each column."""
    factors = np.random.default_rng(0).integers(0, 2**64, len(columns), np.uint64) if keys is None else keys
    factors = factors | np.uint64(1)
    if sparse.issparse(table.values):
        part = table.values[:, columns]
        running = np.concatenate([np.zeros(1, np.uint64), (_mixed(part.data) * factors[part.indices]).cumsum()])
        return np.diff(running[part.indptr])
    chunks = np.array_split(np.arange(len(table)), -(-len(table) // max(16, 100_000 // len(columns))))
    return np.concatenate([np.einsum("ij,j->i", _mixed(table.take(rows, columns)), factors) for rows in chunks])


def _mixed(values: np.ndarray) -> np.ndarray:
    """The bits of each value, with the high ones folded into the low ones, which are all zero for small numbers."""
    values = np.add(values, 0.0, dtype=np.float64)  # also turns -0.0 into 0.0
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        values[~np.isfinite(values)] = np.nan
    bits = values.view(np.uint64)
    bits ^= bits >> np.uint64(31)
    return bits


def records(table: Table, columns: np.ndarray, rows: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, shared by identical ones unless columns of few values explain the likeness."""
    _, first, inverse, counts = np.unique(hashes[rows], return_index=True, return_inverse=True, return_counts=True)
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), FREQUENCY_ROWS)).astype(int)]
    likely = np.flatnonzero(counts > 1)
    expected = np.full(len(likely), float(len(rows)))
    # The copies to expect if the columns were independent. It only falls, so most rows are settled early.
    for part in np.array_split(columns, -(-len(columns) // 64)):
        if not len(likely):
            break
        for seen, values in zip(
            np.sort(table.take(sample, part).T), table.take(rows[first[likely]], part).T, strict=True
        ):
            expected *= (seen.searchsorted(values, "right") - seen.searchsorted(values)) / len(seen)
        likely, expected = likely[expected > CHANCE], expected[expected > CHANCE]
    return np.where(np.isin(inverse, likely), np.arange(len(rows)), first[inverse])
