"""Trains a Keras model with Adam."""

import numpy as np

from amber_lib.errors import AmberError
from amber_lib.models.backend import gather, keras
from amber_lib.models.batches import Batches
from amber_lib.models.keras.network import ROWS_PER_CALL, Network


class KerasOptimiser:
    """Compiles a `Network` and trains it in place, with the interface of `mlp.optimiser.Optimiser`.

    `distributed` is for a model that was built under `backend.data_parallel`.
    """

    def __init__(self, net: Network, loss: str, rng: np.random.Generator, *, distributed: bool = False) -> None:
        self.net, self._distributed = net, distributed
        if loss == "cross_entropy":
            net.model.compile(keras.optimizers.Adam(), keras.losses.CategoricalCrossentropy(from_logits=True))
        else:
            net.model.compile(keras.optimizers.Adam(), "mean_squared_error")
        # Dropout's state is not in a saved model, and must follow from the seed alone.
        for variable in net.model.variables:
            if variable.name == "seed_generator_state":
                variable.assign(np.array([rng.integers(2**31), 0], variable.dtype))

    @property
    def weights(self) -> list[np.ndarray]:
        """A copy of the current weights."""
        return list(self.net.model.get_weights())

    def train(self, batches: Batches, rate: float, n_steps: int, rng: np.random.Generator) -> None:
        """Take `n_steps` at this learning rate."""
        model, replace_removed = self.net.model, self.net.input_replacer()
        model.optimizer.learning_rate = rate
        for x, targets, batch_rows in batches.steps(n_steps, rng):
            if self._distributed:  # only `fit` splits a batch among devices
                in_order = (np.asarray(gather(array, batch_rows.ravel())) for array in (x, targets))
                losses = model.fit(*in_order, batch_size=batches.size, shuffle=False, verbose=0).history["loss"]
            else:
                losses = [
                    model.train_on_batch(replace_removed(gather(x, batch)), gather(targets, batch))
                    for batch in batch_rows
                ]
            if not np.isfinite(losses).all():
                raise AmberError("Training diverged: the model's loss is no longer finite. Try another seed.")

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The outputs of the current weights."""
        if self._distributed:
            return np.asarray(self.net.model.predict(x, ROWS_PER_CALL, verbose=0))
        return self.net.predict(x)

    def state(self) -> list[np.ndarray]:
        """Copies of all the variables of the model and of Adam."""
        return [np.array(variable) for variable in self._variables()]

    def restore(self, state: list[np.ndarray]) -> None:
        """Put back a `state`."""
        for variable, value in zip(self._variables(), state, strict=True):
            variable.assign(value)

    def _variables(self) -> list[keras.Variable]:
        return [*self.net.model.variables, *self.net.model.optimizer.variables]
