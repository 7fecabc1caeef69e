"""Each benchmark prints its figures as JSON lines."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from amber_lib import AmberSelector
from amber_lib.settings import Settings
from amber_lib.steps.ingest import ingest
from benchmarks import judges, methods, rankers
from benchmarks.measure import FOLDER, report, seconds

MIXED_TABLES = {
    "bank": ("bank-additional.csv", "y", {"sep": ";"}),
    "telco": ("telco-churn.csv", "Churn", {"na_values": " ", "index_col": "customerID"}),
    "adult": ("adult.data", 14, {"header": None, "skipinitialspace": True}),
}
folder = click.argument("folder", type=FOLDER)


@click.group()
def main() -> None:
    """Measure AMBER. FOLDER holds the tables that docs/benchmarks.md lists."""


@main.command()
@folder
def speed(folder: Path) -> None:
    """The selector beside logistic RFE on MNIST, and the paper's methods on Cancer."""
    cancer, mnist = load_breast_cancer(return_X_y=True), judges.load(folder / "mnist.parquet")
    report(warm_up=seconds(AmberSelector(3).fit, *cancer))
    ours = [seconds(AmberSelector(50, random_state=seed).fit, mnist.x, mnist.y) for seed in range(3)]
    theirs = {}
    for threads in (1, os.cpu_count()):  # more threads can slow it, so the rival gets its best
        with threadpool_limits(threads):
            theirs[threads] = seconds(judges.logit_rfe, mnist.x, mnist.y, 50)
    report(
        table="mnist", amber=ours, logit_rfe_by_threads=theirs, ratio=round(min(theirs.values()) / np.median(ours), 1)
    )
    for method in ("amber", "amber-paper", "amber-relevance", "amber-retrain"):
        report(table="cancer", method=method, seconds=seconds(AmberSelector(3, method=method).fit, *cancer))


@main.command()
@folder
def runs(folder: Path) -> None:
    """`amber run` on MNIST and Reuters: time, peak memory and test scores."""
    for name, keep in (("mnist", 78), ("reuters", 100)):
        words = f"--target label --split-column split --keep {keep} --out run --tracking-uri sqlite:///mlflow.db"
        with tempfile.TemporaryDirectory() as home:
            start = time.perf_counter()
            command = [sys.executable, "-m", "amber_lib", "run", str(folder / f"{name}.parquet"), *words.split()]
            process = subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9
            summary = json.loads(Path(home, "run", "summary.json").read_bytes())
        figures = {key: summary[key] for key in ("test_score", "test_score_all_features", "seconds")}
        report(table=name, wall=round(time.perf_counter() - start, 1), peak_gb=round(peak, 2), **figures)


@main.command()
@folder
@click.option("--splits", default=5, show_default=True)
def auto(folder: Path, splits: int) -> None:
    """The automatic count: boosted trees on its columns and on all, and Friedman's first problem."""
    for name, (file, target, options) in MIXED_TABLES.items():
        x = pd.read_csv(folder / file, **options)
        y = pd.factorize(x.pop(target))[0]
        x = x.rename(columns=str)
        coded = x.astype(dict.fromkeys(x.select_dtypes("str"), "category"))
        rows = []
        for seed in range(splits):
            train, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=seed)
            kept = AmberSelector(random_state=seed).fit(x.iloc[train], y[train]).get_feature_names_out()
            rows.append([len(kept)])
            for part in (coded[kept], coded):
                trees = HistGradientBoostingClassifier(random_state=0).fit(part.iloc[train], y[train])
                rows[-1].append(roc_auc_score(y[test], trees.predict_proba(part.iloc[test])[:, 1]))
        count, auc, auc_all = np.round(np.mean(rows, 0), 4)
        report(
            table=name,
            columns=x.shape[1],
            kept=count,
            counts=[row[0] for row in rows],
            auc=auc,
            auc_all_columns=auc_all,
        )
    for seed in range(splits):
        selector = AmberSelector(random_state=seed).fit(*make_friedman1(2000, 100, noise=1, random_state=seed))
        report(table="friedman", seed=seed, kept=selector.get_support(indices=True))


@main.command()
def width() -> None:
    """The ingest step on 500 rows, as the columns double."""
    rng = np.random.default_rng(0)
    for columns in (2500, 5000, 10_000, 20_000):
        frame = pd.DataFrame(rng.normal(size=(500, columns)).round(4)).add_prefix("x").assign(y=np.arange(500) % 2)
        with tempfile.TemporaryDirectory() as home:
            frame.to_parquet(Path(home, "t.parquet"))
            frame.to_csv(Path(home, "t.csv"), index=False)
            times = {
                kind: seconds(ingest, Settings.parse({"data": f"{home}/t.{kind}", "target": "y"}), Path(home, kind))
                for kind in ("parquet", "csv")
            }
        report(columns=columns, **times)


for command in (methods.paper, methods.baselines, rankers.cnn, rankers.signals, rankers.gpu):
    main.add_command(command)
main()
