"""Reads new data as a model's training data was read, and checks it against that data."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types
from pydantic import BaseModel

from amber_lib.data.columns import cells
from amber_lib.data.columns.apart import with_missing_codes
from amber_lib.data.columns.levels import NA, NONE, TRUTH, respellings
from amber_lib.data.columns.table import ANY_SPELLING, ColumnNames, Table, check_unique, parse_table
from amber_lib.data.columns.target import Target
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.encoding import Encoding
from amber_lib.data.new_data.profile import Profile, Profiler, training_profiles
from amber_lib.data.new_data.shifts import Shift, find_shifts
from amber_lib.errors import AmberError, quote_names
from amber_lib.settings import Spelling

SHOWN_SHIFTS = 10


class Schema(BaseModel):
    """How to read the selected columns of new data, and how to spell a prediction. It is stored as `schema.json`.

    `legacy_cells` is for a model of format 1 or 2, whose cells are read as they were then; see `CellRules`.
    """

    target: Target
    encoding: Encoding
    spelling: Spelling
    legacy_cells: bool = True

    @classmethod
    def of(cls, metadata: DatasetMetadata, selected: list[str]) -> Schema:
        """The schema of a model of the `selected` features of a dataset."""
        return cls(
            target=metadata.target,
            encoding=metadata.encoding.subset(selected),
            spelling=metadata.spelling,
            legacy_cells="missing" not in metadata.spelling.model_fields_set,  # formats 1 and 2 do not store it
        )

    def selected_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The selected columns of `frame`, best first, under their names in training. All of them must be there."""
        names = ColumnNames(frame.columns.astype(str))
        found = {column: names.get(column) for column in self.encoding.kinds}
        if missing := [column for column, name in found.items() if name is None]:
            raise AmberError(f"The data lacks the selected columns {quote_names(missing, 30)}. Add them.")
        check_unique(name for name in frame.columns if name in found)
        return frame.rename(columns=str)[list(found.values())].set_axis(list(found), axis=1)


class NewData:
    """Parses one table of new data, batch by batch, and keeps count of how it differs from the training rows.

    The `given` decimal mark and date order go before those of the new data, and those before the training data's.
    """

    def __init__(self, schema: Schema, given: Spelling = ANY_SPELLING) -> None:
        self._kinds, self._given, self._usual = schema.encoding.kinds, given, schema.spelling
        self._trained = training_profiles(schema.encoding)
        self._profiler = Profiler(self._trained)
        self._missing_codes = schema.encoding.missing_codes
        self._legacy = schema.legacy_cells
        # A batch may be too small to show that NA is a label, or show it where the training rows did not.
        self._na_labels = {name for name, profile in self._trained.items() if _has_the_label_na(profile)}

    def parse(self, picked: pd.DataFrame) -> Table:
        """Parse and profile a batch of the selected columns, with their levels spelled as in training."""
        picked = cells.without_typed_categories(picked)
        table = parse_table(
            picked, self._given, self._kinds, self._usual, na_labels=self._na_labels, legacy=self._legacy
        )
        self._usual = table.spelling  # a later batch may be ambiguous where this one was not
        for j, column in enumerate(table.columns):
            if self._trained[column.name].is_category:
                as_numbers = not self._legacy or types.is_numeric_dtype(picked[column.name])
                self._respell_levels(table, j, as_numbers=as_numbers)
            elif column.unreadable and self._trained[column.name].is_flag:
                _read_yes_and_no(table, j, picked[column.name])
        table = with_missing_codes(table, self._missing_codes)
        self._profiler.add(table)
        for j, column in enumerate(table.columns):
            trained = self._trained[column.name]
            if NONE in trained.levels and not trained.missing:
                _read_missing_as_none(table, j)
        return table

    def shifts(self) -> list[Shift]:
        """How all the batches so far differ from the training rows."""
        return find_shifts(self._trained, self._profiler.profiles())

    def check(self, *, force: bool, override: str) -> list[str]:
        """A sentence on each shift so far. A severe shift is refused, unless `force` is set.

        `override` is how the refusal tells the user to set it, such as "add --force".
        """
        shifts = self.shifts()
        severe = [shift for shift in shifts if shift.severe]
        if severe and not force:
            raise AmberError(f"{' '.join(_sentences(severe))} Mend the data, or {override} to use it as it is.")
        return _sentences(shifts)

    def _respell_levels(self, table: Table, j: int, *, as_numbers: bool) -> None:
        """Rename the levels of column `j` that are other spellings of the training rows' levels, in place."""
        column = table.columns[j]
        known = list(self._trained[column.name].levels)
        if renamed := respellings(column.levels.tolist(), known, as_numbers=as_numbers, normalise=False):
            codes, levels = pd.factorize(column.levels.map(lambda level: renamed.get(level, level)))
            table.values[:, j] = table.map_levels(j, codes)
            table.columns[j] = replace(column, levels=levels)


def _has_the_label_na(trained: Profile) -> bool:
    """Whether NA was a level. Where case is ignored, that level is in capitals."""
    return any(na in trained.levels for na in (NA if trained.kind == "code" else ["NA"]))


def _read_yes_and_no(table: Table, j: int, cells_as_given: pd.Series) -> None:
    """Read words such as yes and no as 1 and 0, in place, in a column `j` that held just those numbers in training."""
    column, values = table.columns[j], table.column(j)
    codes, texts = cells.distinct_texts(cells_as_given)
    table.values[:, j] = np.where(np.isnan(values), texts.str.lower().map(TRUTH).to_numpy(float)[codes], values)
    table.columns[j] = replace(column, unreadable=[text for text in column.unreadable if text.lower() not in TRUTH])


def _read_missing_as_none(table: Table, j: int) -> None:
    """Read the missing values of column `j` as the level `none`, in place.

    This is for a column that had that level and no missing values in training. pandas reads `None` as a missing
    value, and a file should give one result whether or not pandas read it.
    """
    column = table.columns[j]
    levels = column.levels if NONE in column.levels else column.levels.insert(len(column.levels), NONE)
    table.values[:, j] = np.nan_to_num(table.column(j), nan=levels.get_loc(NONE))
    table.columns[j] = replace(column, levels=levels)


def _sentences(shifts: list[Shift]) -> list[str]:
    """A sentence for each of the first shifts, and one that names the columns of the rest."""
    sentences = [str(shift) for shift in shifts[:SHOWN_SHIFTS]]
    if others := list(dict.fromkeys(shift.column for shift in shifts[SHOWN_SHIFTS:])):
        sentences.append(f"More columns differ from the training rows: {quote_names(others, 30)}.")
    return sentences
