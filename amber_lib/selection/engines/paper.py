"""Algorithm 1 of the AMBER paper, and its two variants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from amber_lib.data.rows import Problem, Rows, inputs_by_feature
from amber_lib.models.net import Net
from amber_lib.models.perturbation import outputs_by_feature
from amber_lib.selection.loop import Arrays, Removals
from amber_lib.settings.engine import ENGINE

TrainOn = Callable[[np.ndarray], Net]  # trains a new network on these inputs


@dataclass(frozen=True)
class PaperScores:
    """What happens when each remaining feature in turn is set to zero. Each array has an entry per feature.

    Attributes:
        features: The features' numbers.
        loss: The ranker's loss.
        error: The rise in the autoencoder's mean squared error, over the feature's number of inputs. Otherwise a
            number that also has a rank would seem half as redundant. With one input each, the order is the paper's.
        reconstructed: The share of the zeroed feature's own variance that the autoencoder gives back.
    """

    features: np.ndarray
    loss: np.ndarray
    error: np.ndarray
    reconstructed: np.ndarray

    def saliency(self) -> np.ndarray:
        """`loss / range(loss) + error / range(error)`. A term whose range is zero counts as zero."""
        saliency = np.zeros(len(self.features))
        for term in (self.loss, self.error):
            if np.ptp(term):
                saliency += term / np.ptp(term)
        return saliency


class PaperEngine:
    """An `Engine`, whose methods are described there. It removes the features with the lowest saliency.

    Args:
        problem: The rows and the features.
        ranker: The trained ranker.
        rows: The training rows that score the features.
        train_autoencoder: Trains each round's autoencoder. With None, only the ranker's loss counts.
        retrain: Trains a new ranker after each round. With None, the first stays, with zeros for removed inputs.
        step: How many features a round removes.
    """

    def __init__(
        self,
        problem: Problem,
        ranker: Net,
        rows: Rows,
        *,
        train_autoencoder: TrainOn | None,
        retrain: TrainOn | None,
        step: int = 1,
    ) -> None:
        self._problem, self._ranker, self._rows = problem, ranker, rows
        self._train_autoencoder, self._retrain, self._step = train_autoencoder, retrain, step
        self._inputs = np.arange(len(problem.feature_of_input))  # those that remain
        self._x, self._validation_x = rows.x(self._inputs), problem.validation.x(self._inputs)

    def validation_outputs(self) -> np.ndarray:
        return self._ranker.predict(self._validation_x)

    def score_features(self) -> PaperScores:
        """Set each remaining feature to zero in turn, and measure the ranker and a newly trained autoencoder."""
        features = np.unique(self._feature_of_input)
        stacks = outputs_by_feature(self._ranker, self._x, self._x, self._feature_of_input)
        loss = np.concatenate([self._mean_loss(outputs) for outputs in stacks])
        if self._train_autoencoder is None or len(features) == 1:
            return PaperScores(features, loss, np.zeros(len(features)), np.zeros(len(features)))
        return PaperScores(features, loss, *self._errors(self._train_autoencoder(self._inputs), features))

    def choose(self, candidates: np.ndarray, count: int | None = None) -> Removals:
        scores = self.score_features()
        lowest_first = np.argsort(scores.saliency(), kind="stable")
        count = max(1, min(count or self._step, len(lowest_first) - 1))
        chosen = lowest_first[np.isin(scores.features[lowest_first], candidates)][:count]
        loss_rise = scores.loss[chosen] - self._mean_loss(self._ranker.predict(self._x))
        return Removals(scores.features[chosen], relevance=loss_rise, redundancy=scores.reconstructed[chosen])

    def remove(self, features: np.ndarray) -> Iterator[np.ndarray]:
        removed, ends = inputs_by_feature(self._feature_of_input, features)
        x = self._validation_x
        if len(features) > 1:
            yield from self._ranker.perturbed_outputs(x, x[:, removed], removed, ends[:-1], cumulative=True)
        self._drop_inputs(removed)

    def state(self) -> Arrays:
        return {}  # each training follows from the seed and the inputs that remain

    def restore(self, rounds: list[np.ndarray], state: Arrays) -> None:
        removed, _ = inputs_by_feature(self._feature_of_input, np.concatenate(rounds))
        self._drop_inputs(removed)

    @property
    def _feature_of_input(self) -> np.ndarray:
        """The feature of each input that remains."""
        return self._problem.feature_of_input[self._inputs]

    def _errors(self, autoencoder: Net, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `error` and `reconstructed` of `PaperScores`. A row costs the cube of the inputs, so few rows do."""
        n_rows = max(ENGINE.paper.min_error_rows, ENGINE.paper.error_work // len(self._inputs) ** 3)
        x, weight = self._x[:n_rows], self._rows.weight[:n_rows].astype(np.float32)
        weight /= weight.sum()
        stacks = outputs_by_feature(autoencoder, x, x, self._feature_of_input)
        errors = np.concatenate([weight @ np.square(stack - x) for stack in stacks])  # (zeroed feature, input)
        rise = (errors - weight @ np.square(autoencoder.predict(x) - x)).mean(1, dtype=np.float64)

        is_own_input = self._feature_of_input == features[:, None]
        variance, own_error = is_own_input @ (weight @ np.square(x)), (errors * is_own_input).sum(1)
        return rise / is_own_input.sum(1), np.clip((variance - own_error) / np.maximum(variance, 1e-12), 0, 1)

    def _drop_inputs(self, removed: np.ndarray) -> None:
        self._inputs = np.delete(self._inputs, removed)
        self._x, self._validation_x = np.delete(self._x, removed, 1), np.delete(self._validation_x, removed, 1)
        self._ranker = self._retrain(self._inputs) if self._retrain else self._ranker.without_inputs(removed)

    def _mean_loss(self, outputs: np.ndarray) -> np.ndarray:
        """The weighted mean over the rows."""
        return self._problem.task.row_losses(outputs, self._rows.y) @ self._rows.weight / self._rows.weight.sum()
