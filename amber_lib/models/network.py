"""Any Keras model as a `Net`. It keeps its input width: a removed input is rebuilt from the rest, or held at zero."""

import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from amber_lib.errors import AmberError
from amber_lib.models.backend import Tensor, compiled, keras, ops, pick
from amber_lib.models.batches import Batches
from amber_lib.models.net import Reconstruction, blocks_in_stacks, sampled_gradients

OURS, GIVEN = "amber_network", "amber_given_network"  # as a model's name: who trained it
BATCH = 128
CHUNK_ROWS = 256  # every call has this size, so that it is compiled once
STACK_CELLS = 4_000_000


@dataclass(frozen=True)
class Network:
    """`model` takes all the inputs, of which those at `alive` remain. `spread` takes these to all, once some fold."""

    model: keras.Model
    alive: np.ndarray
    spread: np.ndarray | None
    _gradients: Callable[..., Any]
    suffix = ".keras"

    @classmethod
    def of(cls, model: keras.Model) -> "Network":
        def gradients(variables: Any, x: Tensor, signs: list[Tensor], *, loss: str) -> list[Tensor]:
            return sampled_gradients(lambda x: model.stateless_call(*variables, x, training=False)[0], x, signs, loss)

        return cls(model, np.arange(model.input_shape[1]), None, compiled(gradients, free=False))

    @property
    def given(self) -> bool:
        """Whether it arrived trained, and so must stay as it is."""
        return bool(self.model.name == GIVEN)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._predict(self._widened(x))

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
        full = self._widened(x)
        for part, masks in blocks_in_stacks(ends, int(np.clip(STACK_CELLS // full.size, 1, 16)), cumulative):
            v = self._spread_of(inputs[part]) if mixing is None else mixing[part] @ self._spread_of(inputs)
            stack = full - (change[:, part] * masks[:, None, :]) @ v
            full = stack[-1] if cumulative else full
            yield self._predict(stack.reshape(-1, full.shape[1])).reshape(len(masks), len(x), -1)

    def gradients(self, x: np.ndarray, signs: np.ndarray, loss: str) -> np.ndarray:
        model = self.model
        variables = [
            [each.value for each in kind] for kind in (model.trainable_variables, model.non_trainable_variables)
        ]
        chunks = zip(_chunks(self._widened(x)), *map(_chunks, signs), strict=True)
        parts = [np.stack(self._gradients(variables, rows, draws, loss=loss)) for rows, *draws in chunks]
        full = np.concatenate(parts, 1)[:, : len(x)]
        return full.take(self.alive, -1) if self.spread is None else full @ self.spread.T

    def without(self, gone: np.ndarray, fold: Reconstruction | None = None) -> "Network":
        spread = self.spread
        if fold is not None:
            spread = self._spread_of(np.arange(len(self.alive)))
            spread = spread - fold[0] @ (fold[1] @ spread[gone])
        spread = None if spread is None else np.delete(spread, gone, 0)
        return replace(self, alive=np.delete(self.alive, gone), spread=spread)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Whatever the model learns in here is undone afterwards."""
        before = self.model.get_weights()
        try:
            yield
        finally:
            self.model.set_weights(before)

    def save(self, path: Path) -> None:
        model = self.model
        # Without the optimiser, whose moments would triple the file.
        keras.Model(model.input, model.output, name=model.name).save(path)

    def on_device(self) -> Callable[[Tensor], Tensor]:
        """From rows with all the inputs to what the model sees of them, without leaving the device."""
        if self.spread is None:
            mask = ops.convert_to_tensor(np.isin(np.arange(self.model.input_shape[1]), self.alive), "float32")
            return lambda x: x * mask
        alive, spread = ops.convert_to_tensor(self.alive), ops.convert_to_tensor(self.spread)
        return lambda x: ops.matmul(pick(x, alive, axis=1), spread)

    def _predict(self, full: np.ndarray) -> np.ndarray:
        return np.concatenate([self.model.predict_on_batch(chunk) for chunk in _chunks(full)])[: len(full)]

    def _widened(self, x: np.ndarray) -> np.ndarray:
        if self.spread is not None:
            return x @ self.spread
        if x.shape[1] == self.model.input_shape[1]:
            return x
        full = np.zeros((len(x), self.model.input_shape[1]), np.float32)
        full[:, self.alive] = x
        return full

    def _spread_of(self, inputs: np.ndarray) -> np.ndarray:
        if self.spread is not None:
            return self.spread[inputs]
        return (self.alive[inputs, None] == np.arange(self.model.input_shape[1])).astype(np.float32)


def _chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, max(len(array), 1), CHUNK_ROWS):
        part = array[start : start + CHUNK_ROWS]
        yield np.pad(part, ((0, CHUNK_ROWS - len(part)), (0, 0)))


class Learner:
    """Trains a Network with Adam, as `Optimiser` does a Dense. `shared` is for a model spread over several devices."""

    def __init__(self, net: Network, loss: str, rng: np.random.Generator, *, shared: bool = False) -> None:
        self.net, self._shared = net, shared
        classes = keras.losses.CategoricalCrossentropy(from_logits=True)
        net.model.compile(keras.optimizers.Adam(), classes if loss == "cross_entropy" else "mean_squared_error")
        # Dropout's state is not in a saved model, and must follow from the seed alone.
        for state in net.model.variables:
            if state.name == "seed_generator_state":
                state.assign(np.array([rng.integers(2**31), 0], state.dtype))

    @property
    def weights(self) -> list[np.ndarray]:
        return list(self.net.model.get_weights())

    def state(self) -> list[np.ndarray]:
        return [np.array(variable) for variable in (*self.net.model.variables, *self.net.model.optimizer.variables)]

    def restore(self, state: list[np.ndarray]) -> None:
        for variable, value in zip(
            (*self.net.model.variables, *self.net.model.optimizer.variables), state, strict=True
        ):
            variable.assign(value)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.net.model.predict(x, CHUNK_ROWS, verbose=0)) if self._shared else self.net.predict(x)

    def train(self, batches: Batches, rate: float, steps: int, rng: np.random.Generator) -> None:
        model, seen = self.net.model, self.net.on_device()
        model.optimizer.learning_rate = rate
        for x, y, rows in batches.steps(steps, rng):
            if self._shared:  # only `fit` splits a batch among devices
                part = (np.asarray(pick(array, rows.ravel())) for array in (x, y))
                losses = model.fit(*part, batch_size=batches.size, shuffle=False, verbose=0).history["loss"]
            else:
                losses = [model.train_on_batch(seen(pick(x, batch)), pick(y, batch)) for batch in rows]
            if not np.isfinite(losses).all():
                raise AmberError("Training diverged: the model's loss is no longer finite. Try another seed.")


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Layers built in here get their first weights from `rng`. Keras's own seeding would reset the caller's numbers."""
    state = random.getstate()
    random.seed(int(rng.integers(2**31)))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Do not pass an `input_shape`")
            yield
    finally:
        random.setstate(state)
