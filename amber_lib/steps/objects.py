"""Models that are given as Python objects, which a run folder can describe but not hold."""

import re
import secrets
import sys
from collections.abc import Iterator
from typing import Any

from amber_lib.models.user_code import source_fingerprint
from amber_lib.settings.values import is_estimator, is_object
from amber_lib.steps.step import digest

PLAIN = (type(None), bool, int, float, str)


def describe_object(model: Any) -> str:
    """Such as `<object Ridge 3fa9c2d1e0b7>`. Two objects get the same text only if they are sure to train alike."""
    name = re.sub(r"\W", "", getattr(model, "__name__", type(model).__name__), flags=re.ASCII)
    try:
        identity = digest(_estimator_content(model))
    except TypeError:  # a function or a Keras model may depend on anything, so it never counts as unchanged
        identity = secrets.token_hex(6)
    return f"<object {name} {identity[:12]}>"


def modules_of(model: Any) -> Iterator[str]:
    """The modules whose code a saved copy of the object may need: those of it and of an estimator's parameters."""
    parameters = model.get_params(deep=True).values() if is_estimator(model) else ()
    for part in (model, *parameters):
        if is_object(part):
            module = (getattr(part, "__module__", None) or "builtins").partition(".")[0]
            if module not in ("builtins", "keras"):
                yield module


def _estimator_content(value: Any) -> Any:
    """An estimator's class, source and parameters as plain data. A TypeError if they are anything else."""
    if isinstance(value, PLAIN):
        return repr(value)
    if isinstance(value, list | tuple):
        return [_estimator_content(item) for item in value]
    if isinstance(value, dict):
        return {repr(key): _estimator_content(item) for key, item in value.items()}
    kind = type(value)
    is_in_a_file = kind.__module__ != "__main__" and hasattr(sys.modules.get(kind.__module__), "__file__")
    if is_estimator(value) and is_in_a_file and "<locals>" not in kind.__qualname__:
        source = source_fingerprint(kind.__module__)
        return [kind.__module__, kind.__qualname__, source, _estimator_content(value.get_params(deep=False))]
    raise TypeError(f"{kind.__name__} is not plain data")
