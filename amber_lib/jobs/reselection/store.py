"""The published selections. `current.json` says what is in service, and only ever changes in one piece."""

import hashlib
import json
import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from amber_lib import storage
from amber_lib.artifacts.manifest import atomic_write
from amber_lib.errors import AmberError
from amber_lib.jobs.reselection.outcome import Check, Outcome
from amber_lib.settings import SplitKey

FORMAT = 2  # format 1 has no `rolled_back` and no checks
VERSIONS, CHECKS = "versions", "checks"
CURRENT, CHECKED, LOCK = "current.json", "checked.json", ".lock"
CHECK_NAME = r"\d{19}-[0-9a-f]{8}\.json"
# What a store may hold before its first version: hidden files, and what a refused or killed run left.
OWN_NAME = rf"(?s)(.*/)?\..*|{CHECKED}|{CHECKS}/{CHECK_NAME}|{VERSIONS}/\d{{4,}}-[0-9a-f]{{8}}/.*"
NAMES_LOOKED_AT = 1000


class Version(BaseModel):
    """`folder` is its run folder, below the store. `columns` are the table's columns that the features are made of."""

    version: int
    selected: list[str]
    columns: list[str]
    folder: str
    published: str
    reason: str


class Current(Version):
    """The version in service, with what all versions share, every version so far, and those that were rolled back."""

    format: int = FORMAT
    target: str
    model_name: str
    split_key: SplitKey
    history: list[Version]
    rolled_back: list[int] = []

    def returning_to(self, version: Version) -> "Current":
        """With another version in service. Those that this steps back over count as rolled back."""
        rolled_back = {*self.rolled_back, *range(version.version + 1, self.version + 1)} - {version.version}
        return self.model_copy(update=dict(version) | {"rolled_back": sorted(rolled_back)})


class Store:
    """A folder or a bucket's prefix with `current.json`, a run folder for each version, and a file for each check."""

    def __init__(self, location: str) -> None:
        self._remote = storage.is_remote(location)
        self.location = location.rstrip("/") if self._remote else str(Path(location).resolve())

    def address(self, name: str) -> str:
        return f"{self.location}/{name}"

    def read(self) -> tuple[Current | None, str]:
        """What is in service, and a revision that changes whenever that does."""
        content, _ = self._read(CURRENT)
        if content is None:
            return None, ""
        try:
            fields = json.loads(content)
            if (found := fields.get("format", FORMAT)) not in range(1, FORMAT + 1):
                raise AmberError(
                    f"{self.location} has format {found}, and this AMBER reads up to {FORMAT}. Upgrade AMBER."
                )
            current = Current.model_validate(fields)
        except (json.JSONDecodeError, AttributeError, ValidationError) as error:
            raise AmberError(f"{self.address(CURRENT)} is not AMBER's. Choose another --store.") from error
        if current.format == 1:  # only a rollback leaves a newer version out of service
            current.format, current.rolled_back = FORMAT, list(range(current.version + 1, len(current.history) + 1))
        return current, _revision(content)

    def replace(self, current: Current, revision: str) -> bool:
        """Put `current` in service, unless somebody else has changed the store since `revision`."""
        content = current.model_dump_json(indent=1).encode()
        if self._remote:
            found, generation = self._read(CURRENT)
            return _revision(found) == revision and storage.write(self.address(CURRENT), content, generation)
        with FileLock(self.address(LOCK)):
            if _revision(self._read(CURRENT)[0]) != revision:
                return False
            self.write(CURRENT, content)
        return True

    def check_unused(self) -> None:
        """Refuse a place that holds other files. For a store without `current.json`."""
        if self._remote:
            names = [stored.name for stored in storage.listing(f"{self.location}/", most=NAMES_LOOKED_AT)]
        else:
            files = (path for path in Path(self.location).rglob("*") if path.is_file())
            names = [path.relative_to(self.location).as_posix() for path in islice(files, NAMES_LOOKED_AT)]
        if other := next((name for name in names if not re.fullmatch(OWN_NAME, name)), None):
            raise AmberError(f"{self.location} holds other files, such as {other}. Choose a new or empty --store.")

    def check_writable(self) -> None:
        """Refuse a store that cannot be written. The trial leaves nothing behind."""
        if self._remote:
            storage.write(probe := self.address(f".probe-{secrets.token_hex(4)}"), b"")
            storage.delete(probe)
            return
        for folder in (Path(self.address(name)) for name in (".", VERSIONS, CHECKS)):
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            try:
                tempfile.TemporaryFile(dir=nearest).close()
            except OSError as error:
                raise AmberError(
                    f"Cannot write the store {self.location}, at {nearest}: {error.strerror}. Choose another --store."
                ) from error

    def was_checked(self, key: str) -> bool:
        """Whether the last re-selection that was not refused had these data and settings."""
        return self._read(CHECKED)[0] == json.dumps({"key": key}).encode()

    def mark_checked(self, key: str) -> None:
        self.write(CHECKED, json.dumps({"key": key}).encode())

    def record(self, outcome: Outcome, key: str | None = None, rows: int | None = None) -> None:
        """Add to the history. Each check is a file of its own, so two runs at once lose neither's."""
        check = Check(**dict(outcome), time=now(), key=key, rows=rows)
        self.write(f"{CHECKS}/{time.time_ns()}-{secrets.token_hex(4)}.json", check.model_dump_json(indent=1).encode())

    def checks(self) -> Iterator[Check]:
        """The history, newest first."""
        if self._remote:
            names = [stored.name for stored in storage.listing(f"{self.address(CHECKS)}/")]
        else:
            names = [path.name for path in Path(self.address(CHECKS)).glob("*")]
        for name in sorted(names, reverse=True):
            if re.fullmatch(CHECK_NAME, name):
                try:
                    yield Check.model_validate_json(self._read(f"{CHECKS}/{name}")[0] or b"")
                except ValidationError as error:
                    raise AmberError(f"{self.address(CHECKS)}/{name} is damaged. Delete it.") from error

    def write(self, name: str, content: bytes) -> None:
        """Write one file of the store, whole or not at all."""
        if self._remote:
            storage.write(self.address(name), content)
            return
        path = Path(self.address(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as draft:
            draft.write_bytes(content)

    def _read(self, name: str) -> tuple[bytes | None, int]:
        if self._remote:
            return storage.read(self.address(name))
        try:
            return Path(self.address(name)).read_bytes(), 0
        except (FileNotFoundError, NotADirectoryError):
            return None, 0


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _revision(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
