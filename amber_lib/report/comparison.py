"""What the report says about a comparison."""

from collections import defaultdict

import pandas as pd

from amber_lib.artifacts.comparison import Comparison
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.rows import Rows
from amber_lib.metrics.contest import Contest
from amber_lib.report.pictures import picture
from amber_lib.report.rendering import TEMPLATES
from amber_lib.report.search import search_index
from amber_lib.settings import Settings


def comparison_page(
    metadata: DatasetMetadata,
    settings: Settings,
    test: Rows,
    summary: Comparison,
    contest: Contest,
    scores: pd.DataFrame,
    orders: dict[str, list[str]],
) -> str:
    """The HTML page. `scores` has a test score for each method, seed and count, and `orders` each method's ranking."""
    methods, kept_by = list(summary.test_score), defaultdict(list)
    for method, selected in summary.selected.items():
        for name in selected:
            kept_by[name].append(method)
    shared = dict(sorted(kept_by.items(), key=lambda item: -len(item[1])))
    dropped = [name for name in metadata.encoding.features if name not in shared]
    fates = [f"kept by {', '.join(by)}" for by in shared.values()] + ["dropped by every method"] * len(dropped)
    spread = scores.groupby(["method", "n_features"])["test_score"].agg(["mean", "min", "max"]).round(4)
    return TEMPLATES.get_template("comparison.html").render(
        metadata=metadata,
        settings=settings,
        summary=summary,
        contest=contest,
        means=spread["mean"].unstack().loc[methods],
        curves=[[method, spread.loc[method].reset_index().to_numpy().tolist()] for method in methods],
        shared=shared,
        overlap=[[len({*summary.selected[one]} & {*summary.selected[other]}) for other in methods] for one in methods],
        pictures={method: picture(metadata, test, orders[method], n_examples=1) for method in methods},
        index=search_index(metadata, [*shared, *dropped], fates),
    )
