"""Dense ReLU networks as plain lists of weights, so that their width can change without compiling them again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from amber_lib.models.backend import Tensor, compiled, keras, ops, padded, padded_size
from amber_lib.models.net import Reconstruction, Stored
from amber_lib.models.perturbation import block_masks, sampled_gradients
from amber_lib.settings.memory import MEMORY

ROWS_PER_CALL = 16_384

Weights = list[Tensor]  # kernel (n_in, n_out) and bias (n_out,) of the first layer, then of the second, ...


def initial_weights(widths: Sequence[int], rng: np.random.Generator, first_gain: float = 1.0) -> Weights:
    """Random weights for layers of these widths, inputs first: normal with variance 1 / n_in, and biases of zero.

    The first kernel is multiplied by `first_gain`.
    """
    weights: Weights = []
    for layer, (n_in, n_out) in enumerate(pairwise(widths)):
        gain = first_gain if layer == 0 else 1.0
        kernel = rng.standard_normal((n_in, n_out), np.float32) * np.float32(gain / np.sqrt(n_in))
        weights += [kernel, np.zeros(n_out, np.float32)]
    return weights


def forward(weights: Weights, x: Tensor) -> Tensor:
    """The outputs (..., rows, n_outputs) for the inputs (..., rows, inputs). The last layer has no activation."""
    return _later_layers(weights[2:], _first_layer(weights, x))


compiled_forward = compiled(forward)


@dataclass(frozen=True)
class Dense:
    """A dense network as a `Net`, whose methods are described there."""

    weights: Weights
    suffix = ".keras"

    @property
    def kernel(self) -> np.ndarray:
        """The first layer's weights, of shape (inputs, hidden units)."""
        return np.asarray(self.weights[0])

    @property
    def parts(self) -> list[Stored]:
        return [self]

    def predict(self, x: np.ndarray) -> np.ndarray:
        weights = self._padded_weights()
        chunks = (x[start : start + ROWS_PER_CALL] for start in range(0, max(len(x), 1), ROWS_PER_CALL))
        return np.concatenate([compiled_forward(weights, padded(chunk, axis=1)) for chunk in chunks])

    def perturbed_outputs(
        self,
        x: np.ndarray,
        change: np.ndarray,
        inputs: np.ndarray,
        ends: np.ndarray,
        *,
        cumulative: bool,
        mixing: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        # Changing a few inputs is a low-rank change of the first layer's output, so that layer is computed only once.
        effect = self.kernel[inputs] if mixing is None else mixing @ self.kernel[inputs]
        hidden = _compiled_first_layer(self._padded_weights(), padded(x, axis=1))
        at_once = _blocks_at_once(len(x), effect.shape[1])
        for columns, masks in block_masks(ends, at_once, cumulative):
            # The stack is padded by repeating its last mask, so that its last entry is still that of the last block.
            stack_size = min(at_once, padded_size(len(masks)))
            stack = masks[np.minimum(np.arange(stack_size), len(masks) - 1)]
            outputs, hidden_after_last = _perturbed_stack(
                self.weights[2:],
                hidden,
                padded(change[:, columns], axis=1),
                padded(effect[columns], axis=0),
                padded(stack, axis=1),
            )
            if cumulative:
                hidden = hidden_after_last
            yield np.asarray(outputs)[: len(masks)]

    def gradients(self, x: np.ndarray, signs: np.ndarray, loss: str) -> np.ndarray:
        draws = _gradients(self._padded_weights(), padded(x, axis=1), list(signs), loss=loss)
        return np.stack(draws)[..., : x.shape[1]]

    def without_inputs(self, removed: np.ndarray, reconstruction: Reconstruction | None = None) -> Dense:
        kernel = self.kernel if reconstruction is None else reconstruction.absorbed_into(self.kernel, removed)
        return Dense([np.delete(kernel, removed, 0), *self.weights[1:]])

    def to_keras(self) -> keras.Model:
        """The same network as a Keras model."""
        *hidden, n_outputs = (len(bias) for bias in self.weights[1::2])
        layers = [keras.layers.Dense(width, "relu", kernel_initializer="zeros") for width in hidden]
        output = keras.layers.Dense(n_outputs, kernel_initializer="zeros")
        model = keras.Sequential([keras.Input((len(self.kernel),)), *layers, output])
        model.set_weights([np.asarray(weight) for weight in self.weights])
        return model

    def save(self, path: Path) -> None:
        self.to_keras().save(path)

    def _padded_weights(self) -> Weights:
        return [padded(self.weights[0], axis=0), *self.weights[1:]]


def _first_layer(weights: Weights, x: Tensor) -> Tensor:
    """The first layer's output, before its activation."""
    return ops.matmul(x, weights[0]) + weights[1]


_compiled_first_layer = compiled(_first_layer)


def _later_layers(later: Weights, hidden: Tensor) -> Tensor:
    for kernel, bias in zip(later[::2], later[1::2], strict=True):
        hidden = ops.matmul(ops.relu(hidden), kernel) + bias
    return hidden


def _blocks_at_once(n_rows: int, hidden_units: int) -> int:
    """How many perturbations to compute in one call. In each row, their masks cost the square of that number."""
    limit = 256 if n_rows <= 32 else 64
    return int(np.clip(MEMORY.small_block // 2 // (n_rows * hidden_units), 1, limit))


@compiled
def _perturbed_stack(
    later: Weights, hidden: Tensor, change: Tensor, effect: Tensor, masks: Tensor
) -> tuple[Tensor, Tensor]:
    """The outputs under each mask of the change, and the first layer's output under the last mask."""
    stack = hidden - ops.matmul(change * masks[:, None, :], effect)
    return _later_layers(later, stack), stack[-1]


@compiled
def _gradients(weights: Weights, x: Tensor, signs: list[Tensor], *, loss: str) -> list[Tensor]:
    return sampled_gradients(lambda x: forward(weights, x), x, signs, loss)
