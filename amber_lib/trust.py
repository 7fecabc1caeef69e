"""Which Python modules a run may import. A run folder can name a module, but only its user can allow one."""

import importlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from amber_lib.errors import AmberError

VARIABLE = "AMBER_TRUST"


def trusted_modules() -> list[str]:
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


def is_trusted(name: str) -> bool:
    """Whether `name` is a trusted module, or anything inside one."""
    return any(f"{name}.".startswith(f"{module}.") for module in trusted_modules())


@contextmanager
def trusting(modules: Iterable[str]) -> Iterator[None]:
    """Also allow these, in this process and its children."""
    before = os.environ.get(VARIABLE, "")
    os.environ[VARIABLE] = ",".join([*trusted_modules(), *modules])
    try:
        yield
    finally:
        os.environ[VARIABLE] = before


def imported(spec: str) -> Any:
    """What `module:function` names. scikit-learn's estimators need no trust."""
    module, _, name = spec.partition(":")
    if module.startswith("sklearn.") and module.count(".") == 1:
        from sklearn.utils import all_estimators

        if estimator := dict(all_estimators()).get(name):
            return estimator
    if not is_trusted(module):
        raise AmberError(f"This run names the Python module {module!r}. If you trust it, set {VARIABLE}={module}.")
    function = getattr(_module(module), name, None)
    if not callable(function):
        raise AmberError(f"The module {module!r} has no function {name!r}. Check {spec}.")
    return function


def trusted_objects() -> dict[str, Any]:
    """The classes and functions that the trusted modules define, for a saved model that uses some."""
    members = (item for module in trusted_modules() for item in vars(_module(module)).items())
    return {name: value for name, value in members if callable(value) and is_trusted(getattr(value, "__module__", ""))}


def _module(name: str) -> Any:
    if os.getcwd() not in sys.path:  # as `python -m` would have it
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except Exception as error:  # the user's own code
        raise AmberError(
            f"Cannot import {name!r}: {type(error).__name__}: {error}. It must be installed, or in the working folder."
        ) from error
