"""Still pictures of the curves, for notebooks and MLflow."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from amber_lib.artifacts.comparison import Comparison
from amber_lib.metrics.task import LABELS

AMBER, INK, GREY = "#d97706", "#1e3a5f", "#6b7280"
OTHERS = ["#2563eb", "#059669", "#dc2626", "#7c3aed", "#0891b2", "#78350f", "#db2777", "#4b5563"]
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "amber",
    "text.parse_math": False,  # a label such as $x$ stays text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
}
MOST_POINTS = 600


class Drawing:
    """A `figure` to draw on, and its forms as a file."""

    def __init__(self, height: float) -> None:
        self.figure = Figure((10, height), layout="constrained")

    def svg(self) -> Markup:
        """An element to put in a page."""
        text = self._saved("svg", {"Date": None, "Creator": None}).decode()
        return Markup(text[text.index("<svg") :])

    def png(self) -> bytes:
        """A PNG file's content."""
        return self._saved("png", {})

    def _saved(self, kind: str, metadata: dict[str, None]) -> bytes:
        with matplotlib.rc_context(STYLE):
            self.figure.savefig(content := io.BytesIO(), format=kind, dpi=100, metadata=metadata)
        return content.getvalue()


def new_axes() -> Any:
    """Axes on a new pyplot figure, which a notebook shows."""
    from matplotlib import pyplot  # chooses a backend, which the report has no need of

    return pyplot.subplots(figsize=(7, 4), layout="constrained")[1]


def curve(table: pd.DataFrame, metric: str, chosen: int, intervals: dict[str, list[float]]) -> Drawing:
    """A figure of `draw_curve`."""
    with matplotlib.rc_context(STYLE):
        axes = (drawing := Drawing(3.8)).figure.subplots()
        draw_curve(axes, table, metric, chosen, intervals)
        axes.legend(loc="lower right")
    return drawing


def draw_curve(axes: Any, table: pd.DataFrame, metric: str, chosen: int, intervals: dict[str, list[float]]) -> None:
    """Draw a score against the feature count: a line for the validation rows, and dots for any test scores.

    `table` is indexed by the count. Its `standard_error` is that of the accuracy or R², which get a 95% band.
    """
    shown = table.loc[np.unique(np.geomspace(1, len(table), MOST_POINTS).round().astype(int))]
    score = shown[f"val_{metric}"]
    axes.plot(score, color=AMBER, label="validation rows", gid=f"curve-val-{metric}")
    if metric in ("accuracy", "r2"):
        error = 1.96 * shown["standard_error"]
        axes.fill_between(shown.index, score - error, (score + error).clip(upper=1), color=AMBER, alpha=0.18, lw=0)
    if f"test_{metric}" in table:
        tested = table[f"test_{metric}"].dropna()
        axes.plot(tested, "o", color=INK, markersize=5, label="final model, test rows", gid=f"curve-test-{metric}")
    if metric in intervals:
        axes.plot([chosen, chosen], intervals[metric], "_-", color=INK, linewidth=1.2)
    _count_axis(axes, len(table), chosen, LABELS[metric])


def methods(scores: pd.DataFrame, summary: Comparison) -> Drawing:
    """The paper's Figure 1, as `draw_methods` draws it."""
    with matplotlib.rc_context(STYLE):
        axes = (drawing := Drawing(5)).figure.subplots()
        draw_methods(axes, scores, list(summary.test_score), summary.metric, summary.n_features)
        drawing.figure.legend(loc="outside right upper")
    return drawing


def draw_methods(axes: Any, comparison: pd.DataFrame, order: Sequence[str], metric: str, chosen: int) -> None:
    """Draw each method's test score against the feature count, in a band from its worst seed to its best."""
    others = sorted(name for name in order if name != "amber")
    for name in order:
        style: dict[str, Any] = {"color": AMBER, "linewidth": 3, "zorder": 5}
        if name in others:
            is_repeated, colour = divmod(others.index(name), len(OTHERS))
            style = {"color": OTHERS[colour], "linewidth": 1.3, "linestyle": "--" if is_repeated else "-"}
        by_count = comparison[comparison["method"] == name].groupby("n_features")["test_score"]
        mean, opacity = by_count.mean(), 0.5 / (len(order) + 2)
        axes.plot(mean, marker="o", markersize=4, label=name, gid=f"curve-{name}", **style)
        axes.fill_between(mean.index, by_count.min(), by_count.max(), color=style["color"], alpha=opacity, lw=0)
    _count_axis(axes, int(comparison["n_features"].max()), chosen, f"test {LABELS[metric]}")


def _count_axis(axes: Any, total: int, chosen: int, label: str) -> None:
    if total > 20:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if total <= 2000 else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{count:,.0f}"))
    axes.axvline(chosen, color=GREY, linestyle=":", linewidth=1.2)
    axes.annotate(
        f"{chosen:,} kept", (chosen, 1.01), xycoords=axes.get_xaxis_transform(), ha="center", va="bottom", color=GREY
    )
    axes.set(xlabel="number of features", ylabel=label)
