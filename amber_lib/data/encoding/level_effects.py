"""Target encoding: a category of many levels as each level's effect on the target.

An effect is the level's mean target less the overall mean, shrunk towards zero if the level has few rows. A training
row must not meet its own label in it. So its effect comes only from the rows before it: in time, or else in a random
order of the groups. The validation rows get the effects of all the training rows, and test rows and new data those of
both. A fold of a cross-validation works its effects out anew, since a model that can tell a row's level from other
inputs could read held-out labels from them. A level with a one-hot input needs no effect.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from amber_lib.data.columns.column import CATEGORY_KINDS
from amber_lib.data.columns.order import numbers_as_levels
from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import Encoder, FittingRows, Input

MAX_FLAGGED_LEVELS = 64  # among more levels, only those with over a 64th of the rows have a one-hot input
MIN_FLAGGED_ROWS = 3
MAX_STORED_EFFECTS = 400_000  # of one column; beyond them, the rarest levels have no effect
MAX_TARGETS = 8
SHRINKAGE_BOUNDS = (0.5, 100.0)  # in rows


class LevelEffectEncoder(Encoder):
    """Looks up the input's `effects`, by level. An unseen level and a missing value have none.

    Its `level` is the number of the target column: a category gets an input for each class.
    """

    shows = "effect"
    kinds = (*CATEGORY_KINDS, "number")

    def __init__(self, inputs: list[Input], table: Table) -> None:
        super().__init__(inputs, table)
        self._effects = []  # for each input, by the value that stands for the level in this table
        for item in inputs:
            column, effects = (
                table.columns[table.position[item.column]],
                pd.Series(item.learned("effects"), dtype=float),
            )
            if column.is_category:
                self._effects.append(
                    effects.reindex(column.levels).set_axis(np.arange(len(column.levels), dtype=float))
                )
            else:
                self._effects.append(effects.set_axis(effects.index.astype(float)))

    @classmethod
    def fit(cls, table: Table, columns: list[int], rows: FittingRows) -> list[Input]:
        """Inputs for the categories of many levels, and for the numbers that partly act as codes."""
        inputs = []
        for j in columns:
            column = table.columns[j]
            if len(column.levels) <= MAX_FLAGGED_LEVELS and not column.partly_codes:
                continue
            levels = _Levels.of(table, j, rows)
            for number, target in enumerate(_centred_targets(rows) if levels.weight.any() else []):
                effects = pd.Series(levels.effects(target)[levels.stored].round(5), levels.stored.index).to_dict()
                inputs.append(
                    Input(column=column.name, shows=cls.shows, level=str(number)).with_learned(effects=effects)
                )
        return inputs

    @classmethod
    def name_of(cls, item: Input) -> str:
        return f"{item.column} (effect {item.level})"

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        effects = [self._effects[i].reindex(x.astype(float)) for i, x in zip(which, values.T, strict=True)]
        return np.nan_to_num(np.column_stack(effects))


def may_be_flagged(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """A mask of the levels that are left to one-hot inputs, from their `counts` in so many training rows."""
    if np.count_nonzero(counts) <= MAX_FLAGGED_LEVELS:
        return np.ones(len(counts), bool)
    return (counts > n_rows / MAX_FLAGGED_LEVELS) & (counts >= MIN_FLAGGED_ROWS)


def effects_from_earlier_rows(
    table: Table, inputs: list[Input], rows: FittingRows
) -> dict[tuple[str, str], np.ndarray]:
    """For each effect among `inputs`, by its column and level: its raw values in the table that it was fitted to.

    They have shape (table's rows,), and are NaN outside `rows`.
    """
    values = {}
    for name in dict.fromkeys(item.column for item in inputs if item.shows == LevelEffectEncoder.shows):
        levels = _Levels.of(table, table.position[name], rows)
        for number, target in enumerate(_centred_targets(rows)):
            values[name, str(number)] = np.full(len(table), np.nan, np.float32)
            values[name, str(number)][rows.index] = levels.earlier_effects(target)
    return values


def levels_with_effects(table: Table, inputs: list[Input], rows: FittingRows) -> dict[str, np.ndarray]:
    """For each column with effects: the number of each row's level, or -1 for no effect. Shape (table's rows,)."""
    numbers = {}
    for name in dict.fromkeys(item.column for item in inputs if item.shows == LevelEffectEncoder.shows):
        levels, numbers[name] = _Levels.of(table, table.position[name], rows), np.full(len(table), -1, np.int32)
        numbers[name][rows.index] = np.where(levels.weight > 0, levels.codes, -1)
    return numbers


def effects_within(rows: FittingRows, level: np.ndarray) -> list[np.ndarray]:
    """The raw values in `rows` of one column's effects, from their own labels alone. `level` has an entry for each."""
    levels = _Levels(rows, level + 1, (level >= 0) * rows.weight / rows.weight.mean())
    return [levels.earlier_effects(target) for target in _centred_targets(rows)]


@dataclass(frozen=True)
class _Levels:
    """One category in the fitting `rows`: each row's level, and a `weight` that is 0 if the level gets no effect.

    `stored` has the number of each level that the model keeps, by its name.
    """

    rows: FittingRows
    codes: np.ndarray
    weight: np.ndarray
    stored: pd.Series = field(default_factory=pd.Series)

    @classmethod
    def of(cls, table: Table, j: int, rows: FittingRows) -> _Levels:
        names, values = table.columns[j].levels, table.column(j)[rows.index]
        if not table.columns[j].is_category:
            names, values = numbers_as_levels(values)
        n_levels = len(names)
        codes = np.nan_to_num(values, nan=n_levels).astype(int)
        counts = np.bincount(codes, minlength=n_levels)[:n_levels]
        commonest = np.argsort(-counts, kind="stable")[: MAX_STORED_EFFECTS // _n_targets(rows)]
        stored = with_effect = np.sort(commonest[counts[commonest] > 0])
        if table.columns[j].is_category:
            in_training = np.bincount(codes[~rows.is_validation], minlength=n_levels)[:n_levels]
            with_effect = stored[~may_be_flagged(in_training, len(rows.training))[stored]]
        weight = np.isin(codes, with_effect) * rows.weight / rows.weight.mean()
        return cls(rows, codes, weight, pd.Series(stored, names[stored]))

    def effects(self, target: np.ndarray) -> np.ndarray:
        """By level, from all the rows."""
        sizes = np.bincount(self.codes, self.weight)
        return np.bincount(self.codes, self.weight * target) / (sizes + self._shrinkage(target))

    def earlier_effects(self, target: np.ndarray) -> np.ndarray:
        """By row, from the rows of its level whose turn came before. The validation rows share the last turn."""
        turn = np.where(self.rows.is_validation, np.inf, self.rows.turn)
        order = np.lexsort((turn, self.codes))
        codes, turn = self.codes[order], turn[order]
        starts_level = np.append(True, codes[1:] != codes[:-1])
        starts_turn = starts_level | np.append(True, turn[1:] != turn[:-1])
        level_start, turn_start = (
            np.flatnonzero(starts)[starts.cumsum() - 1] for starts in (starts_level, starts_turn)
        )

        def earlier_sums(values: np.ndarray) -> np.ndarray:
            running = np.append(0, values[order].cumsum())
            return running[turn_start] - running[level_start]

        effects = np.empty(len(order))
        effects[order] = earlier_sums(self.weight * target) / (earlier_sums(self.weight) + self._shrinkage(target))
        return effects

    def _shrinkage(self, target: np.ndarray) -> float:
        """How many rows the overall mean counts for: the variance within levels over that between them.

        The variance between levels is the mean product of the targets of two training rows of one level.
        """
        weight = np.where(self.rows.is_validation, 0, self.weight)

        def sum_over_pairs(values: np.ndarray) -> float:
            return float(np.square(np.bincount(self.codes, values)).sum() - np.square(values).sum())

        between = sum_over_pairs(weight * target) / max(sum_over_pairs(weight), 1e-9)
        within = float(weight @ np.square(target)) / max(weight.sum(), 1e-9) - between
        return float(np.clip(within / max(between, 1e-9), *SHRINKAGE_BOUNDS))


def _n_targets(rows: FittingRows) -> int:
    return 1 if rows.n_outputs <= 2 else min(rows.n_outputs, MAX_TARGETS)


def _centred_targets(rows: FittingRows) -> list[np.ndarray]:
    """The quantity, the second of two classes, or a flag for each class, less its mean in the training rows.

    Over eight classes are each given eight random numbers, which still tell them all apart.
    """
    if _n_targets(rows) == 1:
        targets = [rows.y.astype(float)]
    elif (n_classes := rows.n_outputs) <= MAX_TARGETS:
        targets = [rows.y == label for label in range(n_classes)]
    else:
        targets = [code[rows.y] for code in np.random.default_rng(0).normal(size=(MAX_TARGETS, n_classes))]
    training = ~rows.is_validation
    return [target - np.average(target[training], weights=rows.weight[training]) for target in targets]
