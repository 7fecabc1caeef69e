"""The published selections. `current.json` says what is in service, and only ever changes in one piece."""

import hashlib
import json
import logging
import re
import secrets
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from amber_lib.errors import AmberError
from amber_lib.jobs.reselection.outcome import Check, Outcome
from amber_lib.settings import SplitKey
from amber_lib.storage import is_remote, storage_for

logger = logging.getLogger(__name__)
FORMAT = 2  # format 1 has no `rolled_back` and no checks
VERSIONS, CHECKS = "versions", "checks"
CURRENT, CHECKED = "current.json", "checked.json"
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

    def returning_to(self, version: Version) -> Current:
        """With another version in service. Those that this steps back over count as rolled back."""
        rolled_back = {*self.rolled_back, *range(version.version + 1, self.version + 1)} - {version.version}
        return self.model_copy(update=dict(version) | {"rolled_back": sorted(rolled_back)})


class Store:
    """A folder or a bucket's prefix with `current.json`, a run folder for each version, and a file for each check."""

    def __init__(self, location: str) -> None:
        self._storage = storage_for(location)
        self.location = location.rstrip("/") if is_remote(location) else str(Path(location).resolve())

    def address(self, name: str) -> str:
        """The address of a file or folder of the store."""
        return f"{self.location}/{name}"

    def read(self) -> tuple[Current | None, str]:
        """What is in service, and a revision that changes whenever that does."""
        content = self._read(CURRENT)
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
        found = self._read(CURRENT)
        content = current.model_dump_json(indent=1).encode()
        return _revision(found) == revision and self._storage.replace(self.address(CURRENT), content, found)

    def check_unused(self) -> None:
        """Refuse a place that holds other files. For a store without `current.json`."""
        for file in self._storage.files_below(self.location, limit=NAMES_LOOKED_AT):
            if not re.fullmatch(OWN_NAME, file.name):
                raise AmberError(
                    f"{self.location} holds other files, such as {file.name}. Choose a new or empty --store."
                )

    def check_writable(self) -> None:
        """Refuse a store that cannot be written. The trial leaves nothing behind."""
        try:
            for folder in (self.location, self.address(VERSIONS), self.address(CHECKS)):
                self._storage.check_writable(folder)
        except AmberError as error:
            raise AmberError(f"Cannot write the store {self.location}. {error} Choose another --store.") from error
        if self._storage.ignores_conditions(self.location):
            logger.warning(
                "The server of %s ignores conditional writes, so two runs that publish in the same moment could lose "
                "a version. Upgrade the server, or let no runs overlap.",
                self.location,
            )

    def was_checked(self, key: str) -> bool:
        """Whether the last re-selection that was not refused had these data and settings."""
        return self._read(CHECKED) == json.dumps({"key": key}).encode()

    def mark_checked(self, key: str) -> None:
        """Remember the data and settings with this key, so that the next re-selection on them is skipped."""
        self.write(CHECKED, json.dumps({"key": key}).encode())

    def record(self, outcome: Outcome, key: str | None = None, rows: int | None = None) -> None:
        """Add to the history. Each check is a file of its own, so two runs at once lose neither's."""
        check = Check(**dict(outcome), time=now(), key=key, rows=rows)
        self.write(f"{CHECKS}/{time.time_ns()}-{secrets.token_hex(4)}.json", check.model_dump_json(indent=1).encode())

    def checks(self) -> Iterator[Check]:
        """The history, newest first."""
        names = [file.name for file in self._storage.files_below(self.address(CHECKS))]
        for name in sorted(names, reverse=True):
            if re.fullmatch(CHECK_NAME, name):
                try:
                    yield Check.model_validate_json(self._read(f"{CHECKS}/{name}") or b"")
                except ValidationError as error:
                    raise AmberError(f"{self.address(CHECKS)}/{name} is damaged. Delete it.") from error

    def write(self, name: str, content: bytes) -> None:
        """Write one file of the store, whole or not at all."""
        self._storage.write(self.address(name), content)

    def _read(self, name: str) -> bytes | None:
        return self._storage.read(self.address(name))


def folder_in_service(location: str) -> str:
    """The run folder of a store's version in service; or `location` itself, if it is no store."""
    store = Store(location)
    current, _ = store.read()
    return store.address(current.folder) if current else location


def now() -> str:
    """The time in UTC, as the store writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _revision(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
