"""Tables beyond memory: long, wide and sparse. Each has five columns that matter, and runs in a process of its own."""

import multiprocessing
import resource
import tempfile
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from amber_lib import AmberSelector
from benchmarks.measure import command, report, seconds

TRUE = [f"x{j}" for j in range(5)]


def write_sorted_table(path: Path, rows: int, columns: int) -> None:
    """Sorted by its label, which shifts the first five columns."""
    rng, writer = np.random.default_rng(0), None
    for y in np.array_split(np.arange(rows) >= rows // 2, max(1, rows * columns // 20_000_000)):
        x = rng.standard_normal((columns, len(y)), np.float32)
        x[:5] += y
        table = pa.table({f"x{j}": column for j, column in enumerate(x)} | {"y": y})
        writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table)
    writer.close()


def fit_sparse() -> None:
    rng = np.random.default_rng(0)
    x = sparse.random_array((100_000, 50_000), density=0.001, format="csr", dtype=np.float32, rng=rng)
    selector = AmberSelector(5)
    taken = seconds(selector.fit, x, x[:, :5].sum(1) > 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    report(table="sparse", seconds=taken, peak_gb=round(peak, 2), true_found=selector.support_[:5].sum())


@click.command()
@click.option("--table", "names", multiple=True, default=["tenth", "long", "wide", "sparse"], help="[default: all]")
def scale(names: tuple[str, ...]) -> None:
    """5 million rows by 200 columns and a tenth of them, 500 by 50,000, and a sparse matrix. Needs 20 GB of disk."""
    shapes = {"tenth": (500_000, 200), "long": (5_000_000, 200), "wide": (500, 50_000)}
    for name in names:
        with tempfile.TemporaryDirectory() as home:
            path = Path(home, "table.parquet")
            work = (write_sorted_table, (path, *shapes[name])) if name in shapes else (fit_sparse, ())
            process = multiprocessing.get_context("spawn").Process(target=work[0], args=work[1])
            process.start()
            process.join()
            if name in shapes:
                summary = command("run", path, "--target y --keep 5")
                figures = {key: summary[key] for key in ("wall", "peak_gb", "seconds", "test_score")}
                report(table=name, **figures, true_found=len(set(summary["selected"]) & set(TRUE)))
