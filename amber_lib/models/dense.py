"""Dense ReLU networks as plain lists of weights, so that their width can change without a new trace."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import keras
import numpy as np
from keras import ops

from amber_lib.models.backend import Tensor, compiled

STACK_CELLS = 2_000_000

Weights = list[Tensor]  # kernel, bias, kernel, bias, ...


def initial_weights(widths: Sequence[int], rng: np.random.Generator, first_gain: float = 1.0) -> Weights:
    weights: Weights = []
    for n_in, n_out in pairwise(widths):
        gain = 1.0 if weights else first_gain
        kernel = rng.standard_normal((n_in, n_out), np.float32) * np.float32(gain / np.sqrt(n_in))
        weights += [kernel, np.zeros(n_out, np.float32)]
    return weights


def first_layer(weights: Weights, x: Tensor) -> Tensor:
    return ops.matmul(x, weights[0]) + weights[1]


def later_layers(later: Weights, z: Tensor) -> Tensor:
    for kernel, bias in zip(later[::2], later[1::2], strict=True):
        z = ops.matmul(ops.relu(z), kernel) + bias
    return z


def forward(weights: Weights, x: Tensor) -> Tensor:
    return later_layers(weights[2:], first_layer(weights, x))


_first_layer = compiled(first_layer)
_forward = compiled(forward)


def predict(weights: Weights, x: np.ndarray, chunk: int = 16_384) -> np.ndarray:
    return np.concatenate([_forward(weights, x[start : start + chunk]) for start in range(0, max(len(x), 1), chunk)])


def shifted(
    weights: Weights, x: np.ndarray, u: np.ndarray, v: np.ndarray, ends: np.ndarray, *, cumulative: bool
) -> Iterator[np.ndarray]:
    """Stacks of outputs: one for each block of columns of `u`, with its share of `u @ v` taken off the first layer.

    Block i ends at `ends[i]`. If `cumulative`, the blocks before it stay off too. Blanking an input is such a change
    of rank one, so it needs no new pass through the first layer.
    """
    z, done = _first_layer(weights, x), 0
    at_once = int(np.clip(STACK_CELLS // (len(x) * len(weights[1])), 1, 64))
    for part in np.split(ends, range(at_once, len(ends), at_once)):
        block = part.searchsorted(np.arange(done, part[-1]), "right")
        masks = (np.less_equal if cumulative else np.equal)(block, np.arange(len(part))[:, None]).astype(np.float32)
        outputs, last = _shifted(weights[2:], z, u[:, done : part[-1]], v[done : part[-1]], masks)
        z, done = last if cumulative else z, part[-1]
        yield np.asarray(outputs)


@compiled
def _shifted(later: Weights, z: Tensor, u: Tensor, v: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    stack = z - ops.matmul(u * masks[:, None, :], v)
    return later_layers(later, stack), stack[-1]


def to_keras(weights: Weights) -> keras.Model:
    """The same network as a Keras model. Its outputs are logits, or the standardised target."""
    *hidden, n_outputs = (len(bias) for bias in weights[1::2])
    layers = [keras.layers.Dense(width, "relu", kernel_initializer="zeros") for width in hidden]
    output = keras.layers.Dense(n_outputs, kernel_initializer="zeros")
    model = keras.Sequential([keras.Input((len(weights[0]),)), *layers, output])
    model.set_weights([np.asarray(weight) for weight in weights])
    return model


def save(weights: Weights, path: Path) -> None:
    to_keras(weights).save(path)


def load(path: Path) -> Weights:
    """The weights of a file that `save` wrote."""
    return list(keras.saving.load_model(path, compile=False, safe_mode=True).get_weights())
