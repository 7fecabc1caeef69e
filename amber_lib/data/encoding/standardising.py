"""Standard scores of raw inputs: fitting their statistics, and applying them."""

import math
from dataclasses import dataclass

import numpy as np

from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import Input
from amber_lib.data.encoding.raw import Block, Overrides, RawInputs
from amber_lib.data.rows import evenly_spaced
from amber_lib.threads import in_order

SAMPLE_ROWS, SAMPLE_INPUTS_AT_ONCE = 1024, 2048  # the sample that gives each input's median and spread
TAIL_SHARE = 0.05  # of the values that differ from the median, this share lies beyond the spread
OUTLIER_SPREADS = 3  # a value further from the median counts as this far, for the mean and the deviation
MIN_VARIED_ROWS = 10  # with fewer sampled values that differ from the median, none is an outlier
NO_LIMIT = 1e15

ignore_overflow = np.errstate(over="ignore", invalid="ignore")  # a value beyond float32 overflows, and is then clipped


class StandardisedInputs:
    """The model inputs of one table: `clip((raw - origin) * gain + shift, -bound, bound)`, or 0 if raw is missing."""

    def __init__(self, table: Table, inputs: list[Input], bound: float, overrides: Overrides) -> None:
        self._raw, self._bound = RawInputs(table, inputs, overrides), bound
        self._origin = np.array([item.origin for item in inputs])
        self._gain, self._shift = np.array([(item.gain, item.shift) for item in inputs], np.float32).T

    @ignore_overflow
    def __call__(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """These rows and inputs, as float32 of shape (len(rows), len(inputs))."""
        is_sparse = self._raw.is_sparse[inputs]
        if not is_sparse.any():
            return self._from_all_cells(rows, inputs)
        # Fill every row with the inputs of a zero, and then overwrite the stored cells.
        x, origin = np.empty((len(rows), len(inputs)), np.float32), self._origin[inputs]
        x[:] = self._scale_and_clip(-origin.astype(np.float32), inputs)
        cells = self._raw.stored_cells(rows, inputs[is_sparse])
        places = np.flatnonzero(is_sparse)[cells.col]
        centred = (cells.data - origin[places]).astype(np.float32)
        x[cells.row, places] = self._scale_and_clip(centred, inputs[places])
        if not is_sparse.all():
            x[:, ~is_sparse] = self._from_all_cells(rows, inputs[~is_sparse])
        return x

    def _from_all_cells(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        x = np.empty((len(rows), len(inputs)), np.float32)
        for chunk, part in self._raw.blocks(len(rows), len(inputs)):
            centred = self._raw.centred(rows[chunk], inputs[part], self._origin[inputs[part]])
            x[chunk, part] = self._scale_and_clip(centred, inputs[part])
        return x

    def _scale_and_clip(self, centred: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Turn `centred`, which is `raw - origin`, into the inputs, in place."""
        centred *= self._gain[inputs]
        centred += self._shift[inputs]
        np.clip(centred, -self._bound, self._bound, out=centred)
        if centred.size and np.isnan(centred.min()):
            centred[np.isnan(centred)] = 0
        return centred


@ignore_overflow
def fit_statistics(table: Table, inputs: list[Input], rows: np.ndarray, overrides: Overrides) -> np.ndarray:
    """Set each input's `origin`, `gain` and `shift` so that it has mean 0 and deviation 1 in `rows`.

    The mean and the deviation are those of `u = clip((raw - median) / spread, -3, 3)`, so a wild outlier does not sway
    them. Then `origin = median`, `gain = 1 / (spread * std(u))` and `shift = -mean(u) / std(u)`. A constant input gets
    a gain of 0.

    Returns the share of missing values in each input, shape (len(inputs),).
    """
    raw, missing_shares = RawInputs(table, inputs, overrides), np.zeros(len(inputs))
    for which in map(np.flatnonzero, (raw.is_sparse, ~raw.is_sparse)):
        if len(which):
            missing_shares[which] = _fit_alike([inputs[i] for i in which], raw, which, rows, table.on_disk)
    return missing_shares


def _fit_alike(inputs: list[Input], raw: RawInputs, which: np.ndarray, rows: np.ndarray, on_disk: bool) -> np.ndarray:
    """`fit_statistics` for the `inputs` at the positions `which` in `raw`, which are all sparse or all dense."""
    sample = evenly_spaced(rows, SAMPLE_ROWS)
    parts = np.array_split(which, math.ceil(len(inputs) / SAMPLE_INPUTS_AT_ONCE))
    median, spread, limit = np.hstack([_median_spread_and_limit(raw.dense(sample, part)) for part in parts])

    summed = _sparse_sums if raw.is_sparse[which[0]] else _dense_sums
    reading_order = np.sort(rows) if on_disk else rows
    sums = summed(raw, reading_order, which, median, (1 / spread).astype(np.float32), limit.astype(np.float32))

    n_present = np.maximum(len(rows) - sums.n_missing, 1)
    mean = sums.total / n_present
    deviation = np.sqrt(np.maximum(sums.squares / n_present - mean**2, 0))
    varies = (sums.highest > sums.lowest) & (deviation > 0)
    per_deviation = np.divide(1, deviation, out=np.zeros(len(inputs)), where=varies)
    gains, shifts = per_deviation / spread, -mean * per_deviation
    for item, origin, gain, shift in zip(inputs, median.tolist(), gains.tolist(), shifts.tolist(), strict=True):
        item.origin, item.gain, item.shift = origin, gain, shift
    return sums.n_missing / len(rows)


def _median_spread_and_limit(sample: np.ndarray) -> np.ndarray:
    """Three robust statistics of each column of `sample`, as an array of shape (3, columns).

    The spread is the 95th percentile of the non-zero distances from the median, or 1 if there are none. The limit is
    the number of spreads beyond which a value is an outlier.
    """
    ordered = np.sort(np.where(np.isfinite(sample), sample, np.nan).T.astype(np.float64, order="C"))  # NaN sorts last
    columns, n_present = np.arange(len(ordered)), np.isfinite(ordered).sum(1)
    median = np.nan_to_num(ordered[columns, np.maximum(n_present - 1, 0) // 2])
    distances = np.sort(np.abs(ordered - median[:, None]))
    n_varied = (distances > 0).sum(1)
    n_in_tail = np.ceil((n_varied - 1) * TAIL_SHARE).astype(int)
    spread = np.where(n_varied > 0, distances[columns, np.maximum(n_present - 1 - n_in_tail, 0)], 1)
    return np.array([median, spread, np.where(n_varied >= MIN_VARIED_ROWS, OUTLIER_SPREADS, NO_LIMIT)])


@dataclass
class _Sums:
    """Totals of `u = clip((raw - median) * per_spread, -limit, limit)` over rows. Each has shape (inputs,)."""

    total: np.ndarray
    squares: np.ndarray
    n_missing: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def of_no_rows(cls, n_inputs: int) -> _Sums:
        total, squares, n_missing = np.zeros((3, n_inputs))
        return cls(total, squares, n_missing, lowest=np.full(n_inputs, np.inf), highest=np.full(n_inputs, -np.inf))

    def add(self, part: slice, more: _Sums) -> None:
        """Count further rows of this part of the inputs."""
        self.total[part] += more.total
        self.squares[part] += more.squares
        self.n_missing[part] += more.n_missing
        self.lowest[part] = np.fmin(self.lowest[part], more.lowest)
        self.highest[part] = np.fmax(self.highest[part], more.highest)


def _dense_sums(
    raw: RawInputs, rows: np.ndarray, which: np.ndarray, median: np.ndarray, per_spread: np.ndarray, limit: np.ndarray
) -> _Sums:
    """The sums over `rows`, a block at a time."""

    @ignore_overflow
    def sums_of(block: Block) -> _Sums:
        chunk, part = block
        u = raw.centred(rows[chunk], which[part], median[part])
        u *= per_spread[part]
        np.minimum(np.maximum(u, -limit[part], out=u), limit[part], out=u)
        lowest, highest, n_missing = np.fmin.reduce(u), np.fmax.reduce(u), np.zeros(u.shape[1])
        if np.isnan(u.min()):
            is_missing = np.isnan(u)
            n_missing, u[is_missing] = is_missing.sum(0), 0
        u = u.astype(np.float64)  # so that the order of the sums, dense or sparse, leaves no trace
        return _Sums(u.sum(0), np.einsum("ij,ij->j", u, u), n_missing, lowest, highest)

    sums, blocks = _Sums.of_no_rows(len(median)), raw.blocks(len(rows), len(which))
    for (_, part), more in zip(blocks, in_order(sums_of, blocks, allowed=raw.suits_threads), strict=True):
        sums.add(part, more)
    return sums


def _sparse_sums(
    raw: RawInputs, rows: np.ndarray, which: np.ndarray, median: np.ndarray, per_spread: np.ndarray, limit: np.ndarray
) -> _Sums:
    """The sums over `rows`, from each stored cell once, and from each input's zero as many times as it occurs."""
    cells = raw.stored_cells(rows, which)
    n_zeros = len(rows) - np.bincount(cells.col, minlength=len(median))
    with_zeros = np.flatnonzero(n_zeros)
    inputs = np.append(cells.col, with_zeros)
    times = np.append(np.ones(cells.nnz), n_zeros[with_zeros])
    u = (np.append(cells.data, np.zeros(len(with_zeros))) - median[inputs]).astype(np.float32)
    u = np.clip(u * per_spread[inputs], -limit[inputs], limit[inputs])

    sums = _Sums.of_no_rows(len(median))
    np.add.at(sums.total, inputs, times * u)
    np.add.at(sums.squares, inputs, times * u * u)
    np.minimum.at(sums.lowest, inputs, u)
    np.maximum.at(sums.highest, inputs, u)
    return sums
