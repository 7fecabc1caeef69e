"""The methods by name. Each trains a ranker on one problem, and makes an engine from a trained one."""

import time
from functools import cached_property

import numpy as np

from amber_lib.baselines import baseline
from amber_lib.baselines.study import Study
from amber_lib.data.rows import Problem
from amber_lib.elimination.count import fixed_count
from amber_lib.elimination.fast import FastEngine
from amber_lib.elimination.loop import Engine
from amber_lib.elimination.paper import PaperEngine
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Weights
from amber_lib.models.ranker import Ranker, train_ranker
from amber_lib.models.training import Trained, train_autoencoder, train_network
from amber_lib.progress import Progress
from amber_lib.settings import BASELINES, Selecting


class Fast:
    stops_early = False

    def __init__(self, problem: Problem, settings: Selecting) -> None:
        self.problem, self._settings = problem, settings

    @cached_property
    def _batches(self) -> Batches:
        return Batches(self.problem.train, np.arange(len(self.problem.owner)), self.problem.task)

    def train(self, rng: np.random.Generator, progress: Progress) -> Trained:
        return train_ranker(self.problem, self._batches, rng, progress)

    def engine(self, weights: Weights, rng: np.random.Generator) -> Engine:
        given = self._given(rng)
        ranker = Ranker(weights, self.problem.task, self._batches, rng)
        return FastEngine(self.problem, ranker, self._settings.step, self._settings.score_rows, given)

    def _given(self, rng: np.random.Generator) -> np.ndarray | None:
        return None


class Other(Fast):
    """A baseline gives the order, and the fast engine follows it to measure the curve."""

    seconds = 0.0  # of the baseline alone

    def _given(self, rng: np.random.Generator) -> np.ndarray:
        problem, keep, scorer = self.problem, self._settings.keep, baseline(self._settings.method)
        count = fixed_count(keep, problem.n_features)
        start = time.perf_counter()
        scores = scorer(Study(problem.task, problem.train, problem.owner, count, rng))
        self.seconds += time.perf_counter() - start
        return np.nan_to_num(scores, nan=-np.inf)


class Paper:
    stops_early = True  # so it cannot train on its validation rows

    def __init__(self, problem: Problem, settings: Selecting) -> None:
        self.problem, self._settings = problem, settings

    def train(self, rng: np.random.Generator, progress: Progress) -> Trained:
        trained = train_network(self.problem, np.arange(len(self.problem.owner)), rng, lasso=False)
        progress(1)
        return trained

    def engine(self, weights: Weights, rng: np.random.Generator) -> Engine:
        problem, settings = self.problem, self._settings

        def autoencoder(inputs: np.ndarray) -> Weights:
            return train_autoencoder(problem, inputs, rng).weights

        def retrain(inputs: np.ndarray) -> Weights:
            return train_network(problem, inputs, rng, lasso=False).weights

        return PaperEngine(
            problem,
            weights,
            problem.train.at_most(settings.score_rows or len(problem.train), rng),
            train_autoencoder=None if settings.method == "amber-relevance" else autoencoder,
            retrain=retrain if settings.method == "amber-retrain" else None,
            step=settings.step or 1,
        )


Method = Fast | Paper


def method_named(name: str) -> type[Method]:
    return Fast if name == "amber" else Other if name in BASELINES else Paper
