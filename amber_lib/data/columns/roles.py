"""Takes the columns that describe rows (target, split, group, time, weight) out of a user's table."""

import numpy as np
import pandas as pd

from amber_lib.data.columns import cells
from amber_lib.data.columns.table import Names, parse_table
from amber_lib.data.prepare import TEST, TRAIN, VALIDATION, RowRoles, checked_weights
from amber_lib.data.readers.spill import Frame
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.settings import Settings

SIDES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}


def role_columns(names: list[str], settings: Settings) -> dict[str, str]:
    """Each role that is set, with its column's name as the table spells it."""
    given = {
        "target": settings.target,
        "split column": settings.split_column,
        "group column": settings.group_column,
        "time column": settings.time_column,
        "weight column": settings.weight_column,
    }
    known = Names(names)
    try:
        columns = {role: known.find(name, f"the {role}") for role, name in given.items() if name is not None}
    except AmberError as error:
        if pd.to_numeric(pd.Series(names), errors="coerce").notna().mean() > 0.2:
            raise AmberError(f"{error} If the first row is data, add --no-header.") from None
        raise
    if clash := [role for role, name in columns.items() if role != "target" and name == columns["target"]]:
        raise AmberError(f"{columns['target']!r} cannot be both the target and the {clash[0]}.")
    return columns


def row_roles(frame: Frame, columns: dict[str, str], settings: Settings) -> RowRoles:
    label = frame[columns["target"]]
    codes, texts = cells.distinct_texts(label)
    labelled = (texts != "").to_numpy()[codes]
    side = group = time = weight = None
    if name := columns.get("split column"):
        side = _sides(frame[name], labelled)
    if name := columns.get("group column"):
        group = parse_table(frame[[name]], settings, {name: "category"}).column(0)
    if name := columns.get("time column"):
        table = parse_table(frame[[name]], settings)
        time = table.column(0)
        if table.columns[0].kind not in ("number", "date") or not np.isfinite(time[labelled]).all():
            raise AmberError(f"The time column {name!r} has gaps or text. Give every row a date or a number.")
    if name := columns.get("weight column"):
        weight = parse_table(frame[[name]], settings, {name: "number"}).column(0)
        weight = checked_weights(np.where(labelled, weight, 0), f"The weight column {name!r}")
    return RowRoles(label, side, group, time, weight)


def _sides(column: pd.Series, labelled: np.ndarray) -> np.ndarray:
    codes, texts = cells.distinct_texts(column)
    side = texts.str.lower().map(SIDES).to_numpy(float)[codes]
    if odd := texts[np.unique(codes[labelled & np.isnan(side)])].tolist():
        raise AmberError(
            f"The split column {column.name!r} holds {quote_names(odd, 3)}. Use train, test or validation."
        )
    for name in ("train", "test"):
        if SIDES[name] not in side[labelled]:
            raise UnusableData(f"The split column {column.name!r} has no labelled {name} row. Mark some as {name}.")
    return np.nan_to_num(side).astype(int)
