"""What each special rule of the fast engine earns, on splits of the training rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from amber_lib import AmberSelector
from amber_lib.settings.engine import ENGINE
from benchmarks import judges
from benchmarks.field import KEEP
from benchmarks.measure import FOLDER, report

# The constant that turns each rule off, and its value.
OFF = {
    "strata": (ENGINE.reliability, "max_rows", 0),
    "twins": (ENGINE.dense_ranker, "twin_strength", 0),
    "hinges": (ENGINE.autoencoder, "hinge_max_inputs", 0),
}
MAX_ROWS = 3000


def _tables(folder: Path, mixed: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """Each table's name, its training rows and their target, and the count to keep."""
    for name in ("isolet", "madelon", "coil20", "pcmac", "tox171", "arcene"):
        table = judges.load(folder / f"{name}.parquet")
        yield name, table.x, table.y, KEEP[name]
    yield "cancer", judges.cancer(0).x, judges.cancer(0).y, 3
    for name in ("housing", "cells", "pole"):
        frame = pd.read_parquet(mixed / f"{name}.parquet")
        label = frame.pop("label")
        y = scale(label) if label.dtype == float else pd.factorize(label)[0]
        yield name, frame.fillna(frame.median()).to_numpy(float), y, frame.shape[1] // 8


@contextmanager
def _constant(record: object, name: str, value: float) -> Iterator[None]:
    before = getattr(record, name)
    object.__setattr__(record, name, value)  # it is frozen
    try:
        yield
    finally:
        object.__setattr__(record, name, before)


def _gains(table: judges.Table, keep: int, seed: int, rules: tuple[str, ...]) -> dict[str, float]:
    """The points that each rule adds, as the mean of the two judges."""

    def score() -> float:
        columns = AmberSelector(keep, random_state=seed).fit(table.x, table.y).get_support(indices=True)
        return float(np.mean(judges.svc_and_trees(table, columns)))

    with_all, gains = score(), {}
    for rule in rules:
        with _constant(*OFF[rule]):
            gains[rule] = with_all - score()
    return gains


@click.command()
@click.argument("folder", type=FOLDER)
@click.argument("mixed", type=FOLDER)
@click.option("--rule", "names", multiple=True, default=list(OFF), type=click.Choice(list(OFF)), help="[default: all]")
@click.option("--splits", default=5, show_default=True)
def rules(folder: Path, mixed: Path, names: tuple[str, ...], splits: int) -> None:
    """The points that are lost when one rule is turned off, by table and over all, with a standard error."""
    warnings.simplefilter("ignore")
    rows = []
    for name, x, y, keep in _tables(folder, mixed):
        gains = []
        for seed in range(splits):
            n_train = min(MAX_ROWS, len(y) * 3 // 4)
            a, b, y_a, y_b = train_test_split(x, y, train_size=n_train, random_state=seed)
            gains.append(_gains(judges.Table([], a, y_a, b[:MAX_ROWS], y_b[:MAX_ROWS]), keep, seed, names))
        rows.append(pd.DataFrame(gains))
        report(table=name, **rows[-1].mean().round(2))
    report(table="all", **pd.concat(rows).mean().round(2))
    report(table="standard error", **(np.sqrt(sum(own.var() for own in rows) / splits) / len(rows)).round(2))
