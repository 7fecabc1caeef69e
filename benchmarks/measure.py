"""Timing and printing."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def report(**figures: object) -> None:
    print(json.dumps(figures, default=lambda value: value.tolist()), flush=True)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return round(time.perf_counter() - start, 2)


def process(*words: object) -> dict[str, float]:
    """The seconds and the peak memory of Python with these arguments."""
    done = subprocess.run([sys.executable, "-m", "benchmarks.launcher", *map(str, words)], stdout=subprocess.PIPE)
    if done.returncode:
        raise click.ClickException(f"{words} failed.")
    return json.loads(done.stdout)


def command(verb: str, data: Path, options: str, module: str = "amber_lib", out: Path | None = None) -> dict[str, Any]:
    """A run in a new folder with a new MLflow store: its summary, with the figures of its process."""
    with tempfile.TemporaryDirectory() as home:
        out = out or Path(home, "run")
        words = [*options.split(), "--out", out, "--tracking-uri", f"sqlite:///{home}/mlflow.db"]
        figures = process("-m", module, verb, data, *words, "--artifact-location", f"{home}/mlruns")
        return json.loads((out / "summary.json").read_bytes()) | figures
