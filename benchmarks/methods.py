"""All the methods: the paper's tables, and what the baselines cost."""

import resource
from pathlib import Path

import click
import numpy as np
from sklearn.datasets import load_digits

from amber_lib import AmberSelector
from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Classification
from amber_lib.selection.baselines import baseline
from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.settings.names import BASELINES, METHOD_SETS
from benchmarks import judges, rivals
from benchmarks.measure import FOLDER, report, seconds

VARIANTS = ("amber-paper", "amber-relevance", "amber-retrain")
ROWS = (*METHOD_SETS["paper"], *VARIANTS)
KEEP = {"mnist": 78, "reuters": 100, "cancer": 3}
SCORE_ROWS = 1000  # on the large tables
RETRAIN_STEP = 20  # there, training the ranker anew for every feature would take hours


@click.command()
@click.argument("folder", required=False, type=FOLDER)
@click.option(
    "--table", "names", multiple=True, default=list(KEEP), type=click.Choice(list(KEEP)), help="[default: all]"
)
@click.option("--method", "methods", multiple=True, default=ROWS, type=click.Choice(ROWS), help="[default: all]")
def paper(folder: Path | None, names: tuple[str, ...], methods: tuple[str, ...]) -> None:
    """The paper's Tables I and II. Without FOLDER, Keras downloads MNIST and Reuters."""
    AmberSelector(3).fit(judges.cancer(0).x, judges.cancer(0).y)  # loads and compiles
    for name in names:
        large = (
            None if name == "cancer" else judges.load(folder / f"{name}.parquet") if folder else judges.published(name)
        )
        judged: dict[tuple[int, ...], float] = {}
        for method in methods:
            short = large is not None and method in VARIANTS
            scores, times = [], []
            for seed in range(20 if large is None else 1 if short else 3):
                table = large or judges.cancer(seed)
                shortcuts = {"score_rows": SCORE_ROWS, "step": RETRAIN_STEP if method == "amber-retrain" else 1}
                selector = AmberSelector(KEEP[name], method=method, random_state=seed, **shortcuts if short else {})
                times.append(seconds(selector.fit, table.x, table.y))
                columns = selector.get_support(indices=True).tolist()
                if (key := (seed, *columns)) not in judged:
                    judged[key] = judges.paper_accuracy(name, table, columns, seed)
                scores.append(judged[key])
            accuracy, spread = np.round([np.mean(scores), np.std(scores)], 2)
            report(
                table=name,
                method=method,
                runs=len(scores),
                accuracy=accuracy,
                sd=spread,
                seconds=np.median(times).round(1),
            )


@click.command()
@click.argument("folder", type=FOLDER)
def baselines(folder: Path) -> None:
    """Each baseline on MNIST beside logistic RFE, and two beside scikit-feature's on the 8x8 digits."""
    from skfeature.function.information_theoretical_based.CMIM import cmim
    from skfeature.function.sparse_learning_based.RFS import rfs

    x, y = load_digits(return_X_y=True)
    scaled = ((x - x.mean(0)) / (x.std(0) + 1e-9)).astype(np.float32)
    data = BaselineInput(Classification(10), Rows.from_arrays(scaled, y), np.arange(64), 6, np.random.default_rng(0))
    theirs = {"cmim": lambda: cmim(x // 4, y, n_selected_features=64), "rfs": lambda: rfs(scaled, y, gamma=1)}
    for name, rival in theirs.items():
        report(table="digits", method=name, ours=seconds(baseline(name), data), scikit_feature=seconds(rival))

    mnist = judges.load(folder / "mnist.parquet")
    for name in BASELINES:
        taken = seconds(AmberSelector(78, method=name).fit, mnist.x, mnist.y)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        report(table="mnist", method=name, seconds=taken, peak_gb_so_far=round(peak, 2))
    report(table="mnist", method="logit_rfe", seconds=seconds(rivals.logit_rfe, mnist.x, mnist.y, 50))
