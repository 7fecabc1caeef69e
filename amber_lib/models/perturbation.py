"""How the outputs of a `Net` change when its inputs do."""

from collections.abc import Callable, Iterator

import numpy as np

from amber_lib.data.rows import inputs_by_feature
from amber_lib.models.backend import Tensor, ops, vjp
from amber_lib.models.net import Net


def outputs_by_feature(
    net: Net, x: np.ndarray, change: np.ndarray, feature_of_input: np.ndarray
) -> Iterator[np.ndarray]:
    """The outputs when one feature's part of `change` is subtracted from `x`, for each feature in rising order.

    Both have shape (rows, inputs); a `change` of `x` itself zeroes the feature. Yields (features, rows, n_outputs).
    """
    inputs, ends = inputs_by_feature(feature_of_input, np.unique(feature_of_input))
    return net.perturbed_outputs(x, change[:, inputs], inputs, ends, cumulative=False)


def sampled_gradients(forward: Callable[[Tensor], Tensor], x: Tensor, signs: list[Tensor], loss: str) -> list[Tensor]:
    """Random input gradients g such that, when a row moves by r, its loss rises by about E[(g · r)²].

    That loss is the KL divergence from the outputs before the move or, for regression, their squared change.
    Each of `signs` is a draw of ±1 with shape (rows, n_outputs), and gives one gradient of shape (rows, inputs).
    """
    outputs, pull_back = vjp(forward, x)
    if loss != "cross_entropy":
        return [pull_back(sign) for sign in signs]
    p = ops.softmax(outputs)
    # The covariance of these directions is (diag(p) - p p') / 2: half the Hessian of the KL divergence in the logits.
    draws = [ops.sqrt(p / 2) * sign for sign in signs]
    directions = [draw - p * ops.sum(draw, axis=-1, keepdims=True) for draw in draws]
    return [pull_back(direction) for direction in directions]


def block_masks(ends: np.ndarray, at_once: int, cumulative: bool) -> Iterator[tuple[slice, np.ndarray]]:
    """Cut the blocks of `Net.perturbed_outputs` into stacks of `at_once`.

    Yields the columns of each stack's blocks, and a mask of shape (blocks, those columns). Row i of the mask is 1 in
    the columns of block i and, if `cumulative`, in those of the blocks before it.
    """
    start = 0
    for stack_ends in np.split(ends, range(at_once, len(ends), at_once)):
        stop = stack_ends[-1]
        block_of_column = stack_ends.searchsorted(np.arange(start, stop), "right")
        block = np.arange(len(stack_ends))[:, None]
        masks = block_of_column <= block if cumulative else block_of_column == block
        yield slice(start, stop), masks.astype(np.float32)
        start = stop
