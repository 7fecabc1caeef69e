"""Step 3: rank every feature, measure the validation score at every count, and choose the count."""

from typing import TYPE_CHECKING

import pandas as pd

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.files import as_lines
from amber_lib.artifacts.models import RankerDirectory
from amber_lib.artifacts.ranking import RankingDirectory, score_curve
from amber_lib.artifacts.run_folder import SELECTED
from amber_lib.progress import split_progress
from amber_lib.steps.parts import items_of_part, ordered_parts
from amber_lib.steps.step import Step, StepContext

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker

FULLY_LOGGED_COUNTS = 2000
AT_EVERY_COUNT = ("val_accuracy", "val_r2", "cost")


def eliminate(context: StepContext, out: RankingDirectory) -> None:
    """Write the ranking and the chosen features.

    A pod with a part of the repeats writes only their rankings, and the pod that gathers the parts goes on from them.
    """
    from amber_lib.selection.runner import SelectionRunner

    settings, share = context.settings, context.share
    data = context.dataset.read(bounded=not settings.ranker_is_keras_model)
    runner = SelectionRunner(data, settings, context.trust, context.checkpoint)
    repeats = items_of_part(range(settings.repeats), share.part)
    rankers = [context.input(RankerDirectory).read_ranker(repeat, context.trust) for repeat in repeats]
    if share.part is not None:
        for (repeat, progress), ranker in zip(split_progress(context.progress, repeats), rankers, strict=True):
            out.write_repeat(repeat, runner.rank(ranker, repeat, progress))
        return

    rankings = []
    for part in ordered_parts(RankingDirectory, share.gathered, context.dataset.require().run):
        rankings += part.read_repeats(runner.curve_rows)
        out.add_seconds(part.require(allow_part=True).seconds)
    out.write_selection(runner.select(rankers, context.progress, rankings, evidence=True))


def take_over(context: StepContext, out: RankingDirectory, earlier: RankingDirectory) -> None:
    """Keep the earlier order and curve. A given count cuts them anew, and its features are tested."""
    from amber_lib.selection.result import recount, with_findings
    from amber_lib.selection.row_plan import RowPlan

    settings = context.settings
    if settings.keep == "auto" or settings.budget is not None:
        out.copy_files(earlier)
    else:
        data = context.dataset.read(bounded=not settings.ranker_is_keras_model)
        out.write_selection(with_findings(recount(earlier.read_selection(), data, settings), RowPlan(data, settings)))


def log(tracker: Tracker, ranking: RankingDirectory) -> None:
    """The validation scores at every count and at the chosen one, the ranking, the chosen features and swaps."""
    table, selected = ranking.read_table(), ranking.choice.selected
    curve = score_curve(table)
    tracker.log_curve(_thinned(curve, len(selected)))
    tracker.log_values({"n_selected": len(selected), **curve.loc[len(selected)].add_prefix("selected_")})
    tracker.log_file(ranking.table_path)
    tracker.log_table(table.assign(redundant_with=table["redundant_with"].map(", ".join)), "ranking.json")
    tracker.log_text(as_lines(selected), SELECTED)
    if (confirmed := ranking.choice.confirmed) is not None:
        tracker.log_values({"n_confirmed": len(confirmed)})
        tracker.log_text(as_lines(confirmed), "confirmed.txt")
        tracker.log_file(ranking.swaps_path)


def _thinned(curve: pd.DataFrame, chosen: int) -> pd.DataFrame:
    """MLflow stores some 13,000 points a second, so a very wide table's further scores skip some high counts."""
    step = -(-len(curve) // FULLY_LOGGED_COUNTS)
    counts = curve.index.to_numpy()
    is_skipped = (counts > max(FULLY_LOGGED_COUNTS, chosen)) & (counts % step != 0) & (counts < len(curve))
    thinned = curve.copy()
    thinned.loc[is_skipped, ~curve.columns.isin(AT_EVERY_COUNT)] = float("nan")
    return thinned


STEP = Step(
    label="Eliminate features",
    inputs=(DatasetDirectory, RankerDirectory),
    output=RankingDirectory,
    run=eliminate,
    settings=("ranker", "keep", "tolerance", "costs", "budget", "step", "score_rows", "autoencoder"),
    log=log,
    take_over=take_over,
    jobs=("select", "reselect", "run"),
    trains=True,
    keeps_checkpoint=True,
)
