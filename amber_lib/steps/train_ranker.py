"""Step 2: train the ranker on all features."""

from typing import TYPE_CHECKING

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.models import RankerDirectory
from amber_lib.progress import split_progress
from amber_lib.steps.parts import items_of_part
from amber_lib.steps.step import Step, StepContext

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker


def train_ranker(context: StepContext, out: RankerDirectory) -> None:
    """Write a ranker for each repeat, or for this pod's part of them, and the training history."""
    from amber_lib.models.final import check_final_model
    from amber_lib.selection.runner import SelectionRunner

    settings = context.settings
    data = context.dataset.read(bounded=not settings.ranker_is_keras_model)
    check_final_model(data, settings, context.trust)
    runner, histories = SelectionRunner(data, settings, context.trust), []
    repeats = items_of_part(range(settings.repeats), context.share.part)
    for repeat, progress in split_progress(context.progress, repeats):
        ranker = runner.train_ranker(repeat, progress)
        out.write_ranker(repeat, ranker.model)
        histories.append(ranker.history.assign(repeat=repeat))
    out.write_history(histories)


def log(tracker: Tracker, ranker: RankerDirectory) -> None:
    """The training history, as a file."""
    tracker.log_file(ranker.history_path, "ranker")


STEP = Step(
    label="Train the ranker",
    inputs=(DatasetDirectory,),
    output=RankerDirectory,
    run=train_ranker,
    settings=("method", "ranker", "repeats", "overfit_epochs", "stop_after", "costs"),
    # Where folds choose the count, the ranker also trains on the validation rows.
    derived_settings=lambda settings: settings.curve_chooses_count,
    log=log,
    jobs=("select", "reselect", "run"),
    trains=True,
)
