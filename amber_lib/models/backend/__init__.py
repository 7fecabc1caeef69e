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
compiled, vjp, pick, sharing = _backend.compiled, _backend.vjp, _backend.pick, _backend.sharing
FIXED_SHAPES = _backend.FIXED_SHAPES
_held_to_cpu = False


def rounded(size: int) -> int:
    """Where each shape is compiled anew, sizes go up to a power of four, so that a run meets only a few."""
    return int(4 ** np.ceil(np.log2(max(size, 16)) / 2)) if FIXED_SHAPES else size


def padded(array: Tensor, *axes: int) -> Tensor:
    """With zeros, up to the rounded size of these axes."""
    more = [(0, rounded(size) - size if axis in axes else 0) for axis, size in enumerate(array.shape)]
    return np.pad(np.asarray(array), more) if any(after for _, after in more) else array


def has_gpu() -> bool:
    return bool(_backend.devices("gpu"))


def devices() -> list[Any]:
    """Those in use: the GPUs if there are some, and else the CPU."""
    return (not _held_to_cpu and _backend.devices("gpu")) or _backend.devices("cpu")


def device_name() -> str:
    """Such as `CPU` or `GPU (NVIDIA L4)`."""
    return "CPU" if _held_to_cpu or not has_gpu() else f"GPU ({_backend.gpu_name()})"


@contextmanager
def on_device(wanted: str) -> Iterator[None]:
    """`wanted` is auto, cpu or gpu."""
    global _held_to_cpu
    if wanted == "gpu" and not has_gpu():
        raise AmberError(
            f"A GPU was asked for, and {NAME} sees none. Check the driver (nvidia-smi), CUDA_VISIBLE_DEVICES and "
            "that AMBER's `gpu` extra is installed; or set the device to auto."
        )
    before, _held_to_cpu = _held_to_cpu, wanted == "cpu"
    try:
        with keras.device("cpu:0") if has_gpu() and wanted == "cpu" else nullcontext():
            yield
    finally:
        _held_to_cpu = before
