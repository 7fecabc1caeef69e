"""From a table and its target to screened, split and encoded rows. The selector and the ingest step share this."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from amber_lib.data.columns import screening, shape
from amber_lib.data.columns.table import Names, Table
from amber_lib.data.columns.target import Target, read_target
from amber_lib.data.dataset import Dataset, DatasetMetadata
from amber_lib.data.encoding import BOUND, NO_BOUND, fit_encoding
from amber_lib.data.rows import Rows
from amber_lib.data.splits import repeats
from amber_lib.data.splits.splitter import TEST_SHARE, VALIDATION_SHARE, Splitter, linked
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.settings import Selecting
from amber_lib.settings.names import CLASSIFICATION_ONLY, CMIM_INPUTS
from amber_lib.settings.values import is_model_file

TRAIN, VALIDATION, TEST = range(3)
MIN_ROWS = 8


@dataclass(frozen=True)
class RowRoles:
    """What is known about each row. Without `side`, a share of the rows is held out for testing."""

    label: pd.Series
    side: np.ndarray | None = None
    group: np.ndarray | None = None
    time: np.ndarray | None = None
    weight: np.ndarray | None = None


def prepare(table: Table, roles: RowRoles, settings: Selecting, excluded: dict[str, str]) -> tuple[Dataset, Rows]:
    """The training data and the test rows. `excluded` names the columns that were left out of `table`."""
    if not table.columns:
        raise AmberError("There is no usable feature: the table has no column left to select from.")
    weight = np.ones(len(table)) if roles.weight is None else roles.weight
    target, y = read_target(roles.label, settings, weight > 0)
    rows = np.flatnonzero(~np.isnan(y))
    if len(rows) < MIN_ROWS:
        raise UnusableData(
            f"The table has {len(rows)} labelled rows, which is too few: at least {MIN_ROWS} are needed."
        )
    classification = target.task_name == "classification"
    y = y[rows].astype(int) if classification else y[rows]

    given = rows if roles.side is None else rows[roles.side[rows] != TEST]
    found = screening.identifiers(table) | screening.target_copies(
        table, given, y[np.isin(rows, given)], classification
    )
    candidates = [name for name in table.position if name not in found or name in settings.always_keep]
    settings = shape.with_slices(settings, candidates)
    groups, always_keep = _named_features(table, settings, excluded)
    protected = {column for name in always_keep for column in groups.get(name, [name])}
    found = {name: why for name, why in found.items() if name not in protected}
    excluded = found | excluded
    features = _features(table, groups, excluded, always_keep, settings)
    if (
        one_input_each := settings.input_shape
        or settings.has_finished_ranker
        or is_model_file(getattr(settings, "final_model", None))
    ):
        shape.check_columns(table, [name for name in table.position if name not in excluded], found, settings)

    columns = np.array(sorted(table.position[column] for columns in features.values() for column in columns))
    hashes = repeats.row_hashes(table, columns)
    record = repeats.records(table, columns, rows, hashes)
    group = np.arange(len(rows)) if roles.group is None else _checked_groups(roles.group[rows])
    splitter = Splitter(y, classification, linked(record, group), None if roles.time is None else roles.time[rows])
    rng = np.random.default_rng([settings.seed, 0])
    if roles.side is not None and (roles.side[rows] == TEST).all():
        raise UnusableData("No labelled row is left to train on. Split the rows another way.")
    side = np.where(splitter.hold_out(TEST_SHARE, rng), TEST, TRAIN) if roles.side is None else roles.side[rows]

    # Copies of a record become its weight, and rows are shuffled from the order of their content: the file's
    # order is no input.
    same = np.column_stack(
        [record, y, side, *(known[rows] for known in (roles.group, roles.time) if known is not None)]
    )
    fit, fit_weight = _merged(same, np.flatnonzero(side != TEST), weight[rows])
    by_content = np.lexsort((fit_weight, y[fit], hashes[rows[fit]]))[rng.permutation(len(fit))]
    fit, fit_weight = fit[by_content], fit_weight[by_content]
    if classification and len(np.unique(y[fit])) < 2:
        raise UnusableData(f"The training rows have only one class of {target.name!r}. Split the rows another way.")
    inner = replace(splitter[fit], group=pd.factorize(splitter.group[fit])[0])
    held = side[fit] == VALIDATION if (side == VALIDATION).any() else inner.hold_out(VALIDATION_SHARE, rng)

    encoding = fit_encoding(table, features, rows[fit[~held]], flag_gaps=not one_input_each)
    encoding.shape = settings.input_shape
    if settings.input_shape and settings.group_axis is not None:
        encoding.group_axis = settings.group_axis % len(settings.input_shape)
    if len(encoding.constant()) == len(features):
        raise UnusableData("There is no usable feature: every column is constant or empty in the training rows.")
    if not classification:
        target.mean, target.scale = float(y[fit[~held]].mean()), float(y[fit[~held]].std()) or 1.0
        y = (y - target.mean) / target.scale

    notes = _notes(table, columns, len(table) - len(rows) - int((weight == 0).sum()), splitter.group, side)
    metadata = DatasetMetadata(
        target=target,
        encoding=encoding,
        spelling=table.spelling,
        excluded=excluded,
        always_keep=always_keep,
        given_validation=bool((side == VALIDATION).any()),
        rows={"train": int((side != TEST).sum()), "test": int((side == TEST).sum())},
        notes=notes,
    )
    check_settings(settings, metadata)
    source, test = (
        encoding.source(table, NO_BOUND if settings.has_finished_ranker else BOUND),
        np.flatnonzero(side == TEST),
    )
    training = Rows(source, rows[fit], y[fit], fit_weight, inner.group, inner.time)
    return Dataset(metadata, training[~held], training[held]), Rows(
        source, rows[test], y[test], weight[rows[test]], splitter.group[test]
    )


def left_out(names: list[str], settings: Selecting, roles: dict[str, str]) -> dict[str, str]:
    """The columns that the user rules out as features, with the reason. `roles` maps a role to its column."""
    known = Names(names)
    excluded = {known.find(name, "to ignore"): "ignored" for name in settings.ignore}
    excluded |= {name: f"the {role}" for role, name in roles.items()}
    for name in settings.always_keep:
        for column in map(known.get, settings.feature_groups.get(name, [name])):
            if column in excluded:
                raise AmberError(f"{column!r} cannot be always kept, because it is {excluded[column]}.")
    return excluded


def checked_weights(weight: np.ndarray, name: str) -> np.ndarray:
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise AmberError(f"{name} has gaps, text or negative values. Give every row a weight of 0 or more.")
    if not weight.any():
        raise AmberError(f"{name} is zero in every row. Give some rows a weight above zero.")
    return weight


def check_settings(settings: Selecting, metadata: DatasetMetadata) -> None:
    """Refuse a feature count or a method that does not suit this dataset."""
    _check_count(settings, metadata.always_keep)
    _check_methods(settings, metadata.target, len(metadata.encoding.inputs))


def _check_count(settings: Selecting, always_keep: list[str]) -> None:
    if isinstance(settings.keep, int) and settings.keep < len(always_keep):
        raise AmberError(f"Cannot keep {settings.keep} features: {len(always_keep)} are always kept. Raise the count.")


def _check_methods(settings: Selecting, target: Target, n_inputs: int) -> None:
    methods = settings.chosen_methods()
    if target.task_name == "regression" and (unfit := [name for name in methods if name in CLASSIFICATION_ONLY]):
        raise AmberError(
            f"The method {quote_names(unfit)} needs classes, and {target.name!r} is a regression target."
            " Choose another."
        )
    if "cmim" in methods and n_inputs > CMIM_INPUTS:
        raise AmberError(
            f"The method 'cmim' takes up to {CMIM_INPUTS:,} inputs, and there are {n_inputs:,}. Choose another."
        )


def _checked_groups(group: np.ndarray) -> np.ndarray:
    """Group numbers. A row without a group is its own."""
    codes = pd.factorize(group)[0]
    sizes = np.bincount(codes[codes >= 0])
    if sizes.max(initial=0) < 2:
        raise AmberError("The group column is unique per row, so it groups nothing. Give one that rows share.")
    if len(sizes) + (codes < 0).sum() < 3:
        raise UnusableData("The group column has fewer than 3 groups: too few to train, validate and test on.")
    return np.where(codes < 0, len(sizes) + np.arange(len(codes)), codes)


def _merged(keys: np.ndarray, rows: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of the `rows` that share a key, and their total weight."""
    number = pd.DataFrame(keys[rows]).groupby(list(range(keys.shape[1])), sort=False, dropna=False).ngroup().to_numpy()
    return rows[np.unique(number, return_index=True)[1]], np.bincount(number, weight[rows])


def _named_features(
    table: Table, settings: Selecting, excluded: dict[str, str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The user's groups, and the features to keep always, by the table's own names."""
    names = Names([*table.position, *excluded])
    groups = {
        group: [names.find(column, f"in feature group {group!r}") for column in dict.fromkeys(columns)]
        for group, columns in settings.feature_groups.items()
    }
    if shared := [name for name, n in Counter(c for columns in groups.values() for c in columns).items() if n > 1]:
        raise AmberError(
            f"{quote_names(shared)} is in more than one feature group. Put each column in one group at most."
        )
    group_of = {column: group for group, columns in groups.items() for column in columns}
    if clashing := [group for group in groups if group in table.position and group not in group_of]:
        raise AmberError(
            f"The feature group {quote_names(clashing)} has the name of a column outside it. Rename the group."
        )
    if empty := [group for group, columns in groups.items() if not columns]:
        raise AmberError(f"The feature group {quote_names(empty)} has no columns. List some, or remove it.")
    always_keep = []
    for name in settings.always_keep:
        column = None if name in groups else names.find(name, "to always keep")
        always_keep.append(name if column is None else group_of.get(column, column))
    return groups, list(dict.fromkeys(always_keep))


def _features(
    table: Table, groups: dict[str, list[str]], excluded: dict[str, str], always_keep: list[str], settings: Selecting
) -> dict[str, list[str]]:
    group_of = {column: group for group, columns in groups.items() for column in columns}
    features: dict[str, list[str]] = {}
    for name in table.position:
        if name not in excluded:
            features.setdefault(group_of.get(name, name), []).append(name)
    if not features:
        reasons = [f"{name}: {why}" for name, why in excluded.items()]
        raise AmberError(f"There is no usable feature: every column was left out ({quote_names(reasons, 4)}).")
    _check_count(settings, always_keep)
    return features


def _notes(table: Table, columns: np.ndarray, unlabelled: int, group: np.ndarray, side: np.ndarray) -> list[str]:
    notes = []
    if unlabelled:
        notes.append(f"Rows without a label, left out: {unlabelled:,}.")
    if unreadable := [column for j in columns if (column := table.columns[j]).unreadable]:
        names, example = quote_names([column.name for column in unreadable]), unreadable[0].unreadable[0]
        notes.append(f"Text among the numbers or dates of {names}, such as {example!r}, was read as a gap.")
    if overlap := int(np.isin(group[side == TEST], group[side != TEST]).sum()):
        notes.append(
            f"Test rows that repeat a training row or share its group: {overlap:,}. They flatter the test score."
        )
    return notes
