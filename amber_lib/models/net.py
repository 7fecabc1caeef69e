"""What the steps and the engines ask of a trained model, whatever its kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from amber_lib.models.backend import Tensor, ops, vjp

SURE_MARGIN = 12.0  # between the best two logits; past it gradients vanish, and the true features would seem idle
Reconstruction = tuple[np.ndarray, np.ndarray]  # (A, B): rebuilding the inputs that go takes `x A B` off them


class Model(Protocol):
    """Takes normalised inputs, and gives logits or the standardised target."""

    def predict(self, x: np.ndarray) -> np.ndarray: ...

    def save(self, path: Path) -> None: ...

    @property
    def suffix(self) -> str: ...


class Net(Model, Protocol):
    """A model that can rank. Every `x` and every position refers to the inputs that remain, in their first order."""

    def shifted(
        self,
        x: np.ndarray,
        change: np.ndarray,
        inputs: np.ndarray,
        ends: np.ndarray,
        *,
        cumulative: bool,
        mixing: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        """Stacks of outputs: one for each block of columns of `change`, with that block taken off its `inputs`.

        Block i ends at `ends[i]`. If `cumulative`, the blocks before it stay off too. With `mixing`, a block's share
        of `change @ mixing` is taken off all the `inputs`.
        """

    def gradients(self, x: np.ndarray, signs: np.ndarray, loss: str) -> np.ndarray:
        """`sampled_gradients`, with shape (draws, rows, inputs)."""

    def without(self, gone: np.ndarray, fold: Reconstruction | None = None) -> "Net":
        """With the inputs `gone` held at their mean or, given a `fold`, rebuilt from the others."""


Kind = TypeVar("Kind", bound=Model, covariant=True)


@dataclass(frozen=True)
class Trained(Generic[Kind]):
    model: Kind
    history: pd.DataFrame


def sampled_gradients(forward: Callable[[Tensor], Tensor], x: Tensor, signs: list[Tensor], loss: str) -> list[Tensor]:
    """Input gradients g, for each draw of random signs. When a row moves by r, its loss rises by about E(g r)^2."""
    outputs, pull_back = vjp(forward, x)
    if loss == "cross_entropy":
        # This draw's covariance is half the loss's Hessian at the logits, so squares estimate a KL divergence.
        first, second = ops.split(ops.top_k(outputs, 2)[0], 2, axis=-1)
        p = ops.softmax(outputs / ops.maximum(1.0, (first - second) / SURE_MARGIN))
        draws = [ops.sqrt(p / 2) * sign for sign in signs]
        signs = [u - p * ops.sum(u, axis=-1, keepdims=True) for u in draws]
    return [pull_back(sign) for sign in signs]


def blocks_in_stacks(ends: np.ndarray, at_once: int, cumulative: bool) -> Iterator[tuple[slice, np.ndarray]]:
    """For `shifted`: the columns of some blocks, and for each of these blocks a mask of the columns that are off."""
    done = 0
    for part in np.split(ends, range(at_once, len(ends), at_once)):
        block = part.searchsorted(np.arange(done, part[-1]), "right")
        masks = (np.less_equal if cumulative else np.equal)(block, np.arange(len(part))[:, None])
        yield slice(done, part[-1]), masks.astype(np.float32)
        done = part[-1]
