"""Training with early stopping: for final models, Keras rankers, and the networks of the paper's methods."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.rows import Problem, Rows
from amber_lib.metrics.task import Task
from amber_lib.models import backend
from amber_lib.models.batches import Batches
from amber_lib.models.keras.network import Network
from amber_lib.models.keras.optimiser import KerasOptimiser
from amber_lib.models.mlp.dense import Dense, initial_weights
from amber_lib.models.mlp.optimiser import Optimiser, lasso_strength
from amber_lib.models.net import Trained
from amber_lib.progress import Progress, no_progress
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY


def validation_scores(outputs: np.ndarray, rows: Rows, task: Task) -> dict[str, float]:
    """`val_loss`, and `val_accuracy` or `val_r2`, of outputs (rows, n_outputs) on these rows."""
    return {
        "val_loss": float(np.average(task.row_losses(outputs, rows.y), weights=rows.weight)),
        f"val_{task.metric}": float(task.scores(outputs, rows.y, rows.weight)[task.metric]),
    }


class Trainer:
    """Trains a network on some `inputs` of a problem, and keeps the weights of the epoch with the best validation loss.

    The network learns the target or, as a Keras `autoencoder`, the inputs themselves. With `epochs`, it trains for
    exactly that long and keeps its last weights, however overfitted. `validation` holds the rows that are scored.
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
        self._train_rows, self._inputs, self._rng = problem.train, inputs, rng
        self._fixed_epochs, self._progress = epochs, progress
        self._task = None if autoencoder else problem.task
        self._loss = self._task.loss if self._task else "squared_error"
        n_rows = int(np.clip(MEMORY.batch // len(inputs), *ENGINE.training.validation_rows))
        self.validation = problem.validation.head(n_rows)
        self._problem, self._best_epoch_and_rate = problem, (1, ENGINE.training.learning_rate)
        self._validation_x = self.validation.x(inputs)

    def train_dense(self, *, lasso: bool = False) -> Trained[Dense]:
        """Train a new network of two hidden layers. The `lasso` keeps noise columns from spoiling its predictions."""
        batches = Batches(self._train_rows, self._inputs, self._task)
        optimiser = self._default_network(batches, self._problem.task.n_outputs, lasso)
        weights, history = self._run_epochs(optimiser, batches, ENGINE.training.learning_rate)
        optimiser.weights, self._optimiser = list(weights), optimiser
        return Trained(Dense(weights), history)

    def learn_from_validation_rows(self) -> Dense:
        """After `train_dense`, go on from its best epoch for a little, on the training and the validation rows."""
        batches = Batches(self._problem.train + self._problem.validation, self._inputs, self._task)
        epoch, rate = self._best_epoch_and_rate
        n_epochs = math.ceil(ENGINE.training.further_epochs_share * epoch)
        self._optimiser.train(batches, rate * ENGINE.training.rate_decay, n_epochs * batches.steps_per_epoch, self._rng)
        return Dense(self._optimiser.weights)

    def train_keras(self, net: Network, rebuild: Callable[[], Network] | None = None) -> Trained[Network]:
        """Train a Keras model in place.

        Several devices share the work on a large model if there is a function to `rebuild` it, since its variables
        must be made among them.
        """
        settings, devices = ENGINE.training, backend.devices()
        batches = Batches(self._train_rows, self._inputs, self._task, settings.keras_batch_size)
        if rebuild and len(devices) > 1 and net.model.count_params() >= settings.min_weights_to_distribute:
            batches.size = max(1, batches.size // len(devices)) * len(devices)
            with backend.data_parallel(devices):
                optimiser = KerasOptimiser(rebuild(), self._loss, self._rng, distributed=True)
                weights, history = self._run_keras_epochs(optimiser, batches)
            history["devices"] = len(devices)
        else:
            weights, history = self._run_keras_epochs(KerasOptimiser(net, self._loss, self._rng), batches)
        net.model.set_weights(weights)
        return Trained(net, history)

    def _default_network(self, batches: Batches, n_outputs: int, lasso: bool) -> Optimiser:
        settings, n_inputs = ENGINE.training, len(self._inputs)
        usual_first, second = settings.hidden_units
        first = int(np.clip(settings.first_layer_weights // n_inputs, settings.min_first_units, usual_first))
        weights = initial_weights([n_inputs, first, second, n_outputs], self._rng, settings.initial_gain)
        optimiser = Optimiser(weights, self._loss, decay=settings.weight_decay)
        if lasso:
            optimiser.lasso = settings.lasso_share * (first / usual_first) ** 0.5 * lasso_strength(batches, n_inputs)
        return optimiser

    def _run_keras_epochs(self, optimiser: KerasOptimiser, batches: Batches) -> tuple[Any, pd.DataFrame]:
        """A deep model may stall and then learn again, so several short epochs count as one of its patience."""
        settings = ENGINE.training
        plateau_epochs = round(settings.keras_plateau_steps / batches.steps_per_epoch)
        plateau_epochs = min(settings.keras_max_plateau_epochs, max(1, plateau_epochs))
        return self._run_epochs(optimiser, batches, settings.keras_learning_rate, plateau_epochs)

    def _run_epochs(
        self, optimiser: Optimiser | KerasOptimiser, batches: Batches, rate: float, plateau_epochs: int = 1
    ) -> tuple[Any, pd.DataFrame]:
        """The weights to keep, and the history. The rate falls after every `plateau_epochs` without a gain."""
        settings, n_steps = ENGINE.training, batches.steps_per_epoch
        patience = settings.patience * plateau_epochs
        best_weights, best_loss, epochs_without_gain = optimiser.weights, np.inf, 0
        history: list[dict[str, float]] = []
        for epoch in range(1, (self._fixed_epochs or settings.max_epochs) + 1):
            optimiser.train(batches, rate, n_steps, self._rng)
            scores = self._validation_scores(optimiser.predict(self._validation_x))
            history.append({"epoch": epoch, "step": epoch * n_steps} | scores)
            if self._fixed_epochs:
                best_weights = optimiser.weights
                self._progress(epoch / self._fixed_epochs)
                continue

            loss = scores["val_loss"]
            has_gained = loss < best_loss - settings.min_gain * history[0]["val_loss"]
            epochs_without_gain = 0 if has_gained else epochs_without_gain + 1
            if loss < best_loss:
                best_weights, best_loss, self._best_epoch_and_rate = optimiser.weights, loss, (epoch, rate)
            self._progress(epoch / (epoch + patience - epochs_without_gain))
            if epochs_without_gain == patience:
                break
            if not has_gained and epochs_without_gain % plateau_epochs == 0:
                rate *= settings.rate_decay
        return best_weights, pd.DataFrame(history)

    def _validation_scores(self, outputs: np.ndarray) -> dict[str, float]:
        if self._task:
            return validation_scores(outputs, self.validation, self._task)
        errors = np.square(outputs - self._validation_x).mean(1)
        return {"val_loss": float(np.average(errors, weights=self.validation.weight))}
