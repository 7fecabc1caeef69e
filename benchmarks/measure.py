"""Timing and printing."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import click

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def report(**figures: object) -> None:
    print(json.dumps(figures, default=lambda value: value.tolist()), flush=True)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return round(time.perf_counter() - start, 2)
