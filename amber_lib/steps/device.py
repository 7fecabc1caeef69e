"""Runs a step on the device that its dataset's settings ask for."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec

from amber_lib.artifacts import require
from amber_lib.models import backend
from amber_lib.steps.ingest import read_settings

Rest = ParamSpec("Rest")


def on_its_device(step: Callable[Concatenate[Path, Rest], None]) -> Callable[Concatenate[Path, Rest], None]:
    @functools.wraps(step)
    def run(dataset: Path, /, *arguments: Rest.args, **options: Rest.kwargs) -> None:
        require(dataset, "ingest")
        with backend.on_device(read_settings(dataset).device):
            step(dataset, *arguments, **options)

    return run
