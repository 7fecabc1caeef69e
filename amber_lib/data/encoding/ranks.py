"""A number's rank among the training rows, as a normal score.

A standard score squeezes most of a heavy-tailed column into one spot, where a model cannot see a step. The rank spreads
it out. It loses the distances, so it joins the value and does not replace it.
"""

import numpy as np
from scipy import special

from amber_lib.data.columns.sample import sorted_blocks
from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import Encoder, FittingRows, Input
from amber_lib.data.rows import evenly_spaced

SAMPLE_ROWS = 1024
KNOT_SHARES = special.ndtr(np.linspace(-3, 3, 21))  # part of the stored format
MIN_DISTINCT_VALUES = 10  # a model tells fewer apart by their value
SAME_AS_VALUE = 0.85  # a rank with this correlation with the value adds nothing


class RankEncoder(Encoder):
    """Maps a number to a normal score, by straight lines between its `knots`: its quantiles at `KNOT_SHARES`."""

    shows = "rank"
    kinds = ("number",)

    def __init__(self, inputs: list[Input], table: Table) -> None:
        super().__init__(inputs, table)
        self._map = _RankMap(np.array([item.learned("knots") for item in inputs]))

    @classmethod
    def fit(cls, table: Table, columns: list[int], rows: FittingRows) -> list[Input]:
        """An input for each column with a heavy tail or wild outliers."""
        inputs, sample = [], evenly_spaced(rows.training, SAMPLE_ROWS)
        for part, ordered in sorted_blocks(table, sample, np.array(columns)):
            varied = np.flatnonzero((np.diff(ordered) > 0).sum(1) + 1 >= MIN_DISTINCT_VALUES)
            ordered = ordered[varied].astype(np.float64)
            last = np.isfinite(ordered).sum(1, keepdims=True) - 1
            knots = np.take_along_axis(ordered, np.round(KNOT_SHARES * last).astype(int), 1)
            ordered[:, 1:][np.diff(ordered) == 0] = np.nan  # a spike of zeros squeezes nothing, so it counts once
            ranks = _RankMap(knots)(ordered.T, np.arange(len(varied))).T
            for i in np.flatnonzero(_correlation(ordered, ranks) < SAME_AS_VALUE):
                inputs.append(
                    Input(column=table.columns[part[varied[i]]].name, shows=cls.shows).with_learned(
                        knots=knots[i].tolist()
                    )
                )
        return inputs

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        return self._map(values, which)


class _RankMap:
    """`numpy.interp` for many columns at once. `knots` has shape (columns, len(KNOT_SHARES))."""

    def __init__(self, knots: np.ndarray) -> None:
        self._knots = knots
        # Equal knots, as at a spike of zeros, share the score of their middle rank.
        first = np.maximum.accumulate(np.where(np.diff(knots, prepend=-np.inf) > 0, KNOT_SHARES, 0), 1)
        ends_tie = np.where(np.diff(knots, append=np.inf) > 0, KNOT_SHARES, 1)
        self._scores = special.ndtri((first + np.minimum.accumulate(ends_tie[:, ::-1], 1)[:, ::-1]) / 2)
        rise, run = np.diff(self._scores, append=0), np.diff(knots, append=np.inf)
        self._slopes = np.divide(rise, run, out=np.zeros_like(rise), where=run > 0)

    def __call__(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        knots = self._knots[which].T
        values = np.clip(np.where(np.isfinite(values), values, np.nan), knots[0], knots[-1])
        segment = np.zeros(values.shape, np.uint8)
        for knot in knots[1:]:
            segment += values >= knot
        at = segment + which * len(knots)
        return self._scores.take(at) + (values - self._knots.take(at)) * self._slopes.take(at)


@np.errstate(over="ignore", invalid="ignore")
def _correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of each row of `a` with that of `b`. Both are NaN in the same places."""
    a, b = (np.nan_to_num(x - np.nanmean(x, axis=1, keepdims=True)) for x in (a, b))
    return np.nan_to_num((a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1)))
