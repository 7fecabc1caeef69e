"""Tuning for a process that is AMBER's alone: the command or a pod, never a caller's."""

import atexit
import gc
import os

YOUNG_OBJECTS = 100_000
GPU_DEFAULTS = {
    # Both backends would take most of a GPU's memory at once, and leave none for a second process.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    # TF32 rounds a product's factors to three digits, and a feature's score is a small difference of such products.
    "NVIDIA_TF32_OVERRIDE": "0",
    "JAX_DEFAULT_MATMUL_PRECISION": "float32",
}


def tune_process() -> None:
    """Call it before the backend loads. A variable that the user has set stays as it is."""
    for name, value in GPU_DEFAULTS.items():
        os.environ.setdefault(name, value)
    _reduce_gc_overhead()


def _reduce_gc_overhead() -> None:
    """Collect garbage less often, and not at exit: searching the imports' million lasting objects takes seconds."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
