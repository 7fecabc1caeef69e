"""AMBER: the few columns of a table that predict as well as all of them."""

import importlib
from typing import TYPE_CHECKING, Any

from amber_lib.errors import AmberError

if TYPE_CHECKING:
    from amber_lib.api import ComparisonResult, RunResult, compare, load_run, run
    from amber_lib.selector import AmberSelector

__all__ = ["AmberError", "AmberSelector", "ComparisonResult", "RunResult", "compare", "load_run", "run"]
__version__ = "0.4.0"


def __getattr__(name: str) -> Any:
    # On demand, so that the command starts without pandas and scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "selector" if name == "AmberSelector" else "api"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
