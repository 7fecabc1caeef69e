"""Networks that stop early: the final models, the paper's ranker and autoencoders, and any Keras model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.rows import Problem, Rows
from amber_lib.metrics.task import Task
from amber_lib.models import backend, dense, network
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Dense
from amber_lib.models.net import Trained
from amber_lib.models.network import Learner, Network
from amber_lib.models.optimiser import Optimiser, lasso_for
from amber_lib.progress import Progress, no_progress

PATIENCE = 5
MAX_EPOCHS = 100
EPOCH_STEPS = (25, 400)  # an epoch is one pass over the rows, within these bounds
LEAST_GAIN = 0.005  # as a share of the first epoch's loss
VALIDATION_CELLS = 16_000_000
HIDDEN = (256, 64)
FIRST_WEIGHTS, LEAST_HIDDEN = 500_000, 16  # a very wide table gets a narrower first layer
RATE, DECAY = 0.006, 0.1
KERAS_RATE = 0.002
PLATEAU_STEPS, PLATEAU_EPOCHS = 400, 4  # a deep model may rest for so long, and then learn again
LASSO_SHARE = 0.75
SHARED_WEIGHTS = 250_000  # a smaller model trains faster on one device than on several

Score = Callable[[np.ndarray], dict[str, float]]  # from the outputs on the validation rows


def epoch_steps(batches: Batches) -> int:
    return int(np.clip(len(batches.rows) // batches.size, *EPOCH_STEPS))


def validate(outputs: np.ndarray, rows: Rows, task: Task) -> dict[str, float]:
    return {
        "val_loss": float(np.average(task.row_losses(outputs, rows.y), weights=rows.weight)),
        f"val_{task.metric}": float(task.scores(outputs, rows.y, rows.weight)[task.metric]),
    }


class Trainer:
    """What a model learns from `inputs`: the target or, as an autoencoder, those inputs again.

    Given `epochs`, it trains for just so long and keeps its last weights, however overfitted.
    """

    def __init__(
        self,
        problem: Problem,
        inputs: np.ndarray,
        rng: np.random.Generator,
        *,
        autoencoder: bool = False,
        epochs: int | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self._problem, self._inputs, self._rng, self._epochs, self._progress = problem, inputs, rng, epochs, progress
        self._task = None if autoencoder else problem.task
        self._loss = self._task.loss if self._task else "squared_error"
        self._validation = problem.validation.head(max(1000, min(50_000, VALIDATION_CELLS // len(inputs))))
        self._x = self._validation.x(inputs)

    def dense(self, *, lasso: bool = False) -> Trained[Dense]:
        """The lasso keeps noise columns from spoiling a prediction. The paper's autoencoder is one unit narrower."""
        width, task = len(self._inputs), self._task
        batches = Batches(self._problem.train, self._inputs, task)
        if task is None:
            optimiser = Optimiser(dense.initial_weights([width, width - 1, width], self._rng), self._loss)
        else:
            first = int(np.clip(FIRST_WEIGHTS // width, LEAST_HIDDEN, HIDDEN[0]))
            weights = dense.initial_weights([width, first, HIDDEN[1], task.n_outputs], self._rng, first_gain=0.5)
            optimiser = Optimiser(
                weights,
                self._loss,
                decay=DECAY,
                lasso=lasso * LASSO_SHARE * (first / HIDDEN[0]) ** 0.5 * lasso_for(batches, width),
            )
        best, history = self._stop_early(optimiser, batches, RATE)
        return Trained(Dense(best), history)

    def keras(self, net: Network, build: Callable[[], Network] | None = None) -> Trained[Network]:
        """Several devices can share the work only if they can `build` the model again, among themselves."""
        devices = backend.devices()
        batches = Batches(self._problem.train, self._inputs, self._task, network.BATCH)
        if build and len(devices) > 1 and net.model.count_params() >= SHARED_WEIGHTS:
            batches.size = max(1, batches.size // len(devices)) * len(devices)
            with backend.sharing(devices):
                best, history = self._stop_early(
                    Learner(build(), self._loss, self._rng, shared=True), batches, KERAS_RATE
                )
            history["devices"] = len(devices)
        else:
            best, history = self._stop_early(Learner(net, self._loss, self._rng), batches, KERAS_RATE)
        net.model.set_weights(best)
        return Trained(net, history)

    def _score(self, outputs: np.ndarray) -> dict[str, float]:
        if self._task:
            return validate(outputs, self._validation, self._task)
        return {"val_loss": float(np.average(np.square(outputs - self._x).mean(1), weights=self._validation.weight))}

    def _stop_early(self, learner: Optimiser | Learner, batches: Batches, rate: float) -> tuple[Any, pd.DataFrame]:
        """The weights of the best epoch. The rate falls after each `span` of epochs that gains too little."""
        steps, history = epoch_steps(batches), list[dict[str, float]]()
        best, best_loss, waited = learner.weights, np.inf, 0
        span = min(PLATEAU_EPOCHS, max(1, round(PLATEAU_STEPS / steps))) if isinstance(learner, Learner) else 1
        while waited < PATIENCE * span and len(history) < (self._epochs or MAX_EPOCHS):
            learner.train(batches, rate, steps, self._rng)
            epoch = len(history) + 1
            history.append({"epoch": epoch, "step": epoch * steps} | self._score(learner.predict(self._x)))
            loss = history[-1]["val_loss"]
            gained = loss < best_loss - LEAST_GAIN * history[0]["val_loss"]
            waited = 0 if gained or self._epochs else waited + 1
            if loss < best_loss or self._epochs:
                best, best_loss = learner.weights, loss
            if waited and waited % span == 0:
                rate *= 0.6
            self._progress(epoch / (self._epochs or epoch + PATIENCE * span - waited))
        return best, pd.DataFrame(history)
