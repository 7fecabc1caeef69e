"""Files on a disk or in a bucket, behind one interface."""

from amber_lib.storage.addresses import BUCKET_SCHEMES, Location, is_remote, local_path, printable, scheme_of
from amber_lib.storage.gcs import CloudStorage
from amber_lib.storage.interface import Storage, StoredFile
from amber_lib.storage.local import LocalStorage
from amber_lib.storage.s3 import S3Storage

__all__ = [
    "BUCKET_SCHEMES",
    "Location",
    "Storage",
    "StoredFile",
    "is_remote",
    "local_path",
    "printable",
    "scheme_of",
    "storage_for",
]


def storage_for(location: Location) -> Storage:
    """The storage that holds a path or an address. An unknown scheme is refused."""
    if not is_remote(location):
        return LocalStorage()
    return S3Storage() if scheme_of(location) == "s3" else CloudStorage()
