"""The methods that AMBER is compared with. Each is a function that gives every feature a score; higher is better."""

from collections.abc import Callable
from importlib import import_module

import numpy as np

from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.settings.names import BASELINES

Baseline = Callable[[BaselineInput], np.ndarray]


def baseline(name: str) -> Baseline:
    """The function of this method. Its module is imported only now, since some take long to load."""
    function: Baseline = getattr(import_module(f"{__name__}.{BASELINES[name]}"), name)
    return function
