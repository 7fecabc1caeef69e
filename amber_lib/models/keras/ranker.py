"""Any Keras model as the fast engine's ranker."""

import numpy as np

from amber_lib.metrics.task import Task
from amber_lib.models.batches import Batches
from amber_lib.models.keras.network import Network
from amber_lib.models.keras.optimiser import KerasOptimiser
from amber_lib.models.net import Reconstruction, Trained
from amber_lib.models.ranker import Ranker
from amber_lib.settings.engine import ENGINE


class KerasRanker(Ranker):
    """Fine-tunes a Keras model in place, unless it is pretrained.

    A fixed share of the first training's steps is divided among the `n_rounds` that the elimination will take.
    """

    settings = ENGINE.keras_ranker

    def __init__(
        self, trained: Trained[Network], n_rounds: int, task: Task, batches: Batches, rng: np.random.Generator
    ) -> None:
        super().__init__(task, batches, rng)
        settings = ENGINE.keras_ranker
        self._net = trained.model
        self._optimiser = None if self._net.is_pretrained else KerasOptimiser(self._net, task.loss, rng)
        first_steps = trained.history["step"].max()
        self._n_steps = max(settings.min_tuning_steps, int(settings.tuning_share * first_steps / n_rounds))

    @property
    def net(self) -> Network:
        return self._net

    def fine_tune(self) -> None:
        if self._optimiser:
            self._optimiser.net = self._net
            self._optimiser.train(self._batches, ENGINE.keras_ranker.learning_rate, self._n_steps, self.rng)

    def remove(self, removed: np.ndarray, reconstruction: Reconstruction | None) -> None:
        self._net = self._net.without_inputs(removed, reconstruction)

    @property
    def _remaining(self) -> np.ndarray:
        return self._net.remaining

    @property
    def _resumable(self) -> KerasOptimiser | None:
        return self._optimiser
