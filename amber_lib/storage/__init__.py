"""Files on a disk or in a bucket, behind one interface."""

from amber_lib.storage.addresses import SCHEME, Location, is_remote, local_path, printable, scheme_of
from amber_lib.storage.gcs import CloudStorage
from amber_lib.storage.interface import Storage, StoredFile
from amber_lib.storage.local import LocalStorage

__all__ = [
    "SCHEME",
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
    return CloudStorage() if is_remote(location) else LocalStorage()
