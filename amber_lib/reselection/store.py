"""The published selections. `current.json` says what is in service, and only ever changes in one piece."""

import hashlib
import json
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from amber_lib import storage
from amber_lib.artifacts import replacing
from amber_lib.errors import AmberError
from amber_lib.settings import SplitKey

FORMAT = 1
CURRENT, CHECKED, LOCK = "current.json", "checked.json", ".lock"


class Version(BaseModel):
    """`folder` is its run folder, below the store. `columns` are the table's columns that the features are made of."""

    version: int
    selected: list[str]
    columns: list[str]
    folder: str
    published: str
    reason: str


class Current(Version):
    """The version in service, with what all versions share, and every version so far."""

    format: int = FORMAT
    target: str
    model_name: str
    split_key: SplitKey
    history: list[Version]

    def serving(self, version: Version) -> "Current":
        return self.model_copy(update=dict(version))


class Store:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") if storage.is_remote(location) else str(Path(location).resolve())

    def address(self, name: str) -> str:
        return f"{self.location}/{name}"

    def read(self) -> tuple[Current | None, str]:
        """What is in service, and a revision that changes whenever that does."""
        content, _ = self._read(CURRENT)
        if content is None:
            return None, ""
        try:
            fields = json.loads(content)
            if (found := fields.get("format", FORMAT)) != FORMAT:
                raise AmberError(f"{self.location} has format {found}, and this AMBER reads {FORMAT}. Upgrade AMBER.")
            return Current.model_validate(fields), _revision(content)
        except (json.JSONDecodeError, AttributeError, ValidationError) as error:
            raise AmberError(f"{self.address(CURRENT)} is not AMBER's. Choose another --store.") from error

    def replace(self, current: Current, revision: str) -> bool:
        """Put `current` in service, unless somebody else has changed the store since `revision`."""
        content = current.model_dump_json(indent=1).encode()
        if storage.is_remote(self.location):
            found, generation = self._read(CURRENT)
            return _revision(found) == revision and storage.write(self.address(CURRENT), content, generation)
        with FileLock(self.address(LOCK)):
            if _revision(self._read(CURRENT)[0]) != revision:
                return False
            self._write(CURRENT, content)
        return True

    def was_checked(self, key: str) -> bool:
        """Whether the last re-selection had these data and settings."""
        return self._read(CHECKED)[0] == json.dumps({"key": key}).encode()

    def mark_checked(self, key: str) -> None:
        self._write(CHECKED, json.dumps({"key": key}).encode())

    def _read(self, name: str) -> tuple[bytes | None, int]:
        if storage.is_remote(self.location):
            return storage.read(self.address(name))
        try:
            return Path(self.address(name)).read_bytes(), 0
        except FileNotFoundError:
            return None, 0

    def _write(self, name: str, content: bytes) -> None:
        if storage.is_remote(self.location):
            storage.write(self.address(name), content)
            return
        with replacing(Path(self.address(name))) as draft:
            draft.write_bytes(content)


def _revision(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
