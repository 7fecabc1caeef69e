"""The `ranker/` and `model/` directories: trained models, and the history of their training."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.files import read_json, write_json
from amber_lib.data.new_data.reader import Schema
from amber_lib.models.trust import Trust

if TYPE_CHECKING:
    from amber_lib.models.net import Model, Net, Trained

HISTORY, SCHEMA = "history.parquet", "schema.json"
CHOSEN_MODEL = "model"


class ModelsDirectory(StepDirectory):
    """Several models, with one table that has a row for each epoch of each."""

    @property
    def history_path(self) -> Path:
        """The file of `read_history`."""
        return self.path / HISTORY

    def read_history(self) -> pd.DataFrame:
        """A row for each epoch of each model."""
        return pd.read_parquet(self.history_path)

    def write_history(self, histories: Sequence[pd.DataFrame]) -> None:
        """Write the histories of all the models as one table."""
        pd.concat(histories).to_parquet(self.new_file(HISTORY), index=False)

    def gather(self, parts: Sequence[ModelsDirectory]) -> None:
        """Take the models of the pods that shared the step, and join their histories."""
        for part in parts:
            self.copy_files(part, without=(HISTORY,))
        self.write_history([part.read_history() for part in parts])


class RankerDirectory(ModelsDirectory):
    """A ranker for each repeat, trained on all features."""

    NAME, STEP = "ranker", "train_ranker"

    def read_ranker(self, repeat: int, trust: Trust) -> Trained[Net]:
        """The ranker of one repeat, counted from 0, with its history."""
        from amber_lib.models.keras.files import load_net  # loads TensorFlow
        from amber_lib.models.net import Trained

        history = self.read_history()
        return Trained(load_net(self.path / _ranker_file(repeat), trust), history[history["repeat"] == repeat])

    def write_ranker(self, repeat: int, ranker: Net) -> None:
        """Write the ranker of one repeat."""
        ranker.save(self.new_file(_ranker_file(repeat)))


class ModelDirectory(ModelsDirectory):
    """The final model of the chosen count with its schema, and models of other counts to compare it with.

    In these methods, a `count` of None means the chosen one.
    """

    NAME, STEP = "model", "train_final"

    def read_schema(self) -> Schema:
        """How the chosen model reads raw columns, and spells its predictions."""
        return Schema.model_validate(read_json(self.path / SCHEMA))

    def read_counts(self) -> list[int]:
        """The feature counts that have a model."""
        return self.read_history()["n_features"].unique().tolist()

    def read_model(self, count: int | None, n_outputs: int, trust: Trust) -> Model:
        """The model on the best `count` features, which has `n_outputs` outputs."""
        from amber_lib.models import stored  # loads scikit-learn

        return stored.load(self.path, _model_stem(count), n_outputs, trust)

    def model_files(self) -> list[Path]:
        """The files of the chosen count's model."""
        return sorted(self.path.glob(f"{CHOSEN_MODEL}.*"))

    def serving_files(self) -> list[Path]:
        """The files that predicting needs."""
        return [*self.model_files(), self.path / SCHEMA]

    def write_model(self, count: int | None, model: Model) -> None:
        """Write the model on the best `count` features."""
        from amber_lib.models.blend import Blend, KerasCopy

        copies = [KerasCopy(model.network)] if count is None and isinstance(model, Blend) else []
        for part in [*model.parts, *copies]:
            part.save(self.new_file(_model_stem(count) + part.suffix))

    def write_schema(self, schema: Schema) -> None:
        """Write the schema of the chosen model."""
        write_json(self.new_file(SCHEMA), schema.model_dump())


def _ranker_file(repeat: int) -> str:
    return f"ranker-{repeat}.keras" if repeat else "ranker.keras"


def _model_stem(count: int | None) -> str:
    return CHOSEN_MODEL if count is None else f"model-{count}"
