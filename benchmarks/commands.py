"""The times of whole commands, and of the ingest step."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from amber_lib import AmberSelector
from amber_lib.settings import Settings
from amber_lib.steps import ingest
from amber_lib.steps.executor import Executor
from amber_lib.steps.request import Request
from benchmarks import judges
from benchmarks.measure import FOLDER, command, process, report, seconds


@click.command()
@click.argument("folder", type=FOLDER)
def runs(folder: Path) -> None:
    """Whole commands, each with a new MLflow store, beside the imports and the selector."""
    report(imports=process("-c", "import tensorflow, mlflow")["wall"])
    given = "--target label --split-column split --keep"
    with tempfile.TemporaryDirectory() as home:
        load_breast_cancer(as_frame=True).frame.to_csv(cancer := Path(home, "cancer.csv"), index=False)
        for module, verb, path, options in (
            ("amber_lib", "select", folder / "mnist.parquet", f"{given} 78"),
            ("amber_lib", "run", folder / "mnist.parquet", f"{given} 78"),
            ("amber_lib", "run", folder / "reuters.parquet", f"{given} 100"),
            ("amber_lib", "run", cancer, "--target target"),
            ("pipelines", "local", cancer, "--target target"),
        ):
            summary = command(verb, path, options, module)
            shown = ("wall", "peak_gb", "seconds", "test_score", "test_score_all_features")
            report(table=path.stem, command=verb, **{key: summary.get(key) for key in shown})
    mnist = judges.load(folder / "mnist.parquet")
    AmberSelector(3).fit(*load_breast_cancer(return_X_y=True))
    report(table="mnist", fit=seconds(AmberSelector(78).fit, mnist.x, mnist.y))


@click.command()
def width() -> None:
    """The ingest step on 500 rows, as the columns double."""
    rng = np.random.default_rng(0)
    for columns in (2500, 5000, 10_000, 20_000):
        frame = pd.DataFrame(rng.normal(size=(500, columns)).round(4)).add_prefix("x").assign(y=np.arange(500) % 2)
        with tempfile.TemporaryDirectory() as home:
            frame.to_parquet(Path(home, "t.parquet"))
            frame.to_csv(Path(home, "t.csv"), index=False)
            times = {kind: seconds(_ingest, f"{home}/t.{kind}", Path(home, kind)) for kind in ("parquet", "csv")}
        report(columns=columns, **times)


def _ingest(data: str, out: Path) -> None:
    Executor(None, Request.of(Settings.parse({"data": data, "target": "y"}))).execute_at(ingest.STEP, [], out)
