"""New Keras models, with initial weights that follow from the seed."""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from amber_lib.data.encoding import Encoding
from amber_lib.models.backend import keras
from amber_lib.models.keras.architectures import AUTOENCODERS
from amber_lib.models.keras.network import TRAINED_BY_AMBER, Network
from amber_lib.models.keras.placement import Placement


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Layers that are built in here get their initial weights from `rng`.

    Keras draws its seeds from Python's `random`, whose state is put back afterwards. `keras.utils.set_random_seed`
    would reset the caller's random numbers for good.
    """
    state = random.getstate()
    random.seed(int(rng.integers(2**31)))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Do not pass an `input_shape`")
            yield
    finally:
        random.setstate(state)


def untrained_copy(model: keras.Model) -> keras.Model:
    """A model with the same layers and new weights."""
    return keras.models.clone_model(model, recursive=isinstance(model, keras.Function | keras.Sequential))


def is_trained(model: keras.Model) -> bool:
    """Whether a model has been trained. A new one's biases and scales are all 0 or 1; training leaves hardly any so.

    The statistics of a normalisation layer do not count. A model with weights and no biases is taken as trained.
    """
    if not model.weights:
        return False
    biases = [weight for weight in model.weights if len(weight.shape) == 1 and weight.name not in ("mean", "variance")]
    return not biases or not all(np.isin(np.asarray(bias), (0, 1)).all() for bias in biases)


def build_autoencoder(kind: str, encoding: Encoding, inputs: np.ndarray, rng: np.random.Generator) -> Network:
    """An untrained `conv` or `lstm` autoencoder from (rows, inputs) to the same shape.

    It sees the inputs in their places in the full tensor. A flat table is a signal with one channel.
    """
    placement = Placement.of(encoding, inputs, full_size=True)
    if kind == "lstm" or len(placement.shape) == 1:
        placement = placement.as_signal(placement.shape)
    with seeded(rng):
        row = keras.Input((len(inputs),))
        autoencoder = AUTOENCODERS[kind](placement.shape, len(inputs))
        return Network.of(keras.Model(row, autoencoder(placement.fold(row)), name=TRAINED_BY_AMBER))
