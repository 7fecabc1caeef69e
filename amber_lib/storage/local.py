"""The local disk."""

import glob
import hashlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from amber_lib.errors import AmberError
from amber_lib.storage.interface import Storage, StoredFile

DRAFTS = "." + "[0-9]" * 19 + ".*"  # matches what a killed `atomic_write` leaves behind


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only if the block succeeds."""
    draft = path.with_name(f".{time.time_ns()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class LocalStorage(Storage):
    """The `Storage` of local paths."""

    def read(self, address: str) -> bytes | None:
        try:
            return Path(address).read_bytes()
        except FileNotFoundError, NotADirectoryError:
            return None

    def write(self, address: str, content: bytes) -> None:
        with self.writing(address) as draft:
            draft.write_bytes(content)

    def replace(self, address: str, content: bytes, expected: bytes | None) -> bool:
        from filelock import FileLock  # a logged MLflow model loads this module, and does not require the package

        with FileLock(Path(address).with_name(".lock")):
            if self.read(address) != expected:
                return False
            self.write(address, content)
        return True

    def delete(self, address: str) -> None:
        Path(address).unlink(missing_ok=True)

    def find(self, address: str) -> StoredFile | None:
        path = Path(address).expanduser()
        return StoredFile(str(path), path.name) if path.is_file() else None

    def files_below(self, folder: str, limit: int | None = None) -> list[StoredFile]:
        root = Path(folder).expanduser()
        paths = islice((path for path in root.rglob("*") if path.is_file()), limit)
        return [StoredFile(str(path), path.relative_to(root).as_posix()) for path in paths]

    def glob(self, pattern: str) -> list[StoredFile]:
        paths = map(Path, glob.glob(str(Path(pattern).expanduser()), recursive=True))
        return [StoredFile(str(path), path.name) for path in paths if path.is_file()]

    def checksum(self, file: StoredFile) -> str:
        with open(file.address, "rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    def download(self, address: str, path: Path) -> None:
        shutil.copyfile(address, path)

    def upload(self, path: Path, address: str) -> None:
        with self.writing(address) as draft:
            shutil.copyfile(path, draft)

    @contextmanager
    def reading(self, address: str) -> Iterator[Path]:
        yield Path(address)

    @contextmanager
    def writing(self, address: str) -> Iterator[Path]:
        Path(address).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(Path(address)) as draft:
            yield draft

    def check_writable(self, folder: str) -> None:
        nearest = next(path for path in (Path(folder), *Path(folder).resolve().parents) if path.exists())
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise AmberError(f"Cannot write in {nearest}: {error.strerror}.") from error
