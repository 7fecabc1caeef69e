"""Which model `--ranker` or `--final-model` means, and how to build it for a table."""

import inspect
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from amber_lib import storage
from amber_lib.data.dataset import Dataset, DatasetMetadata, model_copy_name
from amber_lib.errors import AmberError
from amber_lib.models.backend import keras
from amber_lib.models.estimator import Estimator, check_estimator
from amber_lib.models.keras.adapter import adapt, input_shape
from amber_lib.models.keras.architectures import ARCHITECTURES, Layout
from amber_lib.models.keras.building import is_trained, seeded, untrained_copy
from amber_lib.models.keras.files import load_keras
from amber_lib.models.keras.network import Network
from amber_lib.models.keras.placement import Placement
from amber_lib.models.trust import Trust
from amber_lib.models.user_code import working_folder_on_path
from amber_lib.settings.values import is_estimator, is_model_file

Role = Literal["ranker", "final model"]


class ModelKind(Enum):
    """What a model setting can mean."""

    DEFAULT = "AMBER's own dense network"
    BUILT_IN = "one of the paper's architectures, by name"
    FUNCTION = "a function or class that returns a new Keras model or, as the final model, an estimator"
    UNTRAINED_KERAS = "a Keras model or file, of which a fresh copy is trained"
    TRAINED_KERAS = "a trained Keras model or file, which ranks as it is"
    ESTIMATOR = "a scikit-learn estimator, of which a clone is trained"


@dataclass(frozen=True)
class ModelSpec:
    """The model that a setting names. Files are opened and modules imported once, when `kind` is first needed.

    Attributes:
        source: The setting: None, a built-in name, `module:function` or a .keras file; from Python also a function,
            a Keras model or an estimator. It is never changed.
        role: What the model is for.
        metadata: The table that it must fit.
        trust: The modules that may be imported.
        directory: Where the run keeps its copy of a model file, if it has one.
    """

    source: Any
    role: Role
    metadata: DatasetMetadata
    trust: Trust
    directory: Path | None = None

    @classmethod
    def of(cls, source: Any, role: Role, dataset: Dataset, trust: Trust) -> ModelSpec:
        """The spec of a setting, for this dataset."""
        return cls(source, role, dataset.metadata, trust, dataset.directory)

    @property
    def name(self) -> str:
        """How a message begins that is about this model."""
        return f"The {self.role} {self.source}" if isinstance(self.source, str) else f"The {self.role}"

    @cached_property
    def kind(self) -> ModelKind:
        """Which kind of model is meant. A final model is always trained afresh, so it is never `TRAINED_KERAS`."""
        if self.source is None:
            return ModelKind.DEFAULT
        if isinstance(self.source, str) and self.source in ARCHITECTURES:
            return ModelKind.BUILT_IN
        if isinstance(self._definition, keras.Model):
            ranks_as_it_is = self.role == "ranker" and is_trained(self._definition)
            return ModelKind.TRAINED_KERAS if ranks_as_it_is else ModelKind.UNTRAINED_KERAS
        return ModelKind.ESTIMATOR if is_estimator(self._definition) else ModelKind.FUNCTION

    @property
    def wants_raw_units(self) -> bool:
        """Whether the model takes the columns, and gives the target, in the user's units and not standardised."""
        return self.kind is ModelKind.TRAINED_KERAS

    def pretrained(self) -> Network:
        """A `TRAINED_KERAS` model with the weights that it has, on all the inputs."""
        inputs = np.arange(len(self.metadata.encoding.inputs))
        return self._adapted(self._definition, Placement.of(self.metadata.encoding, inputs, full_size=True))

    def build(self, inputs: np.ndarray, rng: np.random.Generator) -> Network | Estimator:
        """A new, untrained model on these inputs, with initial weights from `rng`. Not for the `DEFAULT` kind.

        Raises:
            AmberError: If the model does not fit the table or the task.
        """
        kind, definition = self.kind, self._definition  # loading must not use up the seeded random numbers
        with seeded(rng):
            if kind is ModelKind.ESTIMATOR:
                return self._checked_estimator(clone(definition))
            if kind is ModelKind.FUNCTION:
                return self._from_function(inputs)
            if kind is ModelKind.BUILT_IN:
                placement = self._built_in_placement(inputs)
                return self._adapted(definition.build(placement.shape, self.metadata.target.task.n_outputs), placement)
            placement = Placement.of(self.metadata.encoding, inputs, full_size=True)
            return self._adapted(untrained_copy(definition), placement)

    def build_network(self, inputs: np.ndarray, rng: np.random.Generator) -> Network:
        """`build`, where only a Keras model will do."""
        model = self.build(inputs, rng)
        if isinstance(model, Estimator):
            raise self._not_keras(model.estimator)
        return model

    @cached_property
    def _definition(self) -> Any:
        """The architecture, function, Keras model or estimator that the setting stands for."""
        if not isinstance(self.source, str | Path):
            return self.source
        if not is_model_file(self.source):
            return ARCHITECTURES.get(str(self.source)) or self.trust.load(str(self.source))
        if self.directory:
            return load_keras(self.directory / model_copy_name(self.role), self.trust)
        return load_keras(storage.local_path(self.source, f"the {self.role}"), self.trust)

    def _from_function(self, inputs: np.ndarray) -> Network | Estimator:
        """What the user's function returns. A Keras model of the full table's size gets zeros for removed inputs."""
        placement = Placement.of(self.metadata.encoding, inputs, full_size=False)
        model = self._call_function(placement.shape, self.metadata.target.task.n_outputs)
        if is_estimator(model):
            return self._checked_estimator(model)
        if not isinstance(model, keras.Model):
            raise self._not_keras(model)
        full = Placement.of(self.metadata.encoding, inputs, full_size=True)
        takes_all_inputs = prod(size or 0 for size in input_shape(model) or ()) == full.positions.size
        return self._adapted(model, full if takes_all_inputs else placement)

    def _call_function(self, shape: tuple[int, ...], n_outputs: int) -> Any:
        """Call the user's function with as many of `(shape, n_outputs)` as it requires."""
        try:
            n_required = sum(
                parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
                for parameter in inspect.signature(self._definition).parameters.values()
            )
            with working_folder_on_path():
                return self._definition(*(shape, n_outputs)[:n_required])
        except Exception as error:  # the user's own code
            raise AmberError(
                f"{self.name} failed for the input shape {shape} and {n_outputs} outputs: "
                f"{type(error).__name__}: {str(error)[:400]}"
            ) from error

    def _checked_estimator(self, estimator: Any) -> Estimator:
        if self.role == "ranker":
            raise self._not_keras(estimator)
        check_estimator(estimator, self.name, self.metadata.target.task)
        return Estimator(estimator, self.metadata.target.task.n_outputs)

    def _adapted(self, model: keras.Model, placement: Placement) -> Network:
        raw = self.metadata.encoding if self.wants_raw_units else None
        return Network.of(adapt(model, self.name, placement, self.metadata.target, raw))

    def _not_keras(self, model: object) -> AmberError:
        return AmberError(f"{self.name} gave a {type(model).__name__}, which is not a Keras model.")

    def _built_in_placement(self, inputs: np.ndarray) -> Placement:
        """The inputs in the layout that the architecture takes: a flat row, an image or a signal."""
        encoding, layout = self.metadata.encoding, ARCHITECTURES[self.source].layout
        if layout is Layout.FLAT:
            return Placement(np.arange(len(inputs)), len(inputs))
        if encoding.shape is None or len(encoding.shape) not in layout.n_axes:
            raise AmberError(
                f"{self.name} takes inputs of shape {layout.shapes}, and the table gives "
                f"{tuple(encoding.shape or [len(encoding.inputs)])}. "
                f"Say how the columns fold, as in --input-shape {layout.example}."
            )
        placement = Placement.of(encoding, inputs, full_size=False)
        return placement.as_signal(tuple(encoding.shape)) if layout is Layout.SIGNAL else placement
