"""A step's directory or a run folder as a local path, also when it is in Cloud Storage."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from filelock import FileLock, Timeout

from amber_lib import storage
from amber_lib.artifacts.manifest import DRAFTS, LOCK, MANIFEST, UNFINISHED
from amber_lib.errors import AmberError

Location = str | Path
MARKS = [f"{folder}{name}" for folder in ("", "dataset/") for name in (MANIFEST, UNFINISHED)]


class Mirror:
    """Work in `path`, then `push` the changes. For a local folder, `path` is the folder itself."""

    def __init__(self, path: Path, uri: str | None = None, turn: int = 0) -> None:
        self.path, self._uri = path, uri
        self._pushed, self._turn = self._files() if uri else {}, turn

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other runs out of a local folder. In a bucket, `push` does that."""
        made = [path for path in (self.path, *self.path.parents) if not path.exists()]
        lock = FileLock(self.path / LOCK, blocking=False)
        try:
            lock.acquire() if self._uri is None else None
        except Timeout:
            raise AmberError(f"Another run is writing to {self.path}. Wait for it, or choose another --out.") from None
        try:
            for draft in (*self.path.glob(DRAFTS), *self.path.glob(f"*/{DRAFTS}")):
                draft.unlink()
            yield
        finally:
            if lock.is_locked:
                (self.path / LOCK).unlink(missing_ok=True)
                lock.release()
            with suppress(OSError):  # a refused run leaves nothing
                for path in made:
                    path.rmdir()

    def push(self) -> None:
        """Copy changes to the bucket. As on a disk, a step's directory has no manifest while it changes."""
        if self._uri is None:
            return
        files = self._files()
        changed = [name for name in files.keys() | self._pushed.keys() if files.get(name) != self._pushed.get(name)]
        if changed:
            self._take_turn()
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

    def _take_turn(self) -> None:
        """A bucket has no lock that ends with its holder. So of two runs, the one that finds the other's mark stops."""
        address = self._address(Path(LOCK))
        token = secrets.token_hex(16).encode()
        found, self._turn = storage.read(address) if storage.write(address, token, self._turn) else (None, 0)
        if found != token:
            raise AmberError(f"Another run is writing to {self._uri}. Wait for it, or choose another --out.")

    def _address(self, name: Path) -> str:
        return f"{self._uri}/{name.as_posix()}"

    def _files(self) -> dict[Path, int]:
        return {path.relative_to(self.path): path.stat().st_mtime_ns for path in self.path.rglob("*") if path.is_file()}


@contextmanager
def open_mirror(location: Location) -> Iterator[Mirror]:
    if not storage.is_remote(location):
        yield Mirror(Path(location))
        return
    uri = str(location).rstrip("/")
    with tempfile.TemporaryDirectory() as scratch:
        turn = storage.read(f"{uri}/{LOCK}")[1]
        if any(storage.listing(f"{uri}/{mark}", most=1) for mark in MARKS):
            for stored in storage.listing(f"{uri}/"):
                storage.download(stored, Path(scratch))
        elif any(stored.name != LOCK for stored in storage.listing(f"{uri}/", most=10)):
            Path(scratch, "other files").touch()  # enough for it to be refused, and there may be terabytes
        try:
            yield Mirror(Path(scratch), uri, turn)
        except AmberError as error:
            error.args = (str(error).replace(scratch, uri),)
            raise
