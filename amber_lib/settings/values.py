"""From a setting as users write it, on a command line, in YAML or in Python, to its value."""

import numbers
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import yaml

from amber_lib.errors import AmberError, did_you_mean
from amber_lib.settings.names import METHODS, MODELS
from amber_lib.storage import local_path

MODEL_SETTINGS = ("ranker", "final_model")
MODULE_FUNCTION = r"([A-Za-z_][\w.]*):[A-Za-z_]\w*"
OBJECT_DESCRIPTION = r"<object \w* [0-9a-f]{12}>"


def read_config(path: str | Path, known: Collection[str]) -> dict[str, Any]:
    """The settings of a config file, by their names in Python. One that is not `known` is refused."""
    settings = {}
    for key, value in read_yaml(local_path(path, "--config")).items():
        name = key.replace("-", "_")
        if name not in known:
            raise AmberError(f"{path} sets {key!r}, which is not a setting. {did_you_mean(name, known)}")
        if value not in ("", "null", "~"):
            settings[name] = value
    return settings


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
    """A count, a share from 0 to 1, or "auto". `10%` is 0.1."""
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
    """Sorted counts from a list or from text such as `5,10`; or "all", or None."""
    parts = value.split(",") if isinstance(value, str) else value
    if value is None or value == "all":
        return value
    if isinstance(parts, list | tuple) and all(str(part).strip().isdigit() and int(part) > 0 for part in parts):
        return sorted({int(part) for part in parts})
    raise ValueError("give counts such as 5,10,50, or all")


def as_method(name: Any) -> str:
    """A known method's name, in lower case."""
    if str(name).strip().lower() not in METHODS:
        raise ValueError(f"there is no method {name!r}. {did_you_mean(str(name), METHODS, most=len(METHODS))}")
    return str(name).strip().lower()


def as_methods(value: Any) -> Any:
    """Distinct methods from a list or from text such as `amber,cmim`; or the name of a set, or None."""
    if value is None or (isinstance(value, str) and value in ("all", "paper")):
        return value
    return list(dict.fromkeys(map(as_method, value.split(",") if isinstance(value, str) else value)))


def is_label_file(target: str) -> bool:
    """Whether the `target` setting names a file of labels, and not a column."""
    return target.endswith(".npy")


def is_model_file(source: object) -> bool:
    """Whether a model setting names a saved Keras model."""
    return isinstance(source, str | Path) and str(source).endswith(".keras")


def is_keras_model(source: object) -> bool:
    """Whether a model setting is a Keras model that exists already, as a file or as an object."""
    return is_model_file(source) or hasattr(source, "layers")


def is_estimator(model: object) -> bool:
    """Whether this is an object with scikit-learn's interface, and not a class of such objects."""
    return hasattr(model, "get_params") and not isinstance(model, type)


def is_object(source: object) -> bool:
    """Whether a model setting is a Python object: a function, a Keras model or an estimator."""
    return callable(source) or is_estimator(source)


def is_object_description(source: object) -> bool:
    """Whether a model setting is the text that a run folder stores in place of a Python object."""
    return isinstance(source, str) and re.fullmatch(OBJECT_DESCRIPTION, source) is not None


def module_of(source: object) -> str | None:
    """The module that a setting such as `my_models:build` names. None for scikit-learn's, and for any other value."""
    match = re.fullmatch(MODULE_FUNCTION, source) if isinstance(source, str) else None
    return match[1] if match and not match[1].startswith("sklearn.") else None


def as_model(source: Any) -> Any:
    """A Python object, a .keras file, `module:function`, or a built-in name in lower case."""
    if source is None or is_object(source) or is_object_description(source):
        return source
    if is_model_file(source) or re.fullmatch(MODULE_FUNCTION, str(source)):
        return str(source)
    if (name := str(source).strip().lower()) in MODELS:
        return name
    raise ValueError(f"give a .keras file, module:function, or a built-in name. {did_you_mean(name, MODELS, 20)}")


def as_numbers(value: Any) -> Any:
    """A list from one number, or from text such as `28,28` or `28x28`."""
    if isinstance(value, str):
        return re.split(r"\s*[,x]\s*", value.strip(" ()[],"))
    return [value] if isinstance(value, numbers.Integral) else value


def as_list(value: Any) -> Any:
    """A list from a single name."""
    return [value] if isinstance(value, str) else value


def as_mapping(value: Any) -> Any:
    """A mapping itself, or that of a YAML file."""
    return read_yaml(value) if isinstance(value, str | Path) else value


def as_texts(value: Any) -> Any:
    """None, one value or several, as a list of texts. The number -999 becomes "-999"."""
    if value is None:
        return []
    values = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
    return [str(item) if isinstance(item, numbers.Number) else item for item in values]
