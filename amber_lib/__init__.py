"""AMBER: the few columns of a table that predict as well as all of them."""

from typing import TYPE_CHECKING, Any

from amber_lib.errors import AmberError

if TYPE_CHECKING:
    from amber_lib.selector import AmberSelector

__all__ = ["AmberError", "AmberSelector"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    # On demand, so that the command starts without scikit-learn.
    if name == "AmberSelector":
        from amber_lib.selector import AmberSelector

        return AmberSelector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
