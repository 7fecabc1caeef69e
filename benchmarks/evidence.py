"""Whether what AMBER confirms is real, how much of the truth it finds, and what the evidence costs."""

import importlib.util
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from amber_lib import AmberSelector
from amber_lib.selection.methods import Purpose
from amber_lib.settings.engine import ENGINE
from benchmarks import planted
from benchmarks.measure import FOLDER, report
from benchmarks.mixed import run

ROWS, COLUMNS = 600, 300
CORRELATIONS = (0.5, 0.8)
GIVEN_COUNT = 20  # twice the number of true columns


@click.command()
@click.argument("folder", type=FOLDER, required=False)
@click.option("--noise", "n_noise", default=40, show_default=True, help="Noise tables of each of five kinds.")
@click.option("--planted", "n_planted", default=3, show_default=True, help="Planted tables of each of four kinds.")
@click.option("--runs/--no-runs", default=True, help="Time whole runs, also on every Parquet file of FOLDER.")
@click.option("--seed", default=0, show_default=True)
def evidence(folder: Path | None, n_noise: int, n_planted: int, runs: bool, seed: int) -> None:
    """What is confirmed on pure noise; on planted tables, beside `ipss` if it is installed; and the added time."""
    warnings.simplefilter("ignore")
    AmberSelector(evidence=True).fit(*load_breast_cancer(return_X_y=True))  # a warm-up
    if n_noise:
        _on_noise(n_noise, seed)
    if n_planted:
        _on_planted(n_planted, seed)
    if runs:
        _added_time(folder, seed)


def _on_noise(n_tables: int, seed: int) -> None:
    rows = []
    for kind, make in enumerate(planted.NOISE):
        for number in range(n_tables):
            table = make(np.random.default_rng([seed, kind, number]))
            selector = AmberSelector(evidence=True, random_state=number).fit(table.x, table.y, **table.roles)
            kept = selector.features_[: selector.n_features_]
            figures = {"confirm_any": bool(selector.confirmed_), "stability": kept["stability"].mean()}
            rows.append({"noise": make.__name__, **figures, "kept_share": len(kept) / table.x.shape[1]})
    _report_means(pd.DataFrame(rows), "noise")
    report(noise="all", tables=len(rows), confirm_any=np.mean([row["confirm_any"] for row in rows]))


def _on_planted(n_tables: int, seed: int) -> None:
    methods = {"amber": partial(_amber, "auto"), f"amber, keep {GIVEN_COUNT}": partial(_amber, GIVEN_COUNT)}
    if importlib.util.find_spec("ipss"):
        methods["ipss"] = _ipss
    rows = []
    for classes in (False, True):
        for kind, correlation in enumerate(CORRELATIONS):
            for number in range(n_tables):
                rng = np.random.default_rng([seed, classes, kind, number])
                table = planted.planted(rng, ROWS, COLUMNS, correlation, classes=classes)
                for name, method in methods.items():
                    start, cpu_start = time.perf_counter(), time.process_time()
                    kept, found = method(table, number)
                    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
                    n_false = len(found - table.true)
                    figures = {"true_kept": len(kept & table.true), "true": len(found & table.true), "false": n_false}
                    about = {"target": "classes" if classes else "quantity", "method": name}
                    rows.append(about | figures | {"false_discovery_rate": n_false / max(1, len(found))} | times)
    _report_means(pd.DataFrame(rows), "target", "method")


def _amber(keep: int | str, table: planted.Planted, seed: int) -> tuple[set[str], set[str]]:
    """The kept columns and the confirmed ones."""
    selector = AmberSelector(keep, evidence=True, random_state=seed).fit(table.x, table.y)
    return set(selector.get_feature_names_out()), set(selector.confirmed_ or [])


def _ipss(table: planted.Planted, seed: int) -> tuple[set[str], set[str]]:
    """With its defaults, at the same false discovery rate."""
    np.random.seed(seed)
    result = importlib.import_module("ipss").ipss(
        table.x.to_numpy(), table.y, target_fdr=ENGINE.evidence.false_discovery_rate
    )
    found = set(table.x.columns[list(result["selected_features"])])
    return found, found


def _added_time(folder: Path | None, seed: int) -> None:
    """The seconds of the evidence over those of the rest of a default run's steps, so without imports or MLflow."""
    made = planted.planted(np.random.default_rng(seed), ROWS, COLUMNS, CORRELATIONS[0], classes=False)
    cancer = load_breast_cancer(as_frame=True).frame.rename(columns={"target": "label"})
    tables = {"cancer": cancer, "planted": made.x.assign(label=made.y)}
    tables |= {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("*.parquet") if folder else [])}
    run(cancer, target="label")  # a warm-up
    for name, table in tables.items():
        with _timing_the_evidence() as spent:
            total = sum(run(table, target="label", seed=seed).summary["seconds"].values())
        report(table=name, seconds=round(total, 2), added=round(sum(spent) / (total - sum(spent)), 3))


@contextmanager
def _timing_the_evidence() -> Iterator[list[float]]:
    """Collects the seconds of each call that a run makes only for the evidence."""
    from amber_lib.selection import result, runner
    from amber_lib.selection.evidence import effects

    spent = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            start = time.perf_counter()
            value = function(*arguments)
            if not any(argument is Purpose.CURVE for argument in arguments):
                spent.append(time.perf_counter() - start)
            return value

        return wrapper

    calls = (runner.SelectionRunner, "_resample"), (runner, "with_findings"), (result, "places_with_copies")
    with ExitStack() as stack:
        for owner, name in (*calls, (effects, "find_effects")):
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        yield spent


def _report_means(rows: pd.DataFrame, *keys: str) -> None:
    for values, own in rows.groupby(list(keys), sort=False):
        means = own.drop(columns=list(keys)).mean().round(3)
        report(**dict(zip(keys, values, strict=True)), tables=len(own), **means)
