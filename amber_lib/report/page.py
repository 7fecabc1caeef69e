"""What the report says about a run or a comparison."""

from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from amber_lib.artifacts.comparison import Comparison
from amber_lib.artifacts.ranking import Choice
from amber_lib.artifacts.report import HeldOutScores
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.rows import Rows
from amber_lib.metrics.task import LABELS, format_number
from amber_lib.report import plots
from amber_lib.settings import Settings

PLOT_ROWS, PLOT_CELLS = 2000, 8_000_000
MOST_CLASSES = 16
MOST_CHANNELS, SIGNAL_EXAMPLES = 6, 4
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("amber_lib.report", "templates"), autoescape=True, undefined=jinja2.StrictUndefined
)
TEMPLATES.filters |= {"number": format_number, "count": "{:,}".format}
TEMPLATES.globals["labels"] = LABELS


@dataclass(frozen=True)
class ScoredRanking:
    """One ranking at one count, with its final model's outputs on the test rows."""

    metadata: DatasetMetadata
    ranking: pd.DataFrame
    count: int
    test: Rows
    outputs: np.ndarray


def run_page(
    scored: ScoredRanking, settings: Settings, curve: pd.DataFrame, scores: HeldOutScores, selection: Choice
) -> str:
    """The HTML page of a run. `curve` is indexed by the feature count."""
    metrics = [scored.metadata.target.task.metric]
    for name in ("roc_auc", "balanced_accuracy"):  # the first of these that was measured gets a second plot
        if f"val_{name}" in curve and f"test_{name}" in curve:
            metrics.append(name)
            break
    table = curve.join(scored.ranking.set_index("rank")["standard_error"])
    return TEMPLATES.get_template("run.html").render(
        **_details(scored, settings),
        scores=scores,
        selection=selection,
        curve=plots.curve(table, metrics, scored.count, scores.intervals),
        cost_curve=plots.cost_curve(curve, metrics[-1], scored.count, settings.budget) if "cost" in curve else None,
    )


def comparison_page(scored: ScoredRanking, settings: Settings, comparison: pd.DataFrame, summary: Comparison) -> str:
    """The HTML page of a comparison. `comparison` has a test score for each method, seed and count."""
    order = list(summary.test_score)
    return TEMPLATES.get_template("comparison.html").render(
        **_details(scored, settings),
        summary=summary,
        means=comparison.pivot_table("test_score", "method", "n_features").loc[order],
        curve=plots.methods(comparison, order, summary.metric, scored.count),
    )


def _details(scored: ScoredRanking, settings: Settings) -> dict[str, Any]:
    """The template's values for the part that both pages share: the features, and the test rows' plots."""
    metadata, ranking, test = scored.metadata, scored.ranking, scored.test
    target, feature_of_input = metadata.target, metadata.encoding.feature_of_input()
    most = max(200, min(PLOT_ROWS, PLOT_CELLS // len(feature_of_input)))
    some = np.sort(np.random.default_rng(0).permutation(len(test))[:most])
    x = test[some].x(np.arange(len(feature_of_input)))
    kept = np.isin(feature_of_input, metadata.encoding.feature_numbers(ranking["feature"][: scored.count]))
    views = {f"All {len(ranking):,} features": x, f"The {scored.count:,} kept": x[:, kept]}
    actual = test.y[some] if target.classes else target.decode(test.y[some, None])
    columns = ["rank", "feature", "relevance", "redundancy", "reason", "redundant_with", "chosen_share"]
    return {
        "settings": settings,
        "metadata": metadata,
        "count": scored.count,
        "total": len(ranking),
        "features": ranking.assign(redundant_with=ranking["redundant_with"].map(", ".join))[columns]
        .round(5)
        .to_numpy()
        .tolist(),
        "reasons": ranking["reason"][scored.count :].value_counts().to_dict(),
        "placed": _placed(scored, x, test.y[some]) if metadata.encoding.shape else None,
        "components": plots.components(views, actual, target.classes),
        "confusion": _confusion(test.y, scored.outputs.argmax(-1), target.classes) if target.classes else None,
        "residuals": None
        if target.classes
        else plots.residuals(actual, target.decode(scored.outputs[some]), target.name),
    }


def _placed(scored: ScoredRanking, x: np.ndarray, y: np.ndarray) -> Markup:
    """The kept features on an image or, where all axes but the longest make only a few channels, along a signal."""
    encoding, classes = scored.metadata.encoding, scored.metadata.target.classes
    shape = tuple(encoding.shape or ())
    rank = (encoding.feature_numbers(scored.ranking["feature"]).argsort() + 1)[encoding.feature_of_input()].reshape(
        shape
    )
    scale, offset = encoding.to_raw()
    raw = (x * scale + offset).reshape(-1, *shape)
    if rank.size // max(shape) > MOST_CHANNELS:
        if len(shape) == 3 and shape[0] < min(shape[1:]):  # channels first
            rank, raw = np.moveaxis(rank, 0, -1), np.moveaxis(raw, 1, -1)
        pixels = (*rank.shape[:2], -1)
        return plots.image(raw.mean(0).reshape(pixels).mean(-1), rank.reshape(pixels).min(-1), scored.count)

    def channels(tensor: np.ndarray) -> np.ndarray:
        return np.moveaxis(tensor, int(np.argmax(shape)), -1).reshape(-1, max(shape))

    rows = np.unique(y, return_index=True)[1]
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, SIGNAL_EXAMPLES).astype(int))]
    examples = {
        str(classes[y[row]]) if classes else f"example {i}": channels(raw[row]) for i, row in enumerate(rows, 1)
    }
    return plots.signal(examples, channels(rank) <= scored.count)


def _confusion(actual: np.ndarray, predicted: np.ndarray, classes: list[Any]) -> dict[str, Any]:
    """The `names` and `counts` of the confusion matrix, in which all but the commonest classes are pooled."""
    shown = np.sort(np.argsort(-np.bincount(actual, minlength=len(classes)), kind="stable")[:MOST_CLASSES])
    names = [classes[label] for label in shown]
    if len(classes) > len(shown):
        names.append(f"{len(classes) - len(shown)} others")
    place = np.full(len(classes), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (place[actual], place[predicted]), 1)
    return {"names": names, "counts": counts.tolist()}
