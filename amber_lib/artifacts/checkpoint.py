"""The state of an unfinished elimination, in one file on a disk or in a bucket."""

import io
import logging
import threading
import time
import zipfile

import numpy as np

from amber_lib.artifacts.manifest import CHECKPOINT, UNFINISHED
from amber_lib.errors import AmberError
from amber_lib.selection.loop import Arrays
from amber_lib.storage import Location, storage_for

logger = logging.getLogger(__name__)
LEAST_SECONDS = 1.0  # between two saves
WORK_PER_SAVE = 20  # so that saving takes about a twentieth of the time at most


class Checkpoint:
    """A `CheckpointStore` in `directory`. A file that has another step's `key`, or is cut off, is ignored."""

    def __init__(self, directory: Location, key: str) -> None:
        self._storage, self._key = storage_for(directory), key
        self._address, self._marker = (f"{str(directory).rstrip('/')}/{name}" for name in (CHECKPOINT, UNFINISHED))
        self._states: dict[str, Arrays] = {}
        self._next_save: float | None = None
        self._lock = threading.Lock()  # eliminations run side by side

    def load(self, name: str) -> Arrays | None:
        """The saved state of the elimination called `name`, if there is one."""
        with self._lock:
            if self._next_save is None:
                self._read()
                self._next_save = time.monotonic() + LEAST_SECONDS
            return self._states.get(name)

    def is_due(self) -> bool:
        """Whether enough work has been done since the last save."""
        return time.monotonic() >= (self._next_save or 0)

    def save(self, name: str, arrays: Arrays) -> None:
        """Take the state of the elimination called `name`, and write all states if a save is due."""
        with self._lock:
            self._states[name] = arrays
            if self.is_due():
                self._write()

    def clear(self) -> None:
        """Delete the file, once the step's result is stored."""
        try:
            self._storage.delete(self._address)
            self._storage.delete(self._marker)
        except AmberError as error:  # the keys that Kubeflow gives a namespace may not delete
            logger.warning("The checkpoint is left behind. %s", error)

    def _write(self) -> None:
        start, content = time.monotonic(), io.BytesIO()
        flat = {f"{label}:{field}": array for label, state in self._states.items() for field, array in state.items()}
        np.savez(content, allow_pickle=False, key=self._key, **flat)
        self._storage.write(self._marker, b"")
        self._storage.write(self._address, content.getvalue())
        self._next_save = time.monotonic() + max(LEAST_SECONDS, WORK_PER_SAVE * (time.monotonic() - start))

    def _read(self) -> None:
        content = self._storage.read(self._address)
        if content is None:
            return
        try:
            flat = dict(np.load(io.BytesIO(content), allow_pickle=False))
        except ValueError, EOFError, zipfile.BadZipFile:
            logger.warning("%s is damaged, so the elimination starts again.", self._address)
            return
        if str(flat.pop("key", "")) == self._key:
            logger.warning("Going on from %s.", self._address)
            for flat_name, array in flat.items():
                name, _, field = flat_name.partition(":")
                self._states.setdefault(name, {})[field] = array
