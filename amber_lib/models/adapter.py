"""Fits a Keras model to a table: flat normalised inputs in, and logits or the standardised target out."""

from dataclasses import dataclass
from math import prod

import numpy as np

from amber_lib.data.columns.target import Target
from amber_lib.data.encoding import BOUND, Encoding
from amber_lib.errors import AmberError
from amber_lib.models.architectures import Shape
from amber_lib.models.backend import keras, ops
from amber_lib.models.network import GIVEN, OURS

PROBE_ROWS = 32


@dataclass(frozen=True)
class Placement:
    """Where a model's inputs come from: `places` has the model's shape, and holds positions in a row of `width`.

    Position `width` itself stands for zero, which is the training mean.
    """

    places: np.ndarray
    width: int

    @classmethod
    def of(cls, encoding: Encoding, inputs: np.ndarray, *, whole: bool) -> "Placement":
        """For some of the inputs. Unless the model needs the `whole` tensor, slices that have left are cut out."""
        places = np.full(len(encoding.inputs), len(inputs))
        places[inputs] = np.arange(len(inputs))
        places, axis = places.reshape(encoding.shape or -1), encoding.group_axis if encoding.shape else 0
        if not whole and axis is not None:
            others = tuple(other for other in range(places.ndim) if other != axis)
            places = places.compress((places < len(inputs)).any(others), axis)
        return cls(places, len(inputs))

    @property
    def shape(self) -> Shape:
        return self.places.shape

    def as_signal(self, full: Shape) -> "Placement":
        """As (channels, time), where time is the longest axis of the `full` shape."""
        places = np.moveaxis(self.places, int(np.argmax(full)), -1)
        return Placement(places.reshape(-1, places.shape[-1]), self.width)


def adapted(
    inner: keras.Model, name: str, placement: Placement, target: Target, raw: Encoding | None = None
) -> keras.Model:
    """`name` is for messages. With `raw`, the model arrived trained: it gets, and for regression gives, raw values."""
    x = row = keras.Input((placement.width,))
    if raw is not None:
        x = keras.layers.Rescaling(*(part.tolist() for part in raw.to_raw()))(x)
    else:
        x = ops.clip(x, -BOUND, BOUND)  # the rows of a run that names a finished model are not bounded yet
    outputs = _called(inner, name, placed(x, placement), placement.shape)
    n_outputs, size = target.task.n_outputs, prod(outputs.shape[1:])
    if size != n_outputs and (size, n_outputs) != (1, 2):
        wanted = f"{n_outputs} classes" if target.classes else "one number"
        raise AmberError(
            f"{name} gives outputs of shape {tuple(outputs.shape[1:])}, and {target.name!r} needs ({n_outputs},) for "
            f"its {wanted}. Change the model's last layer."
        )
    outputs = ops.cast(keras.layers.Reshape((size,))(outputs), "float32")
    if target.classes:
        outputs = _logits(outputs, _gives_probabilities(keras.Model(row, outputs)))
    elif raw is not None:
        outputs = keras.layers.Rescaling(1 / target.scale, -target.mean / target.scale)(outputs)
    return keras.Model(row, outputs, name=OURS if raw is None else GIVEN)


def placed(x: keras.KerasTensor, placement: Placement) -> keras.KerasTensor:
    if not np.array_equal(placement.places.ravel(), np.arange(placement.width)):
        x = ops.take(ops.pad(x, ((0, 0), (0, 1))), placement.places.ravel().astype(np.int32), axis=1)
    return keras.layers.Reshape(placement.shape)(x)


def input_shape(model: keras.Model) -> tuple[int | None, ...] | None:
    """Without the rows. None if the model takes its shape from the first call."""
    return tuple(model.inputs[0].shape[1:]) if getattr(model, "inputs", None) else None


def _called(inner: keras.Model, name: str, x: keras.KerasTensor, shape: Shape) -> keras.KerasTensor:
    if len(getattr(inner, "inputs", None) or ()) > 1:
        raise AmberError(f"{name} takes {len(inner.inputs)} inputs, and the table gives one of shape {shape}.")
    theirs = input_shape(inner) or shape
    misfit = f"{name} takes inputs of shape {theirs}, and the table gives {shape}"
    if None not in theirs and theirs != shape:
        # A flat row folds into any shape of its size, and an axis of size one is no difference.
        same = [size for size in theirs if size != 1] == [size for size in shape if size != 1]
        if prod(filter(None, theirs)) != prod(shape) or not (same or 1 in (len(shape), len(theirs))):
            raise AmberError(f"{misfit}. Check --input-shape, and --ignore the columns that the model does not take.")
        x = keras.layers.Reshape(theirs)(x)
    try:
        outputs = keras.tree.flatten(inner(x))
    except Exception as error:  # a layer may raise anything
        raise AmberError(f"{misfit}, on which it fails: {str(error).strip()[:400]}") from error
    if len(outputs) > 1:
        raise AmberError(f"{name} gives {len(outputs)} outputs, and AMBER needs one. Keep only the prediction.")
    return outputs[0]


def _gives_probabilities(model: keras.Model) -> bool:
    """Logits leave the range from 0 to 1 somewhere among usual and extreme inputs."""
    x = np.random.default_rng(0).standard_normal((PROBE_ROWS, model.input_shape[1]), np.float32)
    outputs = np.nan_to_num(ops.convert_to_numpy(model(np.vstack([x, 30 * x, -30 * x]), training=False)))
    return bool(outputs.min() >= 0 and 0 < outputs.max() <= 1 + 1e-5)


def _logits(outputs: keras.KerasTensor, probabilities: bool) -> keras.KerasTensor:
    if outputs.shape[1] > 1:
        return ops.log(outputs + 1e-20) if probabilities else outputs
    pair = [ops.log(1 - outputs + 1e-7), ops.log(outputs + 1e-7)] if probabilities else [0 * outputs, outputs]
    return ops.concatenate(pair, axis=1)
