"""Tells local paths from `gs://bucket/name` and `s3://bucket/name` addresses, and refuses any other scheme."""

import re
from pathlib import Path

from amber_lib.errors import AmberError

Location = str | Path
BUCKET_SCHEMES = ("gs", "s3")
OBJECT = re.compile(r"\w+://([a-z0-9](?:[\w.-]*[a-z0-9])?)(?:/(.*))?", re.DOTALL)
# `s3://x`, or the `s3:/x` that pathlib makes of it. One letter before `:/` is a Windows drive.
ADDRESS = re.compile(r"([^/@]+)://|([A-Za-z][\w+.-]+):(?:/|$)")


def scheme_of(location: object) -> str:
    """The scheme as it is written, or "" for a local path."""
    match = ADDRESS.match(str(location))
    return (match[1] or match[2]) if match else ""


def printable(address: object) -> str:
    """The address, or only its scheme if the rest could hold a password or a token."""
    return f"{scheme_of(address)}://..." if re.search(r"[@?;]", str(address)) else str(address)


def is_remote(location: object) -> bool:
    """True for a bucket and false for a local path. Any other address is refused, or it would become a folder."""
    scheme = scheme_of(location)
    if scheme in BUCKET_SCHEMES:
        bucket_and_name(str(location))
    elif scheme:
        raise AmberError(
            f"{printable(location)} has the scheme {scheme!r}, which AMBER cannot use. "
            "Give a local path, or a gs:// or s3:// address."
        )
    return bool(scheme)


def local_path(location: str | Path, option: str) -> Path:
    """The value of an option that takes no address at all."""
    if scheme := scheme_of(location):
        raise AmberError(f"{printable(location)} has the scheme {scheme!r}, but {option} takes only a local path.")
    return Path(location)


def bucket_and_name(uri: str) -> tuple[str, str]:
    """The two parts of a bucket's address."""
    parts = OBJECT.fullmatch(uri)
    if parts is None:
        raise AmberError(f"{printable(uri)} is not an address of the form {scheme_of(uri)}://bucket/name.")
    return parts[1], parts[2] or ""
