"""The other methods. Each is a function from a `Study` to a score for every feature, where higher is better."""

from collections.abc import Callable
from importlib import import_module

import numpy as np

from amber_lib.selection.baselines.study import BaselineInput
from amber_lib.settings.names import BASELINES

Baseline = Callable[[BaselineInput], np.ndarray]


def baseline(name: str) -> Baseline:
    function: Baseline = getattr(import_module(f"{__name__}.{BASELINES[name]}"), name)
    return function
