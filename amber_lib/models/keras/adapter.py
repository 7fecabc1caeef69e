"""Wraps a Keras model so that it takes flat encoded inputs, and gives logits or the standardised target."""

from math import prod

import numpy as np

from amber_lib.data.columns.target import Target
from amber_lib.data.encoding import BOUND, Encoding
from amber_lib.errors import AmberError
from amber_lib.models.backend import keras, ops
from amber_lib.models.keras.architectures import Shape
from amber_lib.models.keras.network import PRETRAINED, TRAINED_BY_AMBER
from amber_lib.models.keras.placement import Placement


def adapt(
    model: keras.Model, name: str, placement: Placement, target: Target, raw: Encoding | None = None
) -> keras.Model:
    """A model from (rows, placement.width) to (rows, n_outputs), which shares its weights with `model`.

    Args:
        model: The model to wrap. It may give logits or probabilities, and one output for two classes.
        name: How a message about the model begins.
        placement: How a row folds into the model's input.
        target: What the model must predict.
        raw: For a pretrained model, the encoding to undo. The model then gets the columns, and gives a regression
            target, in the user's units.

    Raises:
        AmberError: If the model's input or output does not fit.
    """
    row = keras.Input((placement.width,))
    if raw is None:
        x = ops.clip(row, -BOUND, BOUND)  # the rows are not clipped yet if the ranker is a Keras model or file
    else:
        scale, offset = raw.to_raw()
        x = keras.layers.Rescaling(scale.tolist(), offset.tolist())(row)
    outputs = _call_model(model, name, placement.fold(x), placement.shape)
    outputs = _flat_outputs(outputs, name, target)
    if target.classes:
        outputs = _as_logits(outputs, _gives_probabilities(keras.Model(row, outputs)))
    elif raw is not None:
        outputs = keras.layers.Rescaling(1 / target.scale, -target.mean / target.scale)(outputs)
    return keras.Model(row, outputs, name=TRAINED_BY_AMBER if raw is None else PRETRAINED)


def input_shape(model: keras.Model) -> tuple[int | None, ...] | None:
    """The shape of one row of the model's input, or None if the model takes its shape from its first call."""
    return tuple(model.inputs[0].shape[1:]) if getattr(model, "inputs", None) else None


def _call_model(model: keras.Model, name: str, x: keras.KerasTensor, shape: Shape) -> keras.KerasTensor:
    """The model's one output for a symbolic `x` of this shape, which is reshaped if that is safe."""
    if len(getattr(model, "inputs", None) or ()) > 1:
        raise AmberError(f"{name} takes {len(model.inputs)} inputs, and the table gives one of shape {shape}.")
    wanted = input_shape(model) or shape
    misfit = f"{name} takes inputs of shape {wanted}, and the table gives {shape}"
    if None not in wanted and wanted != shape:
        if not _can_reshape(shape, wanted):
            raise AmberError(f"{misfit}. Check --input-shape, and --ignore the columns that the model does not take.")
        x = keras.layers.Reshape(wanted)(x)
    try:
        outputs = keras.tree.flatten(model(x))
    except Exception as error:  # a layer may raise anything
        raise AmberError(f"{misfit}, on which it fails: {str(error).strip()[:400]}") from error
    if len(outputs) > 1:
        raise AmberError(f"{name} gives {len(outputs)} outputs, and AMBER needs one. Keep only the prediction.")
    return outputs[0]


def _can_reshape(shape: Shape, wanted: tuple[int | None, ...]) -> bool:
    """Whether reshaping keeps the meaning: the sizes agree, and one shape is flat or they differ by axes of size 1."""
    if prod(filter(None, wanted)) != prod(shape):
        return False
    one_is_flat = len(shape) == 1 or len(wanted) == 1
    return one_is_flat or [size for size in wanted if size != 1] == [size for size in shape if size != 1]


def _flat_outputs(outputs: keras.KerasTensor, name: str, target: Target) -> keras.KerasTensor:
    """The outputs as float32 of shape (rows, size), after checking that the size suits the target."""
    n_outputs, size = target.task.n_outputs, prod(outputs.shape[1:])
    one_for_two_classes = size == 1 and n_outputs == 2
    if size != n_outputs and not one_for_two_classes:
        wanted = f"{n_outputs} classes" if target.classes else "one number"
        raise AmberError(
            f"{name} gives outputs of shape {tuple(outputs.shape[1:])}, and {target.name!r} needs ({n_outputs},) for "
            f"its {wanted}. Change the model's last layer."
        )
    return ops.cast(keras.layers.Reshape((size,))(outputs), "float32")


def _gives_probabilities(model: keras.Model) -> bool:
    """Whether the outputs stay between 0 and 1 on usual and extreme random inputs, as logits would not."""
    x = np.random.default_rng(0).standard_normal((32, model.input_shape[1]), np.float32)
    outputs = np.nan_to_num(ops.convert_to_numpy(model(np.vstack([x, 30 * x, -30 * x]), training=False)))
    return bool(outputs.min() >= 0 and 0 < outputs.max() <= 1 + 1e-5)


def _as_logits(outputs: keras.KerasTensor, are_probabilities: bool) -> keras.KerasTensor:
    """One logit for each class. A single output is for the second of two classes."""
    if outputs.shape[1] > 1:
        return ops.log(outputs + 1e-20) if are_probabilities else outputs
    if are_probabilities:
        return ops.concatenate([ops.log(1 - outputs + 1e-7), ops.log(outputs + 1e-7)], axis=1)
    return ops.concatenate([0 * outputs, outputs], axis=1)
