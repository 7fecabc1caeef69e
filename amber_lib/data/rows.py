"""The arrays that the algorithms work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from amber_lib.metrics.task import Task

CHUNK_CELLS = 16_000_000
RARE_SHARE = 0.05  # of an equal share of a sample, below which a class is rare
Take = Callable[[np.ndarray, np.ndarray], np.ndarray]


def take(x: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A copy of `x[rows][:, columns]`, by the cheapest route."""
    if len(columns) * 8 < x.shape[1]:
        return x[np.ix_(rows, columns)]
    part = x[rows]
    return part if np.array_equal(columns, np.arange(x.shape[1])) else part.take(columns, 1)


def in_blocks(feature_of_input: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of these features' inputs, feature after feature, and where each feature's block ends."""
    turn = np.full(feature_of_input.max() + 1, len(features))
    turn[features] = np.arange(len(features))
    ends = np.bincount(turn[feature_of_input]).cumsum()[: len(features)]
    return np.argsort(turn[feature_of_input], kind="stable")[: ends[-1]], ends


@dataclass(frozen=True)
class Rows:
    """One side of a split.

    `source(rows, inputs)` gives normalised float32 inputs on demand, so a sparse table is never dense as a whole.
    They may be a view, and must not be changed. Rows of one `unit` stay on one side of any further split.
    Training and validation rows are shuffled, so any run of them is a fair sample, and is cheap to read from a file.
    """

    source: Take
    index: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    group: np.ndarray
    time: np.ndarray | None = None

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Rows":
        """Independent rows of equal weight."""
        n = np.arange(len(x))
        return cls(partial(take, x), n, y, np.ones(len(x)), n)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: np.ndarray | slice) -> "Rows":
        time = None if self.time is None else self.time[rows]
        return Rows(self.source, self.index[rows], self.y[rows], self.weight[rows], self.group[rows], time)

    def __add__(self, other: "Rows") -> "Rows":
        """Both sets of rows, which must have one source."""
        pairs = zip(
            (self.index, self.y, self.weight, self.group),
            (other.index, other.y, other.weight, other.group),
            strict=True,
        )
        index, y, weight, group = (np.concatenate(pair) for pair in pairs)
        time = None if self.time is None or other.time is None else np.concatenate([self.time, other.time])
        return Rows(self.source, index, y, weight, group, time)

    def x(self, inputs: np.ndarray) -> np.ndarray:
        return self.source(self.index, inputs)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Positions of n rows, drawn by weight. Each row comes as near to its fair share as whole numbers allow."""
        edges = self.weight.cumsum()
        points = (np.arange(n) + rng.random()) * (edges[-1] / n)
        return rng.permutation(np.minimum(edges.searchsorted(points), len(self) - 1))

    def mean_and_error(self, values: np.ndarray) -> tuple[float, float]:
        """The weighted mean of a value for each row, and its standard error, with whole units as the draws."""
        share = self.weight / self.weight.sum()
        mean = float(values @ share)
        return mean, float(
            np.linalg.norm(np.bincount(np.unique(self.group, return_inverse=True)[1], share * (values - mean)))
        )

    def head(self, n: int) -> "Rows":
        """The first n or so. A rare class also gets its later rows, at a weight that keeps its share."""
        if len(self) <= n or self.y.dtype.kind == "f":
            return self[:n]
        counts, first = np.bincount(self.y), np.bincount(self.y[:n], minlength=self.y.max() + 1)
        least = np.minimum(counts, int(RARE_SHARE * n / len(counts)))
        rare = np.flatnonzero(first < least)
        more = [np.flatnonzero(self.y == label)[first[label] : least[label]] for label in rare]
        part, scale = self[np.sort(np.concatenate([np.arange(n), *more]))], np.ones(len(counts))
        scale[rare] = counts[rare] / least[rare] * n / len(self)
        return replace(part, weight=part.weight * scale[part.y])

    def sample_window(self, n: int, rng: np.random.Generator) -> "Rows":
        """n rows, drawn by weight from one run of them."""
        start = int(self.draw(1, rng)[0]) - n // 2
        run = self[np.arange(start, start + n) % len(self)] if n < len(self) else self
        return run[run.draw(n, rng)]

    def map_batches(self, function: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
        """`function(x)`, without all of x in memory."""
        size = max(256, CHUNK_CELLS // len(inputs))
        return np.concatenate([function(self[start : start + size].x(inputs)) for start in range(0, len(self), size)])


@dataclass(frozen=True)
class Problem:
    """What a selection method sees. A feature is a group of inputs: input i belongs to feature `owner[i]`."""

    task: Task
    train: Rows
    validation: Rows
    feature_of_input: np.ndarray

    @property
    def n_features(self) -> int:
        return int(self.feature_of_input.max()) + 1

    def scaled(self, factors: np.ndarray) -> "Problem":
        """With each input times its factor."""

        def source(rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
            return self.train.source(rows, inputs) * factors[inputs]

        return replace(
            self, train=replace(self.train, source=source), validation=replace(self.validation, source=source)
        )
