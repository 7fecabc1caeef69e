"""Tuning for a process that is AMBER's alone: the command or a pod, never a caller's."""

import atexit
import gc

YOUNG_OBJECTS = 100_000


def reduce_gc_overhead() -> None:
    """Collect garbage less often, and not at exit: searching the imports' million lasting objects takes seconds."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
