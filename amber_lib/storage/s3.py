"""Amazon S3, and the servers that speak its protocol. No other module imports boto3.

boto3 finds the server and the credentials as AWS's other tools do, as in AWS_ENDPOINT_URL and AWS_ACCESS_KEY_ID.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from amber_lib.errors import AmberError, without_secrets
from amber_lib.storage.addresses import bucket_and_name
from amber_lib.storage.bucket import BucketStorage
from amber_lib.storage.interface import StoredFile

ATTEMPTS = 11  # of a request. boto3 waits 50 ms at first and then doubles that, so fewer would not outlast a restart
CONNECT_SECONDS = 10
LOGIN = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for a pipeline, give --s3-secret."
SERVER = "For a server other than Amazon's, set AWS_ENDPOINT_URL; for a pipeline, give --s3-endpoint."
BAD_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "401")


class S3Storage(BucketStorage):
    """The `Storage` of `s3://` addresses. An object's version is its ETag."""

    def write(self, address: str, content: bytes) -> None:
        with _bucket(address) as (client, bucket, name):
            client.put_object(Bucket=bucket, Key=name, Body=content)

    def upload(self, path: Path, address: str) -> None:
        # `upload_file` would hide the server's error code in a message.
        with _bucket(address) as (client, bucket, name), path.open("rb") as content:
            client.upload_fileobj(content, bucket, name)

    def delete(self, address: str) -> None:
        with _bucket(address) as (client, bucket, name):
            client.delete_object(Bucket=bucket, Key=name)

    def ignores_conditions(self, folder: str) -> bool:
        with self._probe(folder) as probe:
            return self._write_if(probe, b"", version=None)

    def _objects(self, prefix: str, page_size: int) -> Iterator[StoredFile]:
        with _bucket(prefix) as (client, bucket, start):
            pages = client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=bucket, Prefix=start, PaginationConfig={"PageSize": page_size}):
                for item in page.get("Contents", []):
                    name, size = item["Key"], item["Size"]
                    yield StoredFile(f"s3://{bucket}/{name}", name[len(start) :], f"{size} {item['ETag']}", size)

    def _read_version(self, address: str) -> tuple[bytes, str] | None:
        with _bucket(address) as (client, bucket, name):
            try:
                found = client.get_object(Bucket=bucket, Key=name)
            except client.exceptions.NoSuchKey:
                return None
            return found["Body"].read(), found["ETag"]

    def _write_if(self, address: str, content: bytes, version: str | None) -> bool:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        with _bucket(address) as (client, bucket, name):
            for _ in range(ATTEMPTS):
                try:
                    client.put_object(Bucket=bucket, Key=name, Body=content, **condition)
                    return True
                except client.exceptions.ClientError as error:
                    if _code(error) in ("PreconditionFailed", "NoSuchKey"):
                        return False
                    # A conflict says that another write was under way, and not whether that one succeeded.
                    if _code(error) != "ConditionalRequestConflict":
                        raise
        return False

    def _download_raw(self, address: str, path: Path) -> None:
        with _bucket(address) as (client, bucket, name):
            client.download_file(bucket, name, str(path))


def has_own_server() -> bool:
    """Whether the environment names a server other than Amazon's."""
    return bool(os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"))


@cache
def _client(variables: frozenset[tuple[str, str]]) -> Any:
    """One client for each state of the environment's AWS `variables`, which boto3 reads only once."""
    import boto3  # a logged MLflow model loads this module, and does not require the package
    from botocore.config import Config

    attempts = {} if "AWS_MAX_ATTEMPTS" in os.environ else {"total_max_attempts": ATTEMPTS}
    # By default boto3 appends a checksum to each upload, which older servers refuse, or store as part of the file.
    checksums = "when_required" if has_own_server() else None
    config = Config(
        retries={"mode": "standard", **attempts},
        connect_timeout=CONNECT_SECONDS,
        request_checksum_calculation=checksums,
    )
    return boto3.Session().client("s3", config=config)


@contextmanager
def _bucket(uri: str) -> Iterator[tuple[Any, str, str]]:
    """The client, the bucket and the object's name, with boto3's errors put in plain words."""
    from boto3.exceptions import Boto3Error
    from botocore import exceptions

    bucket, name = bucket_and_name(uri)
    try:
        try:
            client = _client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))
        except ValueError as error:
            raise AmberError(without_secrets(f"Cannot use {uri}: {error}. Check the AWS_ variables.")) from None
        yield client, bucket, name
    except exceptions.ClientError as error:
        raise AmberError(_refusal(error, uri, bucket)) from error
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
        raise AmberError(f"The credentials for {uri} are missing or were refused. {LOGIN}") from error
    except exceptions.ConnectionError as error:
        raise AmberError(without_secrets(f"Cannot reach S3 for {uri}: {error}. {SERVER}")) from None
    except (exceptions.BotoCoreError, Boto3Error) as error:
        raise AmberError(without_secrets(f"S3 failed at {uri}: {error}")) from None


def _refusal(error: Any, uri: str, bucket: str) -> str:
    """The answer to a HEAD request has no body, so its code is only the HTTP status."""
    code = _code(error)
    if code in ("NoSuchBucket", "NoSuchKey", "404"):
        return f"S3 has no bucket {bucket!r}, or no longer has {uri}. Check the address."
    if code in BAD_CREDENTIALS:
        return f"The credentials for {uri} are missing or were refused. {LOGIN} {SERVER}"
    if code in ("AccessDenied", "403"):
        return f"These credentials may not use {uri} for {error.operation_name}. Grant the account access."
    return f"S3 failed at {uri}: {error}"


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))
