"""Compiling, differentiating and devices: the only code that knows Keras's backend."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from amber_lib.errors import AmberError
from amber_lib.models.backend.loading import load_keras

# Every other module takes Keras from here, so that it always loads quietly.
if TYPE_CHECKING:
    import keras
else:
    keras = load_keras()
ops, layers = keras.ops, keras.layers

NAME = keras.backend.backend()
if NAME == "tensorflow":
    from amber_lib.models.backend import on_tensorflow as _backend
elif NAME == "jax":
    from amber_lib.models.backend import on_jax as _backend  # type: ignore[no-redef]
else:
    raise AmberError(f"Keras is set to the {NAME} backend. Set KERAS_BACKEND to tensorflow or jax.")

Tensor = Any
# `on_tensorflow` describes these.
compiled = _backend.compiled
vjp = _backend.vjp
gather = _backend.gather
data_parallel = _backend.data_parallel
FIXED_SHAPES = _backend.FIXED_SHAPES

_cpu_only = False  # set by `on_device`


def padded_size(size: int) -> int:
    """`size`, rounded up to a power of four on a backend that compiles each shape anew, so that a run meets few."""
    if not FIXED_SHAPES:
        return size
    return int(4 ** np.ceil(np.log2(max(size, 16)) / 2))


def padded(array: Tensor, axis: int) -> Tensor:
    """The array with zeros appended along `axis`, up to its `padded_size`."""
    missing = padded_size(array.shape[axis]) - array.shape[axis]
    if not missing:
        return array
    widths = [(0, 0)] * len(array.shape)
    widths[axis] = (0, missing)
    return np.pad(np.asarray(array), widths)


def has_gpu() -> bool:
    """Whether the backend sees a GPU."""
    return bool(_backend.devices("gpu"))


def suits_threads() -> bool:
    """Whether several dense networks may train at once. A thread has a device of its own, and so would miss a GPU."""
    return not has_gpu()


def devices() -> list[Any]:
    """The devices in use: the GPUs, if there are some and they are allowed, and else the CPU."""
    return _backend.devices("gpu" if _uses_gpu() else "cpu")


def device_name() -> str:
    """The device in use, for people to read: `CPU`, or such as `GPU (NVIDIA L4)`."""
    return f"GPU ({_backend.gpu_name()})" if _uses_gpu() else "CPU"


def _uses_gpu() -> bool:
    return not _cpu_only and has_gpu()


@contextmanager
def on_device(wanted: str) -> Iterator[None]:
    """Run the code in here on the `wanted` device: `cpu`, `gpu` (an error if there is none) or `auto`."""
    global _cpu_only
    if wanted == "gpu" and not has_gpu():
        raise AmberError(
            f"A GPU was asked for, and {NAME} sees none. Check the driver (nvidia-smi), CUDA_VISIBLE_DEVICES and "
            "that AMBER's `gpu` extra is installed; or set the device to auto."
        )
    before, _cpu_only = _cpu_only, wanted == "cpu"
    try:
        with keras.device("cpu:0") if has_gpu() and wanted == "cpu" else nullcontext():
            yield
    finally:
        _cpu_only = before
