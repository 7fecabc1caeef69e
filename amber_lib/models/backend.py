"""Compiling and differentiating: the only code that knows Keras's backend."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from amber_lib.errors import AmberError

if keras.backend.backend() != "tensorflow":
    raise AmberError(f"Keras is set to the {keras.backend.backend()} backend. Set KERAS_BACKEND=tensorflow.")

Tensor = Any


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function of nested arrays. Keyword arguments are constants.

    Every size is left free, so one trace serves all widths, rounds and tables of a process.
    """
    traces: dict[object, Any] = {}

    @functools.wraps(function)
    def call(*arrays: Any, **constants: Any) -> Any:
        flat = [tf.convert_to_tensor(array) for array in tf.nest.flatten(arrays)]
        key = (tuple((array.shape.rank, array.dtype) for array in flat), *constants.items())
        if key not in traces:
            layout = tf.nest.map_structure(lambda _: 0, arrays)
            traces[key] = tf.function(
                lambda *leaves: function(*tf.nest.pack_sequence_as(layout, leaves), **constants), autograph=False
            ).get_concrete_function(*(tf.TensorSpec([None] * array.shape.rank, array.dtype) for array in flat))
        return traces[key](*flat)

    return call


def vjp(function: Callable[[Any], Tensor], at: Any) -> tuple[Tensor, Callable[[Tensor], Any]]:
    """The value of `function(at)`, and a function that takes a gradient of that value back to `at`."""
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(at)
        value = function(at)
    return value, lambda gradient: tape.gradient(value, at, gradient)


def pick(tensor: Tensor, positions: Tensor, axis: int = 0) -> Tensor:
    """`ops.take` without its handling of negative positions, which costs four operations a call."""
    return tf.gather(tensor, positions, axis=axis)
