"""Google Cloud Storage. No other module imports its client."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from amber_lib.errors import AmberError
from amber_lib.storage.addresses import SCHEME, bucket_and_name
from amber_lib.storage.interface import Storage, StoredFile


class CloudStorage(Storage):
    """The `Storage` of `gs://` addresses, in which a folder is a prefix of objects' names."""

    def read(self, address: str) -> bytes | None:
        return _read(address)[0]

    def write(self, address: str, content: bytes) -> None:
        with _bucket(address) as (bucket, name):
            bucket.blob(name).upload_from_string(content)

    def replace(self, address: str, content: bytes, expected: bytes | None) -> bool:
        from google.api_core.exceptions import PreconditionFailed

        found, generation = _read(address)
        if found != expected:
            return False
        with _bucket(address) as (bucket, name):
            try:
                bucket.blob(name).upload_from_string(content, if_generation_match=generation)
            except PreconditionFailed:
                # The client retries, so the first try may have succeeded with its answer lost.
                return self.read(address) == content
        return True

    def delete(self, address: str) -> None:
        with _bucket(address) as (bucket, name):
            bucket.delete_blobs([name], on_error=lambda missing: None)

    def find(self, address: str) -> StoredFile | None:
        return next((file for file in _listing(address, limit=1) if file.address == address), None)

    def files_below(self, folder: str, limit: int | None = None) -> list[StoredFile]:
        return _listing(f"{folder.rstrip('/')}/", limit)

    def glob(self, pattern: str) -> list[StoredFile]:
        candidates = _listing(re.split(r"[*?[]", pattern)[0])
        return [file for file in candidates if _matches(file.address.split("/"), pattern.split("/"))]

    def checksum(self, file: StoredFile) -> str:
        """From the object's metadata, so unchanged data costs no download."""
        return file.checksum

    def download(self, address: str, path: Path) -> None:
        with _bucket(address) as (bucket, name):
            bucket.blob(name).download_to_filename(path)

    def upload(self, path: Path, address: str) -> None:
        with _bucket(address) as (bucket, name):
            bucket.blob(name).upload_from_filename(path)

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
        probe = f"{folder.rstrip('/')}/.probe-{secrets.token_hex(4)}"
        self.write(probe, b"")
        self.delete(probe)


def _listing(prefix: str, limit: int | None = None) -> list[StoredFile]:
    """The objects whose address starts with `prefix`, from all pages."""
    with _bucket(prefix) as (bucket, start):
        return [
            StoredFile(f"{SCHEME}{bucket.name}/{blob.name}", blob.name[len(start) :], _checksum(blob))
            for blob in bucket.list_blobs(prefix=start, max_results=limit)
            if not blob.name.endswith("/")  # the console's placeholder for a folder
        ]


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As on a disk: `*` stays within a folder, and `**` is any number of folders."""
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        return len(pattern) == 1 or _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _read(uri: str) -> tuple[bytes | None, int]:
    """An object's content and generation, or None and 0 if there is none."""
    from google.api_core.exceptions import NotFound, PreconditionFailed

    with _bucket(uri) as (bucket, name):
        while blob := bucket.get_blob(name):
            generation = int(blob.generation)
            try:
                return blob.download_as_bytes(if_generation_match=generation), generation
            except (NotFound, PreconditionFailed):
                continue  # replaced between the two requests
    _listing(uri, limit=1)  # tells a missing bucket from a missing object
    return None, 0


def _checksum(blob: Any) -> str:
    """A composed object has no MD5, and with a customer-managed key a listing has no hash at all.

    The generation then stands in, since it changes with every write.
    """
    return f"{blob.size} {blob.md5_hash or blob.crc32c or (blob.name, blob.generation)}"


@cache
def _client(emulator: str | None) -> Any:
    from google.cloud import storage

    return storage.Client(project=None)  # objects need no project, and a user's login may name none


@contextmanager
def _bucket(uri: str) -> Iterator[tuple[Any, str]]:
    """The bucket and the object's name, with Google's errors put in plain words."""
    from google.api_core import exceptions
    from google.auth.exceptions import GoogleAuthError

    bucket, name = bucket_and_name(uri)
    login = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
    try:
        yield _client(os.environ.get("STORAGE_EMULATOR_HOST")).bucket(bucket), name
    except exceptions.NotFound as error:
        raise AmberError(
            f"Cloud Storage has no bucket {bucket!r}, or no longer has {uri}. Check the address."
        ) from error
    except exceptions.Forbidden as error:
        raise AmberError(f"These credentials may not use {uri}: {error.message}. Grant the account access.") from error
    except (GoogleAuthError, exceptions.Unauthorized) as error:
        raise AmberError(f"The credentials for {uri} are missing or were refused. {login}") from error
    except exceptions.GoogleAPIError as error:
        raise AmberError(f"Cloud Storage failed at {uri}: {error}") from error
