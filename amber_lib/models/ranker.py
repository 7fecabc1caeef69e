"""The fast engine's rankers, which go on learning as features leave."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from amber_lib.data.rows import Problem
from amber_lib.models import backend, dense, training
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Dense, Weights
from amber_lib.models.net import Fold, Net, Trained
from amber_lib.models.network import Learner, Network
from amber_lib.models.optimiser import Optimiser, lasso_for
from amber_lib.progress import Progress
from amber_lib.task import Task

HIDDEN = 128
RATE = 0.004
DECAY = 0.1
FIRST_STEPS, STAGES = 800, 4
STEPS, NARROW_STEPS, NARROW_INPUTS = 40, 100, 200
NARROW_BELOW = 0.2 if backend.FIXED_SHAPES else 0.7  # removed inputs are masked until copying the rest pays
SIGNS = np.array([1, -1], np.float32)
KERAS_TUNING_SHARE, KERAS_LEAST_STEPS = 0.25, 8  # of the first training's steps, over all rounds; in one round
KERAS_RATE = 0.0007


def train_ranker(
    problem: Problem, batches: Batches, rng: np.random.Generator, progress: Progress, epochs: int | None = None
) -> Trained[Dense]:
    """The first training, on all features. The validation rows only fill the history.

    Given `epochs`, nothing holds it back from overfitting.
    """
    weights = dense.initial_weights([len(problem.owner), HIDDEN, problem.task.n_outputs], rng, first_gain=0.3)
    optimiser = Optimiser(weights, problem.task.loss) if epochs else _optimiser(weights, problem.task, batches)
    stages, steps = (epochs, training.epoch_steps(batches)) if epochs else (STAGES, FIRST_STEPS // STAGES)
    x, history = problem.validation.x(batches.inputs), []
    for stage in range(1, stages + 1):
        optimiser.train(batches, RATE, steps, rng)
        history.append(
            {"step": stage * steps} | training.validate(optimiser.predict(x), problem.validation, problem.task)
        )
        progress(stage / stages)
    return Trained(Dense(optimiser.weights), pd.DataFrame(history))


def _optimiser(weights: Weights, task: Task, batches: Batches) -> Optimiser:
    return Optimiser(weights, task.loss, decay=DECAY, lasso=lasso_for(len(batches.rows), len(batches.inputs)))


class Ranker(ABC):
    """Every `x` and every position refers to the inputs that remain, in their first order."""

    score_rows: int  # how many rows score the features in a round
    exact_features: int  # from how few features a pass for each is worth its cost

    def __init__(self, task: Task, batches: Batches, rng: np.random.Generator) -> None:
        self._task, self._batches, self._rng = task, batches, rng

    @property
    @abstractmethod
    def net(self) -> Net: ...

    @property
    @abstractmethod
    def _alive(self) -> np.ndarray:
        """Positions among the inputs of the batches."""

    @abstractmethod
    def tune(self) -> None: ...

    @abstractmethod
    def remove(self, gone: np.ndarray, fold: Fold | None) -> None: ...

    def sample(self, n: int) -> np.ndarray:
        """The inputs of n training rows."""
        x, alive = self._batches.sample(n, self._rng), self._alive
        return x if len(alive) == x.shape[1] else x.take(alive, 1)

    def gradients(self, x: np.ndarray) -> np.ndarray:
        """Input gradients g, of shape (2, rows, inputs). When a row moves by r, its loss rises by about E(g r)^2."""
        signs = self._rng.choice(SIGNS, (len(x), self._task.n_outputs))
        alternating = np.resize(SIGNS, self._task.n_outputs)  # makes the pair exact for two classes
        return self.net.gradients(x, np.stack([signs, signs * alternating]), self._task.loss)


class DenseRanker(Ranker):
    """A small dense network that narrows."""

    score_rows, exact_features = 2048, 24

    def __init__(self, net: Dense, task: Task, batches: Batches, rng: np.random.Generator) -> None:
        super().__init__(task, batches, rng)
        self._optimiser = _optimiser(net.weights, task, batches)

    @property
    def net(self) -> Dense:
        kernel, *rest = self._optimiser.weights
        return Dense([np.asarray(kernel)[self._alive], *rest])

    @property
    def _alive(self) -> np.ndarray:
        return np.flatnonzero(self._optimiser.active)

    def tune(self) -> None:
        width = len(self._alive)
        self._optimiser.lasso = lasso_for(len(self._batches.rows), width)
        self._optimiser.train(self._batches, RATE, NARROW_STEPS if width <= NARROW_INPUTS else STEPS, self._rng)

    def remove(self, gone: np.ndarray, fold: Fold | None) -> None:
        optimiser, kernel = self._optimiser, self.net.without(gone, fold).kernel
        optimiser.active[self._alive[gone]] = 0
        optimiser.weights[0] = np.zeros((len(optimiser.active), kernel.shape[1]), np.float32)
        optimiser.weights[0][alive := self._alive] = kernel
        if optimiser.active.mean() < NARROW_BELOW:
            optimiser.narrow(alive)
            self._batches = self._batches.narrowed(alive)


class KerasRanker(Ranker):
    """Any Keras model. Tuning costs a share of its first training; one that arrived trained is never tuned."""

    score_rows, exact_features = 512, 16

    def __init__(
        self, trained: Trained[Network], rounds: int, task: Task, batches: Batches, rng: np.random.Generator
    ) -> None:
        super().__init__(task, batches, rng)
        self._net = trained.model
        self._learner = None if self._net.given else Learner(self._net, task.loss, rng)
        self._steps = max(KERAS_LEAST_STEPS, int(KERAS_TUNING_SHARE * trained.history["step"].max() / rounds))

    @property
    def net(self) -> Network:
        return self._net

    @property
    def _alive(self) -> np.ndarray:
        return self._net.alive

    def tune(self) -> None:
        if self._learner:
            self._learner.net = self._net
            self._learner.train(self._batches, KERAS_RATE, self._steps, self._rng)

    def remove(self, gone: np.ndarray, fold: Fold | None) -> None:
        self._net = self._net.without(gone, fold)
