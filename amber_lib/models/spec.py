"""The model that `--ranker` or `--final-model` names, built to fit a table."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from amber_lib import storage
from amber_lib.data.dataset import Dataset, DatasetMetadata, model_copy_name
from amber_lib.errors import AmberError
from amber_lib.models import stored
from amber_lib.models.adapter import Placement, adapted, input_shape, placed
from amber_lib.models.architectures import ARCHITECTURES, AUTOENCODERS
from amber_lib.models.backend import keras
from amber_lib.models.estimator import check_estimator
from amber_lib.models.network import OURS, Network, seeded
from amber_lib.models.trust import Trust
from amber_lib.settings.values import is_model_file


@dataclass(frozen=True)
class ModelSpec:
    """`source` is a built-in name, `module:function`, a .keras file; or, from Python, a function or a model."""

    source: Any
    role: str
    metadata: DatasetMetadata
    trust: Trust
    directory: Path | None = None

    @classmethod
    def of(cls, source: Any, role: str, dataset: Dataset, trust: Trust) -> "ModelSpec | None":
        return None if source is None else cls(source, role, dataset.metadata, trust, dataset.directory)

    @property
    def name(self) -> str:
        return f"The {self.role} {self.source}" if isinstance(self.source, str) else f"The {self.role}"

    def pretrained(self) -> Network | None:
        """The model as it is, on raw columns, if it arrived trained."""
        if not isinstance(self._found, keras.Model) or not _is_trained(self._found):
            return None
        encoding, target = self.metadata.encoding, self.metadata.target
        placement = Placement.of(encoding, np.arange(len(encoding.inputs)), whole=True)
        return Network.of(adapted(self._found, self.name, placement, target, raw=encoding))

    def build(self, inputs: np.ndarray, rng: np.random.Generator) -> Any:
        """A new, untrained Network on these inputs, or a scikit-learn estimator."""
        encoding, target, found = self.metadata.encoding, self.metadata.target, self._found
        with seeded(rng):
            if isinstance(found, keras.Model):
                placement, inner = Placement.of(encoding, inputs, whole=True), _fresh_copy(found)
            elif isinstance(self.source, str) and self.source in ARCHITECTURES:
                placement = self._built_in_placement(inputs)
                inner = found(placement.shape, target.task.n_outputs)
            else:
                placement = Placement.of(encoding, inputs, whole=False)
                inner = self._call(found, placement.shape, target.task.n_outputs)
                if self.role == "final model" and hasattr(inner, "get_params"):
                    check_estimator(inner, self.name, target.task)
                    return inner
                if not isinstance(inner, keras.Model):
                    raise AmberError(f"{self.name} gave a {type(inner).__name__}, which is not a Keras model.")
                whole = Placement.of(encoding, inputs, whole=True)
                if np.prod([size or 0 for size in input_shape(inner) or ()]) == whole.places.size:
                    placement = whole  # it has one size, whatever is kept
            return Network.of(adapted(inner, self.name, placement, target))

    @cached_property
    def _found(self) -> Any:
        if not isinstance(self.source, str | Path):
            return self.source
        if is_model_file(self.source):
            return stored.load_keras(
                self.directory / model_copy_name(self.role)
                if self.directory
                else storage.local_path(self.source, f"the {self.role}"),
                self.trust,
            )
        return ARCHITECTURES.get(str(self.source)) or self.trust.load(str(self.source))

    def _call(self, function: Any, *offered: Any) -> Any:
        """With as many of the shape and the number of outputs as it requires."""
        try:
            parameters = inspect.signature(function).parameters.values()
            required = [one for one in parameters if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
            return function(*offered[: len(required)])
        except Exception as error:  # the user's own code
            raise AmberError(
                f"{self.name} failed for the input shape {offered[0]} and {offered[1]} outputs: "
                f"{type(error).__name__}: {str(error)[:400]}"
            ) from error

    def _built_in_placement(self, inputs: np.ndarray) -> Placement:
        encoding = self.metadata.encoding
        if self.source.startswith("mlp"):
            return Placement(np.arange(len(inputs)), len(inputs))
        placement, full = Placement.of(encoding, inputs, whole=False), encoding.shape or (len(encoding.inputs),)
        is_image = self.source.startswith("cnn")
        if encoding.shape is None or len(full) not in ((2, 3) if is_image else (1, 2)):
            wanted = "(height, width) or (height, width, channels)" if is_image else "(channels, time) or (time,)"
            raise AmberError(
                f"{self.name} takes inputs of shape {wanted}, and the table gives {tuple(full)}. "
                f"Say how the columns fold, as in --input-shape {'28,28' if is_image else '2,128'}."
            )
        return placement if is_image else placement.as_signal(tuple(full))


def build_autoencoder(kind: str, metadata: DatasetMetadata, inputs: np.ndarray, rng: np.random.Generator) -> Network:
    """From these inputs, in their places in the tensor, to themselves. A flat table is one channel."""
    placement = Placement.of(metadata.encoding, inputs, whole=True)
    if kind == "lstm" or len(placement.shape) == 1:
        placement = placement.as_signal(placement.shape)
    with seeded(rng):
        row = keras.Input((len(inputs),))
        inner = AUTOENCODERS[kind](placement.shape, len(inputs))
        return Network.of(keras.Model(row, inner(placed(row, placement)), name=OURS))


def _is_trained(model: keras.Model) -> bool:
    """A new model's biases and scales are all 0 or 1, and training leaves hardly any so."""
    vectors = [weight for weight in model.weights if len(weight.shape) == 1 and weight.name not in ("mean", "variance")]
    return bool(model.weights) and not (vectors and all(np.isin(np.asarray(v), (0, 1)).all() for v in vectors))


def _fresh_copy(model: keras.Model) -> keras.Model:
    return keras.models.clone_model(model, recursive=isinstance(model, keras.Function | keras.Sequential))
