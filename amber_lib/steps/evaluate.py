"""Step 5: score the final models. No other step of a run opens the test rows."""

from typing import TYPE_CHECKING, Any

import numpy as np

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.manifest import FORMAT
from amber_lib.artifacts.models import ModelDirectory
from amber_lib.artifacts.ranking import RankingDirectory, score_curve
from amber_lib.artifacts.report import HeldOutScores, ReportDirectory
from amber_lib.steps.step import Step, StepContext

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker


def evaluate(context: StepContext, out: ReportDirectory) -> None:
    """Write the curve, with test scores at the counts that have a model, the headline scores, effects and page."""
    from amber_lib.metrics import scoring
    from amber_lib.metrics.differences import difference, row_scores
    from amber_lib.report.page import ScoredRanking, run_page
    from amber_lib.selection.evidence.effects import find_effects

    dataset, ranking, models = context.dataset, context.input(RankingDirectory), context.input(ModelDirectory)
    encoding, task = dataset.metadata.encoding, dataset.metadata.target.task
    order, chosen, test = ranking.read_order(encoding), len(ranking.choice.selected), dataset.read_test_rows()

    def model_and_outputs(count: int) -> tuple[Any, np.ndarray]:
        model = models.read_model(None if count == chosen else count, task.n_outputs, context.trust)
        return model, test.map_batches(model.predict, encoding.inputs_of(order[:count]))

    model, outputs = model_and_outputs(chosen)
    effects = find_effects(model.predict, dataset.metadata, ranking.choice.selected, dataset.read().train)
    intervals = scoring.intervals(task, outputs, test, np.random.default_rng(0))
    constant_outputs = scoring.constant_outputs(task, *dataset.read_training_targets(), len(test))
    constant = scoring.all_scores(task, constant_outputs, test)
    metric = scoring.headline_name(intervals, constant)

    counts, scores_by_count, against_all = models.read_counts(), {}, {}
    for done, count in enumerate(sorted(counts, reverse=True), 1):  # all the features come first
        of_count = outputs if count == chosen else model_and_outputs(count)[1]
        scores_by_count[count] = scoring.all_scores(task, of_count, test)
        by_row = row_scores(task, metric, of_count, test)[None]
        if count == len(order):
            of_all = by_row
        else:
            against_all[count] = difference(by_row, of_all, metric, test)
        context.progress(done / (len(counts) + 1))

    scores = HeldOutScores(
        metric=metric,
        selected=scores_by_count[chosen],
        all_features=scores_by_count[len(order)],
        constant=constant,
        intervals=intervals,
        at_chance=scoring.at_chance(intervals, constant),
    )
    is_earlier = ranking.require().format < FORMAT
    scored = ScoredRanking(dataset.metadata, ranking.read_table(), chosen, test, outputs, against_all, is_earlier)
    curve = score_curve(scored.ranking, scores_by_count)
    page = run_page(scored, dataset.settings, curve, scores, ranking.choice, ranking.read_swaps(), effects)
    out.write(curve, scores, effects, page)


def log(tracker: Tracker, report: ReportDirectory) -> None:
    """The test scores by count and as headline values, the curve, the effects and the page."""
    tracker.log_curve(report.read_curve().filter(regex="^test_"))
    tracker.log_values(report.scores.headline_metrics())
    tracker.log_file(report.curve_path)
    if report.effects_path.exists():
        tracker.log_file(report.effects_path)
    tracker.log_file(report.page_path)


STEP = Step(
    label="Score the test rows",
    inputs=(DatasetDirectory, RankingDirectory, ModelDirectory),
    output=ReportDirectory,
    run=evaluate,
    log=log,
)
