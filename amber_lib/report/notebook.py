"""How a result of the Python API shows itself in a notebook: a fragment of HTML with its curve."""

from typing import Any

import pandas as pd

from amber_lib.artifacts.comparison import Comparison
from amber_lib.artifacts.report import HeldOutScores
from amber_lib.report import plots
from amber_lib.report.rendering import TEMPLATES


def run_card(
    headline: str,
    summary: dict[str, Any],
    scores: HeldOutScores | None,
    ranking: pd.DataFrame,
    curve: pd.DataFrame,
    metric: str,
    folder: str,
) -> str:
    """The kept features, any test scores and notes, and the curve, which is indexed by the count."""
    count = summary["n_features"]
    return TEMPLATES.get_template("run_card.html").render(
        headline=headline,
        summary=summary,
        scores=scores,
        count=count,
        total=len(ranking),
        curve=plots.curve(curve, metric, count, scores.intervals if scores else {}).svg(),
        folder=folder,
    )


def comparison_card(summary: Comparison, scores: pd.DataFrame, folder: str) -> str:
    """Each method's score and features, and their curves."""
    curve = plots.methods(scores, summary).svg()
    return TEMPLATES.get_template("comparison_card.html").render(summary=summary, curve=curve, folder=folder)
