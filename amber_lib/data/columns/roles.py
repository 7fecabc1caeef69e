"""The columns that describe rows and are not features: the target, the split, the group, the time and the weight."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from amber_lib.data.columns import cells
from amber_lib.data.columns.order import is_quantity
from amber_lib.data.columns.table import ColumnNames, Table, parse_column
from amber_lib.data.columns.target import Target, read_target
from amber_lib.data.readers.spill import Frame
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.settings import Selecting, Settings, Spelling

TRAIN, VALIDATION, TEST = range(3)
IGNORED = "ignored"  # why a column of --ignore is left out
SPLIT_OF_WORD = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
MIN_LABELLED_ROWS = 8
NUMERIC_HEADER_SHARE = 0.2  # if more of the names are numbers, the header is probably a row of data


@dataclass(frozen=True)
class Subjects:
    """A repeated identifier that was found in a `column`.

    Attributes:
        number: Each row's subject, from 0; or -1 for none.
        stems: If only the first part of each cell is the identifier: that text, for each subject.
        stays_a_feature: Whether the column may be a property of the subjects, and more than their name.
    """

    column: str
    number: np.ndarray
    stems: pd.Index | None = None
    stays_a_feature: bool = False

    @property
    def count(self) -> int:
        """The number of subjects."""
        return int(np.count_nonzero(np.bincount(self.number + 1)[1:]))

    @property
    def note(self) -> str:
        """What the user is told."""
        what = repr(self.column) if self.stems is None else f"The first part of {self.column!r}"
        return (
            f"{what} names {self.count:,} subjects with one label each, so it is the group column: a subject's rows "
            "stay on one side of a random split. To turn that off, add --independent-rows, or in Python "
            "independent_rows=True."
        )


@dataclass(frozen=True)
class RowRoles:
    """What is known about each row of a table, besides its features. All have shape (rows,).

    Attributes:
        label: The target's cells, as they were read.
        split: TRAIN, VALIDATION or TEST. Without it, a share of the rows is held out for testing.
        group: A value that the rows of one group share. NaN is no group.
        time: Numbers that put the rows in time order.
        weight: Sample weights.
        subjects: The repeated identifier that gave the groups, if the user did not.
    """

    label: pd.Series
    split: np.ndarray | None = None
    group: np.ndarray | None = None
    time: np.ndarray | None = None
    weight: np.ndarray | None = None
    subjects: Subjects | None = None

    def with_subjects(self, subjects: Subjects | None) -> RowRoles:
        """These roles with the `subjects` as the groups, if there are any."""
        if subjects is None:
            return self
        return replace(self, group=np.where(subjects.number < 0, np.nan, subjects.number), subjects=subjects)


@dataclass(frozen=True)
class LabelledRows:
    """The rows that have a label and a weight above zero, with their `RowRoles`. The arrays have one entry for each.

    `index` holds their positions in the table, and `y` their class numbers or their target in the user's units.
    `notes` tell the user of the rows that were left out.
    """

    target: Target
    index: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    split: np.ndarray | None
    group: np.ndarray | None
    time: np.ndarray | None
    subjects: Subjects | None
    notes: list[str]

    def group_numbers(self) -> np.ndarray:
        """Each row's group, from 0. A row without a group is a group of its own."""
        row_numbers = np.arange(len(self.index))
        if self.group is None:
            return row_numbers
        codes = pd.factorize(self.group)[0]  # -1 for a missing value
        return np.where(codes < 0, codes.max() + 1 + row_numbers, codes)


def role_columns(names: list[str], settings: Settings) -> dict[str, str]:
    """Each role that the settings give, such as "target", with its column's name as the table spells it."""
    given = {
        "target": settings.target,
        "split column": settings.split_column,
        "group column": settings.group_column,
        "time column": settings.time_column,
        "weight column": settings.weight_column,
    }
    known = ColumnNames(names)
    try:
        columns = {role: known.find(name, f"the {role}") for role, name in given.items() if name is not None}
    except AmberError as error:
        if pd.to_numeric(pd.Series(names), errors="coerce").notna().mean() > NUMERIC_HEADER_SHARE:
            raise AmberError(f"{error} If the first row is data, add --no-header.") from None
        raise
    if clash := [role for role, name in columns.items() if role != "target" and name == columns["target"]]:
        raise AmberError(f"{columns['target']!r} cannot be both the target and the {clash[0]}.")
    return columns


def excluded_columns(names: list[str], settings: Selecting, column_of_role: dict[str, str]) -> dict[str, str]:
    """The columns that are not features because they are ignored or have a role, each with the reason."""
    known = ColumnNames(names)
    excluded = {known.find(name, "to ignore"): IGNORED for name in settings.ignore}
    excluded |= {name: f"the {role}" for role, name in column_of_role.items()}
    for name in settings.always_keep:
        for column in map(known.get, settings.feature_groups.get(name, [name])):
            if column in excluded:
                raise AmberError(f"{column!r} cannot be always kept, because it is {excluded[column]}.")
    return excluded


def screening_note(excluded: dict[str, str]) -> str | None:
    """A sentence for a Python caller on the columns that screening left out: all but those of `excluded_columns`."""
    found = [f"{name} ({why})" for name, why in excluded.items() if why != IGNORED and not why.startswith("the ")]
    return f"Left out {quote_names(found)}. Use always_keep to keep one." if found else None


def row_roles(frame: Frame, column_of_role: dict[str, str], settings: Settings) -> RowRoles:
    """Read and check the columns that have a role. A row without a label may have anything in them."""
    label = frame[column_of_role["target"]]
    labelled = cells.is_filled(label, settings.missing)
    split = group = time = weight = None
    if name := column_of_role.get("split column"):
        split = _read_splits(frame[name], labelled)
    if name := column_of_role.get("group column"):
        _, group = parse_column(frame[name], settings, "category")
    if name := column_of_role.get("time column"):
        time = read_times(frame[name], settings, labelled, f"The time column {name!r}")
    if name := column_of_role.get("weight column"):
        _, weight = parse_column(frame[name], settings, "number")
        weight = checked_weights(np.where(labelled, weight, 0), f"The weight column {name!r}")
    return RowRoles(label, split, group, time, weight)


def read_times(series: pd.Series, spelling: Spelling, labelled: np.ndarray, subject: str) -> np.ndarray:
    """A column of dates or numbers as floats. Each row under the mask `labelled` needs one. `subject` names it."""
    column, time = parse_column(series, spelling)
    if column.is_category or not np.isfinite(time[labelled]).all():
        raise AmberError(f"{subject} has missing values or text. Give every row a date or a number.")
    return time


def checked_weights(weight: np.ndarray, subject: str) -> np.ndarray:
    """The weights, which must be finite, not negative and not all zero. `subject` names them in an error."""
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise AmberError(
            f"{subject} has missing values, text or negative values. Give every row a weight of 0 or more."
        )
    if not weight.any():
        raise AmberError(f"{subject} is zero in every row. Give some rows a weight above zero.")
    return weight


def labelled_rows(table: Table, roles: RowRoles, settings: Selecting) -> LabelledRows:
    """Read the target, and keep the rows that can be learned from or tested on."""
    weight = np.ones(len(roles.label)) if roles.weight is None else roles.weight
    readable = np.ones(len(weight), bool) if roles.split is None else roles.split != TEST
    if roles.group is not None:  # one row of each group tells whether the target is ordered
        readable &= pd.isna(roles.group) | ~pd.Series(roles.group).duplicated().to_numpy()
    target, y, notes = read_target(roles.label, settings, weight > 0, lambda y: is_quantity(y, readable, table))
    index = np.flatnonzero(~np.isnan(y))
    if len(index) < MIN_LABELLED_ROWS:
        raise UnusableData(
            f"The table has {len(index)} labelled rows, which is too few: at least {MIN_LABELLED_ROWS} are needed."
        )
    kept = slice(None) if len(index) == len(y) else index  # a slice makes no copies
    return LabelledRows(
        target=target,
        index=index,
        y=y[kept].astype(int) if target.is_classification else y[kept],
        weight=weight[kept],
        split=None if roles.split is None else roles.split[kept],
        group=None if roles.group is None else roles.group[kept],
        time=None if roles.time is None else roles.time[kept],
        subjects=roles.subjects,
        notes=notes,
    )


def _read_splits(column: pd.Series, labelled: np.ndarray) -> np.ndarray:
    """TRAIN, VALIDATION or TEST for each row, from the words in a split column."""
    codes, texts = cells.distinct_texts(column)
    split = texts.str.lower().map(SPLIT_OF_WORD).to_numpy(float)[codes]
    if unknown := texts[np.unique(codes[labelled & np.isnan(split)])].tolist():
        raise AmberError(
            f"The split column {column.name!r} holds {quote_names(unknown, 3)}. Use train, test or validation."
        )
    for word in ("train", "test"):
        if SPLIT_OF_WORD[word] not in split[labelled]:
            raise UnusableData(f"The split column {column.name!r} has no labelled {word} row. Mark some as {word}.")
    return np.nan_to_num(split).astype(int)
