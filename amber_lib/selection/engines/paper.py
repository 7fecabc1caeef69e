"""Algorithm 1 of the AMBER paper, and its two variants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from amber_lib.data.rows import Problem, Rows, in_blocks
from amber_lib.models.net import Net
from amber_lib.selection.loop import Arrays, Departures

Train = Callable[[np.ndarray], Net]  # trains a network on these inputs


@dataclass(frozen=True)
class Blanking:
    """For each remaining feature, with that feature at zero: the ranker's loss and the autoencoder's error."""

    features: np.ndarray
    loss: np.ndarray
    error: np.ndarray
    rebuilt: np.ndarray  # the share of the blanked feature itself that the autoencoder gives back

    def saliency(self) -> np.ndarray:
        return np.sum([part / (np.ptp(part) or np.inf) for part in (self.loss, self.error)], axis=0)


class PaperEngine:
    """Scores on `rows`. Without `train_autoencoder` it uses relevance alone; without `retrain` the ranker is fixed."""

    def __init__(
        self,
        problem: Problem,
        ranker: Net,
        rows: Rows,
        *,
        train_autoencoder: Train | None,
        retrain: Train | None,
        step: int = 1,
    ) -> None:
        self._problem, self._ranker, self._rows = problem, ranker, rows
        self._train_autoencoder, self._retrain, self._step = train_autoencoder, retrain, step
        self._inputs = np.arange(len(problem.feature_of_input))
        self._x, self._validation = rows.x(self._inputs), problem.validation.x(self._inputs)

    def outputs(self) -> np.ndarray:
        return self._ranker.predict(self._validation)

    def blanking(self) -> Blanking:
        feature_of_input, x = self._problem.feature_of_input[self._inputs], self._x
        features = np.unique(feature_of_input)
        order, ends = in_blocks(feature_of_input, features)

        def blanked(net: Net) -> Iterator[np.ndarray]:
            return net.shifted(x, x[:, order], order, ends, cumulative=False)

        loss = np.concatenate([self._loss(outputs) for outputs in blanked(self._ranker)])
        error, rebuilt = np.zeros((2, len(features)))
        if self._train_autoencoder and len(features) > 1:
            stacks = blanked(self._train_autoencoder(self._inputs))
            by_input = np.concatenate([self._mean(np.square(stack - x).swapaxes(1, 2)) for stack in stacks])
            error, own = by_input.mean(1), feature_of_input == features[:, None]
            total = own @ self._mean(np.square(x).T)
            rebuilt = np.clip((total - (by_input * own).sum(1)) / np.maximum(total, 1e-12), 0, 1)
        return Blanking(features, loss, error, rebuilt)

    def choose(self, candidates: np.ndarray, count: int | None = None) -> Departures:
        scores = self.blanking()
        order = np.argsort(scores.saliency(), kind="stable")
        at = order[np.isin(scores.features[order], candidates)][: max(1, min(count or self._step, len(order) - 1))]
        rise = scores.loss[at] - self._loss(self._ranker.predict(self._x))
        return Departures(scores.features[at], rise, scores.rebuilt[at])

    def remove(self, features: np.ndarray) -> Iterator[np.ndarray]:
        gone, ends = in_blocks(self._problem.feature_of_input[self._inputs], features)
        x = self._validation
        if len(features) > 1:
            yield from self._ranker.shifted(x, x[:, gone], gone, ends[:-1], cumulative=True)
        self._drop(gone)

    def state(self) -> Arrays:
        return {}  # each training follows from its inputs

    def restore(self, rounds: list[np.ndarray], state: Arrays) -> None:
        self._drop(in_blocks(self._problem.feature_of_input, np.concatenate(rounds))[0])

    def _drop(self, gone: np.ndarray) -> None:
        self._inputs = np.delete(self._inputs, gone)
        self._x, self._validation = np.delete(self._x, gone, 1), np.delete(self._validation, gone, 1)
        self._ranker = self._retrain(self._inputs) if self._retrain else self._ranker.without(gone)

    def _loss(self, outputs: np.ndarray) -> np.ndarray:
        return self._mean(self._problem.task.row_losses(outputs, self._rows.y))

    def _mean(self, by_row: np.ndarray) -> np.ndarray:
        return by_row @ self._rows.weight / self._rows.weight.sum()
