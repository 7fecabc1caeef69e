"""The paper's autoencoder: one hidden layer, a unit narrower than its input."""

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.models.batches import Batches
from amber_lib.models.mlp.dense import Dense, initial_weights
from amber_lib.models.mlp.optimiser import Optimiser
from amber_lib.settings.engine import ENGINE


def train_autoencoder(rows: Rows, inputs: np.ndarray, rng: np.random.Generator) -> Dense:
    """A new one, trained as briefly as in the code of the paper's authors.

    Trained to the end it would copy its inputs, and the error with one of them at zero would only be its variance.
    """
    settings, n_inputs = ENGINE.paper, len(inputs)
    batches = Batches(rows[: settings.autoencoder_steps * ENGINE.optimiser.batch_size], inputs, None)
    optimiser = Optimiser(initial_weights([n_inputs, n_inputs - 1, n_inputs], rng), "squared_error")
    optimiser.train(batches, settings.autoencoder_rate, settings.autoencoder_steps, rng)
    return Dense(optimiser.weights)
