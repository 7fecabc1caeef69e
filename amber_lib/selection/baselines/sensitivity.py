"""Scores from how a trained network reacts when one feature is disturbed."""

from collections.abc import Iterator

import numpy as np

from amber_lib.data.rows import in_blocks
from amber_lib.metrics.task import Classification, Task
from amber_lib.models.net import Net
from amber_lib.selection.baselines.study import BaselineInput

FQI_ROWS, PERMUTED_ROWS, SHUFFLES = 10_000, 3000, 5


def fqi(study: BaselineInput) -> np.ndarray:
    network = study.ranker()
    return output_change(network, study.sample(FQI_ROWS)[0], study.feature_of_input, study.task)


def permutation(study: BaselineInput) -> np.ndarray:
    network = study.ranker()
    x, y = study.sample(PERMUTED_ROWS, study.problem.validation)
    return np.mean(
        [score_drop(network, x, y, study.feature_of_input, study.task, study.rng) for _ in range(SHUFFLES)], 0
    )


def output_change(network: Net, x: np.ndarray, feature_of_input: np.ndarray, task: Task) -> np.ndarray:
    """The squared distance between the outputs with and without each feature, summed over the rows."""
    shown = task.probabilities if isinstance(task, Classification) else np.asarray
    before = shown(network.predict(x))
    return np.concatenate(
        [np.square(shown(after) - before).sum((1, 2)) for after in _changed(network, x, x, feature_of_input)]
    )


def score_drop(
    network: Net, x: np.ndarray, y: np.ndarray, feature_of_input: np.ndarray, task: Task, rng: np.random.Generator
) -> np.ndarray:
    """The drop in the score when each feature is shuffled once. Accuracy ties often, and the loss settles that."""

    def score(outputs: np.ndarray) -> np.ndarray:
        return task.scores(outputs, y, np.ones(len(y)))[task.metric] - 1e-7 * task.row_losses(outputs, y).mean(
            -1, np.float64
        )

    stacks = _changed(network, x, x - x[rng.permutation(len(x))], feature_of_input)
    return score(network.predict(x)) - np.concatenate([score(stack) for stack in stacks])


def _changed(network: Net, x: np.ndarray, change: np.ndarray, feature_of_input: np.ndarray) -> Iterator[np.ndarray]:
    order, ends = in_blocks(feature_of_input, np.unique(feature_of_input))
    return network.shifted(x, change[:, order], order, ends, cumulative=False)
