"""AMBER and its rivals, timed and judged side by side."""

import multiprocessing
import queue
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from amber_lib import AmberSelector
from benchmarks import judges
from benchmarks.measure import FOLDER, report
from benchmarks.rivals import RIVALS

KEEP = {"mnist": 50, "isolet": 50, "reuters": 100, "madelon": 5, "coil20": 10, "pcmac": 50, "tox171": 30, "arcene": 20}
SEEDS = {"madelon": 10}
SPLITS, FEW_TEST_ROWS = 10, 100  # one split with fewer test rows says too little


def _trials(path: Path, selector: str) -> Iterator[tuple[judges.Table, int]]:
    table = judges.load(path)
    if len(table.y_test) < FEW_TEST_ROWS:
        return ((judges.split_anew(table, seed), seed) for seed in range(SPLITS))
    return ((table, seed) for seed in range(SEEDS.get(path.stem, 3) if selector == "amber" else 1))


def _select(path: Path, selector: str, count: int, results: multiprocessing.Queue) -> None:
    def select(table: judges.Table, count: int, seed: int) -> np.ndarray:
        if selector in RIVALS:
            return RIVALS[selector](table.x, table.y, count)
        return AmberSelector(count, random_state=seed).fit(table.x, table.y).get_support(indices=True)

    select(judges.cancer(0), 25, 0)  # loads and compiles
    trials = _trials(path, selector)
    results.put("ready")
    for table, seed in trials:
        start = time.perf_counter()
        results.put((select(table, count, seed), time.perf_counter() - start))
    results.put(None)


def _within(limit: float, path: Path, selector: str, count: int) -> list[tuple[np.ndarray, float]]:
    """The columns and the seconds of the trials that end within the limit."""
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=_select, args=(path, selector, count, results := context.Queue()))
    process.start()
    done, deadline = [], np.inf
    while time.monotonic() < deadline:
        try:
            result = results.get(timeout=1)
        except queue.Empty:
            if not process.is_alive():
                raise click.ClickException(f"{selector} failed. Is the `benchmarks` extra installed?") from None
            continue
        if result is None:
            break
        if isinstance(result, str):
            deadline = time.monotonic() + limit
        else:
            done.append(result)
    process.kill()
    return done


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--table", "tables", multiple=True, default=list(KEEP), help="NAME or NAME:COUNT.  [default: all]")
@click.option("--selector", "selectors", multiple=True, default=["amber", *RIVALS], help="[default: all]")
@click.option("--limit", default=900, show_default=True, help="Seconds for one selector on one table.")
def field(folder: Path, tables: tuple[str, ...], selectors: tuple[str, ...], limit: int) -> None:
    """Each selector's test accuracy under an RBF machine and extra trees, and its seconds."""
    for name, _, count in (table.partition(":") for table in tables):
        path, keep = folder / f"{name}.parquet", int(count or KEEP[name])
        for selector in selectors:
            done = _within(limit, path, selector, keep)
            if not done:
                report(table=name, keep=keep, selector=selector, over_seconds=limit)
                continue
            trials = zip(_trials(path, selector), done, strict=False)
            scores = np.array([judges.svc_and_trees(table, columns) for (table, _), (columns, _) in trials])
            seconds = round(np.median([taken for _, taken in done]), 2)
            report(table=name, keep=keep, selector=selector, mean=scores.mean(0).round(2), seconds=seconds, each=scores)
