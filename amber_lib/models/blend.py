"""The default final model: a weighted sum of the outputs of a network, boosted trees and a linear model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from amber_lib.models.mlp.dense import Dense
from amber_lib.models.net import Stored
from amber_lib.models.trees import Trees


class Mixture(BaseModel):
    """The weights of the network and the trees, and a linear term that has its weight in it already.

    `kernel` has shape (inputs, n_outputs), or is empty where there is no linear model.
    """

    network: float
    trees: float
    kernel: list[list[float]]
    bias: list[float]


@dataclass(frozen=True)
class Blend:
    """A `Model`, whose methods are described there. Its own file holds the `mixture`, and its members have theirs."""

    network: Dense
    trees: Trees | None
    mixture: Mixture
    suffix = ".blend.json"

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
