"""The arrays that models and selection methods work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from amber_lib.metrics import standard_error
from amber_lib.metrics.task import Task
from amber_lib.settings.memory import MEMORY

RARE_SHARE = 0.05  # a class is rare in a sample if it has less than this part of an equal share
MIN_BATCH_ROWS = 256

Take = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (row numbers, input numbers) to an array (rows, inputs)


def take(x: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A copy of `x[rows][:, columns]`. Whole rows are copied first, which is faster, unless few columns are wanted."""
    if is_column_major(x):
        return _take_by_column(x, rows, columns)
    if len(columns) * 8 < x.shape[1]:
        return x[np.ix_(rows, columns)]
    whole_rows = x[rows]
    if np.array_equal(columns, np.arange(x.shape[1])):
        return whole_rows
    return whole_rows.take(columns, 1)


def is_column_major(x: object) -> bool:
    """Whether this is an array in which each column lies in one piece, as those of a parsed table do."""
    return isinstance(x, np.ndarray) and np.isfortran(x)


def _take_by_column(x: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The result is column-major too."""
    if len(rows) < MIN_BATCH_ROWS:  # too few to pay for a call for each column
        return x.T[np.ix_(columns, rows)].T
    distinct, copies = np.unique(columns, return_inverse=True)  # a category has many inputs
    taken = np.empty((len(distinct), len(rows)), x.dtype)
    for k, j in enumerate(distinct.tolist()):
        taken[k] = x[:, j].take(rows)
    return taken.T if np.array_equal(distinct, columns) else taken[copies].T


def sorted_by_code(order: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The positions `order`, sorted by their whole-number `codes` from 0 up. Those of one code keep their order."""
    narrow = codes[order].astype(np.min_scalar_type(codes.max()))  # 16 bits sort in linear time
    return np.asarray(order[narrow.argsort(kind="stable")])


def evenly_spaced(values: np.ndarray, n: int) -> np.ndarray:
    """At most `n` of the values, at equal steps from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(len(values), n)).astype(int)]


def inputs_by_feature(feature_of_input: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inputs of `features`, ordered so that each feature's inputs form one block, and the end of each block.

    The inputs of `features[k]` are `inputs[ends[k - 1]:ends[k]]`, where the first block starts at 0.
    """
    block_of_feature = np.full(feature_of_input.max() + 1, len(features))  # the other features sort last
    block_of_feature[features] = np.arange(len(features))
    block_of_input = block_of_feature[feature_of_input]
    ends = np.bincount(block_of_input).cumsum()[: len(features)]
    return np.argsort(block_of_input, kind="stable")[: ends[-1]], ends


@dataclass(frozen=True)
class Rows:
    """The rows of one split (training, validation or test), whose model inputs are computed or read on demand.

    Training and validation rows are shuffled, so any contiguous window of them is a fair sample, and is cheap to read
    from a file. All the arrays have shape (rows,).

    Attributes:
        source: `source(index, inputs)` gives standardised float32 inputs, so a sparse table is never dense as a whole.
            The result may be a view, and must not be changed.
        index: Each row's number in `source`.
        y: Class numbers, or the standardised target.
        weight: Sample weights.
        group: Group numbers. The rows of one group stay together in any further split.
        time: Each row's time, if the rows are split in time order.
    """

    source: Take
    index: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    group: np.ndarray
    time: np.ndarray | None = None

    @classmethod
    def from_arrays(cls, x: np.ndarray, y: np.ndarray) -> Rows:
        """Independent rows of equal weight, from inputs `x` of shape (rows, inputs) and their targets."""
        numbers = np.arange(len(x))
        return cls(partial(take, x), index=numbers, y=y, weight=np.ones(len(x)), group=numbers)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: np.ndarray | slice) -> Rows:
        """The rows at these positions, or under this mask."""
        time = None if self.time is None else self.time[rows]
        return Rows(self.source, self.index[rows], self.y[rows], self.weight[rows], self.group[rows], time)

    def __add__(self, other: Rows) -> Rows:
        """These rows and then the `other` ones, which must have the same source."""
        time = None if self.time is None or other.time is None else np.concatenate([self.time, other.time])
        return Rows(
            self.source,
            index=np.concatenate([self.index, other.index]),
            y=np.concatenate([self.y, other.y]),
            weight=np.concatenate([self.weight, other.weight]),
            group=np.concatenate([self.group, other.group]),
            time=time,
        )

    def x(self, inputs: np.ndarray) -> np.ndarray:
        """The values of these inputs, as float32 of shape (rows, len(inputs)). They must not be changed."""
        return self.source(self.index, inputs)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of `n` rows, drawn in proportion to their weights, in random order.

        This is systematic sampling: each row is drawn its expected number of times, rounded up or down.
        """
        edges = self.weight.cumsum()
        points = (np.arange(n) + rng.random()) * (edges[-1] / n)
        return rng.permutation(np.minimum(edges.searchsorted(points), len(self) - 1))

    def mean_and_error(self, values: np.ndarray) -> tuple[float, float]:
        """The weighted mean of `values`, shape (rows,), and its standard error with groups as the independent draws."""
        return standard_error.mean_and_error(values, self.weight, self.group)

    @property
    def n_groups(self) -> int:
        """The number of groups, which are the independent draws."""
        return len(pd.unique(self.group))

    def effective_size(self) -> float:
        """How many rows of balanced classes would tell as much. With a rare class, that is far fewer."""
        if self.y.dtype.kind == "f":
            return len(self)
        shares = np.bincount(self.y) / len(self)
        return max(1.0, len(self) * float(1 - shares @ shares) / (1 - 1 / max(2, len(shares))))

    def head(self, n: int) -> Rows:
        """The first `n` rows, and further rows of each class that is rare among them.

        A rare class is then weighted down, so that it has the same share of the weight as in all the rows.
        """
        is_regression = self.y.dtype.kind == "f"
        if len(self) <= n or is_regression:
            return self[:n]
        in_all = np.bincount(self.y)
        in_head = np.bincount(self.y[:n], minlength=len(in_all))
        wanted = np.minimum(in_all, int(RARE_SHARE * n / len(in_all)))
        rare = np.flatnonzero(in_head < wanted)
        further = [np.flatnonzero(self.y == label)[in_head[label] : wanted[label]] for label in rare]
        sample = self[np.sort(np.concatenate([np.arange(n), *further]))]
        class_factor = np.ones(len(in_all))
        class_factor[rare] = in_all[rare] / wanted[rare] * n / len(self)
        return replace(sample, weight=sample.weight * class_factor[sample.y])

    def sample_window(self, n: int, rng: np.random.Generator) -> Rows:
        """A weighted sample of `n` rows from one contiguous window, so that reads are sequential."""
        start = int(self.draw(1, rng)[0]) - n // 2
        window = self[np.arange(start, start + n) % len(self)] if n < len(self) else self
        return window[window.draw(n, rng)]

    def map_batches(self, function: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
        """`function(self.x(inputs))`, computed a batch of rows at a time to bound the memory."""
        size = max(MIN_BATCH_ROWS, MEMORY.batch // len(inputs))
        return np.concatenate([function(self[start : start + size].x(inputs)) for start in range(0, len(self), size)])


@dataclass(frozen=True)
class Problem:
    """What a model or a selection method learns from: the task, the rows, and which inputs make up each feature.

    A feature has one or more inputs, such as one for each level of a category. Input i belongs to feature
    `feature_of_input[i]`.
    """

    task: Task
    train: Rows
    validation: Rows
    feature_of_input: np.ndarray

    @property
    def n_features(self) -> int:
        """The number of features, which is at most the number of inputs."""
        return int(self.feature_of_input.max()) + 1

    def scaled(self, factors: np.ndarray) -> Problem:
        """The same problem with input i multiplied by `factors[i]`."""

        def source(rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
            return self.train.source(rows, inputs) * factors[inputs]

        return replace(
            self, train=replace(self.train, source=source), validation=replace(self.validation, source=source)
        )
