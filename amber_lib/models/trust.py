"""Which Python modules a run may import. A run folder can name a module, but only its user can allow one."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from amber_lib.errors import AmberError
from amber_lib.models.user_code import import_module

VARIABLE = "AMBER_TRUST"


@dataclass(frozen=True)
class Trust:
    """The modules that may be imported, with everything inside them."""

    modules: tuple[str, ...] = ()

    @classmethod
    def of(cls, named: Iterable[str] = ()) -> Trust:
        """The modules in AMBER_TRUST, and those that the user has `named` in this very command or call."""
        from_environment = os.environ.get(VARIABLE, "").replace(",", " ").split()
        return cls(tuple(dict.fromkeys([*from_environment, *named])))

    def allows(self, name: str) -> bool:
        """Whether the dotted `name` is a trusted module, or anything inside one."""
        return any(f"{name}.".startswith(f"{module}.") for module in self.modules)

    def load(self, reference: str) -> Any:
        """The function or class that `module:function` names. scikit-learn's estimators need no trust."""
        module, _, name = reference.partition(":")
        if module.startswith("sklearn.") and module.count(".") == 1:
            from sklearn.utils import all_estimators

            if estimator := dict(all_estimators()).get(name):
                return estimator
        if not self.allows(module):
            raise AmberError(f"This run names the Python module {module!r}. If you trust it, set {VARIABLE}={module}.")
        function = getattr(import_module(module), name, None)
        if not callable(function):
            raise AmberError(f"The module {module!r} has no function {name!r}. Check {reference}.")
        return function

    def custom_objects(self) -> dict[str, Any]:
        """The classes and functions that the trusted modules define, by name, for a saved model that uses some."""
        members = (item for module in self.modules for item in vars(import_module(module)).items())
        return {
            name: value for name, value in members if callable(value) and self.allows(getattr(value, "__module__", ""))
        }
