"""Pages from made-up records, which need no training, and ways to read a page."""

from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from amber_lib.artifacts.ranking import Choice, score_curve
from amber_lib.artifacts.report import HeldOutScores
from amber_lib.metrics import scoring
from amber_lib.metrics.differences import Difference
from amber_lib.report.page import ScoredRanking, run_page
from amber_lib.settings import Settings
from tests.support import ingested

desktop_only = pytest.mark.parametrize("page", [1400], indirect=True)


def made_up_page(
    frame, count=2, *, more=(), prices=0.0, loss=0.0, swaps=None, effects=(), page_settings=None, **settings
):
    """The page, and the records behind it. The features rank in the table's order, followed by `more` names.

    The validation score of k features is 0.9 - 0.3 / k. The model's output is the first input, with noise.
    """
    dataset, test = ingested(frame, **settings)
    metadata, task = dataset.metadata, dataset.metadata.target.task
    names = [*dict.fromkeys([*metadata.always_keep, *metadata.encoding.features]), *more]
    rank = np.arange(1, len(names) + 1)
    ranking = pd.DataFrame({"feature": names, "rank": rank, "cost": prices, "standard_error": 0.01}).assign(
        reason=np.where(rank <= count, "selected", "redundant"),
        redundant_with=[[] if place <= count else names[:1] for place in rank],
        **{f"val_{name}": 0.9 - 0.3 / rank for name in {task.metric, "roc_auc"}},
    )
    signal = test.x(np.array([0])) + 0.5 * np.random.default_rng(0).normal(size=(len(test), 1))
    outputs = (2 * signal - 1) * np.arange(task.n_outputs) if metadata.target.classes else signal
    measured = scoring.all_scores(task, outputs, test)
    scores = HeldOutScores(
        metric=task.metric,
        selected=measured,
        all_features=measured,
        constant=measured,
        intervals={task.metric: [0.5, 0.95]},
        at_chance=False,
    )
    scored = ScoredRanking(metadata, ranking, count, test, outputs, {count: Difference(-loss, 0.02)})
    curve = score_curve(ranking, {count: measured, len(names): measured})
    choice = Choice(selected=names[:count], cross_validated=False, notes=[], confirmed=swaps and names[:1])
    parsed = Settings.parse({"data": "t.parquet", "target": "y"} | settings | (page_settings or {}))
    return run_page(scored, parsed, curve, scores, choice, swaps, effects), scored, scores


def show(page, html):
    Path("page.html").write_text(html, "utf-8")
    page.goto(Path("page.html").resolve().as_uri())


def show_folder(page, folder):
    page.goto(Path(folder, "report", "report.html").resolve().as_uri())


def show_in_frame(page, html, sandbox):
    """As Kubeflow's viewer does, whose sandbox is "allow-scripts". Returns the frame."""
    show(page, f'<iframe sandbox="{sandbox}" style="width: 100%; height: 800px" srcdoc="{escape(html)}"></iframe>')
    return page.frame_locator("iframe")


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def chart(page, name, expression):
    """The value of a JavaScript expression about the `chart` on the canvas with this id."""
    return page.evaluate(f"(chart => {expression})(Chart.getChart('{name}'))")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
