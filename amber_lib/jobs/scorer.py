"""Applies a finished run to new data. The command and the Python API share this."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from amber_lib.artifacts.models import ModelDirectory
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.data.columns.cells import without_typed_categories
from amber_lib.data.columns.table import ColumnNames
from amber_lib.data.new_data.reader import NewData, Schema
from amber_lib.data.readers import files
from amber_lib.data.readers.datasets import ABSENT_IS_ZERO
from amber_lib.data.readers.sources import find_files
from amber_lib.data.writers import Batch
from amber_lib.errors import AmberError
from amber_lib.predictor import Predictor
from amber_lib.settings import Reading
from amber_lib.settings.memory import MEMORY

JOINED_ROWS = 100_000


@dataclass(frozen=True)
class Scoring:
    """What to give beside the selected columns. `force` accepts data that differs severely from the training rows."""

    predict: bool = False
    probabilities: bool = False
    threshold: float | None = None
    carry: Sequence[str] = ()
    force: bool = False

    @property
    def needs_model(self) -> bool:
        """Whether any kind of prediction is wanted."""
        return self.predict or self.probabilities or self.threshold is not None


class Scorer:
    """Knows a run's selected columns and how its table was laid out. It keeps nothing of the folder open."""

    def __init__(self, folder: RunFolder) -> None:
        dataset, ranking = folder.dataset, folder.ranking
        ranking.require(dataset.require().run)
        self.schema = Schema.of(dataset.metadata, ranking.choice.selected)
        self._columns, self._had_no_header = dataset.source.columns, dataset.settings.no_header

    def read(self, data: str, reading: Reading) -> Iterator[pd.DataFrame]:
        """Every row of a table's files, in batches. By default it has a header if the run's table had."""
        if "no_header" not in reading.model_fields_set:
            reading = reading.model_copy(update={"no_header": self._had_no_header})
        batches = map(without_typed_categories, files.read_batches(data, reading, every_row=True))
        if reading.no_header and not find_files(data)[0].is_parquet:
            batches = map(self._with_the_runs_names, batches)
        return map(self._with_absent_zeros, batches)

    def results(
        self, frames: Iterable[pd.DataFrame], new_data: NewData, scoring: Scoring, predictor: Predictor | None
    ) -> Iterator[Batch]:
        """For the frames' rows: the carried columns, the other selected ones, and any predictions."""
        for frame in _joined(frames):
            carried, picked = carried_columns(frame, scoring), self.schema.selected_columns(frame)
            table = new_data.parse(picked)
            picked = picked.drop(columns=carried, errors="ignore")
            for name, dtype in picked.dtypes.items():
                if isinstance(dtype, pd.StringDtype):
                    picked[name] = picked[name].str.strip()
            parts = [frame[carried], picked]
            if predictor:
                predicted = predictor.predict(table, probabilities=scoring.probabilities, threshold=scoring.threshold)
                taken = {*carried, *picked.columns}
                parts.append(predicted.set_axis([_unused_name(name, taken) for name in predicted.columns], axis=1))
            parsed = [name for name in picked.columns if self.schema.encoding.kinds[name] in ("number", "date")]
            yield Batch(pd.concat(parts, axis=1), replace(table, missing_codes=None), parsed)

    def _with_absent_zeros(self, batch: pd.DataFrame) -> pd.DataFrame:
        """A LIBSVM file does not mention a column that is zero in all its rows."""
        if not batch.attrs.get(ABSENT_IS_ZERO):
            return batch
        absent = [name for name in self.schema.encoding.kinds if name not in batch and re.fullmatch(r"f\d+", name)]
        return batch.reindex(columns=[*batch.columns, *absent], fill_value=0.0)

    def _with_the_runs_names(self, batch: pd.DataFrame) -> pd.DataFrame:
        """A file without a header has the columns of the run's table, or all but the target."""
        if list(batch.columns) != [f"c{j + 1}" for j in range(batch.shape[1])]:
            return batch  # its format names the columns
        names = self._columns
        if batch.shape[1] != len(names):
            names = [name for name in names if name != self.schema.target.name]
        if batch.shape[1] != len(names):
            raise AmberError(
                f"The data has {batch.shape[1]} columns and no header, and the run's table had {len(self._columns)}. "
                "Give the same columns, with or without the target; or a header row, with --header."
            )
        return batch.set_axis(names, axis=1)


def carried_columns(frame: pd.DataFrame, scoring: Scoring) -> list[str]:
    """The columns to pass through, as the frame spells them. An unknown name is refused."""
    names = ColumnNames(frame.columns)
    return list(dict.fromkeys(names.find(name, "to carry") for name in scoring.carry))


def require_model(folder: RunFolder) -> ModelDirectory:
    """The run's finished `model/` directory."""
    if folder.model.manifest is None:
        raise AmberError(f"{folder.path} has no final model to predict with. Make one with `amber run`.")
    folder.model.require(folder.dataset.require().run)
    return folder.model


def _joined(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Small frames of the same types as larger ones, since each distinct text is parsed once in a frame."""
    held: list[pd.DataFrame] = []
    for frame in frames:
        n_rows = sum(map(len, held)) + len(frame)
        is_full = n_rows > JOINED_ROWS or n_rows * frame.shape[1] > MEMORY.block
        if held and (is_full or not frame.dtypes.equals(held[0].dtypes)):
            yield pd.concat(held, ignore_index=True)
            held = []
        held.append(frame)
    if held:
        yield pd.concat(held, ignore_index=True)


def _unused_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name
