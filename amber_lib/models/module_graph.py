"""Finds the files of a Python module and of all that it imports, by reading them. Nothing is imported or run."""

import ast
import hashlib
import importlib
import importlib.metadata
import importlib.util
import marshal
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FunctionType, ModuleType

from amber_lib import __version__

INSTALL_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class LocalModule:
    """A module that the user may edit: one that is neither installed nor part of Python or AMBER.

    Attributes:
        name: The dotted name.
        file: The source, or None for a package without `__init__.py`.
        folders: Where a package's submodules lie; empty for a plain module.
        digest: A hash of the source.
        imports: Dotted names that the source imports, and its own package. Some may be functions and not modules.
    """

    name: str
    file: Path | None
    folders: tuple[str, ...]
    digest: str
    imports: tuple[str, ...]


class ModuleGraph:
    """The local modules that the module `name` needs, directly or through others. A named package counts whole."""

    def __init__(self, name: str) -> None:
        importlib.invalidate_caches()  # a file may be newer than Python's listing of its folder
        self.local: dict[str, LocalModule] = {}
        self._outside: dict[str, ModuleSpec | None] = {}  # the top-level names that are not local
        waiting, seen = [name, *self._submodules(name)], set()
        while waiting:
            current = waiting.pop()
            if current not in seen:
                seen.add(current)
                if module := self._read(current):
                    waiting += module.imports

    def needed_by(self, name: str) -> list[LocalModule]:
        """The module `name` and the local modules that it needs, sorted by name."""
        found, waiting = set(), [name]
        while waiting:
            current = waiting.pop()
            if current in self.local and current not in found:
                found.add(current)
                waiting += self.local[current].imports
        return [self.local[key] for key in sorted(found)]

    def fingerprint(self, name: str) -> str:
        """A hash of the sources of `needed_by(name)`."""
        return _digest(repr([(module.name, module.digest) for module in self.needed_by(name)]).encode())

    def outside_versions(self) -> list[tuple[str, str]]:
        """The name and version of each other top-level module that is needed."""
        return [(name, _version(name, self._outside[name])) for name in sorted(self._outside)]

    def _submodules(self, name: str) -> Iterator[str]:
        module = self._read(name)
        for found in pkgutil.iter_modules(module.folders if module else ()):
            yield f"{name}.{found.name}"
            yield from self._submodules(f"{name}.{found.name}")

    def _read(self, name: str) -> LocalModule | None:
        """Add the module to the graph, if it is a local one."""
        if name in self.local:
            return self.local[name]
        spec = self._find_local(name)
        if spec is None:
            return None
        file = Path(spec.origin) if spec.origin and spec.has_location else None
        source = file.read_bytes() if file else b""
        folders = tuple(spec.submodule_search_locations or ())
        parent = name.rpartition(".")[0]
        imports = list(_imported_names(source, package=name if folders else parent))
        if parent:
            imports.append(parent)
        self.local[name] = LocalModule(name, file, folders, _digest(source), tuple(imports))
        return self.local[name]

    def _find_local(self, name: str) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        if parent:
            package = self._read(parent)
            return PathFinder.find_spec(last, list(package.folders)) if package else None
        if name in sys.stdlib_module_names or name in self._outside:
            return None
        spec = _find_top_level(name)
        if spec is None or name == "amber_lib" or _is_installed(name, spec):
            self._outside[name] = spec
            return None
        return spec


def _find_top_level(name: str) -> ModuleSpec | None:
    """Where a fresh import would find the module, with the working folder last. The running program has no place."""
    if name == "__main__":
        return None
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, None)):
            return spec
    return PathFinder.find_spec(name, [os.getcwd()])


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    """Each name in an `import` statement or an `import_module("name")` call, anywhere in the source."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:  # importing it will report the error
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                with suppress(ImportError):  # a relative import outside a package
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield base
                    yield from (f"{base}.{alias.name}" for alias in node.names)
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                with suppress(ImportError):
                    yield importlib.util.resolve_name(name, package)


def _is_installed(name: str, spec: ModuleSpec) -> bool:
    """Whether a top-level module lies in site-packages or an archive, or belongs to a distribution anywhere else."""
    if spec.origin and not os.path.isfile(spec.origin):
        return True
    return _search_folder(spec).name in INSTALL_FOLDERS or bool(_distribution_versions(name, spec))


def _search_folder(spec: ModuleSpec) -> Path:
    """The folder in which Python finds a top-level module or package."""
    return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or "")).parent


def _distribution_versions(name: str, spec: ModuleSpec) -> list[str]:
    """The versions of the distributions that list this module among their files. Their names may differ from its."""
    versions = []
    for distribution in importlib.metadata.distributions(path=[str(_search_folder(spec))]):
        files = "\n" + (distribution.read_text("RECORD") or "")
        if f"\n{name}/" in files or f"\n{name}." in files:
            versions.append(distribution.version)
    return sorted(versions)


def _version(name: str, spec: ModuleSpec | None) -> str:
    """What identifies the code of a top-level module that is not local; empty if there is no such module."""
    if name == "amber_lib":
        return __version__
    if spec is None:
        return _loaded_code_digest(sys.modules[name]) if sys.modules.get(name) else ""
    if versions := _distribution_versions(name, spec):
        return ",".join(versions)
    read = getattr(spec.loader, "get_data", None)
    return _digest(read(spec.origin)) if read else ""


def _loaded_code_digest(module: ModuleType) -> str:
    """For a module without a file to import, such as a notebook: a hash of its functions, methods and constants."""
    parts: list[object] = []
    for name, value in vars(module).items():
        if isinstance(value, int | float | str) and not name.startswith("_"):
            parts.append((name, value))
        elif isinstance(value, FunctionType | type) and value.__module__ == module.__name__:
            members = vars(value).values() if isinstance(value, type) else [value]
            functions = [member for member in members if isinstance(member, FunctionType)]
            # Later versions of marshal depend on reference counts.
            parts += [(marshal.dumps(function.__code__, 2), function.__defaults__) for function in functions]
    return _digest(repr(parts).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
