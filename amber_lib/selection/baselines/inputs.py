"""What a baseline method is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amber_lib.data.rows import Problem, Rows
from amber_lib.data.splits.splitter import VALIDATION_SHARE, Splitter
from amber_lib.metrics.task import Task
from amber_lib.models.net import Net
from amber_lib.models.training import Trainer
from amber_lib.settings.engine import ENGINE, rows_that_fit

MIN_SAMPLE_ROWS = 500  # however wide the table is


@dataclass(frozen=True)
class BaselineInput:
    """All that a baseline may use. It has no validation rows, since those that measure the curve must choose nothing.

    Attributes:
        task: What is predicted.
        rows: The training rows.
        feature_of_input: The feature of each input.
        count: How many features are wanted. Only the methods in `ORDER_DEPENDS_ON_COUNT` may read it.
        rng: The source of all random numbers.
        train_ranker: Trains the network that `fqi` and `permutation` perturb. None means a default dense one.
    """

    task: Task
    rows: Rows
    feature_of_input: np.ndarray
    count: int
    rng: np.random.Generator
    train_ranker: Callable[[Problem], Net] | None = None

    @property
    def n_inputs(self) -> int:
        """The number of inputs."""
        return len(self.feature_of_input)

    @property
    def inputs(self) -> np.ndarray:
        """The positions of all the inputs."""
        return np.arange(self.n_inputs)

    @property
    def n_features(self) -> int:
        """The number of features."""
        return int(self.feature_of_input.max()) + 1

    @cached_property
    def inner_split(self) -> Problem:
        """The training rows split once more, for a method that needs held-out rows of its own."""
        rows = self.rows
        splitter = Splitter(rows.y, self.task.name == "classification", rows.group, rows.time)
        is_held_out = splitter.hold_out(VALIDATION_SHARE, self.rng)
        return Problem(self.task, rows[~is_held_out], rows[is_held_out], self.feature_of_input)

    def trained_ranker(self) -> Net:
        """Train a network on the inner split."""
        if self.train_ranker:
            return self.train_ranker(self.inner_split)
        return Trainer(self.inner_split, self.inputs, self.rng).train_dense().model

    def sample(self, max_rows: int | None = None, rows: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Inputs (rows, inputs) and targets (rows,) drawn by weight from `rows`, which default to the training rows.

        Rows of equal weight all come once, if they are at most `max_rows` and fit the memory budget.
        """
        rows = self.rows if rows is None else rows
        n_rows = min(len(rows), max(MIN_SAMPLE_ROWS, rows_that_fit(ENGINE.memory.baseline_sample, self.n_inputs)))
        if max_rows is not None:
            n_rows = min(n_rows, max_rows)
        drawn = rows.sample_window(n_rows, self.rng)
        return drawn.x(self.inputs), drawn.y

    def sum_by_feature(self, scores: np.ndarray) -> np.ndarray:
        """From a score for each input to one for each feature: their sum, as in the paper. NaN counts as zero."""
        return np.bincount(self.feature_of_input, np.nan_to_num(scores))
