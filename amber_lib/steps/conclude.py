"""The trials of a comparison, side by side."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amber_lib.artifacts.comparison import Comparison, ComparisonDirectory, TrialDirectory
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.files import as_lines
from amber_lib.artifacts.run_folder import SELECTED
from amber_lib.data.rows import Rows
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Task
from amber_lib.steps.counts import compared_counts
from amber_lib.steps.step import Step, StepContext

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker

STANDARD_ERRORS = 2
ByMethod = dict[str, list[TrialDirectory]]  # each method's trials, by rising seed


def conclude(context: StepContext, out: ComparisonDirectory) -> None:
    """Write the table of all scores, every trial's curve, a summary and the page."""
    from amber_lib.report.page import ScoredRanking, comparison_page

    dataset, test = context.dataset, context.dataset.read_test_rows()
    metadata, (chosen, counts) = dataset.metadata, compared_counts(dataset)
    task = metadata.target.task
    trials, failed = _read_trials(context)
    finished = [directory for directories in trials.values() for directory in directories]

    curves = pd.concat(
        directory.read_curve().assign(**directory.trial.model_dump(include={"method", "seed", "seconds"}))
        for directory in finished
    )
    scores = curves.rename(columns={f"test_{task.metric}": "test_score"}).dropna(subset="test_score")
    scores = scores[["method", "seed", "n_features", "test_score", "seconds"]]
    means = scores[scores["n_features"] == chosen].groupby("method")[["test_score", "seconds"]].mean()
    means = means.sort_values("test_score", ascending=False, kind="stable")
    methods = list(means.index)
    summary = Comparison(
        n_features=chosen,
        n_features_total=counts[-1],
        task=task.name,
        metric=task.metric,
        test_score=means["test_score"].to_dict(),
        seconds=means["seconds"].to_dict(),
        test_score_all_features=scores["test_score"][scores["n_features"] == counts[-1]].mean(),
        within_noise=_within_noise(trials, methods, task, test),
        selected={method: trials[method][0].read_ranking()["feature"][:chosen].tolist() for method in methods},
        method="amber" if "amber" in methods else methods[0],
        failed=failed,
        excluded=metadata.excluded,
    )

    notes = dict.fromkeys(note for directory in finished for note in directory.trial.notes)
    metadata = metadata.model_copy(update={"notes": [*metadata.notes, *notes]})
    shown = trials[summary.method][0]
    scored = ScoredRanking(metadata, shown.read_ranking(), chosen, test, shown.read_outputs())
    page = comparison_page(scored, dataset.settings, scores, summary)
    out.write(scores, curves.drop(columns="seconds"), summary, page)


def log(tracker: "Tracker", report: ComparisonDirectory) -> None:
    """A child run for each method, with its mean curves, so that selecting the children draws them together."""
    summary, curves = report.summary, report.read_curves()
    tracker.delete_children()  # of a try in which some methods failed
    for method in reversed(summary.test_score):
        child, own = tracker.start_child(method), curves[curves["method"] == method]
        child.log_params({"method": method, "seeds": str(own["seed"].nunique())})
        child.log_curve(own.drop(columns=["method", "seed"]).groupby("n_features").mean())
        child.log_values(
            {f"selected_test_{summary.metric}": summary.test_score[method], "seconds_to_rank": summary.seconds[method]}
        )
        child.log_text(as_lines(summary.selected[method]), SELECTED)
        child.close("FINISHED")
    for path in (report.scores_path, report.summary_path, report.page_path):
        tracker.log_file(path)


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


def _within_noise(trials: ByMethod, methods: list[str], task: Task, test: Rows) -> list[str]:
    """The methods whose score is within two standard errors of the first one's, paired row by row."""

    def row_errors(method: str) -> np.ndarray:
        """Each test row's error, averaged over the seeds."""
        outputs = np.array([directory.read_outputs() for directory in trials[method]])
        if task.name == "classification":
            return (outputs.argmax(-1) != test.y).mean(0)
        return task.row_losses(outputs, test.y).mean(0)

    leader = row_errors(methods[0])
    differences = {method: test.mean_and_error(row_errors(method) - leader) for method in methods[1:]}
    return [method for method, (mean, error) in differences.items() if mean <= STANDARD_ERRORS * error]


STEP = Step(
    label="Set the methods side by side",
    inputs=(DatasetDirectory,),
    output=ComparisonDirectory,
    run=conclude,
    settings=("methods",),
    log=log,
    jobs=(),
)
