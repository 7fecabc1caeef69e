"""Which columns are used, and how they are grouped into features."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from amber_lib.data.columns import shape
from amber_lib.data.columns.table import ColumnNames, Table
from amber_lib.errors import AmberError, quote_names
from amber_lib.settings import Selecting


@dataclass(frozen=True)
class FeatureSet:
    """The features to select from. A feature is one column, or a group of columns that stay or leave together.

    Attributes:
        columns: Each feature's name, with the names of its columns.
        positions: The positions in the table of all those columns, in rising order.
        always_keep: The features that are never eliminated.
        excluded: Each column that is in no feature, with the reason.
        one_input_per_column: Whether a tensor or an existing Keras model allows just one input for each column.
    """

    columns: dict[str, list[str]]
    positions: np.ndarray
    always_keep: list[str]
    excluded: dict[str, str]
    one_input_per_column: bool


def group_into_features(
    table: Table, settings: Selecting, suspects: dict[str, str], excluded: dict[str, str]
) -> FeatureSet:
    """The features of `table`, given the user's feature groups.

    `suspects` are the columns that screening found, which are left out unless they are always kept. `excluded` are
    those that are not in `table` at all. Both map a name to the reason.
    """
    names = ColumnNames([*table.position, *excluded])
    candidates = [name for name in table.position if name not in suspects or name in settings.always_keep]
    given_groups = settings.feature_groups if settings.group_axis is None else shape.slice_groups(settings, candidates)
    groups = _checked_groups(given_groups, names, table)
    group_of = {column: group for group, columns in groups.items() for column in columns}
    always_keep = _always_kept(settings.always_keep, names, groups, group_of)

    protected = {column for name in always_keep for column in groups.get(name, [name])}
    screened_out = {name: reason for name, reason in suspects.items() if name not in protected}
    excluded = screened_out | excluded
    used = [name for name in table.position if name not in excluded]
    if not used:
        reasons = [f"{name}: {reason}" for name, reason in excluded.items()]
        raise AmberError(f"There is no usable feature: every column was left out ({quote_names(reasons, 4)}).")
    check_count(settings, always_keep)
    one_input_per_column = shape.needs_one_input_per_column(settings)
    if one_input_per_column:
        shape.check_columns(table, used, screened_out, settings)

    features: dict[str, list[str]] = {}
    for name in used:
        features.setdefault(group_of.get(name, name), []).append(name)
    positions = np.array([table.position[name] for name in used])
    return FeatureSet(features, positions, always_keep, excluded, one_input_per_column)


def check_count(settings: Selecting, always_keep: list[str]) -> None:
    """Refuse to keep fewer features than are always kept."""
    if isinstance(settings.keep, int) and settings.keep < len(always_keep):
        raise AmberError(f"Cannot keep {settings.keep} features: {len(always_keep)} are always kept. Raise the count.")


def _checked_groups(given: dict[str, list[str]], names: ColumnNames, table: Table) -> dict[str, list[str]]:
    """The feature groups, with their columns as the table spells them. No column may be in two, and none be empty."""
    groups = {
        group: [names.find(column, f"in feature group {group!r}") for column in dict.fromkeys(columns)]
        for group, columns in given.items()
    }
    times_grouped = Counter(column for columns in groups.values() for column in columns)
    if shared := [column for column, times in times_grouped.items() if times > 1]:
        raise AmberError(
            f"{quote_names(shared)} is in more than one feature group. Put each column in one group at most."
        )
    if clashing := [group for group in groups if group in table.position and group not in times_grouped]:
        raise AmberError(
            f"The feature group {quote_names(clashing)} has the name of a column outside it. Rename the group."
        )
    if empty := [group for group, columns in groups.items() if not columns]:
        raise AmberError(f"The feature group {quote_names(empty)} has no columns. List some, or remove it.")
    return groups


def _always_kept(
    given: list[str], names: ColumnNames, groups: dict[str, list[str]], group_of: dict[str, str]
) -> list[str]:
    """The features that the `given` names of groups or columns stand for. A grouped column stands for its group."""
    features = []
    for name in given:
        if name in groups:
            features.append(name)
        else:
            column = names.find(name, "to always keep")
            features.append(group_of.get(column, column))
    return list(dict.fromkeys(features))
