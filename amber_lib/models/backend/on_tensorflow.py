"""The backend functions for TensorFlow."""

import functools
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf

FIXED_SHAPES = False  # whether a function is compiled anew for each shape

# A run builds a model for each count, and TensorFlow takes the one trace of each for a mistake.
tf.get_logger().addFilter(lambda record: not re.search(r"Trainer\.make_.* retracing", record.getMessage()))


def compiled(function: Callable[..., Any], *, dynamic_shapes: bool = True) -> Callable[..., Any]:
    """Compile a function whose positional arguments are nested arrays, and whose keyword arguments are constants.

    With `dynamic_shapes`, one trace serves all sizes: every width, round and table of a process.
    """
    traces: dict[object, Any] = {}

    def trace(arrays: Any, signature: tuple[Any, ...], constants: dict[str, Any]) -> Any:
        nesting = tf.nest.map_structure(lambda _: 0, arrays)  # so that the trace does not keep the arrays alive
        of_flat_arrays = tf.function(
            lambda *flat: function(*tf.nest.pack_sequence_as(nesting, flat), **constants), autograph=False
        )
        return of_flat_arrays.get_concrete_function(*(tf.TensorSpec(shape, dtype) for shape, dtype in signature))

    @functools.wraps(function)
    def call(*arrays: Any, **constants: Any) -> Any:
        flat = [tf.convert_to_tensor(array) for array in tf.nest.flatten(arrays)]
        signature = tuple(((None,) * t.ndim if dynamic_shapes else tuple(t.shape), t.dtype) for t in flat)
        key = (signature, *constants.items())
        # Operations of a few microseconds run faster in turn than scheduled; large ones still use all the cores.
        executor = "SINGLE_THREADED_EXECUTOR" if dynamic_shapes and _only_cpu() else ""
        with tf.experimental.function_executor_type(executor):
            if key not in traces:
                traces[key] = trace(arrays, signature, constants)
            return traces[key](*flat)

    return call


def vjp(function: Callable[[Any], Any], at: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The vector-Jacobian product: `function(at)`, and a function from a gradient at that value to one at `at`."""
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(at)
        value = function(at)
    return value, lambda gradient: tape.gradient(value, at, gradient)


def gather(tensor: Any, positions: Any, axis: int = 0) -> Any:
    """`ops.take` without its handling of negative positions, which costs four operations a call."""
    return tf.gather(tensor, positions, axis=axis)


def devices(kind: str) -> list[Any]:
    """The devices of this kind, `cpu` or `gpu`."""
    return list(tf.config.list_logical_devices(kind.upper()))


@functools.cache
def _only_cpu() -> bool:
    return not devices("gpu")


def gpu_name() -> str:
    """The product name of the first GPU."""
    return str(tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0]).get("device_name"))


def data_parallel(among: list[Any]) -> AbstractContextManager[Any]:
    """A model that is built and fitted in here has each batch split among these devices."""
    scope: AbstractContextManager[Any] = tf.distribute.MirroredStrategy([device.name for device in among]).scope()
    return scope
