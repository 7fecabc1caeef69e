"""What the fast engine asks of its ranker: a network that goes on learning as features are removed."""

import json
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from amber_lib.metrics.task import Task
from amber_lib.models.batches import Batches
from amber_lib.models.net import Net, Reconstruction
from amber_lib.settings.engine import DenseRankerSettings, KerasRankerSettings

SIGNS = np.array([1, -1], np.float32)


class Resumable(Protocol):
    """An optimiser whose weights and moments can be saved and put back."""

    def state(self) -> list[np.ndarray]: ...

    def restore(self, state: list[np.ndarray]) -> None: ...


class Ranker(ABC):
    """A network with its training rows and random numbers. `DenseRanker` and `KerasRanker` are the two kinds.

    Every `x` has shape (rows, inputs that remain), and every position refers to those inputs, in their original order.
    """

    settings: DenseRankerSettings | KerasRankerSettings

    def __init__(self, task: Task, batches: Batches, rng: np.random.Generator) -> None:
        self._task, self._batches, self.rng = task, batches, rng

    @property
    @abstractmethod
    def net(self) -> Net:
        """The network as it is now, on the inputs that remain."""

    @abstractmethod
    def fine_tune(self) -> None:
        """Train for a few steps on the inputs that remain."""

    @abstractmethod
    def remove(self, removed: np.ndarray, reconstruction: Reconstruction | None) -> None:
        """Drop these inputs, as `Net.without_inputs` does."""

    @property
    @abstractmethod
    def _remaining(self) -> np.ndarray:
        """The positions of the inputs that remain, among those of the batches."""

    @property
    @abstractmethod
    def _resumable(self) -> Resumable | None:
        """What holds the learned state, or None if the network never learns."""

    @property
    def n_rows(self) -> int:
        """The number of training rows."""
        return len(self._batches.rows)

    def sample(self, n_rows: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """The remaining inputs of up to `n_rows` random training rows. By default the ranker's own `rng` draws them."""
        x, remaining = self._batches.sample(n_rows, rng or self.rng), self._remaining
        return x if len(remaining) == x.shape[1] else x.take(remaining, 1)

    def gradients(self, x: np.ndarray) -> np.ndarray:
        """Two draws of input gradients g, as (2, rows, inputs). A move r raises a row's loss by about E[(g · r)²]."""
        signs = self.rng.choice(SIGNS, (len(x), self._task.n_outputs))
        alternating = np.resize(SIGNS, self._task.n_outputs)  # makes the pair of draws exact for two classes
        return self.net.gradients(x, np.stack([signs, signs * alternating]), self._task.loss)

    def state(self) -> dict[str, np.ndarray]:
        """For a checkpoint: the state of the random numbers, the weights and the optimiser."""
        state = {"rng": np.array(json.dumps(self.rng.bit_generator.state))}
        if self._resumable:
            state |= {str(i): array for i, array in enumerate(self._resumable.state())}
        return state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Put back a `state`. The same inputs must have been removed as when it was taken."""
        self.rng.bit_generator.state = json.loads(str(state["rng"]))
        if self._resumable:
            self._resumable.restore([state[str(i)] for i in range(len(state) - 1)])
