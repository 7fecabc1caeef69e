"""Columns that fold into a tensor, in the file's order."""

from math import prod

import numpy as np

from amber_lib.data.columns.table import Table
from amber_lib.errors import AmberError, quote_names
from amber_lib.settings import Selecting


def check_columns(table: Table, names: list[str], found: dict[str, str], settings: Selecting) -> None:
    """A tensor or a finished model has a place for each of the feature columns `names`, and none for a category."""
    shape = settings.input_shape
    if shape and prod(shape) != len(names):
        hint = f"These were left out: {quote_names([f'{name} ({why})' for name, why in found.items()], 4)}. " * bool(
            found
        )
        raise AmberError(
            f"The input shape {tuple(shape)} takes {prod(shape):,} columns, and the table has {len(names):,} feature "
            f"columns, from {names[0]!r} to {names[-1]!r}. {hint}Change the shape, or --ignore the other columns."
        )
    if text := [name for name in names if table.columns[table.position[name]].kind not in ("number", "date")]:
        needs = f"The input shape {tuple(shape)}" if shape else "A finished Keras model"
        raise AmberError(
            f"{needs} takes a number from each column, and {quote_names(text)} holds text. Ignore or recode it."
        )


def with_slices(settings: Selecting, names: list[str]) -> Selecting:
    """With a feature group for each position along the group axis."""
    shape, axis = settings.input_shape, settings.group_axis
    if axis is None:
        return settings
    if shape is None or not -len(shape) <= axis < len(shape):
        has = f"the input shape {tuple(shape)} has only {len(shape)}" if shape else "the columns have no --input-shape"
        raise AmberError(f"Cannot group by axis {axis}: axes count from 0, and {has}.")
    if settings.feature_groups:
        raise AmberError("Give either a group axis or feature groups, since a column can be in one group only.")
    if prod(shape) != len(names):
        return settings  # `check_columns` says why
    places = np.moveaxis(np.array(names, object).reshape(shape), axis, 0).reshape(shape[axis], -1)
    return settings.model_copy(update={"feature_groups": {f"slice_{at}": list(part) for at, part in enumerate(places)}})
