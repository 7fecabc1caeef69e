"""Baselines that score a feature by how a trained network reacts when that feature is perturbed."""

import numpy as np

from amber_lib.metrics.task import Classification, Task
from amber_lib.models.net import Net
from amber_lib.models.perturbation import outputs_by_feature
from amber_lib.selection.baselines.inputs import BaselineInput

FQI_ROWS = 10_000
PERMUTATION_ROWS, PERMUTATION_REPEATS = 3000, 5


def fqi(data: BaselineInput) -> np.ndarray:
    """The feature quality index: `output_change` on the training rows."""
    network = data.trained_ranker()
    x, _ = data.sample(FQI_ROWS)
    return output_change(network, x, data.feature_of_input, data.task)


def permutation(data: BaselineInput) -> np.ndarray:
    """Permutation importance: the mean of several `score_drop`s on rows that the network has not trained on."""
    network = data.trained_ranker()
    x, y = data.sample(PERMUTATION_ROWS, data.inner_split.validation)
    drops = [score_drop(network, x, y, data.feature_of_input, data.task, data.rng) for _ in range(PERMUTATION_REPEATS)]
    return np.mean(drops, axis=0)


def output_change(network: Net, x: np.ndarray, feature_of_input: np.ndarray, task: Task) -> np.ndarray:
    """For each feature, the squared change of the probabilities or predictions when it is zero, summed over rows."""

    def predictions(outputs: np.ndarray) -> np.ndarray:
        return task.probabilities(outputs) if isinstance(task, Classification) else outputs

    before = predictions(network.predict(x))
    stacks = outputs_by_feature(network, x, x, feature_of_input)
    return np.concatenate([np.square(predictions(after) - before).sum((1, 2)) for after in stacks])


def score_drop(
    network: Net, x: np.ndarray, y: np.ndarray, feature_of_input: np.ndarray, task: Task, rng: np.random.Generator
) -> np.ndarray:
    """For each feature, the drop in accuracy or R² when its values are shuffled among the rows once."""

    def score(outputs: np.ndarray) -> np.ndarray:
        tie_breaker = 1e-7 * task.row_losses(outputs, y).mean(-1, np.float64)  # accuracies are often equal
        return task.scores(outputs, y, np.ones(len(y)))[task.metric] - tie_breaker

    shuffled = x[rng.permutation(len(x))]
    stacks = outputs_by_feature(network, x, x - shuffled, feature_of_input)
    return score(network.predict(x)) - np.concatenate([score(after) for after in stacks])
