"""The interfaces of a trained model, whatever its kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd


class Reconstruction(NamedTuple):
    """How to replace some removed inputs by their reconstruction from the others.

    With A as `residual_weights` and B as `mixing`, `x[:, removed] - x A B` is the reconstruction. Likewise
    `x[:, removed] - x A[:, :k] B[:k]` reconstructs only the first k of them, and leaves the rest as they are.
    """

    residual_weights: np.ndarray  # (inputs, removed)
    mixing: np.ndarray  # (removed, removed)

    def absorbed_into(self, weights: np.ndarray, removed: np.ndarray) -> np.ndarray:
        """Weights W' such that `x W'` equals `x W` with the removed inputs reconstructed. W is (inputs, any)."""
        return weights - self.residual_weights @ (self.mixing @ weights[removed])


class Stored(Protocol):
    """A model, or a part of one, that is kept in one file."""

    def save(self, path: Path) -> None:
        """Write it to a file that ends in `suffix`."""

    @property
    def suffix(self) -> str:
        """The extension of its file, with its dot."""


class Model(Stored, Protocol):
    """A trained model that can predict and be stored."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        """From encoded inputs (rows, inputs) to outputs (rows, n_outputs): logits, or the standardised target."""

    @property
    def parts(self) -> Sequence[Stored]:
        """What must be saved to store the whole model: itself, and any others."""


class Net(Model, Protocol):
    """A neural network, which can also rank features.

    Every `x` has shape (rows, inputs that remain), and every position refers to those inputs, in their original order.
    """

    def perturbed_outputs(
        self,
        x: np.ndarray,
        change: np.ndarray,
        inputs: np.ndarray,
        ends: np.ndarray,
        *,
        cumulative: bool,
        mixing: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        """The outputs after subtracting each block of columns of `change` from `x`, one block at a time.

        Args:
            x: The rows before any change.
            change: What to subtract, of shape (rows, len(inputs)).
            inputs: The position in `x` of each column of `change`.
            ends: Where each block of columns ends. A block is usually the inputs of one feature.
            cumulative: Whether the earlier blocks stay subtracted too.
            mixing: If given, `change[:, block] @ mixing[block]` is subtracted from all the `inputs` instead.

        Yields:
            Arrays of shape (some blocks, rows, n_outputs), which cover all the blocks in order.
        """

    def gradients(self, x: np.ndarray, signs: np.ndarray, loss: str) -> np.ndarray:
        """`perturbation.sampled_gradients`, from signs (draws, rows, n_outputs) to gradients (draws, rows, inputs)."""

    def without_inputs(self, removed: np.ndarray, reconstruction: Reconstruction | None = None) -> Net:
        """A network on the other inputs. The removed ones are reconstructed from those, or else held at their mean."""


@dataclass(frozen=True)
class Trained[AnyModel: Model]:
    """A model with the history of its training, which has a row of validation scores for each epoch or stage."""

    model: AnyModel
    history: pd.DataFrame
