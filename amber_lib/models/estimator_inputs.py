"""Turns encoded inputs back into missing values and categories, for an estimator that takes those as they are."""

import re

import numpy as np
import pandas as pd
from pydantic import BaseModel

from amber_lib.data.encoding import Encoding
from amber_lib.data.encoding.encoders import LevelEncoder, MissingEncoder, ValueEncoder, input_name

OTHER = "(other)"  # the levels that have no input of their own


class LaidOutColumn(BaseModel):
    """One column for an estimator, from positions in a row of encoded inputs. A flag is set where it is above 0.

    A number is the input at `position`. A category has a flag for each of its `levels`, and is `rest` without one.
    Either is NaN where the flag `missing` is set.
    """

    name: str
    position: int | None = None
    levels: dict[str, int] = {}
    rest: str = OTHER
    missing: int | None = None

    def values(self, x: np.ndarray) -> np.ndarray | pd.Categorical:
        """The column, from rows `x` of encoded inputs."""
        is_missing = np.zeros(len(x), bool) if self.missing is None else x[:, self.missing] > 0
        if self.position is not None:
            return np.where(is_missing, np.nan, x[:, self.position])
        names, is_set = list(dict.fromkeys([*self.levels, self.rest])), x[:, list(self.levels.values())] > 0
        codes = np.where(is_set.any(1), is_set.argmax(1), names.index(self.rest))
        return pd.Categorical.from_codes(np.where(is_missing, -1, codes), names)


def as_laid_out(x: np.ndarray, layout: list[LaidOutColumn]) -> np.ndarray | pd.DataFrame:
    """Encoded rows as a DataFrame if the layout has a category, else as an array. An empty layout changes nothing."""
    if not layout:
        return x
    if any(column.levels for column in layout):
        return pd.DataFrame({column.name: column.values(x) for column in layout})
    return np.column_stack([column.values(x) for column in layout])


def layouts(encoding: Encoding, inputs: np.ndarray) -> list[list[LaidOutColumn]]:
    """The distinct ways to hand over these `inputs`: with categories and NaN, with either, and last as they are."""
    found: list[list[LaidOutColumn]] = []
    if any(encoding.inputs[i].shows in (LevelEncoder.shows, MissingEncoder.shows) for i in inputs):
        for categories, gaps in ((True, True), (True, False), (False, True)):
            layout = _layout(encoding, inputs, categories=categories, gaps=gaps)
            if layout not in found and any(column.levels or column.missing is not None for column in layout):
                found.append(layout)
    return [*found, []]


def _layout(encoding: Encoding, inputs: np.ndarray, *, categories: bool, gaps: bool) -> list[LaidOutColumn]:
    items, means = [encoding.inputs[i] for i in inputs], encoding.to_raw()[1][inputs]
    levels: dict[str, dict[str, int]] = {}
    for k, item in enumerate(items):
        if categories and item.shows == LevelEncoder.shows and item.gain:
            levels.setdefault(item.column, {})[str(item.level)] = k
    can_be_nan = {*levels, *(item.column for item in items if item.shows == ValueEncoder.shows)} if gaps else set()
    missing = {
        item.column: k
        for k, item in enumerate(items)
        if item.shows == MissingEncoder.shows and item.column in can_be_nan
    }

    columns = []
    for k, item in enumerate(items):
        own, flag = levels.get(item.column, {}), missing.get(item.column)
        if k == min(own.values(), default=None):
            shares = {level: float(means[place]) for level, place in own.items()}
            # An estimator may refuse a level that it never saw, so `rest` is one that the training rows have.
            has_others = sum(shares.values()) + (0 if flag is None else means[flag]) < 1 - 1e-6
            rest = encoding.reference_levels.get(item.column, OTHER if has_others else max(own, key=shares.__getitem__))
            labels = {_as_label(level): place for level, place in own.items()}
            columns.append(LaidOutColumn(name=item.column, levels=labels, rest=_as_label(rest), missing=flag))
        elif k != flag and k not in own.values():
            columns.append(LaidOutColumn(name=input_name(item), position=k, missing=flag))
    return _with_plain_names(columns)


def _as_label(level: str) -> str:
    """An estimator that knows no categories must fail on them, and not read postcodes as numbers."""
    return f"code {level}" if re.fullmatch(r"[-+\d.e]+|inf(inity)?|nan", level, re.IGNORECASE) else level


def _with_plain_names(columns: list[LaidOutColumn]) -> list[LaidOutColumn]:
    """Distinct names without the punctuation that some tree libraries refuse."""
    taken: set[str] = set()
    for column in columns:
        column.name = re.sub(r'[\[\]{}<>,:"]', "_", column.name)
        while column.name in taken:
            column.name += "_"
        taken.add(column.name)
    return columns
