"""The elimination loop that every AMBER variant runs on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.progress import Progress
from amber_lib.selection.count import last_peak
from amber_lib.selection.curve import Curve, CurveRecorder

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Departures:
    """Features in the order in which they leave, with their scores at that moment."""

    features: np.ndarray
    relevance: np.ndarray
    redundancy: np.ndarray


class Engine(Protocol):
    """Scores and removes features. It may measure on the validation rows, but never chooses by them."""

    def outputs(self) -> np.ndarray:
        """The ranker's outputs on the validation rows, from the features that remain."""

    def choose(self, candidates: np.ndarray, count: int | None = None) -> Departures:
        """The candidates that leave in this round: `count` if given, and at least one. The last leaves alone."""

    def remove(self, features: np.ndarray) -> Iterator[np.ndarray]:
        """Remove the features, and yield stacks of validation outputs: one after each removal but the last."""

    def state(self) -> Arrays:
        """What was learned, and so does not follow from the removals alone."""

    def restore(self, rounds: list[np.ndarray], state: Arrays) -> None:
        """Make a new engine into the one that had this state, after these rounds of removals."""


class CheckpointStore(Protocol):
    """Outlives the process. It may put off writing until it is due."""

    def recall(self, name: str) -> Arrays | None: ...

    def is_due(self) -> bool: ...

    def keep(self, name: str, arrays: Arrays) -> None: ...


@dataclass(frozen=True)
class Ranking:
    """`order` lists the features, best first. The scores are indexed by feature."""

    order: np.ndarray
    relevance: np.ndarray
    redundancy: np.ndarray
    curve: Curve


class Elimination:
    """Ranks all features. With a `memory`, it goes on from what an earlier one of this `name` did."""

    def __init__(self, problem: Problem, memory: CheckpointStore | None = None, name: str = "") -> None:
        self._n, self._memory, self._name = problem.n_features, memory, name
        self._rounds: list[np.ndarray] = []
        self._relevance, self._redundancy = np.zeros((2, self._n))
        self._recorder = CurveRecorder(problem.task, problem.validation, self._n)
        self._saved = saved = memory.recall(name) if memory else None
        if saved:
            self._rounds = np.split(saved["left"], saved["sizes"].cumsum()[:-1])
            self._relevance, self._redundancy = saved["relevance"].copy(), saved["redundancy"].copy()
            self._recorder.restore(_part(saved, "curve."))

    @property
    def is_finished(self) -> bool:
        return sum(map(len, self._rounds)) == self._n

    def ranking(self) -> Ranking:
        return Ranking(np.concatenate(self._rounds)[::-1], self._relevance, self._redundancy, self._recorder.curve())

    def run(
        self, engine: Engine, standing: Callable[[int], np.ndarray], progress: Progress, stop_after: int | None = None
    ) -> Ranking:
        """`standing(count)` gives each feature a number, and the engine chooses among the lowest.

        Once `stop_after` removals in a row stay below the best score, the rest leave by their scores of that moment.
        """
        alive, recorder = np.arange(self._n), self._recorder
        if self._saved:
            engine.restore(self._rounds, _part(self._saved, "engine."))
            alive = np.setdiff1d(alive, self._saved["left"])
        while len(alive):
            recorder.add(engine.outputs()[None])
            standings = standing(len(alive))[alive]
            stopped = stop_after and last_peak(recorder.scores_so_far(), stop_after)[1]
            leaving = engine.choose(alive[standings == standings.min()], len(alive) if stopped else None)
            self._relevance[leaving.features], self._redundancy[leaving.features] = (
                leaving.relevance,
                leaving.redundancy,
            )
            alive = np.setdiff1d(alive, leaving.features, assume_unique=True)
            self._rounds.append(leaving.features)
            for outputs in engine.remove(leaving.features) if len(alive) else ():
                recorder.add(outputs)
            if self._memory and (not len(alive) or self._memory.is_due()):
                self._memory.keep(self._name, self._state(engine.state() if len(alive) else {}))
            progress(1 - np.log1p(len(alive)) / np.log1p(self._n))
        return self.ranking()

    def _state(self, engine: Arrays) -> Arrays:
        own = {"left": np.concatenate(self._rounds), "sizes": np.array([len(left) for left in self._rounds])}
        parts = {"curve.": self._recorder.state(), "engine.": engine}
        named = {prefix + name: array for prefix, part in parts.items() for name, array in part.items()}
        return own | {"relevance": self._relevance, "redundancy": self._redundancy} | named


def _part(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
