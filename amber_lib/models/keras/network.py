"""Any Keras model as a `Net`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from amber_lib.models.backend import Tensor, compiled, gather, keras, ops
from amber_lib.models.net import Reconstruction, Stored
from amber_lib.models.perturbation import block_masks, sampled_gradients
from amber_lib.settings.memory import MEMORY

# A stored model's name tells whether AMBER trained it, or it arrived trained.
TRAINED_BY_AMBER, PRETRAINED = "amber_network", "amber_given_network"
ROWS_PER_CALL = 256  # every call has this size, so that it is compiled once
MAX_BLOCKS_AT_ONCE = 16


@dataclass(frozen=True)
class Network:
    """A Keras model as a `Net`, whose methods are described there.

    The model keeps its input width: a removed input is reconstructed from the others, or held at zero, its mean.

    Attributes:
        model: Takes flat rows of all the inputs.
        remaining: The positions of the inputs that remain.
        expansion: A matrix (remaining, all inputs) that gives a full row from the inputs that remain. None until an
            input is reconstructed.
    """

    model: keras.Model
    remaining: np.ndarray
    expansion: np.ndarray | None
    _compiled_gradients: Callable[..., Any]
    suffix = ".keras"

    @classmethod
    def of(cls, model: keras.Model) -> Network:
        """Wrap a model with all its inputs."""

        def gradients(variables: Any, x: Tensor, signs: list[Tensor], *, loss: str) -> list[Tensor]:
            return sampled_gradients(lambda x: model.stateless_call(*variables, x, training=False)[0], x, signs, loss)

        return cls(model, np.arange(model.input_shape[1]), None, compiled(gradients, dynamic_shapes=False))

    @property
    def is_pretrained(self) -> bool:
        """Whether the model arrived trained, and so must stay as it is."""
        return bool(self.model.name == PRETRAINED)

    @property
    def parts(self) -> list[Stored]:
        return [self]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._predict_full(self._expanded(x))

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
        full = self._expanded(x)
        at_once = int(np.clip(MEMORY.small_block // full.size, 1, MAX_BLOCKS_AT_ONCE))
        for columns, masks in block_masks(ends, at_once, cumulative):
            if mixing is None:
                effect = self._expansion_of(inputs[columns])
            else:
                effect = mixing[columns] @ self._expansion_of(inputs)
            stack = full - (change[:, columns] * masks[:, None, :]) @ effect
            if cumulative:
                full = stack[-1]
            yield self._predict_full(stack.reshape(-1, self._full_width)).reshape(len(masks), len(x), -1)

    def gradients(self, x: np.ndarray, signs: np.ndarray, loss: str) -> np.ndarray:
        variables = [
            [variable.value for variable in self.model.trainable_variables],
            [variable.value for variable in self.model.non_trainable_variables],
        ]
        chunks = zip(_padded_chunks(self._expanded(x)), *map(_padded_chunks, signs), strict=True)
        parts = [np.stack(self._compiled_gradients(variables, rows, draws, loss=loss)) for rows, *draws in chunks]
        of_all_inputs = np.concatenate(parts, 1)[:, : len(x)]
        if self.expansion is None:
            return of_all_inputs.take(self.remaining, -1)
        return of_all_inputs @ self.expansion.T

    def without_inputs(self, removed: np.ndarray, reconstruction: Reconstruction | None = None) -> Network:
        expansion = self.expansion
        if reconstruction is not None:
            expansion = reconstruction.absorbed_into(self._expansion_of(np.arange(len(self.remaining))), removed)
        if expansion is not None:
            expansion = np.delete(expansion, removed, 0)
        return replace(self, remaining=np.delete(self.remaining, removed), expansion=expansion)

    def save(self, path: Path) -> None:
        # A new model on the same layers has no optimiser, whose moments would triple the file.
        keras.Model(self.model.input, self.model.output, name=self.model.name).save(path)

    @contextmanager
    def restoring_weights(self) -> Iterator[None]:
        """Undo afterwards whatever the model learns in here."""
        before = self.model.get_weights()
        try:
            yield
        finally:
            self.model.set_weights(before)

    def input_replacer(self) -> Callable[[Tensor], Tensor]:
        """A function that zeroes or reconstructs the removed inputs in full rows, without leaving the device."""
        if self.expansion is None:
            mask = ops.convert_to_tensor(np.isin(np.arange(self._full_width), self.remaining), "float32")
            return lambda x: x * mask
        remaining, expansion = ops.convert_to_tensor(self.remaining), ops.convert_to_tensor(self.expansion)
        return lambda x: ops.matmul(gather(x, remaining, axis=1), expansion)

    @property
    def _full_width(self) -> int:
        return int(self.model.input_shape[1])

    def _predict_full(self, full: np.ndarray) -> np.ndarray:
        return np.concatenate([self.model.predict_on_batch(chunk) for chunk in _padded_chunks(full)])[: len(full)]

    def _expanded(self, x: np.ndarray) -> np.ndarray:
        """From (rows, remaining) to (rows, all inputs)."""
        if self.expansion is not None:
            return x @ self.expansion
        if x.shape[1] == self._full_width:
            return x
        full = np.zeros((len(x), self._full_width), np.float32)
        full[:, self.remaining] = x
        return full

    def _expansion_of(self, inputs: np.ndarray) -> np.ndarray:
        """What each of these remaining inputs adds to a full row, of shape (inputs, all inputs)."""
        if self.expansion is not None:
            return self.expansion[inputs]
        return (self.remaining[inputs, None] == np.arange(self._full_width)).astype(np.float32)


def _padded_chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Pieces of exactly `ROWS_PER_CALL` rows. The last is filled up with zeros."""
    for start in range(0, max(len(array), 1), ROWS_PER_CALL):
        chunk = array[start : start + ROWS_PER_CALL]
        yield np.pad(chunk, ((0, ROWS_PER_CALL - len(chunk)), (0, 0)))
