"""The defaults on tables that the engine was not tuned on."""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_digits, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import PolynomialFeatures, scale

from amber_lib import AmberSelector
from benchmarks import judges, rivals
from benchmarks.measure import FOLDER, report

MIXED_TABLES = {
    "bank": ("bank-additional.csv", "y", {"sep": ";"}),
    "telco": ("telco-churn.csv", "Churn", {"na_values": " ", "index_col": "customerID"}),
    "adult": ("adult.data", 14, {"header": None, "skipinitialspace": True}),
}


@click.command()
@click.argument("folder", type=FOLDER)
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


def _other_tables(folder: Path) -> Iterator[tuple[str, int, pd.DataFrame, np.ndarray]]:
    """Each table's name, the count to keep, its columns and its target."""
    yield "digits", 10, *load_digits(return_X_y=True, as_frame=True)
    heart = pd.read_csv(folder / "arrhythmia.data", header=None, na_values="?").rename(columns=str)
    yield "arrhythmia", 15, heart.iloc[:, :-1], heart.iloc[:, -1].clip(upper=2)  # normal or not
    mice = pd.read_csv(folder / "mice.csv")
    yield "mice", 8, mice.select_dtypes("number"), pd.factorize(mice["class"])[0]
    x, y = load_diabetes(return_X_y=True)
    yield "diabetes", 6, pd.DataFrame(PolynomialFeatures(include_bias=False).fit_transform(x)), scale(y)
    file, _, options = MIXED_TABLES["telco"]
    telco = pd.read_csv(folder / file, **options)
    yield "telco charges", 4, telco.drop(columns="MonthlyCharges"), scale(telco["MonthlyCharges"])
    file, _, options = MIXED_TABLES["adult"]
    adult = pd.read_csv(folder / file, nrows=8000, **options)
    yield "adult age", 4, adult.drop(columns=0), scale(adult[0])


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--splits", default=5, show_default=True)
def others(folder: Path, splits: int) -> None:
    """A fixed count on other tables, regression and mixed types among them, beside two recursive eliminations."""
    for name, keep, frame, target in _other_tables(folder):
        coded = frame.apply(lambda column: column.astype("category").cat.codes if column.dtype == "str" else column)
        x, y = coded.fillna(coded.median()).to_numpy(float), np.asarray(target)
        scores: dict[str, list[list[float]]] = {}
        for seed in range(splits):
            train, test = train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)
            table = judges.Table(list(frame.columns), x[train], y[train], x[test], y[test])
            ours = AmberSelector(keep, random_state=seed).fit(frame.iloc[train], table.y).get_support(indices=True)
            theirs = {rival.__name__: rival(table.x, table.y, keep) for rival in (rivals.logit_rfe, rivals.trees_rfe)}
            for selector, columns in ({"amber": ours} | theirs).items():
                scores.setdefault(selector, []).append(judges.svc_and_trees(table, columns))
        means = {selector: np.mean(each, 0).round(1) for selector, each in scores.items()}
        report(table=name, columns=x.shape[1], keep=keep, **means)
