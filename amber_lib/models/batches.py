"""Batches of training rows, which stay on the device if they fit the memory budget."""

from collections.abc import Iterator

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Task
from amber_lib.models.backend import Tensor, gather, ops
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY


class Batches:
    """Draws batches of some inputs of `rows`. Rows are drawn by their weight, so no loss needs to know about weights.

    Without a `task`, the target is the inputs themselves, as an autoencoder needs. `size` is the rows in a batch; a
    small table gets smaller batches.
    """

    def __init__(self, rows: Rows, inputs: np.ndarray, task: Task | None, size: int | None = None) -> None:
        self.rows, self.inputs, self.task = rows, inputs, task
        settings = ENGINE.optimiser
        # The lasso tells signal from the noise between batches, and a batch that is most of the table has none.
        largest = max(settings.min_batch_size, len(rows) // settings.min_batches)
        self.size = min(size or settings.batch_size, len(rows), largest)
        self._on_device: tuple[Tensor, Tensor] | None = None

    def narrowed(self, positions: np.ndarray) -> Batches:
        """The batches of only these positions among the inputs, without reading the rows again."""
        batches = Batches(self.rows, self.inputs[positions], self.task, self.size)
        if self._on_device is not None:
            x, targets = self._on_device
            batches._on_device = gather(x, positions, axis=1), targets
        return batches

    def steps(self, n_steps: int, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor, np.ndarray]]:
        """The data for `n_steps` training steps, in one piece or, if the table is large, in several.

        Each piece is inputs (rows, inputs), targets (rows, n_outputs), and the rows of each batch (steps, size).
        """
        if self._fits_on_device():
            x, targets = self._whole_table()
            yield x, targets, self.rows.draw(n_steps * self.size, rng).reshape(n_steps, self.size)
            return
        steps_at_once = max(1, MEMORY.batch // (self.size * self._row_cells))
        for done in range(0, n_steps, steps_at_once):
            piece = self.rows.sample_window(min(steps_at_once, n_steps - done) * self.size, rng)
            x, targets = self._load(piece)
            yield x, targets, np.arange(len(piece)).reshape(-1, self.size)

    def sample(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """The inputs of `n_rows` random rows, or of as many as there are and the memory budget allows."""
        n_rows = min(n_rows, len(self.rows), max(ENGINE.optimiser.batch_size, MEMORY.batch // len(self.inputs)))
        if self._fits_on_device():
            x, _ = self._whole_table()
            return np.asarray(gather(x, self.rows.draw(n_rows, rng)))
        return self.rows.sample_window(n_rows, rng).x(self.inputs)

    @property
    def steps_per_epoch(self) -> int:
        """The steps of one pass over the rows, within bounds."""
        return int(np.clip(len(self.rows) // self.size, *ENGINE.training.epoch_steps))

    @property
    def _row_cells(self) -> int:
        return len(self.inputs) + (self.task.n_outputs if self.task else 0)

    def _fits_on_device(self) -> bool:
        return len(self.rows) * self._row_cells <= MEMORY.cells

    def _whole_table(self) -> tuple[Tensor, Tensor]:
        if self._on_device is None:
            self._on_device = self._load(self.rows)
        return self._on_device

    def _load(self, rows: Rows) -> tuple[Tensor, Tensor]:
        x = ops.convert_to_tensor(rows.x(self.inputs))
        if self.task is None:
            return x, x
        return x, ops.convert_to_tensor(self.task.targets(rows.y))
