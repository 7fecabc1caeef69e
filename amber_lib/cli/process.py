"""Tuning for a process that is AMBER's alone: the command or a pod, never a caller's."""

import atexit
import gc

YOUNG_OBJECTS = 100_000


def reduce_gc_overhead() -> None:
    """The imports make a million lasting objects. Searching them for garbage, also at exit, would take seconds."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
