"""What Cloud Storage and S3 have in common: a folder is a prefix of objects' names."""

import gzip
import re
import secrets
import shutil
import tempfile
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from amber_lib.storage.interface import Storage, StoredFile
from amber_lib.storage.local import atomic_write

GZIP_START = b"\x1f\x8b"
PAGE_SIZE = 1000  # the most objects that either service lists at once


class BucketStorage(Storage):
    """A subclass adds the calls to its service's client, and raises that client's errors as AmberErrors."""

    @abstractmethod
    def _objects(self, prefix: str, page_size: int) -> Iterator[StoredFile]:
        """The objects whose address starts with `prefix`, from all pages. Their names are what follows it."""

    @abstractmethod
    def _read_version(self, address: str) -> tuple[bytes, str] | None:
        """The object's content and the service's name for that version of it, or None if there is no such object."""

    @abstractmethod
    def _write_if(self, address: str, content: bytes, version: str | None) -> bool:
        """Write unless the service finds another version there, where None means no object. Returns whether it did."""

    @abstractmethod
    def _download_raw(self, address: str, path: Path) -> None:
        """Copy the bytes as they are stored, whatever the object's Content-Encoding."""

    def read(self, address: str) -> bytes | None:
        found = self._read_version(address)
        return found[0] if found else None

    def replace(self, address: str, content: bytes, expected: bytes | None) -> bool:
        found, version = self._read_version(address) or (None, None)
        if found != expected:
            return False
        # The clients retry, so a refused write may be the repeat of one that succeeded and whose answer was lost.
        return self._write_if(address, content, version) or self.read(address) == content

    def find(self, address: str) -> StoredFile | None:
        # A name comes before all others that begin with it.
        return next((file for file in self._listing(address, limit=1) if file.address == address), None)

    def files_below(self, folder: str, limit: int | None = None) -> list[StoredFile]:
        return self._listing(f"{folder.rstrip('/')}/", limit)

    def glob(self, pattern: str) -> list[StoredFile]:
        candidates = self._listing(re.split(r"[*?[]", pattern)[0])
        return [file for file in candidates if _matches(file.address.split("/"), pattern.split("/"))]

    def checksum(self, file: StoredFile) -> str:
        """From the object's metadata, so unchanged data costs no download."""
        return file.checksum

    def download(self, address: str, path: Path) -> None:
        self._download_raw(address, path)
        _undo_content_encoding(path)

    @contextmanager
    def reading(self, address: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, Path(address).name)
            self.download(address, path)
            yield path

    @contextmanager
    def writing(self, address: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, Path(address).name)
            yield path
            self.upload(path, address)

    def check_writable(self, folder: str) -> None:
        with self._probe(folder):
            pass

    @contextmanager
    def _probe(self, folder: str) -> Iterator[str]:
        """The address of an empty object, which lasts as long as the block."""
        probe = f"{folder.rstrip('/')}/.probe-{secrets.token_hex(4)}"
        self.write(probe, b"")
        try:
            yield probe
        finally:
            self.delete(probe)

    def _listing(self, prefix: str, limit: int | None = None) -> list[StoredFile]:
        objects = self._objects(prefix, min(limit or PAGE_SIZE, PAGE_SIZE))
        # A name that ends in a slash is a console's placeholder for a folder.
        return list(islice((file for file in objects if not file.address.endswith("/")), limit))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As on a disk: `*` stays within a folder, and `**` is any number of folders."""
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        return len(pattern) == 1 or _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _undo_content_encoding(path: Path) -> None:
    """Expand a file that has one more layer of gzip than its name says.

    The header `Content-Encoding: gzip` cannot decide this. On `t.csv.gz`, some tools set it for the file's own
    compression, and others for a second layer that they add.
    """
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(path) as expanded:  # else it stays as it is
        if path.suffix.lower() == ".gz" and not expanded.peek(2).startswith(GZIP_START):
            return
        with atomic_write(path) as draft, draft.open("wb") as out:
            shutil.copyfileobj(expanded, out)
