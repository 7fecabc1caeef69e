"""One thin Kubeflow component per step. Every function that a module here defines is a component.

Kubeflow copies a function's source into the YAML, so each imports what it needs in its body, and no module here may
use `from __future__ import annotations`.
"""

import importlib
import inspect
import pkgutil
from types import SimpleNamespace

from kfp import dsl


def load(image: str) -> SimpleNamespace:
    """The components by name, to run in `image`."""
    component, by_name = dsl.component(base_image=image, install_kfp_package=False), {}
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                by_name[name] = component(function)
    return SimpleNamespace(**by_name)
