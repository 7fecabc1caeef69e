"""What a baseline may look at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amber_lib.data.rows import Problem, Rows
from amber_lib.data.splits.splitter import VALIDATION_SHARE, Splitter
from amber_lib.metrics.task import Task
from amber_lib.models.net import Net
from amber_lib.models.training import Trainer

CELLS = 50_000_000


@dataclass(frozen=True)
class BaselineInput:
    """The training rows, and the `count` of features that is wanted, which the searches need."""

    task: Task
    rows: Rows
    feature_of_input: np.ndarray
    count: int
    rng: np.random.Generator
    train_ranker: Callable[[Problem], Net] | None = None

    def ranker(self) -> Net:
        """For the methods that disturb a network: the user's ranker, or a dense one."""
        if self.train_ranker:
            return self.train_ranker(self.problem)
        return Trainer(self.problem, self.inputs, self.rng).dense().model

    @property
    def inputs(self) -> np.ndarray:
        return np.arange(len(self.feature_of_input))

    @property
    def n_features(self) -> int:
        return int(self.feature_of_input.max()) + 1

    @cached_property
    def problem(self) -> Problem:
        """With validation rows of its own. Those that measure the curve must not have chosen the features."""
        rows = self.rows
        splitter = Splitter(rows.y, self.task.name == "classification", rows.group, rows.time)
        held = splitter.hold_out(VALIDATION_SHARE, self.rng)
        return Problem(self.task, rows[~held], rows[held], self.feature_of_input)

    def sample(self, most: int = CELLS, rows: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets drawn by weight: all of `rows`, if they weigh the same and fit."""
        rows = self.rows if rows is None else rows
        drawn = rows.sample_window(min(len(rows), most, max(500, CELLS // len(self.feature_of_input))), self.rng)
        return drawn.x(self.inputs), drawn.y

    def by_feature(self, scores: np.ndarray) -> np.ndarray:
        """A group's score is the sum of its inputs', as in the paper."""
        return np.bincount(self.feature_of_input, np.nan_to_num(scores))
