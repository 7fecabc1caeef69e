"""The seam on TensorFlow."""

import functools
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf

FIXED_SHAPES = False

# A run builds a model for each count, and TensorFlow takes the one trace of each for a mistake.
tf.get_logger().addFilter(lambda record: not re.search(r"Trainer\.make_.* retracing", record.getMessage()))


def compiled(function: Callable[..., Any], *, free: bool = True) -> Callable[..., Any]:
    """Compile a function of nested arrays. Keyword arguments are constants.

    With every size left `free`, one trace serves all widths, rounds and tables of a process.
    """
    traces: dict[object, Any] = {}

    @functools.wraps(function)
    def call(*arrays: Any, **constants: Any) -> Any:
        flat = [tf.convert_to_tensor(array) for array in tf.nest.flatten(arrays)]
        kinds = tuple(((None,) * array.ndim if free else tuple(array.shape), array.dtype) for array in flat)
        key = (kinds, *constants.items())
        # Steps of a few microseconds run faster in turn than scheduled; large ones still use all the cores.
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR" if free and _only_cpu() else ""):
            if key not in traces:
                layout = tf.nest.map_structure(lambda _: 0, arrays)
                traces[key] = tf.function(
                    lambda *leaves: function(*tf.nest.pack_sequence_as(layout, leaves), **constants), autograph=False
                ).get_concrete_function(*(tf.TensorSpec(*kind) for kind in kinds))
            return traces[key](*flat)

    return call


def vjp(function: Callable[[Any], Any], at: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The value of `function(at)`, and a function that takes a gradient of that value back to `at`."""
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(at)
        value = function(at)
    return value, lambda gradient: tape.gradient(value, at, gradient)


def pick(tensor: Any, positions: Any, axis: int = 0) -> Any:
    """`ops.take` without its handling of negative positions, which costs four operations a call."""
    return tf.gather(tensor, positions, axis=axis)


def devices(kind: str) -> list[Any]:
    return list(tf.config.list_logical_devices(kind.upper()))


@functools.cache
def _only_cpu() -> bool:
    return not devices("gpu")


def gpu_name() -> str:
    return str(tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0]).get("device_name"))


def sharing(among: list[Any]) -> AbstractContextManager[Any]:
    """A model that is built and fitted in here has each batch split among these devices."""
    scope: AbstractContextManager[Any] = tf.distribute.MirroredStrategy([device.name for device in among]).scope()
    return scope
