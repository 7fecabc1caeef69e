"""From a table's files to its prepared rows: all of the ingest step but the writing."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.columns.roles import IGNORED, TEST, RowRoles, excluded_columns, role_columns, row_roles
from amber_lib.data.columns.sample import Sample
from amber_lib.data.columns.subjects import find_subjects, is_subject_name
from amber_lib.data.columns.table import ColumnNames, Table, parse_table
from amber_lib.data.dataset import Dataset
from amber_lib.data.prepare import prepare
from amber_lib.data.readers import arrays
from amber_lib.data.readers.files import read_table
from amber_lib.data.readers.spill import Frame
from amber_lib.data.rows import Rows
from amber_lib.data.splits.stable import stable_split
from amber_lib.errors import AmberError
from amber_lib.progress import Progress, no_progress
from amber_lib.settings import Reading, Settings, SplitKey
from amber_lib.settings.values import is_label_file

SPLIT_KEY_NOTE = "The columns that split the rows changed, so the selection in service may have seen held-out rows."


@dataclass(frozen=True)
class LoadedDataset:
    """A table that has been read, split and encoded.

    Attributes:
        dataset: The training and validation rows, with their metadata.
        test: The test rows.
        settings: The user's settings, completed with those that the file implies.
        columns: The names of all the table's columns, in the file's order.
        on_disk: Whether the rows come from scratch files, which are quick to read only in the table's order.
        served_cells: The test rows of `settings.plan.served_columns` as they were read, or None without such columns.
    """

    dataset: Dataset
    test: Rows
    settings: Settings
    columns: list[str]
    on_disk: bool
    served_cells: pd.DataFrame | None


def load_dataset(data: str, settings: Settings, progress: Progress = no_progress) -> LoadedDataset:
    """Read the table at the address `data`, and prepare its rows. `progress` reaches one half.

    `settings.data` is not read, and may be a mere display name.
    """
    frame = read_table(data, settings)
    hints = dict(frame.attrs.get(arrays.HINTS, {}))
    if is_label_file(settings.target):
        frame = _with_labels(frame, settings.target)
    names = list(frame.columns)
    settings = _completed_settings(settings, hints, names)
    progress(0.3)

    column_of_role = role_columns(names, settings)
    excluded = excluded_columns(names, settings, column_of_role)
    roles = row_roles(frame, column_of_role, settings)
    table = parse_table(frame[[name for name in names if name not in excluded]], settings)
    sample = Sample.of(table, None if roles.split is None else np.flatnonzero(roles.split != TEST))
    ignored = [frame[name] for name, why in excluded.items() if why == IGNORED and is_subject_name(name)]
    roles = roles.with_subjects(find_subjects(table, sample, ignored, roles, settings))
    plan, split_key = settings.plan, None
    if plan and roles.split is None and roles.time is None:
        split, split_key = _stable_split(frame, table, column_of_role.get("group column"), roles, plan.split_key)
        roles = replace(roles, split=split)
    served = frame[_served_columns(names, settings)]
    del frame, ignored  # frees the cells, which are larger than the parsed table
    dataset, test = prepare(table, sample, roles, settings, excluded)
    progress(0.5)

    metadata = dataset.metadata
    metadata.split_key = split_key
    if plan and split_key and plan.split_key.columns not in ([], split_key.columns):
        metadata.notes.append(SPLIT_KEY_NOTE)
    del metadata.excluded[column_of_role["target"]]
    served_cells = _raw_cells(served, test.index) if served.shape[1] else None
    return LoadedDataset(dataset, test, settings, names, table.on_disk, served_cells)


def _stable_split(
    frame: Frame, table: Table, group: str | None, roles: RowRoles, earlier: SplitKey
) -> tuple[np.ndarray, SplitKey]:
    """`stable_split` by the user's `group` column, or else by the subjects that were found."""
    if subjects := roles.subjects:
        group = subjects.column
        if subjects.stems is not None:
            group = f"the first part of {subjects.column}"
            frame = frame.assign(**{group: pd.Series(pd.Categorical.from_codes(subjects.number, subjects.stems))})
    return stable_split(frame, table, group, earlier)


def _with_labels(frame: Frame, path: str) -> Frame:
    """The frame with one more column, named `path`, that holds the labels in that file."""
    labels = read_table(path, Reading())
    if labels.shape != (len(frame), 1):
        raise AmberError(f"{path} has shape {labels.shape}. Give one label for each of {len(frame):,} rows.")
    return frame.assign(**{path: labels[labels.columns[0]]})


def _completed_settings(settings: Settings, hints: dict[str, Any], names: list[str]) -> Settings:
    """The settings, with the file's `hints` (such as an array's shape) wherever the user gave no value."""
    with_a_role = role_columns(names, settings).values()
    ignore = settings.ignore + [name for name in hints.get("ignore", []) if name not in with_a_role]
    given = {name: value for name, value in settings if value is not None}
    completed = settings.model_copy(update=hints | given | {"ignore": ignore})

    # An array's shape does not hold if there are further feature columns beside it.
    n_feature_columns = len(names) - len(excluded_columns(names, completed, role_columns(names, completed)))
    shape_fits = not completed.input_shape or math.prod(completed.input_shape) == n_feature_columns
    if not shape_fits and completed.group_axis is None:
        return completed.model_copy(update={"input_shape": settings.input_shape})
    return completed


def _served_columns(names: list[str], settings: Settings) -> list[str]:
    """Those columns of the version in service that the table has, as the table spells them."""
    if settings.plan is None:
        return []
    known = ColumnNames(names)
    return [found for name in settings.plan.served_columns if (found := known.get(name))]


def _raw_cells(frame: Frame, rows: np.ndarray) -> pd.DataFrame:
    """These rows as they were read, with Python objects as text so that Parquet can hold them."""
    columns = {name: series.iloc[rows] for name, series in frame.items()}
    texts = {name: series.astype("str") for name, series in columns.items() if series.dtype == object}
    return pd.DataFrame(columns | texts).reset_index(drop=True)
