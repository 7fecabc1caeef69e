"""From a setting as users write it, on a command line, in YAML or in Python, to its value."""

import numbers
import re
from pathlib import Path
from typing import Any

import yaml

from amber_lib.errors import AmberError, did_you_mean
from amber_lib.settings.names import METHODS, MODELS


def read_yaml(path: str | Path) -> dict[str, Any]:
    """A YAML mapping. Every value is read as text, so that a column called `no` or `010` keeps its name."""
    try:
        content = yaml.load(Path(path).read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise AmberError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise AmberError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict | None):
        raise AmberError(f"{path} must hold lines of the form `name: value`.")
    return content or {}


def as_keep(value: Any) -> int | float | str:
    if isinstance(value, str):
        value = value.strip().lower()
        if value == "auto":
            return value
        try:
            value = float(value[:-1]) / 100 if value.endswith("%") else int(value) if value.isdigit() else float(value)
        except ValueError:
            value = None
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1:
        return int(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 < float(value) <= 1:
        return float(value)
    raise ValueError("give a count such as 50, a share such as 10% or 0.1, or auto")


def as_counts(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    if value is None or value == "all":
        return value
    if isinstance(parts, list | tuple) and all(str(part).strip().isdigit() and int(part) > 0 for part in parts):
        return sorted({int(part) for part in parts})
    raise ValueError("give counts such as 5,10,50, or all")


def as_method(name: Any) -> str:
    if str(name).strip().lower() not in METHODS:
        raise ValueError(f"there is no method {name!r}. {did_you_mean(str(name), METHODS, most=len(METHODS))}")
    return str(name).strip().lower()


def as_methods(value: Any) -> Any:
    if value in (None, "all", "paper"):
        return value
    return list(dict.fromkeys(map(as_method, value.split(",") if isinstance(value, str) else value)))


def is_model_file(source: object) -> bool:
    return isinstance(source, str | Path) and str(source).endswith(".keras")


def as_model(source: Any) -> Any:
    if source is None or callable(source):  # from Python: a function or a Keras model
        return source
    if is_model_file(source) or re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", str(source)):
        return str(source)
    if (name := str(source).strip().lower()) in MODELS:
        return name
    raise ValueError(f"give a .keras file, module:function, or a built-in name. {did_you_mean(name, MODELS, 20)}")


def as_numbers(value: Any) -> Any:
    if isinstance(value, str):
        return re.split(r"\s*[,x]\s*", value.strip(" ()[],"))
    return [value] if isinstance(value, numbers.Integral) else value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def as_groups(value: Any) -> Any:
    return read_yaml(value) if isinstance(value, str | Path) else value
