"""The elimination loop that every AMBER variant runs on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.elimination.count import last_peak
from amber_lib.elimination.curve import Curve, CurveRecorder
from amber_lib.progress import Progress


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


@dataclass(frozen=True)
class Ranking:
    """`order` lists the features, best first. The scores are indexed by feature."""

    order: np.ndarray
    relevance: np.ndarray
    redundancy: np.ndarray
    curve: Curve


def eliminate(
    engine: Engine,
    problem: Problem,
    standing: Callable[[int], np.ndarray],
    progress: Progress,
    stop_after: int | None = None,
) -> Ranking:
    """Rank all features. `standing(count)` gives each feature a number, and the engine chooses among the lowest.

    Once `stop_after` removals in a row stay below the best score, the rest leave by their scores of that moment.
    """
    n = problem.n_features
    alive, left = np.arange(n), []
    relevance, redundancy = np.zeros(n), np.zeros(n)
    recorder = CurveRecorder(problem.task, problem.validation, n)
    while len(alive):
        recorder.add(engine.outputs()[None])
        standings = standing(len(alive))[alive]
        stopped = stop_after and last_peak(recorder.scores_so_far(), stop_after)[1]
        leaving = engine.choose(alive[standings == standings.min()], len(alive) if stopped else None)
        relevance[leaving.features], redundancy[leaving.features] = leaving.relevance, leaving.redundancy
        alive = np.setdiff1d(alive, leaving.features, assume_unique=True)
        left.append(leaving.features)
        if len(alive):
            for outputs in engine.remove(leaving.features):
                recorder.add(outputs)
        progress(1 - np.log1p(len(alive)) / np.log1p(n))
    return Ranking(np.concatenate(left)[::-1], relevance, redundancy, recorder.curve())


def in_blocks(owner: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of these features' inputs, feature after feature, and where each feature's block ends."""
    turn = np.full(owner.max() + 1, len(features))
    turn[features] = np.arange(len(features))
    ends = np.bincount(turn[owner]).cumsum()[: len(features)]
    return np.argsort(turn[owner], kind="stable")[: ends[-1]], ends
