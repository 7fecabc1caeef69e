"""The default final model: a weighted sum of the outputs of a network, boosted trees and a linear model.

It predicts without Keras.
"""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from amber_lib.errors import AmberError
from amber_lib.models.net import Stored
from amber_lib.models.trees import Trees

ROWS_AT_ONCE = 4096


class Mixture(BaseModel):
    """The weights of the network and the trees, and a linear term that has its weight in it already.

    `kernel` has shape (inputs, n_outputs), or is empty where there is no linear model.
    """

    network: float
    trees: float
    kernel: list[list[float]]
    bias: list[float]


@dataclass(frozen=True)
class Layers:
    """A trained dense ReLU network in NumPy: the kernel and the bias of each layer in turn."""

    weights: list[np.ndarray]
    suffix = ".network.npz"

    def predict(self, x: np.ndarray) -> np.ndarray:
        """From (rows, inputs) to (rows, n_outputs)."""
        return np.concatenate([self._forward(part) for part in np.array_split(x, len(x) // ROWS_AT_ONCE + 1)])

    def save(self, path: Path) -> None:
        """Write the arrays, in their order."""
        np.savez(path, *self.weights)

    def _forward(self, x: np.ndarray) -> np.ndarray:
        x = x @ self.weights[0] + self.weights[1]
        for kernel, bias in zip(self.weights[2::2], self.weights[3::2], strict=True):
            x = np.maximum(x, 0) @ kernel + bias
        return x


@dataclass(frozen=True)
class KerasCopy:
    """The network once more, for programs that load it with Keras. AMBER does not read it."""

    network: Layers
    suffix = ".keras"

    def save(self, path: Path) -> None:
        from amber_lib.models.mlp.dense import Dense  # loads TensorFlow

        Dense(self.network.weights).save(path)


@dataclass(frozen=True)
class Blend:
    """A `Model`, whose methods are described there. Its own file holds the `mixture`, and its members have theirs."""

    network: Layers
    trees: Trees | None
    mixture: Mixture
    suffix = ".blend.json"

    @classmethod
    def load(cls, directory: Path, stem: str, n_outputs: int) -> Blend:
        """The blend whose files are called `stem`."""
        try:
            mixture = Mixture.model_validate_json((directory / f"{stem}{cls.suffix}").read_bytes())
            with np.load(directory / f"{stem}{Layers.suffix}", allow_pickle=False) as arrays:
                network = Layers([arrays[f"arr_{i}"] for i in range(len(arrays))])
        except (ValidationError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise AmberError(f"Cannot open the model {directory / stem}, which may be cut off: {error}") from error
        trees = Trees.load(directory / f"{stem}{Trees.suffix}", n_outputs) if mixture.trees else None
        return cls(network, trees, mixture)

    @property
    def parts(self) -> list[Stored]:
        return [self, self.network] if self.trees is None else [self, self.network, self.trees]

    def predict(self, x: np.ndarray) -> np.ndarray:
        outputs = self.mixture.network * self.network.predict(x) + np.array(self.mixture.bias)
        if self.trees is not None:
            outputs += self.mixture.trees * self.trees.predict(x)
        if self.mixture.kernel:
            outputs += x @ np.array(self.mixture.kernel)
        return outputs

    def save(self, path: Path) -> None:
        path.write_text(self.mixture.model_dump_json(), "utf-8")
