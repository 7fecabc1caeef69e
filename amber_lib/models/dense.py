"""Dense ReLU networks as plain lists of weights, so that their width can change without a new trace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from amber_lib.models.backend import Tensor, compiled, keras, ops, padded, rounded
from amber_lib.models.net import Reconstruction, blocks_in_stacks, sampled_gradients

STACK_CELLS, FEW_ROWS = 2_000_000, 32
CHUNK_ROWS = 16_384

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
run = compiled(forward)


@dataclass(frozen=True)
class Dense:
    """A `Net`. Changing one input is a change of rank one in its first layer, so it needs no new pass through that."""

    weights: Weights
    suffix = ".keras"

    @property
    def kernel(self) -> np.ndarray:
        return np.asarray(self.weights[0])

    def predict(self, x: np.ndarray) -> np.ndarray:
        weights, starts = self._padded(), range(0, max(len(x), 1), CHUNK_ROWS)
        return np.concatenate([run(weights, padded(x[start : start + CHUNK_ROWS], 1)) for start in starts])

    def shifted(
        self,
        x: np.ndarray,
        change: np.ndarray,
        inputs: np.ndarray,
        ends: np.ndarray,
        *,
        cumulative: bool,
        mixing: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        v = self.kernel[inputs] if mixing is None else mixing @ self.kernel[inputs]
        z = _first_layer(self._padded(), padded(x, 1))
        most = 256 if len(x) <= FEW_ROWS else 64  # the masks cost its square in each row
        at_once = int(np.clip(STACK_CELLS // (len(x) * v.shape[1]), 1, most))
        for part, masks in blocks_in_stacks(ends, at_once, cumulative):
            stack = masks[np.minimum(np.arange(min(at_once, rounded(len(masks)))), len(masks) - 1)]
            outputs, last = _shifted(
                self.weights[2:], z, padded(change[:, part], 1), padded(v[part], 0), padded(stack, 1)
            )
            z = last if cumulative else z
            yield np.asarray(outputs)[: len(masks)]

    def gradients(self, x: np.ndarray, signs: np.ndarray, loss: str) -> np.ndarray:
        return np.stack(_gradients(self._padded(), padded(x, 1), list(signs), loss=loss))[..., : x.shape[1]]

    def without(self, gone: np.ndarray, fold: Reconstruction | None = None) -> "Dense":
        kernel = self.kernel if fold is None else self.kernel - fold[0] @ (fold[1] @ self.kernel[gone])
        return Dense([np.delete(kernel, gone, 0), *self.weights[1:]])

    def to_keras(self) -> keras.Model:
        *hidden, n_outputs = (len(bias) for bias in self.weights[1::2])
        layers = [keras.layers.Dense(width, "relu", kernel_initializer="zeros") for width in hidden]
        output = keras.layers.Dense(n_outputs, kernel_initializer="zeros")
        model = keras.Sequential([keras.Input((len(self.kernel),)), *layers, output])
        model.set_weights([np.asarray(weight) for weight in self.weights])
        return model

    def save(self, path: Path) -> None:
        self.to_keras().save(path)

    def _padded(self) -> Weights:
        return [padded(self.weights[0], 0), *self.weights[1:]]


@compiled
def _shifted(later: Weights, z: Tensor, u: Tensor, v: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    stack = z - ops.matmul(u * masks[:, None, :], v)
    return later_layers(later, stack), stack[-1]


@compiled
def _gradients(weights: Weights, x: Tensor, signs: list[Tensor], *, loss: str) -> list[Tensor]:
    return sampled_gradients(lambda x: forward(weights, x), x, signs, loss)
