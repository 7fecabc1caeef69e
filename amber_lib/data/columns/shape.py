"""Columns that fold into a tensor, in the file's order, or that feed an existing Keras model."""

from math import prod

import numpy as np

from amber_lib.data.columns.table import Table
from amber_lib.errors import AmberError, quote_names
from amber_lib.settings import Selecting
from amber_lib.settings.values import is_keras_model


def needs_one_input_per_column(settings: Selecting) -> bool:
    """Whether an input shape or a Keras model fixes the inputs, so that none can be added for levels or flags."""
    final_model = getattr(settings, "final_model", None)
    return bool(settings.input_shape) or settings.ranker_is_keras_model or is_keras_model(final_model)


def check_columns(table: Table, names: list[str], screened_out: dict[str, str], settings: Selecting) -> None:
    """Refuse the feature columns `names` if one is a category, or if they do not fill the input shape exactly.

    `screened_out` maps the columns that screening left out to the reason, since they may be the ones that are lacking.
    """
    shape = settings.input_shape
    if shape and prod(shape) != len(names):
        hint = ""
        if screened_out:
            reasons = [f"{name} ({reason})" for name, reason in screened_out.items()]
            hint = f"These were left out: {quote_names(reasons, 4)}. "
        raise AmberError(
            f"The input shape {tuple(shape)} takes {prod(shape):,} columns, and the table has {len(names):,} feature "
            f"columns, from {names[0]!r} to {names[-1]!r}. {hint}Change the shape, or --ignore the other columns."
        )
    if text := [name for name in names if table.columns[table.position[name]].is_category]:
        needs = f"The input shape {tuple(shape)}" if shape else "An existing Keras model"
        raise AmberError(
            f"{needs} takes a number from each column, and {quote_names(text)} holds text. Ignore or recode it."
        )


def slice_groups(settings: Selecting, names: list[str]) -> dict[str, list[str]]:
    """A feature group, `slice_0`, `slice_1`, ..., for each position along the group axis of the columns' tensor.

    There are none if `names` do not fill the input shape, which `check_columns` then reports.
    """
    shape, axis = settings.input_shape, settings.group_axis
    if shape is None or axis is None or not -len(shape) <= axis < len(shape):
        has = f"the input shape {tuple(shape)} has only {len(shape)}" if shape else "the columns have no --input-shape"
        raise AmberError(f"Cannot group by axis {axis}: axes count from 0, and {has}.")
    if settings.feature_groups:
        raise AmberError("Give either a group axis or feature groups, since a column can be in one group only.")
    if prod(shape) != len(names):
        return {}
    tensor = np.array(names, object).reshape(shape)
    slices = np.moveaxis(tensor, axis, 0).reshape(shape[axis], -1)
    return {f"slice_{position}": list(columns) for position, columns in enumerate(slices)}
