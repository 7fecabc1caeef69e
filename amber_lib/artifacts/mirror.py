"""A step's directory or a run folder as a local path, also when it is in a bucket."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from filelock import FileLock, Timeout

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.manifest import LOCK, MANIFEST, UNFINISHED
from amber_lib.artifacts.models import ModelDirectory
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.errors import AmberError
from amber_lib.storage import Location, is_remote, storage_for
from amber_lib.storage.local import DRAFTS

DATASET = Path(DatasetDirectory.NAME)
# One of these files shows that a folder is a step's directory or a run folder.
MARKERS = [(folder / name).as_posix() for folder in (Path(), DATASET) for name in (MANIFEST, UNFINISHED)]
UNCHANGED = (0, 0)  # the times of a file that is as in the bucket, which any write then changes


class Mirror:
    """A local folder. Work in `path`, and call `push` to store the changes."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other runs out of the folder, and clear away what a killed one left."""
        new_folders = [path for path in (self.path, *self.path.parents) if not path.exists()]
        lock = FileLock(self.path / LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise _in_use(self.path) from None
        try:
            for draft in (*self.path.glob(DRAFTS), *self.path.glob(f"*/{DRAFTS}")):
                draft.unlink()
            yield
        finally:
            (self.path / LOCK).unlink(missing_ok=True)
            lock.release()
            with suppress(OSError):  # only empty folders go, so that a refused run leaves nothing
                for path in new_folders:
                    path.rmdir()

    def fetch(self, paths: Iterable[Path]) -> None:
        """Make these files, and all files in these folders, readable. In a local folder they are so already."""

    def push(self) -> None:
        """Store the changes. In a local folder they are stored already."""


class BucketMirror(Mirror):
    """A copy of a bucket's folder `uri` in the scratch folder `path`.

    At first it has only the JSON records. Each other file is a hollow one of the right size until `fetch` fills it,
    so that a directory can be checked, or replaced, without a download of its rows or models.
    """

    def __init__(self, path: Path, uri: str) -> None:
        super().__init__(path)
        self._uri, self._storage = uri, storage_for(uri)
        self._token = self._storage.read(self._address(LOCK))
        self._hollow: dict[Path, str] = {}  # the address of each file that is still to be fetched
        if any(self._storage.find(self._address(marker)) for marker in MARKERS):
            self._make_hollow_files()
            self.fetch(path.rglob("*.json"))
        elif any(file.name != LOCK for file in self._storage.files_below(uri, limit=10)):
            (path / "other files").touch()  # enough for the folder to be refused, and it may hold terabytes
        self._pushed = self._modification_times()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """A bucket has no lock that ends with its holder, so it is `push` that stops the second of two runs."""
        yield

    def fetch(self, paths: Iterable[Path]) -> None:
        """Download these files, and all files in these folders. Call it before any of them is changed."""
        wanted = set(paths)
        for path in [path for path in self._hollow if wanted.intersection((path, *path.parents))]:
            self._storage.download(self._hollow.pop(path), path)
            os.utime(path, ns=UNCHANGED)

    def push(self) -> None:
        """Copy the changed files to the bucket, and delete those that are gone."""
        files = self._modification_times()
        changed = [name for name in files.keys() | self._pushed.keys() if files.get(name) != self._pushed.get(name)]
        if changed:
            self._claim()
        # The dataset goes first, since it marks a run folder as AMBER's.
        changed.sort(key=lambda name: (name.parent != DATASET, name.parent))
        for directory, names in groupby(changed, lambda name: name.parent):
            self._push_directory(directory, set(names), set(files))
        self._pushed = files

    def _push_directory(self, directory: Path, changed: set[Path], present: set[Path]) -> None:
        """As on a disk, a step's directory has no manifest while it changes."""
        manifest, unfinished = directory / MANIFEST, directory / UNFINISHED
        is_step = manifest in present or manifest in self._pushed
        if is_step:
            self._storage.write(self._address(unfinished), b"")
            self._storage.delete(self._address(manifest))
        for name in changed - {manifest, unfinished}:
            if name in present:
                self._storage.upload(self.path / name, self._address(name))
            else:
                self._storage.delete(self._address(name))
        if manifest in present:
            self._storage.upload(self.path / manifest, self._address(manifest))
        if is_step and unfinished not in present:
            self._storage.delete(self._address(unfinished))

    def _claim(self) -> None:
        """Leave a new token in the folder, unless another run has left its own since we last looked."""
        token = secrets.token_hex(16).encode()
        if not self._storage.replace(self._address(LOCK), token, self._token):
            raise _in_use(self._uri)
        self._token = token

    def _make_hollow_files(self) -> None:
        for file in self._storage.files_below(self._uri):
            path = self.path / file.name
            if not path.resolve().is_relative_to(self.path.resolve()):
                raise AmberError(f"{file.address} has a name that no file can have. Rename it.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as hollow:
                hollow.truncate(file.size)  # takes no space on the disk
            os.utime(path, ns=UNCHANGED)
            self._hollow[path] = file.address

    def _address(self, name: Path | str) -> str:
        return f"{self._uri}/{Path(name).as_posix()}"

    def _modification_times(self) -> dict[Path, int]:
        return {path.relative_to(self.path): path.stat().st_mtime_ns for path in self.path.rglob("*") if path.is_file()}


@contextmanager
def open_mirror(location: Location, *, only_records: bool = False) -> Iterator[Mirror]:
    """The folder as a local one. An error that names the copy is reworded to name the bucket.

    With `only_records`, a file other than JSON must be fetched before it is read.
    """
    if not is_remote(location):
        yield Mirror(Path(location))
        return
    uri = str(location).rstrip("/")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            mirror = BucketMirror(Path(scratch), uri)
            if not only_records:
                mirror.fetch([mirror.path])
            yield mirror
        except AmberError as error:
            error.args = (str(error).replace(scratch, uri),)
            raise


@contextmanager
def open_results(location: Location, *, with_model: bool = False) -> Iterator[RunFolder]:
    """A run folder for reading its records, its ranking and its report, and `with_model` for predicting."""
    with open_mirror(location, only_records=True) as mirror:
        folder = RunFolder(mirror.path)
        mirror.fetch([folder.ranking.path, folder.report.path])
        if with_model and folder.has(ModelDirectory) and not folder.model.is_damaged:
            mirror.fetch(folder.model.serving_files())
        yield folder


def _in_use(location: Location) -> AmberError:
    return AmberError(f"Another run is writing to {location}. Wait for it, or choose another --out.")
