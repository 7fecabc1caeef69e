"""The loss of any subset of the features, from one network that was trained with random features masked.

Subsets are boolean arrays of shape (subsets, features). None needs a training of its own.
"""

from collections.abc import Callable

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.models.batches import Batches
from amber_lib.models.mlp.dense import compiled_forward, initial_weights
from amber_lib.models.mlp.optimiser import Optimiser
from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.settings.engine import ENGINE, rows_that_fit

SubsetLoss = Callable[[np.ndarray], np.ndarray]  # from subsets to a loss for each
DrawSubsets = Callable[[int], np.ndarray]  # from a number to so many random subsets

HIDDEN_UNITS, LEARNING_RATE, WEIGHT_DECAY = (128, 64), 0.004, 0.1
STEPS_PER_MASKING, MASKED_ROWS = 400, 20_000


def subset_loss(
    data: BaselineInput, draw_subsets: DrawSubsets, train: Rows, scored: tuple[np.ndarray, np.ndarray], n_maskings: int
) -> SubsetLoss:
    """The function that gives each subset's loss on the inputs and targets `scored`, with the other features at zero.

    The network learns from the rows `train`, which are masked anew `n_maskings` times.
    """
    kernel, *later_weights = _train_masked_network(data, draw_subsets, train, n_maskings)
    x, y = scored
    columns = x.T.copy()

    def loss(subsets: np.ndarray) -> np.ndarray:
        # Only each subset's own inputs are multiplied. They are padded to one length with inputs of zero weight.
        is_used = subsets[:, data.feature_of_input]
        inputs = np.argsort(~is_used, axis=1, kind="stable")[:, : max(1, is_used.sum(1).max())]
        kernels = kernel[inputs] * np.take_along_axis(is_used, inputs, 1)[..., None]
        outputs = compiled_forward([kernels, *later_weights], columns[inputs].swapaxes(1, 2))
        return data.task.row_losses(np.asarray(outputs), y).mean(-1)

    return loss


def _train_masked_network(
    data: BaselineInput, draw_subsets: DrawSubsets, train: Rows, n_maskings: int
) -> list[np.ndarray]:
    """The weights of a network that is trained on rows in which only a drawn subset of the features is not zero."""
    task, rng = data.task, data.rng
    weights = initial_weights([data.n_inputs, *HIDDEN_UNITS, task.n_outputs], rng)
    optimiser = Optimiser(weights, task.loss, decay=WEIGHT_DECAY)
    wanted_rows = min(MASKED_ROWS, rows_that_fit(ENGINE.memory.masked_rows, data.n_inputs))
    for _ in range(n_maskings):
        x, y = data.sample(MASKED_ROWS, train)
        rows = np.resize(np.arange(len(x)), max(len(x), wanted_rows))  # a small table repeats, with other masks
        masked = Rows.from_arrays(x[rows] * draw_subsets(len(rows))[:, data.feature_of_input], y[rows])
        optimiser.train(Batches(masked, data.inputs, task), LEARNING_RATE, STEPS_PER_MASKING, rng)
    return [np.asarray(weight) for weight in optimiser.weights]
