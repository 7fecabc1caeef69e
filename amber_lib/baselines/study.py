"""What a baseline may look at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amber_lib.data.rows import Problem, Rows
from amber_lib.data.split import VALIDATION_SHARE, Splitter
from amber_lib.models.net import Net
from amber_lib.models.training import Course
from amber_lib.task import Task

CELLS = 50_000_000


@dataclass(frozen=True)
class Study:
    """The training rows, and the `count` of features that is wanted, which the searches need."""

    task: Task
    rows: Rows
    owner: np.ndarray
    count: int
    rng: np.random.Generator
    train_ranker: Callable[[Problem], Net] | None = None

    def ranker(self) -> Net:
        """For the methods that disturb a network: the user's ranker, or a dense one."""
        if self.train_ranker:
            return self.train_ranker(self.problem)
        return Course(self.problem, self.inputs, self.rng).dense().model

    @property
    def inputs(self) -> np.ndarray:
        return np.arange(len(self.owner))

    @property
    def n_features(self) -> int:
        return int(self.owner.max()) + 1

    @cached_property
    def problem(self) -> Problem:
        """With validation rows of its own. Those that measure the curve must not have chosen the features."""
        rows = self.rows
        splitter = Splitter(rows.y, self.task.name == "classification", rows.unit, rows.time)
        held = splitter.hold_out(VALIDATION_SHARE, self.rng)
        return Problem(self.task, rows[~held], rows[held], self.owner)

    def sample(self, most: int = CELLS, rows: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and targets drawn by weight: all of `rows`, if they weigh the same and fit."""
        rows = self.rows if rows is None else rows
        drawn = rows.some(min(len(rows), most, max(500, CELLS // len(self.owner))), self.rng)
        return drawn.x(self.inputs), drawn.y

    def by_feature(self, scores: np.ndarray) -> np.ndarray:
        """A group's score is the sum of its inputs', as in the paper."""
        return np.bincount(self.owner, np.nan_to_num(scores))
