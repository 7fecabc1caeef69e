"""Selection with prices: against an exhaustive search, and against two rivals that weigh gain and cost."""

import itertools
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from amber_lib import AmberSelector
from benchmarks.measure import FOLDER, report
from benchmarks.mixed import Split, judge, typed

BUDGET_SHARES = (0.1, 0.2, 0.35)
ALLOWED_LOSS = 1.0  # in points: a rival's set is its cheapest within this of its best on held-out training rows


def prices(n_features: int, rng: np.random.Generator) -> np.ndarray:
    """From 1 to 100, uniform on a log scale."""
    return np.exp(rng.uniform(0, np.log(100), n_features)).round(1)


def planted(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Twelve noisy readings of five causes, which act on the target directly, as a square and as a product."""
    causes = rng.normal(size=(n_rows, 5))
    loadings = np.eye(5)[:, np.arange(12) % 5] + rng.normal(0, 0.3, (5, 12))
    x = causes @ loadings + rng.normal(size=(n_rows, 12)) * rng.uniform(0.1, 1.2, 12)
    y = causes @ rng.normal(size=5) + 0.5 * causes[:, 0] ** 2 + 0.7 * causes[:, 1] * causes[:, 2]
    return x, y + rng.normal(0, 0.5, n_rows)


def against_exhaustive_search(seed: int) -> list[float]:
    """For each budget, the points of R² by which our set trails the best. A quadratic regression judges each set."""
    rng = np.random.default_rng(seed)
    (x, y), costs = planted(rng, 12_000), prices(12, rng)

    def score(columns: list[int]) -> float:
        model = make_pipeline(PolynomialFeatures(), RidgeCV()).fit(x[:4000, columns], y[:4000])
        return 100 * float(model.score(x[4000:, columns], y[4000:]))

    gaps = []
    for budget in np.maximum(np.array(BUDGET_SHARES) * costs.sum(), costs.min()):
        masks = np.array(list(itertools.product([False, True], repeat=12)))
        left = budget - masks @ costs
        is_full = (left >= 0) & ((costs > left[:, None]) | masks).all(1)  # no further feature fits
        best = max(score(np.flatnonzero(mask).tolist()) for mask in masks[is_full])
        ours = AmberSelector(costs=dict(enumerate(costs)), budget=budget).fit(x[:4000], y[:4000])
        gaps.append(best - score(ours.get_support(indices=True).tolist()))
    return gaps


def gain_over_cost(split: Split, costs: pd.Series) -> list[list[str]]:
    """The sets that recursive elimination by LightGBM's gain over the price passes through, a tenth at a time."""
    sets = [list(split.x)]
    while len(sets[-1]) > 1:
        worth = _gains(split, sets[-1]) / costs[sets[-1]]
        sets.append(list(worth.nlargest(min(len(worth) - 1, round(0.9 * len(worth)))).index))
    return sets


def cost_efficient_boosting(split: Split, costs: pd.Series) -> list[list[str]]:
    """The sets that LightGBM uses with `cegb_penalty_feature_coupled`, under a range of trade-offs."""
    columns = list(split.x)
    owners = [columns[int(name.partition("_")[0])] for name in typed(split.x)]
    penalties = (costs[owners] / costs.mean()).tolist()
    usual_gain = _gains(split, columns).sum() / 100
    sets = []
    for tradeoff in usual_gain * np.geomspace(0.001, 3, 16):
        gains = _gains(split, columns, cegb_tradeoff=tradeoff, cegb_penalty_feature_coupled=penalties)
        sets.append(list(gains.index[gains > 0]))
    return [columns for columns in sets if columns]


def _gains(split: Split, columns: list[str], **settings: object) -> pd.Series:
    frame = typed(split.x[columns])
    model = split.trees(importance_type="gain", **settings).fit(frame, split.y)
    owners = [int(name.partition("_")[0]) for name in frame]
    return pd.Series(np.bincount(owners, model.feature_importances_), columns)


def _chosen(split: Split, sets: list[list[str]], costs: pd.Series) -> list[str]:
    n_train = len(split.x) * 3 // 4
    inner = Split(split.x[:n_train], split.x[n_train:], split.y[:n_train], split.y[n_train:])
    scores = np.array([judge(inner, columns) for columns in sets])
    good = [columns for columns, score in zip(sets, scores, strict=True) if score >= scores.max() - ALLOWED_LOSS]
    return min(good, key=lambda columns: costs[columns].sum())


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--planted", "n_planted", default=10, show_default=True)
@click.option("--seed", default=0, show_default=True)
def costs(folder: Path, n_planted: int, seed: int) -> None:
    """Planted tables within a budget; then each Parquet file of the folder, with two thirds of each rival's money."""
    warnings.simplefilter("ignore")
    if gaps := [against_exhaustive_search(100 * seed + table) for table in range(n_planted)]:
        report(table="planted", mean_gap=np.mean(gaps).round(2), worst_gap=np.max(gaps).round(2))
    rows = []
    for number, path in enumerate(sorted(folder.glob("*.parquet"))):
        split = Split.of(path, seed)
        price = pd.Series(prices(split.x.shape[1], np.random.default_rng([seed, number])), split.x.columns)

        def ours(budget: float | None, split: Split = split, price: pd.Series = price) -> list[str]:
            selector = AmberSelector(task=split.task, costs=price.to_dict(), budget=budget)
            return list(selector.fit(split.x, split.y).get_feature_names_out())

        automatic = ours(None)
        for rival in (gain_over_cost, cost_efficient_boosting):
            theirs = _chosen(split, rival(split, price), price)
            spent, score = price[theirs].sum(), judge(split, theirs)
            figures = {"auto_cost": price[automatic].sum() / spent, "auto_lead": judge(split, automatic) - score}
            for name, share in (("lead_at_two_thirds", 2 / 3), ("lead_at_equal_cost", 1)):
                figures[name] = judge(split, ours(max(share * spent, price.min()))) - score
            rows.append({"rival": rival.__name__, **figures})
            report(table=path.stem, rival=rival.__name__, **pd.Series(figures).round(2))
    for rival, own in pd.DataFrame(rows).groupby("rival") if rows else []:
        report(table="all", rival=rival, **own.drop(columns="rival").mean().round(2))
