"""The fast engine's ranker: a small dense network that narrows as features leave."""

import numpy as np
import pandas as pd
from keras import ops

from amber_lib.data.rows import Problem
from amber_lib.models import dense
from amber_lib.models.backend import Tensor, compiled, vjp
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Weights
from amber_lib.models.optimiser import Optimiser, lasso_for
from amber_lib.models.training import Trained, validate
from amber_lib.progress import Progress
from amber_lib.task import Task

HIDDEN = 128
RATE = 0.004
DECAY = 0.1
FIRST_STEPS, STAGE_STEPS = 800, 200
NARROW_BELOW = 0.7  # removed inputs are masked until copying the rest pays
SIGNS = np.array([1, -1], np.float32)


def train_ranker(problem: Problem, batches: Batches, rng: np.random.Generator, progress: Progress) -> Trained:
    """The first training, on all features. The validation rows only fill the history."""
    weights = dense.initial_weights([len(problem.owner), HIDDEN, problem.task.n_outputs], rng, first_gain=0.3)
    optimiser = _optimiser(weights, problem.task, batches)
    x, history = problem.validation.x(batches.inputs), []
    for done in range(STAGE_STEPS, FIRST_STEPS + 1, STAGE_STEPS):
        optimiser.train(batches, RATE, STAGE_STEPS, rng)
        history.append({"step": done} | validate(optimiser.weights, x, problem.validation, problem.task))
        progress(done / FIRST_STEPS)
    return Trained(optimiser.weights, pd.DataFrame(history))


def _optimiser(weights: Weights, task: Task, batches: Batches) -> Optimiser:
    return Optimiser(weights, task.loss, decay=DECAY, lasso=lasso_for(len(batches.rows), len(batches.inputs)))


class Ranker:
    """Every `x` and every position refers to the inputs that remain, in their first order."""

    def __init__(self, weights: Weights, task: Task, batches: Batches, rng: np.random.Generator) -> None:
        self._task, self._batches, self._rng = task, batches, rng
        self._optimiser = _optimiser(weights, task, batches)

    @property
    def weights(self) -> Weights:
        kernel, *rest = self._optimiser.weights
        return [np.asarray(kernel)[self._optimiser.active > 0], *rest]

    def tune(self, steps: int) -> None:
        self._optimiser.lasso = lasso_for(len(self._batches.rows), int(self._optimiser.active.sum()))
        self._optimiser.train(self._batches, RATE, steps, self._rng)

    def sample(self, n: int) -> np.ndarray:
        """The inputs of n training rows."""
        x, active = self._batches.sample(n, self._rng), self._optimiser.active
        return x if active.all() else x.take(np.flatnonzero(active), 1)

    def gradients(self, x: np.ndarray) -> np.ndarray:
        """Input gradients g, of shape (2, rows, inputs). When a row moves by r, its loss rises by about E(g r)^2."""
        signs = self._rng.choice(SIGNS, (len(x), self._task.n_outputs))
        alternating = np.resize(SIGNS, self._task.n_outputs)  # makes the pair exact for two classes
        return np.stack(_gradients(self.weights, x, [signs, signs * alternating], loss=self._task.loss))

    def remove(self, gone: np.ndarray, kernel: np.ndarray) -> None:
        """Drop the inputs `gone`, going on from the first-layer `kernel`."""
        optimiser = self._optimiser
        positions = np.flatnonzero(optimiser.active)
        padded = np.zeros((len(optimiser.active), kernel.shape[1]), np.float32)
        padded[positions] = kernel
        padded[positions[gone]] = optimiser.active[positions[gone]] = 0
        optimiser.weights[0] = padded
        if optimiser.active.mean() < NARROW_BELOW:
            positions = np.flatnonzero(optimiser.active)
            optimiser.narrow(positions)
            self._batches = self._batches.narrowed(positions)


@compiled
def _gradients(weights: Weights, x: Tensor, signs: list[Tensor], *, loss: str) -> list[Tensor]:
    outputs, pull_back = vjp(lambda x: dense.forward(weights, x), x)
    if loss == "cross_entropy":
        # This draw's covariance is half the loss's Hessian at the logits, so squares estimate a KL divergence.
        p = ops.softmax(outputs)
        draws = [ops.sqrt(p / 2) * sign for sign in signs]
        signs = [u - p * ops.sum(u, axis=-1, keepdims=True) for u in draws]
    return [pull_back(sign) for sign in signs]
