"""The elimination loop that every method runs on: measure, choose, remove, until no feature is left."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.progress import Progress
from amber_lib.selection.count import last_peak
from amber_lib.selection.curve import Curve, CurveRecorder

Arrays = dict[str, np.ndarray]  # a checkpoint's content, by name


@dataclass(frozen=True)
class Removals:
    """The features that a round removes, the least useful first, with their scores at that moment.

    Attributes:
        features: The features' numbers.
        relevance: How much the ranker's loss rises when each is held at its mean.
        redundancy: The share of each one's variance that the other remaining features reconstruct.
    """

    features: np.ndarray
    relevance: np.ndarray
    redundancy: np.ndarray


@dataclass(frozen=True)
class Ranking:
    """The result of one elimination.

    Attributes:
        order: The features' numbers, best first.
        relevance: As in `Removals`, indexed by the feature's number.
        redundancy: Likewise.
        curve: The validation scores of the best 1, 2, ... features.
    """

    order: np.ndarray
    relevance: np.ndarray
    redundancy: np.ndarray
    curve: Curve


class Engine(Protocol):
    """Scores and removes features. It predicts the validation rows for the curve, but never chooses by them."""

    def validation_outputs(self) -> np.ndarray:
        """The ranker's outputs from the features that remain, of shape (validation rows, n_outputs)."""

    def choose(self, candidates: np.ndarray, count: int | None = None) -> Removals:
        """Choose which of the `candidates` this round removes: `count` of them, or the engine's usual number.

        That is at least one, and never all that remain unless only one does.
        """

    def remove(self, features: np.ndarray) -> Iterator[np.ndarray]:
        """Remove the features in turn, and yield the validation outputs after each removal but the last.

        They come in arrays of shape (some removals, validation rows, n_outputs). The iterator must be used up.
        """

    def state(self) -> Arrays:
        """For a checkpoint: what the engine has learned, and so does not follow from the removals alone."""

    def restore(self, rounds: list[np.ndarray], state: Arrays) -> None:
        """Turn a new engine into the one that had this `state`, after removing the features of these `rounds`."""


class CheckpointStore(Protocol):
    """Keeps the states of eliminations by name, beyond the life of the process."""

    def load(self, name: str) -> Arrays | None:
        """The last state that was kept under this name, if there is one."""

    def is_due(self) -> bool:
        """Whether enough time has passed to be worth writing another state."""

    def save(self, name: str, arrays: Arrays) -> None:
        """Take a state. Writing it may be put off until it is due."""


class Elimination:
    """Ranks all the features of a problem. With `checkpoints`, it resumes an earlier elimination of this `name`."""

    def __init__(self, problem: Problem, checkpoints: CheckpointStore | None = None, name: str = "") -> None:
        self._n_features, self._checkpoints, self._name = problem.n_features, checkpoints, name
        self._rounds: list[np.ndarray] = []  # the features that each round removed
        self._relevance, self._redundancy = np.zeros(self._n_features), np.zeros(self._n_features)
        self._recorder = CurveRecorder(problem.task, problem.validation, self._n_features)
        self._engine_state: Arrays = {}
        if checkpoints and (saved := checkpoints.load(name)):
            self._restore(saved)

    @property
    def is_finished(self) -> bool:
        """Whether every feature has been removed, perhaps before a checkpoint."""
        return sum(map(len, self._rounds)) == self._n_features

    def ranking(self) -> Ranking:
        """The result of a finished elimination. The feature that was removed last is the best."""
        return Ranking(np.concatenate(self._rounds)[::-1], self._relevance, self._redundancy, self._recorder.curve())

    def run(
        self, engine: Engine, priority: Callable[[int], np.ndarray], progress: Progress, stop_after: int | None = None
    ) -> Ranking:
        """Remove features round by round until none is left.

        Args:
            engine: A new engine for the problem.
            priority: From the number of remaining features to a number for every feature. The engine chooses only
                among the remaining features with the lowest one.
            progress: Hears the share that is done.
            stop_after: Once this many removals in a row stay below the best validation score, the rest are removed
                at once, in the order of their scores at that moment.
        """
        remaining = np.arange(self._n_features)
        if self._rounds:
            engine.restore(self._rounds, self._engine_state)
            remaining = np.setdiff1d(remaining, np.concatenate(self._rounds))
        while len(remaining):
            self._recorder.add(engine.validation_outputs()[None])
            priorities = priority(len(remaining))[remaining]
            candidates = remaining[priorities == priorities.min()]
            removals = engine.choose(candidates, len(remaining) if self._has_stopped(stop_after) else None)
            self._record(removals)
            remaining = np.setdiff1d(remaining, removals.features, assume_unique=True)
            if len(remaining):
                for outputs in engine.remove(removals.features):
                    self._recorder.add(outputs)
            self._save_checkpoint(engine)
            progress(1 - np.log1p(len(remaining)) / np.log1p(self._n_features))  # each round removes a share
        return self.ranking()

    def _has_stopped(self, stop_after: int | None) -> bool:
        if not stop_after:
            return False
        _, patience_ran_out = last_peak(self._recorder.scores_so_far(), stop_after)
        return patience_ran_out

    def _record(self, removals: Removals) -> None:
        self._rounds.append(removals.features)
        self._relevance[removals.features] = removals.relevance
        self._redundancy[removals.features] = removals.redundancy

    def _save_checkpoint(self, engine: Engine) -> None:
        """Hand the state to the store if it is due, and always at the end, when the engine is no longer needed."""
        if not self._checkpoints or not (self.is_finished or self._checkpoints.is_due()):
            return
        state = {
            "left": np.concatenate(self._rounds),
            "sizes": np.array([len(removed) for removed in self._rounds]),
            "relevance": self._relevance,
            "redundancy": self._redundancy,
            **_with_prefix("curve.", self._recorder.state()),
        }
        if not self.is_finished:
            state |= _with_prefix("engine.", engine.state())
        self._checkpoints.save(self._name, state)

    def _restore(self, state: Arrays) -> None:
        self._rounds = np.split(state["left"], state["sizes"].cumsum()[:-1])
        self._relevance, self._redundancy = state["relevance"].copy(), state["redundancy"].copy()
        self._recorder.restore(_under_prefix("curve.", state))
        self._engine_state = _under_prefix("engine.", state)


def _with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _under_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
