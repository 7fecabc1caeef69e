"""The files behind DATA: a file, a folder of Parquet files or a glob, on a disk or in Cloud Storage."""

import glob
import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from amber_lib import storage
from amber_lib.errors import AmberError

PARQUET = (".parquet", ".pq", ".parq")


@dataclass(frozen=True)
class File:
    """`partition` holds the columns that folders such as `year=2024` give it."""

    address: str
    partition: dict[str, str]
    stored: storage.Stored | None = None

    @property
    def is_parquet(self) -> bool:
        return self.address.lower().endswith(PARQUET)

    @contextmanager
    def local(self) -> Iterator[Path]:
        if self.stored is None:
            yield Path(self.address)
            return
        with tempfile.TemporaryDirectory() as scratch:
            yield storage.download(replace(self.stored, name=PurePosixPath(self.address).name), Path(scratch))

    def checksum(self) -> str:
        """An object's comes from its metadata, so unchanged data costs no download."""
        if self.stored is not None:
            return self.stored.checksum
        with open(self.address, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def find_files(data: str) -> list[File]:
    files = _in_bucket(data) if storage.is_remote(data) else _on_disk(data)
    if not files:
        raise AmberError(f"There is no file {data}, and no Parquet file in a folder of that name. Check the path.")
    return sorted(files, key=lambda file: file.address)


def fingerprint(data: str) -> str:
    """A hash of the files' content and partition values."""
    return hashlib.sha256(repr([(file.checksum(), file.partition) for file in find_files(data)]).encode()).hexdigest()


def table_name(data: str) -> str:
    """A short name that is safe in a path."""
    return re.sub(r"[^\w-]+", "-", Path(data).name.partition(".")[0]).strip("-")[:60] or "table"


def _on_disk(data: str) -> list[File]:
    path = Path(data).expanduser()
    if path.is_file():
        return [File(str(path), {})]
    if path.is_dir():
        names = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        return [File(str(path / name), _partition(name)) for name in names if _is_part(name)]
    return [File(name, {}) for name in glob.glob(str(path), recursive=True) if Path(name).is_file()]


def _in_bucket(data: str) -> list[File]:
    found = storage.listing(re.split(r"[*?[]", data)[0])
    if exact := [File(stored.uri, {}, stored) for stored in found if stored.uri == data]:
        return exact
    folder = data.rstrip("/") + "/"
    below = {stored.uri.removeprefix(folder): stored for stored in found if stored.uri.startswith(folder)}
    if below:
        return [File(stored.uri, _partition(name), stored) for name, stored in below.items() if _is_part(name)]
    return [File(stored.uri, {}, stored) for stored in found if _matches(stored.uri.split("/"), data.split("/"))]


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As on a disk: `*` stays within a folder, and `**` is any number of folders."""
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        return len(pattern) == 1 or _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _is_part(name: str) -> bool:
    """Writers keep their bookkeeping and unfinished parts under names that start with _ or a dot."""
    return name.lower().endswith(PARQUET) and not any(part.startswith((".", "_")) for part in name.split("/"))


def _partition(name: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {column: unquote(value) for column, is_pair, value in pairs if is_pair}
