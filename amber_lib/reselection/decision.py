"""The new selection against the one in service, both trained on the new data and scored on the same held-out rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from amber_lib.artifacts import read_json
from amber_lib.data.dataset import read_dataset
from amber_lib.data.row_files import read_rows
from amber_lib.data.rows import Rows
from amber_lib.elimination.count import SLIGHT_SHARE_OF_LOSS
from amber_lib.errors import listed
from amber_lib.models import stored
from amber_lib.models.final import final_model
from amber_lib.predictor import MODEL
from amber_lib.reselection.store import Version
from amber_lib.scoring import all_scores
from amber_lib.steps.ingest import read_settings

STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Decision:
    """`scores` maps `new` and `in_service` to their scores. Those rows decided, so these are no test scores."""

    publish: bool
    reason: str
    selected: list[str]
    columns: list[str]
    scores: dict[str, dict[str, float]]


def decide(folder: Path, in_service: Version | None) -> Decision:
    data = read_dataset(folder / "dataset")
    encoding, task = data.description.encoding, data.description.target.task
    selected = read_json(folder / "ranking" / "selection.json")["selected"]
    columns = list(encoding.only(selected).kinds)
    (held,) = read_rows(folder / "dataset" / "test.parquet")
    input_columns = [item.column for item in encoding.inputs]
    model = stored.load(folder / "model", MODEL, task.n_outputs)
    new = held.through(model.predict, np.flatnonzero(np.isin(input_columns, columns)))
    scores = {"new": all_scores(task, new, held)}

    if in_service is None:
        publish, reason = True, "it is the first selection"
    elif gone := [column for column in in_service.columns if column not in encoding.kinds]:
        publish, reason = True, f"the columns {listed(gone)} of the one in service are gone"
    elif set(columns) == set(in_service.columns):
        publish, reason = False, "the new data gives the same features"
    else:
        inputs = np.flatnonzero(np.isin(input_columns, in_service.columns))
        trained = final_model(data, read_settings(folder / "dataset"), inputs, len(in_service.selected))
        old = held.through(trained.model.predict, inputs)
        scores["in_service"] = all_scores(task, old, held)
        losses = (task.row_losses(outputs, held.y) for outputs in (new, old))
        publish, reason = verdict(*losses, held=held, smaller=len(selected) < len(in_service.selected))
    return Decision(publish, reason, selected, columns, scores)


def verdict(new: np.ndarray, old: np.ndarray, *, held: Rows, smaller: bool) -> tuple[bool, str]:
    """From each row's loss under the two selections."""
    gain, error = held.mean_and_error(old - new)
    # Two trainings differ slightly even on the same columns, however many rows compare them.
    slight = SLIGHT_SHARE_OF_LOSS * np.average(old, weights=held.weight)
    if gain > max(STANDARD_ERRORS * error, slight):
        return True, "the new one is better beyond noise"
    if smaller and -gain <= max(error, slight):
        return True, "the new one is as good and smaller"
    return False, "the new one is neither better beyond noise, nor as good and smaller"
