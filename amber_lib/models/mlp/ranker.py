"""The default ranker: a network with one hidden layer, and a group lasso on each input's weights."""

import numpy as np
import pandas as pd

from amber_lib.data.rows import Problem
from amber_lib.metrics.task import Task
from amber_lib.models import backend
from amber_lib.models.batches import Batches
from amber_lib.models.mlp.dense import Dense, initial_weights
from amber_lib.models.mlp.optimiser import Optimiser, lasso_strength
from amber_lib.models.net import Reconstruction, Trained
from amber_lib.models.ranker import Ranker
from amber_lib.models.training import validation_scores
from amber_lib.progress import Progress
from amber_lib.settings.engine import ENGINE


def train_dense_ranker(
    problem: Problem,
    batches: Batches,
    rng: np.random.Generator,
    progress: Progress,
    *,
    overfit_epochs: int | None,
    is_short: bool,
) -> Trained[Dense]:
    """The first training, on all features, for a fixed number of steps. The validation rows only fill the history.

    With `overfit_epochs` it trains for that long, without weight decay or lasso. One that `is_short` has fewer
    steps, as suits a table with more inputs than rows.
    """
    settings, task = ENGINE.dense_ranker, problem.task
    optimiser = _new_optimiser(task, batches, rng)
    if overfit_epochs:
        optimiser.decay = optimiser.lasso = 0.0
        n_stages, stage_steps = overfit_epochs, batches.steps_per_epoch
    else:
        n_steps = settings.first_steps_if_few_rows if is_short else settings.first_steps
        n_stages, stage_steps = settings.stages, n_steps // settings.stages

    validation_x, history = problem.validation.x(batches.inputs), []
    for stage in range(1, n_stages + 1):
        optimiser.train(batches, settings.learning_rate, stage_steps, rng)
        scores = validation_scores(optimiser.predict(validation_x), problem.validation, task)
        history.append({"step": stage * stage_steps} | scores)
        progress(stage / n_stages)
    return Trained(Dense(optimiser.weights), pd.DataFrame(history))


def train_quick_network(task: Task, batches: Batches, n_steps: int, rate: float, rng: np.random.Generator) -> Dense:
    """A network like the ranker, from one short stretch of training."""
    optimiser = _new_optimiser(task, batches, rng)
    optimiser.train(batches, rate, n_steps, rng)
    return Dense(optimiser.weights)


class DenseRanker(Ranker):
    """Fine-tunes a dense network whose input layer narrows, and whose hidden layer grows, as inputs are removed."""

    settings = ENGINE.dense_ranker

    def __init__(self, net: Dense, task: Task, batches: Batches, rng: np.random.Generator) -> None:
        super().__init__(task, batches, rng)
        self._optimiser = Optimiser(net.weights, task.loss, decay=ENGINE.dense_ranker.weight_decay, pooled_moment=True)

    @property
    def net(self) -> Dense:
        kernel, *later = self._optimiser.weights
        return Dense([np.asarray(kernel)[self._remaining], *later])

    def fine_tune(self) -> None:
        settings, optimiser, n_inputs = ENGINE.dense_ranker, self._optimiser, len(self._remaining)
        while optimiser.hidden_units < _hidden_units(n_inputs):
            optimiser.double_hidden_units(self.rng)
        optimiser.lasso = _lasso(optimiser, self._batches)
        early_steps, late_steps = settings.tuning_steps
        n_steps = late_steps if n_inputs <= settings.late_inputs else early_steps
        optimiser.train(self._batches, settings.learning_rate, n_steps, self.rng)

    def remove(self, removed: np.ndarray, reconstruction: Reconstruction | None) -> None:
        optimiser, kernel = self._optimiser, self.net.without_inputs(removed, reconstruction).kernel
        optimiser.active[self._remaining[removed]] = 0
        remaining = self._remaining
        optimiser.weights[0] = np.zeros((len(optimiser.active), kernel.shape[1]), np.float32)
        optimiser.weights[0][remaining] = kernel

        # Removed inputs are only masked until copying the rest pays; that is later if each new shape is compiled.
        on_tensorflow, on_jax = ENGINE.dense_ranker.narrow_below
        if optimiser.active.mean() < (on_jax if backend.FIXED_SHAPES else on_tensorflow):
            optimiser.keep_inputs(remaining)
            self._batches = self._batches.narrowed(remaining)

    @property
    def _remaining(self) -> np.ndarray:
        return np.flatnonzero(self._optimiser.active)

    @property
    def _resumable(self) -> Optimiser:
        return self._optimiser


def _new_optimiser(task: Task, batches: Batches, rng: np.random.Generator) -> Optimiser:
    settings, n_inputs = ENGINE.dense_ranker, len(batches.inputs)
    weights = initial_weights([n_inputs, _hidden_units(n_inputs), task.n_outputs], rng, settings.initial_gain)
    optimiser = Optimiser(weights, task.loss, decay=settings.weight_decay, pooled_moment=True)
    optimiser.lasso = _lasso(optimiser, batches)
    return optimiser


def _hidden_units(n_inputs: int) -> int:
    """Fewer for a wide table: telling the clearly useless inputs from the rest takes few units."""
    settings = ENGINE.dense_ranker
    power_of_two = 2 ** np.floor(np.log2(settings.first_layer_weights / n_inputs))
    return int(np.clip(power_of_two, *settings.hidden_units))


def _lasso(optimiser: Optimiser, batches: Batches) -> float:
    """The lasso acts on the norm of an input's weights, which a step moves by the root of their number."""
    n_inputs = int(optimiser.active.sum())
    return lasso_strength(batches, n_inputs) * (optimiser.hidden_units / ENGINE.dense_ranker.lasso_units) ** 0.5
