"""The files behind DATA: a file, a folder of Parquet files or a glob, on a disk or in a bucket."""

import hashlib
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from amber_lib.errors import AmberError
from amber_lib.storage import StoredFile, is_remote, storage_for

PARQUET = (".parquet", ".pq", ".parq")


@dataclass(frozen=True)
class File:
    """One file of a table. `partition` holds the columns that folders such as `year=2024` give it."""

    found: StoredFile
    partition: dict[str, str]

    @property
    def address(self) -> str:
        """Its local path or its URI."""
        return self.found.address

    @property
    def is_remote(self) -> bool:
        """Whether it is in a bucket."""
        return is_remote(self.address)

    @property
    def is_parquet(self) -> bool:
        """Whether its name ends as a Parquet file's does."""
        return self.address.lower().endswith(PARQUET)

    def local(self) -> AbstractContextManager[Path]:
        """The file on the local disk, for as long as the block lasts."""
        return storage_for(self.address).reading(self.address)


def find_files(data: str) -> list[File]:
    """The files of a table, in the order of their addresses. There is at least one."""
    storage = storage_for(data)
    if found := storage.find(data):
        return [File(found, {})]
    if below := storage.files_below(data):
        files = [File(found, _partition(found.name.split("/")[:-1])) for found in below if _is_part(found.name)]
    else:
        files = [File(found, _partition(_matched_folders(found.address, data))) for found in storage.glob(data)]
    if not files:
        raise AmberError(f"There is no file {data}, and no Parquet file in a folder of that name. Check the path.")
    return sorted(files, key=lambda file: file.address)


def fingerprint(data: str) -> str:
    """A hash of the files' content and partition values."""
    storage = storage_for(data)
    content = [(storage.checksum(file.found), file.partition) for file in find_files(data)]
    return hashlib.sha256(repr(content).encode()).hexdigest()


def table_name(data: str) -> str:
    """A short name that is safe in a path."""
    return re.sub(r"[^\w-]+", "-", Path(data).name.partition(".")[0]).strip("-")[:60] or "table"


def _is_part(name: str) -> bool:
    """Writers keep their bookkeeping and unfinished parts under names that start with _ or a dot."""
    return name.lower().endswith(PARQUET) and not any(part.startswith((".", "_")) for part in name.split("/"))


def _matched_folders(address: str, pattern: str) -> list[str]:
    """The folders of a glob's match that may be partitions.

    They are those from the first wildcard on, and those such as `year=2024` that the pattern names just before it.
    """
    parts = Path(pattern).expanduser().parts
    fixed = list(takewhile(lambda part: not re.search(r"[*?[]", part), parts))
    named = list(takewhile(lambda part: "=" in part, reversed(fixed)))
    return list(Path(address).parts[len(fixed) - len(named) : -1])


def _partition(folders: list[str]) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in folders)
    return {column: unquote(value) for column, is_pair, value in pairs if is_pair}
