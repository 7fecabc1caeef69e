"""What AMBER asks of any place that holds files. An address is a local path or a bucket's URI."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StoredFile:
    """A file that was found. `name` is relative to the folder that was listed. Only a bucket gives the other two."""

    address: str
    name: str
    checksum: str = ""
    size: int = 0


class Storage(ABC):
    """A reader sees a file whole or not at all. Folders are made as needed."""

    @abstractmethod
    def read(self, address: str) -> bytes | None:
        """The file's content, or None if there is no such file."""

    @abstractmethod
    def write(self, address: str, content: bytes) -> None:
        """Create or overwrite the file."""

    @abstractmethod
    def replace(self, address: str, content: bytes, expected: bytes | None) -> bool:
        """Write the file only if it holds `expected`, where None means no file. Returns whether it did.

        Of several writers that expect the same content, just one succeeds.
        """

    @abstractmethod
    def delete(self, address: str) -> None:
        """Delete the file, if there is one."""

    @abstractmethod
    def find(self, address: str) -> StoredFile | None:
        """The file at just this address, if there is one."""

    @abstractmethod
    def files_below(self, folder: str, limit: int | None = None) -> list[StoredFile]:
        """The files in a folder and all its subfolders: at most `limit` of them."""

    @abstractmethod
    def glob(self, pattern: str) -> list[StoredFile]:
        """The files that match. `*` stays within a folder, and `**` is any number of folders."""

    @abstractmethod
    def checksum(self, file: StoredFile) -> str:
        """A text that changes when the file's content does."""

    @abstractmethod
    def download(self, address: str, path: Path) -> None:
        """Copy the file to a local path."""

    @abstractmethod
    def upload(self, path: Path, address: str) -> None:
        """Copy a local file to the address."""

    @abstractmethod
    def reading(self, address: str) -> AbstractContextManager[Path]:
        """A local path with the file's content and name, for as long as the block lasts."""

    @abstractmethod
    def writing(self, address: str) -> AbstractContextManager[Path]:
        """A local path with the file's ending. It becomes the file only if the block succeeds."""

    @abstractmethod
    def check_writable(self, folder: str) -> None:
        """Raise an AmberError unless files can be made in the folder, which need not exist. Leaves nothing behind."""

    def ignores_conditions(self, folder: str) -> bool:
        """Whether `replace` can let two writers succeed here, as on some servers that imitate S3."""
        return False
