"""A user's own Python modules: importing their current source, and telling when it has changed."""

import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from amber_lib.errors import AmberError
from amber_lib.models.module_graph import LocalModule, ModuleGraph

_imported_as: dict[str, str] = {}  # each local module's fingerprint when `import_module` last met it


def source_fingerprint(module_name: str) -> str:
    """A hash that changes when the module's code does. Nothing is imported, so it needs no trust.

    It covers the source of the module and of every local module that it imports, also inside a function, and the
    version of each installed package that they import. It does not cover data files, or an import whose name is
    computed. It is the same wherever the files lie.
    """
    graph = ModuleGraph(module_name)
    sources = sorted((module.name, module.digest) for module in graph.local.values())
    return hashlib.sha256(repr([sources, graph.outside_versions()]).encode()).hexdigest()


def import_module(name: str) -> ModuleType:
    """Import an installed module, or one in the working folder, as its source is now.

    A local module that is loaded already is loaded again only if it, or a local module that it imports, has changed.
    """
    graph = ModuleGraph(name)
    for module in graph.local.values():
        fingerprint = graph.fingerprint(module.name)
        if module.name in sys.modules and _is_outdated(module, graph, fingerprint):
            _unload(module.name)
        if module.name not in sys.modules:
            _delete_bytecode(module)
        _imported_as[module.name] = fingerprint
    _SIBLINGS.remember(graph)
    try:
        with working_folder_on_path():
            return importlib.import_module(name)
    except Exception as error:  # the user's own code
        raise AmberError(
            f"Cannot import {name!r}: {type(error).__name__}: {error}. It must be installed, or in the working folder."
        ) from error


@contextmanager
def working_folder_on_path() -> Iterator[None]:
    """Let code in here import from the working folder. It comes last, so it never hides an installed module."""
    folder = os.getcwd()
    if folder in sys.path:
        yield
        return
    sys.path.append(folder)
    try:
        yield
    finally:
        with suppress(ValueError):  # the user's code has removed it
            sys.path.remove(folder)


class _SiblingFinder:
    """Python's last resort for the local modules that a user's code names, so that it can import them later on."""

    def __init__(self) -> None:
        self._folder_of: dict[str, str] = {}

    def remember(self, graph: ModuleGraph) -> None:
        """Keep the modules of this graph importable from the working folder."""
        self._folder_of |= {name: os.getcwd() for name in graph.local if "." not in name}
        if self._folder_of and self not in sys.meta_path:
            sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if self._folder_of.get(name) != os.getcwd():
            return None
        return importlib.machinery.PathFinder.find_spec(name, [self._folder_of[name]])


_SIBLINGS = _SiblingFinder()


def _is_outdated(module: LocalModule, graph: ModuleGraph, fingerprint: str) -> bool:
    """Whether the loaded module of this name may differ from what its source would give now."""
    loaded = sys.modules[module.name]
    if module.file is None:  # a folder without __init__.py
        return not set(module.folders) <= set(getattr(loaded, "__path__", ()))
    if os.path.realpath(getattr(loaded, "__file__", None) or "") != os.path.realpath(module.file):
        return True
    if module.name in _imported_as:
        return _imported_as[module.name] != fingerprint
    # The user imported it, at some time since the process began.
    files = [needed.file for needed in graph.needed_by(module.name) if needed.file]
    return any(file.stat().st_ctime >= _process_start() for file in files)


def _process_start() -> float:
    """A moment shortly before this process began, in seconds since the epoch; 0 where the system does not tell."""
    try:
        start_ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - start_ticks / os.sysconf("SC_CLK_TCK")
    except OSError, AttributeError:
        return 0.0
    return time.time() - age - 1


def _unload(name: str) -> None:
    """Forget a module, also as an attribute of its package, where `from package import module` would find it."""
    module = sys.modules.pop(name)
    package, _, attribute = name.rpartition(".")
    if package in sys.modules and vars(sys.modules[package]).get(attribute) is module:
        delattr(sys.modules[package], attribute)


def _delete_bytecode(module: LocalModule) -> None:
    """Python trusts a .pyc whose source has the same size and second of change, which a quick edit may well have."""
    if module.file is not None:
        with suppress(OSError):
            os.unlink(importlib.util.cache_from_source(str(module.file)))
