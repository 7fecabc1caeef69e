"""A user's own Python modules: importing them, and telling when they have changed."""

import hashlib
import importlib
import importlib.machinery
import os
import sys
from pathlib import Path
from types import ModuleType

from amber_lib.errors import AmberError


def import_module(name: str) -> ModuleType:
    """Import an installed module, or one in the working folder."""
    sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except Exception as error:  # the user's own code
        raise AmberError(
            f"Cannot import {name!r}: {type(error).__name__}: {error}. It must be installed, or in the working folder."
        ) from error
    finally:
        sys.path.pop()


def source_fingerprint(name: str) -> str:
    """A hash that changes when the module's source does. Nothing is imported, so it needs no trust."""
    spec = importlib.machinery.PathFinder.find_spec(name.partition(".")[0], [*sys.path, os.getcwd()])
    return hashlib.sha256(Path(spec.origin).read_bytes()).hexdigest() if spec and spec.origin else ""
