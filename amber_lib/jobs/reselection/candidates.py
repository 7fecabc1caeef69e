"""The models that may serve, each scored on the held-out rows of the new data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from amber_lib.artifacts.models import ModelDirectory
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.data.columns.target import Target
from amber_lib.data.new_data.reader import NewData
from amber_lib.data.new_data.shifts import Shift
from amber_lib.data.rows import Rows
from amber_lib.jobs.reselection.evidence import Gain, Skill
from amber_lib.metrics import scoring
from amber_lib.metrics.task import Classification, Task
from amber_lib.models import backend
from amber_lib.models.final import final_model
from amber_lib.models.net import Model, Trained
from amber_lib.models.trust import Trust
from amber_lib.predictor import Predictor

IMPOSSIBLE = float(np.log(1e-6))  # the log probability of a class that a model does not know
BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Candidate:
    """A model's `outputs` for the held-out `rows`. `trained` is the model, unless it is an earlier version's."""

    task: Task
    outputs: np.ndarray
    rows: Rows
    constant_outputs: np.ndarray
    trained: Trained[Model] | None = None
    shifts: list[Shift] = field(default_factory=list)  # what `amber apply` would say of these rows

    @cached_property
    def losses(self) -> np.ndarray:
        """Each row's loss, with shape (rows,)."""
        return self.task.row_losses(self.outputs, self.rows.y)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Every score on the rows, by name."""
        return scoring.all_scores(self.task, self.outputs, self.rows)

    @cached_property
    def skill(self) -> Skill:
        """The score by which it is set against the record and against chance."""
        return Skill.of(self.task, self.outputs, self.rows, self.constant_outputs)

    def gain_over(self, incumbent: Candidate) -> Gain:
        """How much lower its loss is than another candidate's on the same rows."""
        constant_loss = np.average(self.task.row_losses(self.constant_outputs, self.rows.y), weights=self.rows.weight)
        return Gain.of(self.losses, incumbent.losses, self.rows, float(constant_loss))


class TrainedRun:
    """A run folder up to its final model: that of this re-selection, or of a published version."""

    def __init__(self, folder: RunFolder, trust: Trust) -> None:
        self.folder, self.dataset, self.trust = folder, folder.dataset, trust
        self.settings, self.metadata, self.data = self.dataset.settings, self.dataset.metadata, self.dataset.read()
        self.encoding, self.target = self.metadata.encoding, self.metadata.target
        self.selected = folder.ranking.choice.selected
        self.columns = list(self.encoding.subset(self.selected).kinds)
        self.held_out = self.dataset.read_test_rows()

    def own_model(self) -> Candidate:
        """Its final model, on its held-out rows."""
        model = self.folder.model.read_model(None, self.target.task.n_outputs, self.trust)
        history = self.folder.model.read_history()
        trained = Trained(model, history[history["n_features"] == len(self.selected)])
        return self._candidate(self.held_out.map_batches(model.predict, self._inputs(self.selected)), trained)

    def retrain(self, features: Sequence[str]) -> Candidate:
        """A new final model on other features of its data."""
        inputs = self._inputs(features)
        with backend.on_device("cpu" if self.settings.device == "cpu" else "auto"):  # this step may have no GPU
            trained = final_model(self.data, self.settings, self.trust, inputs, len(features))
        return self._candidate(self.held_out.map_batches(trained.model.predict, inputs), trained)

    def score_stored(self, model: ModelDirectory) -> Candidate:
        """An earlier `model/` directory, on the raw cells of the held-out rows, just as `amber apply` would use it."""
        predictor = Predictor(model, self.trust)
        cells = predictor.schema.selected_columns(self.dataset.read_served_cells())
        new_data = NewData(predictor.schema, self.metadata.spelling)
        batches = (cells[start : start + BATCH_ROWS] for start in range(0, len(cells), BATCH_ROWS))
        outputs = np.concatenate([predictor.outputs(new_data.parse(batch)) for batch in batches])
        task, outputs = _translated(outputs, predictor.schema.target, self.target)
        return Candidate(task, outputs, self.held_out, self._constant(task), shifts=new_data.shifts())

    def _inputs(self, features: Sequence[str]) -> np.ndarray:
        return self.encoding.inputs_of(self.encoding.feature_numbers(features))

    def _candidate(self, outputs: np.ndarray, trained: Trained[Model]) -> Candidate:
        return Candidate(self.target.task, outputs, self.held_out, self._constant(self.target.task), trained)

    def _constant(self, task: Task) -> np.ndarray:
        return scoring.constant_outputs(task, self.data.train.y, self.data.train.weight, len(self.held_out))


def _translated(outputs: np.ndarray, earlier: Target, target: Target) -> tuple[Task, np.ndarray]:
    """An earlier model's outputs, in the units or the class numbers of the new target."""
    if target.task_name == "regression":
        return target.task, ((earlier.decode(outputs) - target.mean) / target.scale)[:, None]
    numbers = target.class_numbers(earlier.classes)
    # A class that the new data lacks keeps an output, so that predicting it counts as an error.
    gone = numbers < 0
    numbers[gone] = len(target.classes) + np.arange(gone.sum())
    logits = np.full((len(outputs), len(target.classes) + gone.sum()), IMPOSSIBLE)
    logits[:, numbers] = outputs - outputs.max(1, keepdims=True)
    return Classification(logits.shape[1]), logits
