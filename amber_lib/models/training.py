"""Networks that stop early: the final models, and the paper's ranker and autoencoders."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amber_lib.data.rows import Problem, Rows
from amber_lib.models import dense
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Weights
from amber_lib.models.optimiser import Optimiser, lasso_for
from amber_lib.task import Task

PATIENCE = 5
MAX_EPOCHS = 100
EPOCH_STEPS = (25, 400)  # an epoch is one pass over the rows, within these bounds
LEAST_GAIN = 0.005  # as a share of the first epoch's loss
VALIDATION_CELLS = 16_000_000
HIDDEN = (256, 64)
RATE, DECAY = 0.006, 0.1
LASSO_SHARE = 0.75


@dataclass(frozen=True)
class Trained:
    weights: Weights
    history: pd.DataFrame


def validate(weights: Weights, x: np.ndarray, rows: Rows, task: Task) -> dict[str, float]:
    outputs = dense.predict(weights, x)
    return {
        "val_loss": float(np.average(task.row_losses(outputs, rows.y), weights=rows.weight)),
        f"val_{task.metric}": float(task.scores(outputs, rows.y, rows.weight)[task.metric]),
    }


def train_network(problem: Problem, inputs: np.ndarray, rng: np.random.Generator, *, lasso: bool) -> Trained:
    """A network that predicts the target from `inputs`. The lasso keeps noise columns from spoiling it."""
    task, (validation, x) = problem.task, _validation(problem, inputs, rng)
    weights = dense.initial_weights([len(inputs), *HIDDEN, task.n_outputs], rng, first_gain=0.5)
    optimiser = Optimiser(
        weights, task.loss, decay=DECAY, lasso=lasso * LASSO_SHARE * lasso_for(len(problem.train), len(inputs))
    )
    return _stop_early(optimiser, Batches(problem.train, inputs, task), lambda w: validate(w, x, validation, task), rng)


def train_autoencoder(problem: Problem, inputs: np.ndarray, rng: np.random.Generator) -> Trained:
    """The paper's autoencoder: one hidden layer, one unit narrower than its input."""
    validation, x = _validation(problem, inputs, rng)

    def error(weights: Weights) -> dict[str, float]:
        return {
            "val_loss": float(np.average(np.square(dense.predict(weights, x) - x).mean(1), weights=validation.weight))
        }

    weights = dense.initial_weights([len(inputs), len(inputs) - 1, len(inputs)], rng)
    return _stop_early(Optimiser(weights, "squared_error"), Batches(problem.train, inputs, None), error, rng)


def _validation(problem: Problem, inputs: np.ndarray, rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    rows = problem.validation.at_most(max(1000, min(50_000, VALIDATION_CELLS // len(inputs))), rng)
    return rows, rows.x(inputs)


def _stop_early(
    optimiser: Optimiser, batches: Batches, score: Callable[[Weights], dict[str, float]], rng: np.random.Generator
) -> Trained:
    """Keep the weights of the best epoch. The rate falls after each epoch that gains too little."""
    steps = int(np.clip(len(batches.rows) // batches.size, *EPOCH_STEPS))
    history: list[dict[str, float]] = []
    best, best_loss, waited, rate = optimiser.weights, np.inf, 0, RATE
    while waited < PATIENCE and len(history) < MAX_EPOCHS:
        optimiser.train(batches, rate, steps, rng)
        history.append({"epoch": len(history) + 1} | score(optimiser.weights))
        loss = history[-1]["val_loss"]
        waited = 0 if loss < best_loss - LEAST_GAIN * history[0]["val_loss"] else waited + 1
        if loss < best_loss:
            best, best_loss = optimiser.weights, loss
        if waited:
            rate *= 0.6
    return Trained(best, pd.DataFrame(history))
