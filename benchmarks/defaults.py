"""The defaults on tables that the engine was not tuned on."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from amber_lib import AmberSelector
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
