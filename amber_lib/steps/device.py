"""Runs a step on the device that its dataset's settings ask for."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec

from amber_lib.artifacts.manifest import require
from amber_lib.errors import AmberError
from amber_lib.models import backend
from amber_lib.steps.ingest import read_settings

Rest = ParamSpec("Rest")


def on_its_device(step: Callable[Concatenate[Path, Rest], None]) -> Callable[Concatenate[Path, Rest], None]:
    @functools.wraps(step)
    def run(dataset: Path, /, *arguments: Rest.args, **options: Rest.kwargs) -> None:
        require(dataset, "ingest")
        wanted = read_settings(dataset).device
        # A pipeline sets this variable in each pod that asks for a GPU, which must not be paid for and left unused.
        if wanted == "auto" and os.environ.get("AMBER_REQUIRE_GPU") == "1" and not backend.has_gpu():
            raise AmberError(
                f"This pod asked for a GPU, and {backend.NAME} sees none. Check the node's driver, LD_LIBRARY_PATH "
                "and that the image has AMBER's `gpu` extra; or ask for none with --cpu-only."
            )
        with backend.on_device(wanted):
            step(dataset, *arguments, **options)

    return run
