"""Step 4: train fresh final models on the best features."""

from typing import TYPE_CHECKING

import pandas as pd

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.models import ModelDirectory
from amber_lib.artifacts.ranking import RankingDirectory
from amber_lib.data.new_data.reader import Schema
from amber_lib.progress import split_progress
from amber_lib.steps.counts import final_counts
from amber_lib.steps.parts import items_of_part
from amber_lib.steps.step import Step, StepContext
from amber_lib.threads import side_by_side

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker


def train_final(context: StepContext, out: ModelDirectory) -> None:
    """Write the chosen count's model and schema, and models of other counts. A pod trains its part of the counts."""
    from amber_lib.models import backend
    from amber_lib.models.final import final_model

    ranking, data = context.input(RankingDirectory), context.dataset.read()
    encoding, selected = data.metadata.encoding, ranking.choice.selected
    order, table = ranking.read_order(encoding), ranking.read_table()
    counts = items_of_part(final_counts(context.dataset, ranking), context.share.part)
    progress = dict(split_progress(context.progress, counts))

    def train(count: int) -> pd.DataFrame:
        trained = final_model(data, context.settings, context.trust, encoding.inputs_of(order[:count]), count, table)
        out.write_model(None if count == len(selected) else count, trained.model)
        progress[count](1)
        return trained.history.assign(n_features=count)

    allowed = context.settings.final_model is None and backend.suits_threads()
    histories = side_by_side(train, counts[::-1], allowed=allowed, large=data.is_large)  # the slowest first
    out.write_history(histories[::-1])
    out.write_schema(Schema.of(data.metadata, selected))


def log(tracker: Tracker, model: ModelDirectory) -> None:
    """The chosen count's model, in MLflow's format."""
    tracker.log_model(model)


STEP = Step(
    label="Train the final models",
    inputs=(DatasetDirectory, RankingDirectory),
    output=ModelDirectory,
    run=train_final,
    settings=("final_model", "counts"),
    log=log,
    jobs=("reselect", "run"),
    trains=True,
)
