"""What a user waits for in whole commands, each as a ratio to work that cannot be avoided."""

import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.measure import command, process, report, seconds

IMPORTS = "import pandas, pyarrow, sklearn"
FEW_ROWS = 1000


def draw_up(source: Path, n_rows: int, home: Path) -> None:
    """Write `long.csv` and `short.csv`: rows drawn from the source, with a little noise so that none repeats."""
    rng, table = np.random.default_rng(0), pd.read_parquet(source)
    table = table.iloc[rng.integers(0, len(table), n_rows)]
    for name in table.select_dtypes(float):
        if table[name].nunique() > 100:
            table[name] = (table[name] * rng.normal(1, 0.01, n_rows)).round(2)
    table.to_csv(home / "long.csv", index=False)
    table[:FEW_ROWS].to_csv(home / "short.csv", index=False)


@click.command()
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--rows", default=1_000_000, show_default=True)
def speed(table: Path, rows: int) -> None:
    """Ingest, final models and `apply` on a Parquet TABLE with a `label`, drawn up to so many rows of CSV."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        draw_up(table, rows, home)
        reading = min(seconds(partial(pd.read_csv, home / "long.csv", engine="pyarrow")) for _ in range(3))
        summary = command("run", home / "long.csv", "--target label", out=home / "run")
        steps = summary["seconds"]
        report(reading=reading, **steps, wall=summary["wall"], peak_gb=summary["peak_gb"])
        report(ingest_to_reading=round(steps["ingest"] / reading, 1))
        report(final_to_selecting=round(steps["train_final"] / (steps["train_ranker"] + steps["eliminate"]), 1))

        def apply(name: str) -> dict[str, float]:
            return process(
                "-m", "amber_lib", "apply", home / "run", home / name, "--predict", "--out", home / f"_{name}"
            )

        long, short, imports = apply("long.csv"), apply("short.csv"), process("-c", IMPORTS)
        report(apply_to_reading=round(long["wall"] / reading, 1), **long)
        report(short_apply_to_imports=round(short["wall"] / imports["wall"], 1), **short)
