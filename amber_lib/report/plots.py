"""The report's pictures, as inline SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from sklearn.utils.extmath import randomized_svd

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
MOST_POINTS, MOST_COLOURS = 600, 10


class Drawing:
    """A `figure` to draw on. Its `svg` is set when the drawing ends."""

    def __init__(self, height: float) -> None:
        self.figure, self.svg = Figure((10, height), layout="constrained"), Markup()


@contextmanager
def _drawing(height: float) -> Iterator[Drawing]:
    # The browser draws the text, so glyphs that Matplotlib's font lacks do no harm.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield (drawing := Drawing(height))
        drawing.figure.savefig(text := io.StringIO(), format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    drawing.svg = Markup(text.getvalue()[text.getvalue().index("<svg") :])


def new_axes() -> Any:
    """Axes on a new pyplot figure, which a notebook shows."""
    from matplotlib import pyplot  # chooses a backend, which the report has no need of

    return pyplot.subplots(figsize=(7, 4), layout="constrained")[1]


def curve(table: pd.DataFrame, metrics: Sequence[str], chosen: int, intervals: dict[str, list[float]]) -> Markup:
    """`draw_curve` for each of the metrics, side by side."""
    with _drawing(3.8) as drawing:
        for axes, name in zip(drawing.figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
            draw_curve(axes, table, name, chosen, intervals)
        drawing.figure.axes[0].legend(loc="lower right")
    return drawing.svg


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


def cost_curve(table: pd.DataFrame, metric: str, chosen: int, budget: float | None) -> Markup:
    """A score against the `cost` of the best 1, 2, ... features. `table` is indexed by the count."""
    with _drawing(3.8) as drawing:
        axes = drawing.figure.subplots()
        shown = table.loc[np.union1d(np.geomspace(1, len(table), MOST_POINTS).round().astype(int), chosen)]
        line: dict[str, Any] = {"color": AMBER, "drawstyle": "steps-post", "gid": "curve-cost"}
        axes.plot(shown["cost"], shown[f"val_{metric}"], label="validation rows", **line)
        axes.plot(table["cost"], table[f"test_{metric}"], "o", color=INK, markersize=5, label="final model, test rows")
        axes.axvline(table["cost"][chosen], color=GREY, linestyle=":", linewidth=1.2, label="kept")
        if budget is not None:
            axes.axvline(budget, color=GREY, linewidth=1.2, label="budget")
        axes.set(xlabel="total cost", ylabel=LABELS[metric])
        axes.legend(loc="lower right")
    return drawing.svg


def methods(comparison: pd.DataFrame, order: Sequence[str], metric: str, chosen: int) -> Markup:
    """The paper's Figure 1, as `draw_methods` draws it."""
    with _drawing(5) as drawing:
        draw_methods(drawing.figure.subplots(), comparison, order, metric, chosen)
        drawing.figure.legend(loc="outside right upper")
    return drawing.svg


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


def residuals(actual: np.ndarray, predicted: np.ndarray, name: str) -> Markup:
    """A regression's errors against its predictions, and their histogram. Both arrays have shape (rows,)."""
    with _drawing(3.4) as drawing:
        left, right = drawing.figure.subplots(1, 2)
        left.scatter(predicted, actual - predicted, s=9, alpha=0.5, color=INK, linewidths=0, rasterized=True)
        left.axhline(0, color=AMBER)
        left.set(xlabel=f"predicted {_short(name)}", ylabel="actual minus predicted")
        right.hist(actual - predicted, bins=40, color=INK)
        right.set(xlabel="actual minus predicted", ylabel="rows")
    return drawing.svg


def components(views: dict[str, np.ndarray], y: np.ndarray, classes: Sequence[object]) -> Markup:
    """The paper's Figure 2: the rows on the first three principal components of each view."""
    common = (
        np.argsort(-np.bincount(y), kind="stable")[: min(MOST_COLOURS, len(np.unique(y)))] if classes else np.array([])
    )
    palette = {label: matplotlib.colormaps["tab10"](i) for i, label in enumerate(np.sort(common))}
    colours: Any = (
        {"c": [palette.get(label, (0.8, 0.8, 0.8, 1)) for label in y]} if classes else {"c": y, "cmap": "viridis"}
    )
    with _drawing(4.4) as drawing:
        for at, (title, x) in enumerate(views.items(), 1):
            axes: Any = drawing.figure.add_subplot(1, len(views), at, projection="3d")
            left, size, _ = randomized_svd(x - x.mean(0), min(3, *x.shape), random_state=0)
            points = np.pad(left * size, ((0, 0), (0, 3 - len(size))))
            drawn = axes.scatter(*points.T, s=9, alpha=0.7, linewidths=0, depthshade=False, rasterized=True, **colours)
            axes.set(title=title, xticklabels=[], yticklabels=[], zticklabels=[])
            for axis, name in zip((axes.xaxis, axes.yaxis, axes.zaxis), ("PC 1", "PC 2", "PC 3"), strict=True):
                axis.set_label_text(name)
                axis.labelpad = -12
        if classes:
            dots = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in palette.values()]
            drawing.figure.legend(dots, [f" {_short(classes[label])}" for label in palette], loc="outside right center")
        else:
            drawing.figure.colorbar(drawn, ax=drawing.figure.axes, shrink=0.6, label="target")
    return drawing.svg


def image(mean: np.ndarray, rank: np.ndarray, count: int) -> Markup:
    """The kept pixels on the `mean` image, and every pixel's `rank`. Both arrays have shape (height, width)."""
    with _drawing(4.4) as drawing:
        left, right = drawing.figure.subplots(1, 2)
        left.imshow(mean, cmap="Greys", alpha=0.6, interpolation="nearest")
        kept = np.ma.masked_where(rank > count, rank)
        left.imshow(kept, cmap=ListedColormap([AMBER]), alpha=0.9, interpolation="nearest", gid="kept-pixels")
        left.set(title=f"The {count:,} kept, on the mean image")
        drawn = right.imshow(rank, cmap="magma_r", norm=PowerNorm(0.5), interpolation="nearest")
        right.set(title="Every rank")
        drawing.figure.colorbar(drawn, ax=right, label="rank").ax.invert_yaxis()
        for axes in (left, right):
            axes.grid(False)
            axes.locator_params(integer=True)
    return drawing.svg


def signal(examples: dict[str, np.ndarray], kept: np.ndarray) -> Markup:
    """Example signals, with dots on the kept samples. Each example, and `kept`, has shape (channels, time)."""
    with _drawing(1.2 + 1.1 * len(examples)) as drawing:
        rows = drawing.figure.subplots(len(examples), sharex=True, squeeze=False)[:, 0]
        for axes, (name, example) in zip(rows, examples.items(), strict=True):
            if not kept.any(0).all():
                axes.vlines(np.flatnonzero(kept.any(0)), 0, 1, AMBER, alpha=0.35, transform=axes.get_xaxis_transform())
            for channel, (values, here) in enumerate(zip(example, kept, strict=True)):
                colour = [INK, *OTHERS[1:]][channel % len(OTHERS)]
                axes.plot(values, color=colour, linewidth=1, alpha=0.7, label=f"channel {channel}")
                axes.plot(np.flatnonzero(here), values[here], "o", color=colour, markersize=4, gid=f"kept-{channel}")
            axes.grid(False)
            axes.set(ylabel=_short(name))
        rows[-1].set(xlabel="sample")
        rows[-1].locator_params("x", integer=True)
        if 1 < len(kept) <= len(OTHERS):
            drawing.figure.legend(*rows[0].get_legend_handles_labels(), loc="outside upper right", ncols=len(kept))
    return drawing.svg


def _short(label: object) -> str:
    text = "".join(character if character.isprintable() else " " for character in str(label))
    return text if len(text) <= 28 else f"{text[:27]}…"
