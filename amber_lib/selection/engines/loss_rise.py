"""How much the ranker's loss rises when one feature's inputs change: exactly, or estimated from gradients.

The loss is measured against the ranker's own outputs before the change: their KL divergence or, for regression, their
squared change. Both functions take rows `x` (rows, inputs) and `feature_of_input`, with the features numbered from 0.
"""

from collections.abc import Callable

import numpy as np

from amber_lib.data.rows import inputs_by_feature
from amber_lib.metrics.task import Task
from amber_lib.models.net import Net
from amber_lib.models.ranker import Ranker

# From a change (rows, inputs) and some features, to the mean rise when each one's part of it is subtracted from x.
LossRise = Callable[[np.ndarray, np.ndarray], np.ndarray]


def exact_loss_rise(net: Net, task: Task, x: np.ndarray, feature_of_input: np.ndarray) -> LossRise:
    """The rise from one forward pass for each feature."""
    before = net.predict(x)

    def loss_rise(change: np.ndarray, features: np.ndarray) -> np.ndarray:
        inputs, ends = inputs_by_feature(feature_of_input, features)
        stacks = net.perturbed_outputs(x, change[:, inputs], inputs, ends, cumulative=False)
        return np.concatenate([task.divergence(before, after) for after in stacks]).clip(0)

    return loss_rise


def estimated_loss_rise(ranker: Ranker, x: np.ndarray, feature_of_input: np.ndarray) -> LossRise:
    """The rise to second order, from one backward pass for all the features.

    For a feature with the inputs G, it is the mean over rows and draws of `sum(gradient_G * change_G)²`.
    """
    gradients = ranker.gradients(x)  # (draws, rows, inputs)

    def loss_rise(change: np.ndarray, features: np.ndarray) -> np.ndarray:
        inputs, ends = inputs_by_feature(feature_of_input, features)
        if np.array_equal(inputs, np.arange(len(feature_of_input))):  # spares two large copies
            effect = gradients * change
        else:
            effect = gradients[..., inputs] * change[:, inputs]
        if len(inputs) > len(features):
            effect = np.add.reduceat(effect, np.append(0, ends[:-1]), axis=-1)
        return np.einsum("dij,dij->j", effect, effect) / effect[..., 0].size

    return loss_rise
