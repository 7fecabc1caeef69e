"""Each benchmark prints its figures as JSON lines."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from amber_lib import AmberSelector
from amber_lib.settings import Settings
from amber_lib.steps.ingest import ingest
from benchmarks import field, judges, methods, rankers, scale
from benchmarks.measure import FOLDER, command, process, report, seconds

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
def runs(folder: Path) -> None:
    """Whole commands, each with a new MLflow store, beside the imports and the selector."""
    report(imports=process("-c", "import tensorflow, mlflow")["wall"])
    mnist = judges.load(folder / "mnist.parquet")
    AmberSelector(3).fit(*load_breast_cancer(return_X_y=True))
    report(table="mnist", fit=seconds(AmberSelector(78).fit, mnist.x, mnist.y))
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


for benchmark in (
    field.field,
    methods.paper,
    methods.baselines,
    rankers.cnn,
    rankers.signals,
    rankers.gpu,
    scale.scale,
):
    main.add_command(benchmark)
if __name__ == "__main__":
    main()
