"""What a user gets with no option, on tables of mixed columns: the count, the columns and the model."""

import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import RFECV
from sklearn.model_selection import train_test_split

import amber_lib
from benchmarks.measure import FOLDER, report

JUDGE = {"learning_rate": 0.06, "num_leaves": 20, "colsample_bytree": 0.8, "min_child_samples": 10}
QUIET = {"n_jobs": 1, "verbose": -1}


@dataclass(frozen=True)
class Split:
    """A table whose `label` is text for classes, and a float for regression."""

    x: pd.DataFrame
    x_test: pd.DataFrame
    y: pd.Series
    y_test: pd.Series

    @classmethod
    def of(cls, path: Path, seed: int) -> Split:
        x = pd.read_parquet(path)
        y = x.pop("label")
        return cls(*train_test_split(x, y, test_size=0.3, random_state=seed, stratify=None if y.dtype == float else y))

    @property
    def task(self) -> str:
        return "regression" if self.y.dtype == float else "classification"

    @property
    def metric(self) -> str:
        return "r2" if self.task == "regression" else "roc_auc" if self.y.nunique() == 2 else "accuracy"

    def trees(self, **settings: Any) -> Any:
        return (lightgbm.LGBMRegressor if self.task == "regression" else lightgbm.LGBMClassifier)(**settings, **QUIET)


def typed(x: pd.DataFrame) -> pd.DataFrame:
    """As a careful user prepares columns: a date as its time, weekday and day of the year; text as categories."""
    made = {}
    for j, (_, column) in enumerate(x.items()):
        if column.dtype.kind in "biuf":
            made[f"{j}"] = column.astype(float)
        elif column.dropna().str.fullmatch(r"\d{4}-\d\d-\d\d").all():
            day = pd.to_datetime(column)
            made |= {f"{j}": (day - day.min()).dt.days, f"{j}_w": day.dt.weekday, f"{j}_y": day.dt.day_of_year}
        else:
            made[f"{j}"] = column.astype("category")
    return pd.DataFrame(made)


def judge(split: Split, columns: list[str]) -> float:
    """LightGBM's test score in percent, with as many trees as a fifth of the training rows calls for."""
    both = typed(pd.concat([split.x, split.x_test])[[name for name in split.x if name in columns]])
    x, x_test = both[: len(split.x)], both[len(split.x) :]
    strata = None if split.task == "regression" else split.y
    a, b, y_a, y_b = train_test_split(x, split.y, test_size=0.2, random_state=0, stratify=strata)
    stop = lightgbm.early_stopping(30, verbose=False)
    trial = split.trees(n_estimators=600, **JUDGE).fit(a, y_a, eval_set=[(b, y_b)], callbacks=[stop])
    model = split.trees(n_estimators=max(30, trial.best_iteration_), **JUDGE).fit(x, split.y)
    return 100 * float(metrics.get_scorer(split.metric)(model, x_test, split.y_test))


def run(table: pd.DataFrame, **settings: Any) -> amber_lib.RunResult:
    """A whole run, in a folder and an MLflow store that are then deleted."""
    with tempfile.TemporaryDirectory() as home:
        tracking = {"tracking_uri": f"sqlite:///{home}/mlflow.db", "artifact_location": f"{home}/mlruns"}
        return amber_lib.run(table, out=f"{home}/run", **tracking, **settings)


def amber(split: Split, seed: int) -> tuple[list[str], float, float]:
    """A run's columns, its model's test score, and the seconds of the selector alone."""
    start = time.perf_counter()
    amber_lib.AmberSelector(task=split.task, random_state=seed).fit(split.x, split.y)
    seconds = time.perf_counter() - start
    table = pd.concat(
        [split.x.assign(label=split.y, side="train"), split.x_test.assign(label=split.y_test, side="test")]
    )
    result = run(table, target="label", split_column="side", task=split.task, seed=seed)
    return result.selected, 100 * result.summary["test_scores"][split.metric], seconds


def rfecv(split: Split, seed: int) -> tuple[list[str], float, float]:
    """scikit-learn's, on LightGBM's gain, with categories as codes and a tenth of the columns a step."""
    start = time.perf_counter()
    codes = typed(split.x).apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    kept = RFECV(split.trees(importance_type="gain"), step=0.1, scoring=split.metric).fit(codes, split.y).support_
    seconds = time.perf_counter() - start
    columns = list({split.x.columns[int(name.partition("_")[0])] for name in codes.columns[kept]})
    return columns, judge(split, columns), seconds


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--splits", default=3, show_default=True)
def mixed(folder: Path, splits: int) -> None:
    """The default count and model beside RFECV, on every Parquet file of the folder; then the Cancer example."""
    warnings.simplefilter("ignore")
    amber_lib.AmberSelector().fit(*load_breast_cancer(return_X_y=True))  # a warm-up
    rows = []
    for path in sorted(folder.glob("*.parquet")):
        for seed in range(splits):
            split = Split.of(path, seed)
            on_all = judge(split, list(split.x))
            for selector in (amber, rfecv):
                columns, own_score, seconds = selector(split, seed)
                figures = {"kept": len(columns), "share": len(columns) / split.x.shape[1], "seconds": seconds}
                figures |= {"lost": on_all - judge(split, columns), "lead": own_score - on_all}
                rows.append({"selector": selector.__name__, "table": path.stem, **figures})
    for name, own in pd.DataFrame(rows).groupby("selector"):
        by_table = own.drop(columns="selector").groupby("table")
        means = by_table.mean().assign(swing=by_table.kept.max() / by_table.kept.min())
        for table, figures in means.round(2).iterrows():
            report(selector=name, table=table, **figures)
        worst = {"worst_lost": means.lost.max(), "worst_lead": means.lead.min(), "swinging": (means.swing > 2).sum()}
        report(selector=name, table="all", **means.mean().round(3), **pd.Series(worst).round(2))

    cancer = load_breast_cancer(as_frame=True).frame
    summaries = pd.DataFrame([run(cancer, target="target", seed=seed).summary for seed in range(20)])
    accuracy = np.mean([scores["accuracy"] for scores in summaries.test_scores])
    report(table="cancer", kept=summaries.n_features.mean(), accuracy=accuracy.round(4))
