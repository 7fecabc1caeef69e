"""The trials of a comparison, side by side."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amber_lib.artifacts.comparison import Comparison, ComparisonDirectory, TrialDirectory
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.files import as_lines
from amber_lib.artifacts.run_folder import SELECTED
from amber_lib.errors import AmberError
from amber_lib.steps.counts import compared_counts
from amber_lib.steps.step import Step, StepContext, digest

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker

CHART, WINNER_TAG = "curves.png", "amber.winner"
ByMethod = dict[str, list[TrialDirectory]]  # each method's trials, by rising seed


def conclude(context: StepContext, out: ComparisonDirectory) -> None:
    """Write the table of all scores, every trial's curve, a summary and the page."""
    from amber_lib.metrics.contest import judge
    from amber_lib.metrics.scoring import constant_outputs
    from amber_lib.report.comparison import comparison_page

    dataset, test = context.dataset, context.dataset.read_test_rows()
    metadata, (chosen, counts) = dataset.metadata, compared_counts(dataset)
    task = metadata.target.task
    trials, failed = _read_trials(context)
    finished = [directory for directories in trials.values() for directory in directories]
    outputs = {method: np.array([directory.read_outputs() for directory in own]) for method, own in trials.items()}
    contest = judge(task, outputs, constant_outputs(task, *dataset.read_training_targets(), len(test)), test)

    curves = pd.concat(
        directory.read_curve().assign(**directory.trial.model_dump(include={"method", "seed", "seconds"}))
        for directory in finished
    )
    scores = curves.rename(columns={f"test_{contest.metric}": "test_score"}).dropna(subset="test_score")
    scores = scores[["method", "seed", "n_features", "test_score", "seconds"]]
    means = scores[scores["n_features"] == chosen].groupby("method")[["test_score", "seconds"]].mean()
    means = means.loc[list(contest.against_first)]
    orders = {method: trials[method][0].read_ranking()["feature"].tolist() for method in means.index}
    summary = Comparison(
        n_features=chosen,
        n_features_total=counts[-1],
        task=task.name,
        metric=contest.metric,
        test_score=means["test_score"].to_dict(),
        seconds=means["seconds"].to_dict(),
        test_score_all_features=scores["test_score"][scores["n_features"] == counts[-1]].mean(),
        within_noise=contest.within_noise,
        at_chance=contest.at_chance,
        selected={method: order[:chosen] for method, order in orders.items()},
        failed=failed,
        excluded=metadata.excluded,
    )

    notes = dict.fromkeys(note for directory in finished for note in directory.trial.notes)
    metadata = metadata.model_copy(update={"notes": [*metadata.notes, *notes]})
    page = comparison_page(metadata, dataset.settings, test, summary, contest, scores, orders)
    out.write(scores, curves.drop(columns="seconds"), summary, page)


def log(tracker: Tracker, report: ComparisonDirectory) -> None:
    """The verdict, a chart of all curves and the files; and a child run for each method."""
    from amber_lib.report import plots

    summary = report.summary
    _log_children(tracker, summary, report.read_curves())
    tie = f"tie: {', '.join(summary.leaders)}" if len(summary.leaders) > 1 else "none"
    tracker.set_tag(WINNER_TAG, summary.winner or tie)
    tracker.set_description(summary.conclusion())
    tracker.log_values(
        {
            f"selected_test_{summary.metric}": next(iter(summary.test_score.values())),
            f"all_features_test_{summary.metric}": summary.test_score_all_features,
            "n_selected": summary.n_features,
        }
    )
    tracker.log_bytes(plots.methods(report.read_scores(), summary).png(), CHART)
    for path in (report.scores_path, report.summary_path, report.page_path):
        tracker.log_file(path)


def _log_children(tracker: Tracker, summary: Comparison, curves: pd.DataFrame) -> None:
    """Each method's mean curves, so that selecting the children draws them together. Unchanged children stay."""
    curves_of = {method: curves[curves["method"] == method] for method in reversed(summary.test_score)}
    keys = {method: digest([own.to_csv(index=False), summary.seconds[method]]) for method, own in curves_of.items()}
    logged = tracker.keep_children(set(keys.values()))
    for method, own in curves_of.items():
        if keys[method] in logged:
            continue
        child = tracker.start_child(method, keys[method])
        means = own.drop(columns=["method", "seed"]).groupby("n_features").mean()
        judged = means.loc[summary.n_features].filter(regex="^test_").add_prefix("selected_")
        child.log_params({"method": method, "seeds": str(own["seed"].nunique())})
        child.log_curve(means)
        child.log_values({**judged, "seconds_to_rank": summary.seconds[method]})
        child.log_text(as_lines(summary.selected[method]), SELECTED)
        child.close("FINISHED")


def _read_trials(context: StepContext) -> tuple[ByMethod, dict[str, str]]:
    """The trials that worked, and the errors of the others."""
    directories = [TrialDirectory(path) for path in context.share.gathered]
    for directory in directories:
        directory.require(context.dataset.require().run)
    trials: ByMethod = {}
    failed = {}
    for directory in sorted(directories, key=lambda directory: (directory.trial.method, directory.trial.seed)):
        trial = directory.trial
        if trial.error:
            failed[f"{trial.method} with seed {trial.seed}"] = trial.error
        else:
            trials.setdefault(trial.method, []).append(directory)
    if not trials:
        name, error = next(iter(failed.items()))
        raise AmberError(f"Every method failed. {name}: {error}")
    return trials, failed


STEP = Step(
    label="Set the methods side by side",
    inputs=(DatasetDirectory,),
    output=ComparisonDirectory,
    run=conclude,
    settings=("methods",),
    log=log,
    jobs=(),
)
