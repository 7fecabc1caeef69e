"""Cloud Storage, by `gs://bucket/name` addresses. An address of any other scheme is refused."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from amber_lib.errors import AmberError

SCHEME = "gs://"
OBJECT = re.compile(r"gs://([a-z0-9](?:[\w.-]*[a-z0-9])?)(?:/(.*))?", re.DOTALL)
# `s3://x`, or the `s3:/x` that pathlib makes of it. One letter before `:/` is a Windows drive.
ADDRESS = re.compile(r"([^/@]+)://|([A-Za-z][\w+.-]+):(?:/|$)")


@dataclass(frozen=True)
class Stored:
    """An object. `name` is relative to the prefix that was listed, and `checksum` changes with its content."""

    uri: str
    name: str
    checksum: str


def scheme_of(location: object) -> str:
    """The scheme as it is written, or "" for a local path."""
    match = ADDRESS.match(str(location))
    return (match[1] or match[2]) if match else ""


def printable(address: object) -> str:
    """The address, or only its scheme if the rest could hold a password or a token."""
    return f"{scheme_of(address)}://..." if re.search(r"[@?;]", str(address)) else str(address)


def is_remote(location: object) -> bool:
    """True for Cloud Storage and false for a local path. Any other address is refused, or it would become a folder."""
    scheme = scheme_of(location)
    if scheme == "gs":
        _bucket_and_name(str(location))
    elif scheme:
        raise AmberError(
            f"{printable(location)} has the scheme {scheme!r}, which AMBER cannot use. "
            "Give a local path or a gs:// address."
        )
    return bool(scheme)


def local_path(location: str | Path, option: str) -> Path:
    """The value of an option that takes no address at all."""
    if scheme := scheme_of(location):
        raise AmberError(f"{printable(location)} has the scheme {scheme!r}, but {option} takes only a local path.")
    return Path(location)


def listing(prefix: str, most: int | None = None) -> list[Stored]:
    """The objects whose address starts with `prefix`, from all pages."""
    with _bucket(prefix) as (bucket, start):
        blobs = bucket.list_blobs(prefix=start, max_results=most)
        return [
            Stored(f"{SCHEME}{bucket.name}/{blob.name}", blob.name[len(start) :], _checksum(blob))
            for blob in blobs
            if not blob.name.endswith("/")  # the console's stand-in for a folder
        ]


def download(stored: Stored, folder: Path) -> Path:
    """Save an object under its relative name."""
    path = folder / stored.name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise AmberError(f"{stored.uri} has a name that no file can have. Rename it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _bucket(stored.uri) as (bucket, name):
        bucket.blob(name).download_to_filename(path)
    return path


def upload(path: Path, uri: str) -> None:
    with _bucket(uri) as (bucket, name):
        bucket.blob(name).upload_from_filename(path)


def delete(uri: str) -> None:
    with _bucket(uri) as (bucket, name):
        bucket.delete_blobs([name], on_error=lambda missing: None)


def read(uri: str) -> tuple[bytes | None, int]:
    """An object's content and generation, or None and 0 if there is none."""
    from google.api_core.exceptions import NotFound, PreconditionFailed

    with _bucket(uri) as (bucket, name):
        while blob := bucket.get_blob(name):
            generation = int(blob.generation)
            try:
                return blob.download_as_bytes(if_generation_match=generation), generation
            except (NotFound, PreconditionFailed):
                continue  # replaced between the two requests
    listing(uri, most=1)  # tells a missing bucket from a missing object
    return None, 0


def write(uri: str, content: bytes, generation: int | None = None) -> bool:
    """Write an object. Given a `generation`, do so only if the object still has it, and say whether it had."""
    from google.api_core.exceptions import PreconditionFailed

    with _bucket(uri) as (bucket, name):
        try:
            bucket.blob(name).upload_from_string(content, if_generation_match=generation)
        except PreconditionFailed:
            # The client retries, so the first try may have succeeded with its answer lost.
            return read(uri)[0] == content
    return True


def _checksum(blob: Any) -> str:
    """A composed object has no MD5, and with a customer-managed key a listing has no hash at all.

    The generation then stands in, since it changes with every write.
    """
    return f"{blob.size} {blob.md5_hash or blob.crc32c or (blob.name, blob.generation)}"


def _bucket_and_name(uri: str) -> tuple[str, str]:
    parts = OBJECT.fullmatch(uri)
    if parts is None:
        raise AmberError(f"{printable(uri)} is not an address of the form gs://bucket/name.")
    return parts[1], parts[2] or ""


@cache
def _client(emulator: str | None) -> Any:
    from google.cloud import storage

    return storage.Client(project=None)  # objects need no project, and a user's login may name none


@contextmanager
def _bucket(uri: str) -> Iterator[tuple[Any, str]]:
    """The bucket and the object's name, with Google's errors put in plain words."""
    from google.api_core import exceptions
    from google.auth.exceptions import GoogleAuthError

    bucket, name = _bucket_and_name(uri)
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
