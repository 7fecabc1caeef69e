"""What an unfinished elimination has done so far, in one file in a directory or a bucket."""

import io
import logging
import time
import zipfile
from pathlib import Path

import numpy as np

from amber_lib import __version__, storage
from amber_lib.artifacts.manifest import CHECKPOINT, UNFINISHED, atomic_write
from amber_lib.selection.loop import Arrays

logger = logging.getLogger(__name__)
LEAST_SECONDS = 1.0
WORK_PER_SAVE = 20  # so that saving takes about a twentieth of the time at most


class Checkpoint:
    """A `Memory`. One of another run, of another release or that is cut off is passed over."""

    def __init__(self, directory: str | Path, run: str) -> None:
        self._directory, self._key = str(directory).rstrip("/"), f"{__version__} {run}"
        self._address, self._saved = f"{self._directory}/{CHECKPOINT}", dict[str, Arrays]()
        self._next: float | None = None

    def recall(self, name: str) -> Arrays | None:
        if self._next is None:
            self._read()
            self._next = time.monotonic() + LEAST_SECONDS
        return self._saved.get(name)

    def is_due(self) -> bool:
        return time.monotonic() >= (self._next or 0)

    def keep(self, name: str, arrays: Arrays) -> None:
        self._saved[name] = arrays
        if not self.is_due():
            return
        start, content = time.monotonic(), io.BytesIO()
        flat = {f"{part}:{field}": array for part, fields in self._saved.items() for field, array in fields.items()}
        np.savez(content, allow_pickle=False, key=self._key, **flat)
        if storage.is_remote(self._address):
            storage.write(f"{self._directory}/{UNFINISHED}", b"")
            storage.write(self._address, content.getvalue())
        else:
            Path(self._directory).mkdir(parents=True, exist_ok=True)
            Path(self._directory, UNFINISHED).touch()
            with atomic_write(Path(self._address)) as draft:
                draft.write_bytes(content.getbuffer())
        self._next = time.monotonic() + max(LEAST_SECONDS, WORK_PER_SAVE * (time.monotonic() - start))

    def clear(self) -> None:
        for address in (self._address, f"{self._directory}/{UNFINISHED}"):
            storage.delete(address) if storage.is_remote(address) else Path(address).unlink(missing_ok=True)

    def _read(self) -> None:
        if storage.is_remote(self._address):
            content = storage.read(self._address)[0]
        else:
            content = Path(self._address).read_bytes() if Path(self._address).is_file() else None
        if content is None:
            return
        try:
            flat = dict(np.load(io.BytesIO(content), allow_pickle=False))
        except (ValueError, EOFError, zipfile.BadZipFile):
            logger.warning("%s is damaged, so the elimination starts again.", self._address)
            return
        if str(flat.pop("key", "")) == self._key:
            logger.warning("Going on from %s.", self._address)
            for name, array in flat.items():
                part, _, field = name.partition(":")
                self._saved.setdefault(part, {})[field] = array
