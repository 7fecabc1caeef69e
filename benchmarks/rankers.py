"""Keras models as rankers: a CNN on pixels, a CLDNN on signals, and a GPU beside the CPU."""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

from amber_lib import AmberSelector
from amber_lib.jobs.compare import compare
from amber_lib.jobs.run import run
from amber_lib.settings import Settings, Tracking
from amber_lib.steps.request import Request
from benchmarks import judges
from benchmarks.measure import FOLDER, report, seconds
from examples.signals import signals as synthetic_signals


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--ranker", default="cnn", show_default=True)
def cnn(folder: Path, ranker: str) -> None:
    """The cost of ranking MNIST beside the ranker's own training, and its 78 pixels under the paper's final model."""
    table = {"data": str(folder / "mnist.parquet"), "target": "label", "split_column": "split"}
    settings = Settings.parse(table | {"keep": 78, "ranker": ranker, "input_shape": "28,28"})
    with tempfile.TemporaryDirectory() as home:
        out = Path(
            run(
                Request.of(settings),
                Tracking(tracking_uri=f"sqlite:///{home}/mlflow.db"),
                Path(home, "run"),
                job="select",
            )
        )
        summary = json.loads((out / "summary.json").read_bytes())
        epochs = len(pd.read_parquet(out / "ranker" / "history.parquet"))
    mnist, taken = judges.load(folder / "mnist.parquet"), summary["seconds"]
    report(
        **taken, epochs=epochs, ratio=round(sum(taken.values()) / taken["train_ranker"], 2), device=summary["device"]
    )
    columns = [mnist.names.index(name) for name in summary["selected"]]
    report(accuracy=[judges.paper_accuracy("mnist", mnist, sorted(columns), seed) for seed in range(3)])


@click.command()
@click.option("--full", is_flag=True, help="The paper's widths, which need a GPU.")
@click.option("--rows", default=2000, show_default=True, help="Signals of each modulation.")
@click.option("--seed", default=0, show_default=True)
def signals(full: bool, rows: int, seed: int) -> None:
    """Five methods choose 13 of 128 I/Q pairs of synthetic signals, and a ResNet judges them."""
    size = "" if full else "-small"
    models = {"ranker": f"cldnn{size}", "final_model": f"resnet{size}", "group_axis": 1, "methods": "paper"}
    with tempfile.TemporaryDirectory() as home:
        x, modulation = synthetic_signals(rows, seed=seed)
        np.savez(f"{home}/signals.npz", x=x, modulation=modulation)
        table = {"data": f"{home}/signals.npz", "target": "modulation", "keep": 13, "counts": [13], "seed": seed}
        compare(
            Request.of(Settings.parse(table | models)),
            Tracking(tracking_uri=f"sqlite:///{home}/mlflow.db"),
            f"{home}/run",
        )
        summary = json.loads(Path(home, "run", "summary.json").read_bytes())
    shown = ("test_score", "test_score_all_features", "within_noise", "seconds", "selected", "failed")
    report(**{key: summary[key] for key in shown})


@click.command()
@click.option("--rows", default=2000, show_default=True, help="Signals of each modulation.")
def gpu(rows: int) -> None:
    """The same selections on the GPU and on the CPU. It needs no data, and fails without a GPU."""
    x, modulation = synthetic_signals(rows)
    for ranker in (None, "cldnn-small"):
        for device in ("gpu", "cpu"):
            selector = AmberSelector(13, ranker=ranker, group_axis=1, device=device)
            selector.fit(x[::50], modulation[::50])  # loads and compiles
            taken = seconds(selector.fit, x, modulation)
            report(ranker=ranker, device=selector.device_, seconds=taken, val_accuracy=selector.curve_.val_accuracy[12])
