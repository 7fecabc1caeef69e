"""A step's directory or a run folder as a local path, also when it is in Cloud Storage."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from amber_lib import storage
from amber_lib.artifacts import MANIFEST, UNFINISHED
from amber_lib.errors import AmberError

Location = str | Path
MARKS = [f"{folder}{name}" for folder in ("", "dataset/") for name in (MANIFEST, UNFINISHED)]


class Mirror:
    """Work in `path`, then `push` the changes. For a local folder, `path` is the folder itself."""

    def __init__(self, path: Path, uri: str | None = None) -> None:
        self.path, self._uri = path, uri
        self._pushed = self._files() if uri else {}

    def push(self) -> None:
        """Copy changes to the bucket. As on a disk, a step's directory has no manifest while it changes."""
        if self._uri is None:
            return
        files = self._files()
        changed = [name for name in files.keys() | self._pushed.keys() if files.get(name) != self._pushed.get(name)]
        changed.sort(key=lambda name: (name.parent != Path("dataset"), name.parent))  # it marks a run folder as ours
        for directory, names in groupby(changed, lambda name: name.parent):
            manifest, mark = directory / MANIFEST, directory / UNFINISHED
            is_step = manifest in files or manifest in self._pushed
            if is_step:
                storage.write(self._address(mark), b"")
                storage.delete(self._address(manifest))
            for name in set(names) - {manifest, mark}:
                if name in files:
                    storage.upload(self.path / name, self._address(name))
                else:
                    storage.delete(self._address(name))
            if manifest in files:
                storage.upload(self.path / manifest, self._address(manifest))
            if is_step and mark not in files:
                storage.delete(self._address(mark))
        self._pushed = files

    def _address(self, name: Path) -> str:
        return f"{self._uri}/{name.as_posix()}"

    def _files(self) -> dict[Path, int]:
        return {path.relative_to(self.path): path.stat().st_mtime_ns for path in self.path.rglob("*") if path.is_file()}


@contextmanager
def mirrored(location: Location) -> Iterator[Mirror]:
    if not storage.is_remote(location):
        yield Mirror(Path(location))
        return
    uri = str(location).rstrip("/")
    with tempfile.TemporaryDirectory() as scratch:
        if any(storage.listing(f"{uri}/{mark}", most=1) for mark in MARKS):
            for stored in storage.listing(f"{uri}/"):
                storage.download(stored, Path(scratch))
        elif storage.listing(f"{uri}/", most=10):
            Path(scratch, "other files").touch()  # enough for it to be refused, and there may be terabytes
        try:
            yield Mirror(Path(scratch), uri)
        except AmberError as error:
            error.args = (str(error).replace(scratch, uri),)
            raise
