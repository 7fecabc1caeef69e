"""A step's work, shared out over several pods and put together again."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from amber_lib.artifacts.manifest import Output, require
from amber_lib.errors import AmberError

Item = TypeVar("Item")
HISTORY = "history.parquet"
MAX_PARTS = 8


def parts_for(n_items: int) -> list[str]:
    """Names such as `2/3`. They are text, because Kubeflow turns the integers of a list into floats."""
    total = min(n_items, MAX_PARTS)
    return [f"{index}/{total}" for index in range(1, total + 1)]


def share(items: Sequence[Item], part: str | None) -> Sequence[Item]:
    index, total = map(int, (part or "1/1").split("/"))
    return items[len(items) * (index - 1) // total : len(items) * index // total]


def in_order(parts: Sequence[Path], step: str, run: str) -> list[Path]:
    """All the parts of one step, which may arrive in any order."""
    by_name = {require(directory, step, run, whole=False).part or "1/1": directory for directory in parts}
    if sorted(by_name) != sorted(expected := parts_for(len(parts))):
        raise AmberError(f"The {step} step lacks parts: it has {sorted(by_name)}. Run it again.")
    return [by_name[name] for name in expected]


def gather(dataset: Path, parts: Sequence[Path], step: str, out: Path) -> None:
    """Make the parts of a training step into the directory that the whole step writes."""
    run = require(dataset, "ingest").run
    parts = in_order(parts, step, run)
    manifests = [require(directory, step, whole=False) for directory in parts]
    output = Output(out, step, run, overwrite=True)
    sources = {name: directory for directory, manifest in zip(parts, manifests, strict=True) for name in manifest.files}
    for name, directory in sources.items():
        if name != HISTORY:
            shutil.copy(directory / name, output.file(name))
    pd.concat(pd.read_parquet(directory / HISTORY) for directory in parts).to_parquet(output.file(HISTORY), index=False)
    output.finish(earlier_seconds=sum(manifest.seconds for manifest in manifests), device=manifests[0].device)
