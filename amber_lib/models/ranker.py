"""The fast engine's rankers, which go on learning as features leave."""

import json
from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from amber_lib.data.rows import Problem
from amber_lib.metrics.task import Task
from amber_lib.models import backend, dense, training
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Dense
from amber_lib.models.net import Net, Reconstruction, Trained
from amber_lib.models.network import Learner, Network
from amber_lib.models.optimiser import Optimiser, lasso_for
from amber_lib.progress import Progress

HIDDEN, LEAST_HIDDEN, FIRST_WEIGHTS = 64, 8, 50_000
LASSO_UNITS = 128
RATE = 0.004
DECAY = 0.1
FIRST_STEPS, SHORT_FIRST_STEPS, STAGES = 800, 400, 4
STEPS, NARROW_STEPS, NARROW_INPUTS = 40, 80, 200
NARROW_BELOW = 0.2 if backend.FIXED_SHAPES else 0.7  # removed inputs are masked until copying the rest pays
SIGNS = np.array([1, -1], np.float32)
KERAS_TUNING_SHARE, KERAS_LEAST_STEPS = 0.25, 8  # of the first training's steps, over all rounds; in one round
KERAS_RATE = 0.0007


def train_ranker(
    problem: Problem, batches: Batches, rng: np.random.Generator, progress: Progress, epochs: int | None, *, short: bool
) -> Trained[Dense]:
    """The first training, on all features. The validation rows only fill the history.

    Given `epochs`, nothing holds it back from overfitting. A `short` table has few rows, and more inputs than rows.
    """
    weights = dense.initial_weights(
        [len(problem.feature_of_input), _hidden(len(problem.feature_of_input)), problem.task.n_outputs],
        rng,
        first_gain=0.3,
    )
    optimiser = Optimiser(weights, problem.task.loss, decay=0 if epochs else DECAY, pooled=True)
    optimiser.lasso = 0 if epochs else _lasso(optimiser, batches)
    usual = SHORT_FIRST_STEPS if short else FIRST_STEPS
    stages, steps = (epochs, training.epoch_steps(batches)) if epochs else (STAGES, usual // STAGES)
    x, history = problem.validation.x(batches.inputs), []
    for stage in range(1, stages + 1):
        optimiser.train(batches, RATE, steps, rng)
        history.append(
            {"step": stage * steps} | training.validate(optimiser.predict(x), problem.validation, problem.task)
        )
        progress(stage / stages)
    return Trained(Dense(optimiser.weights), pd.DataFrame(history))


def _hidden(n_inputs: int) -> int:
    """Telling the clearly useless from the rest takes few units, so the layer grows as the inputs leave."""
    return int(np.clip(2 ** np.floor(np.log2(FIRST_WEIGHTS / n_inputs)), LEAST_HIDDEN, HIDDEN))


def _lasso(optimiser: Optimiser, batches: Batches) -> float:
    """It acts on the norm of an input's weights, which a step moves by the root of their number."""
    return lasso_for(batches, int(optimiser.active.sum())) * (len(optimiser.weights[1]) / LASSO_UNITS) ** 0.5


class Ranker(ABC):
    """Every `x` and every position refers to the inputs that remain, in their first order."""

    score_rows: int  # how many rows score the features in a round
    exact_features: int  # from how few features a pass for each is worth its cost
    twin_strength: float  # how far to overrule its choice among twins: more, if it is tuned too little to relearn

    def __init__(self, task: Task, batches: Batches, rng: np.random.Generator) -> None:
        self._task, self._batches, self.rng = task, batches, rng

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
    def remove(self, gone: np.ndarray, fold: Reconstruction | None) -> None: ...

    @property
    @abstractmethod
    def _student(self) -> Optimiser | Learner | None: ...

    def state(self) -> dict[str, np.ndarray]:
        learned = self._student.state() if self._student else []
        return {"rng": np.array(json.dumps(self.rng.bit_generator.state))} | {str(i): a for i, a in enumerate(learned)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.rng.bit_generator.state = json.loads(str(state["rng"]))
        if self._student:
            self._student.restore([state[str(i)] for i in range(len(state) - 1)])

    @property
    def n_rows(self) -> int:
        return len(self._batches.rows)

    def sample(self, n: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """The inputs of n training rows."""
        x, alive = self._batches.sample(n, rng or self.rng), self._alive
        return x if len(alive) == x.shape[1] else x.take(alive, 1)

    def gradients(self, x: np.ndarray) -> np.ndarray:
        """Input gradients g, of shape (2, rows, inputs). When a row moves by r, its loss rises by about E(g r)^2."""
        signs = self.rng.choice(SIGNS, (len(x), self._task.n_outputs))
        alternating = np.resize(SIGNS, self._task.n_outputs)  # makes the pair exact for two classes
        return self.net.gradients(x, np.stack([signs, signs * alternating]), self._task.loss)


class DenseRanker(Ranker):
    """A small dense network that narrows."""

    score_rows, exact_features, twin_strength = 2048, 24, 8

    def __init__(self, net: Dense, task: Task, batches: Batches, rng: np.random.Generator) -> None:
        super().__init__(task, batches, rng)
        self._optimiser = Optimiser(net.weights, task.loss, decay=DECAY, pooled=True)

    @property
    def net(self) -> Dense:
        kernel, *rest = self._optimiser.weights
        return Dense([np.asarray(kernel)[self._alive], *rest])

    @property
    def _alive(self) -> np.ndarray:
        return np.flatnonzero(self._optimiser.active)

    @property
    def _student(self) -> Optimiser:
        return self._optimiser

    def tune(self) -> None:
        width = len(self._alive)
        while len(self._optimiser.weights[1]) < _hidden(width):
            self._optimiser.widen(self.rng)
        self._optimiser.lasso = _lasso(self._optimiser, self._batches)
        self._optimiser.train(self._batches, RATE, NARROW_STEPS if width <= NARROW_INPUTS else STEPS, self.rng)

    def remove(self, gone: np.ndarray, fold: Reconstruction | None) -> None:
        optimiser, kernel = self._optimiser, self.net.without(gone, fold).kernel
        optimiser.active[self._alive[gone]] = 0
        optimiser.weights[0] = np.zeros((len(optimiser.active), kernel.shape[1]), np.float32)
        optimiser.weights[0][alive := self._alive] = kernel
        if optimiser.active.mean() < NARROW_BELOW:
            optimiser.narrow(alive)
            self._batches = self._batches.narrowed(alive)


class KerasRanker(Ranker):
    """Any Keras model. Tuning costs a share of its first training; one that arrived trained is never tuned."""

    score_rows, exact_features, twin_strength = 512, 16, 20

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

    @property
    def _student(self) -> Learner | None:
        return self._learner

    def tune(self) -> None:
        if self._learner:
            self._learner.net = self._net
            self._learner.train(self._batches, KERAS_RATE, self._steps, self.rng)

    def remove(self, gone: np.ndarray, fold: Reconstruction | None) -> None:
        self._net = self._net.without(gone, fold)
