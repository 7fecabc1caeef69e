"""Training rows, kept on the device while they fit."""

from collections.abc import Iterator

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Task
from amber_lib.models.backend import Tensor, ops, pick

DEVICE_CELLS = 64_000_000  # 256 MB
BATCH = 256
# The lasso tells signal from the noise between batches, and a batch that is most of the table has none.
LEAST_BATCH, LEAST_BATCHES = 16, 6


class Batches:
    """Draws rows by weight, so that no loss needs to know about weights. Without a task, the target is the input."""

    def __init__(self, rows: Rows, inputs: np.ndarray, task: Task | None, size: int = BATCH) -> None:
        self.rows, self.inputs, self.task = rows, inputs, task
        self.size = min(size, len(rows), max(LEAST_BATCH, len(rows) // LEAST_BATCHES))
        self._resident: tuple[Tensor, Tensor] | None = None

    def narrowed(self, positions: np.ndarray) -> "Batches":
        batches = Batches(self.rows, self.inputs[positions], self.task, self.size)
        if self._resident is not None:
            batches._resident = pick(self._resident[0], positions, axis=1), self._resident[1]
        return batches

    def steps(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor, np.ndarray]]:
        """Inputs, targets and a (steps, batch size) array of positions in them; n steps in all."""
        if self._fits():
            yield *self._all(), self.rows.draw(n * self.size, rng).reshape(n, self.size)
            return
        at_once = max(1, DEVICE_CELLS // 4 // (self.size * self._width))
        for start in range(0, n, at_once):
            part = self.rows.sample_window(min(at_once, n - start) * self.size, rng)
            yield *self._load(part), np.arange(len(part)).reshape(-1, self.size)

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """The inputs of n rows, or of as many as there are."""
        n = min(n, len(self.rows), max(BATCH, DEVICE_CELLS // 4 // len(self.inputs)))
        if self._fits():
            return np.asarray(pick(self._all()[0], self.rows.draw(n, rng)))
        return self.rows.sample_window(n, rng).x(self.inputs)

    @property
    def _width(self) -> int:
        return len(self.inputs) + (self.task.n_outputs if self.task else 0)

    def _fits(self) -> bool:
        return len(self.rows) * self._width <= DEVICE_CELLS

    def _all(self) -> tuple[Tensor, Tensor]:
        if self._resident is None:
            self._resident = self._load(self.rows)
        return self._resident

    def _load(self, rows: Rows) -> tuple[Tensor, Tensor]:
        x = ops.convert_to_tensor(rows.x(self.inputs))
        return x, x if self.task is None else ops.convert_to_tensor(self.task.targets(rows.y))
