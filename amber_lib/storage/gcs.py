"""Google Cloud Storage. No other module imports its client."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from amber_lib.errors import AmberError
from amber_lib.storage.addresses import bucket_and_name
from amber_lib.storage.bucket import BucketStorage
from amber_lib.storage.interface import StoredFile

NO_OBJECT = 0  # as a generation in a condition


class CloudStorage(BucketStorage):
    """The `Storage` of `gs://` addresses. An object's version is its generation."""

    def write(self, address: str, content: bytes) -> None:
        with _bucket(address) as (bucket, name):
            bucket.blob(name).upload_from_string(content)

    def upload(self, path: Path, address: str) -> None:
        with _bucket(address) as (bucket, name):
            bucket.blob(name).upload_from_filename(path)

    def delete(self, address: str) -> None:
        with _bucket(address) as (bucket, name):
            bucket.delete_blobs([name], on_error=lambda missing: None)

    def _objects(self, prefix: str, page_size: int) -> Iterator[StoredFile]:
        with _bucket(prefix) as (bucket, start):
            for blob in bucket.list_blobs(prefix=start, page_size=page_size):
                yield StoredFile(f"gs://{bucket.name}/{blob.name}", blob.name[len(start) :], _checksum(blob), blob.size)

    def _read_version(self, address: str) -> tuple[bytes, str] | None:
        from google.api_core.exceptions import NotFound, PreconditionFailed

        with _bucket(address) as (bucket, name):
            while blob := bucket.get_blob(name):
                generation = int(blob.generation)
                try:
                    return blob.download_as_bytes(if_generation_match=generation), str(generation)
                except NotFound, PreconditionFailed:
                    continue  # replaced between the two requests
        self.find(address)  # tells a missing bucket from a missing object
        return None

    def _write_if(self, address: str, content: bytes, version: str | None) -> bool:
        from google.api_core.exceptions import PreconditionFailed

        with _bucket(address) as (bucket, name):
            try:
                bucket.blob(name).upload_from_string(content, if_generation_match=int(version or NO_OBJECT))
            except PreconditionFailed:
                return False
        return True

    def _download_raw(self, address: str, path: Path) -> None:
        with _bucket(address) as (bucket, name):
            bucket.blob(name).download_to_filename(path, raw_download=True)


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
