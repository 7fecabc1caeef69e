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
from amber_lib.data.rows import sorted_by_code
from amber_lib.threads import side_by_side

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
        self._effects: list[tuple[pd.Index | None, np.ndarray]] = []  # for each input: any numbers, and their effects
        for item in inputs:
            column = table.columns[table.position[item.column]]
            effects = pd.Series(item.learned("effects"), dtype=float)
            numbers = None if column.is_category else effects.index.astype(float)
            by_position = effects.reindex(column.levels, fill_value=0) if column.is_category else effects
            self._effects.append((numbers, np.append(by_position, 0)))  # the last is for position -1

    @classmethod
    def fit(cls, table: Table, columns: list[int], rows: FittingRows) -> list[Input]:
        """Inputs for the categories of many levels, and for the numbers that partly act as codes."""

        def inputs_of(j: int) -> list[Input]:
            levels, inputs = _Levels.of(table, j, rows), []
            for number, target in enumerate(_centred_targets(rows) if levels.weight.any() else []):
                effects = pd.Series(levels.effects(target)[levels.stored].round(5), levels.stored.index).to_dict()
                item = Input(column=table.columns[j].name, shows=cls.shows, level=str(number))
                inputs.append(item.with_learned(effects=effects))
            return inputs

        many = [
            j for j in columns if len(table.columns[j].levels) > MAX_FLAGGED_LEVELS or table.columns[j].partly_codes
        ]
        return [item for inputs in side_by_side(inputs_of, many, allowed=table.is_long) for item in inputs]

    @classmethod
    def name_of(cls, item: Input) -> str:
        return f"{item.column} (effect {item.level})"

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        encoded = np.empty(values.shape, order="F")
        for k, i in enumerate(which):
            (numbers, effects), x = self._effects[i], values[:, k].astype(float, copy=False)
            encoded[:, k] = effects[np.fmax(x, -1).astype(int) if numbers is None else numbers.get_indexer(x)]
        return encoded


def may_be_flagged(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """A mask of the levels that are left to one-hot inputs, from their `counts` in so many training rows."""
    if np.count_nonzero(counts) <= MAX_FLAGGED_LEVELS:
        return np.ones(len(counts), bool)
    return (counts > n_rows / MAX_FLAGGED_LEVELS) & (counts >= MIN_FLAGGED_ROWS)


@dataclass(frozen=True)
class OwnEffects:
    """What the rows that an encoding was fitted to need in place of the stored effects. Shapes are (table's rows,).

    Attributes:
        values: For each effect, by its column and level: its raw values from the earlier rows. NaN in other rows.
        levels: For each column with effects: the number of each row's level, or -1 for no effect.
    """

    values: dict[tuple[str, str], np.ndarray]
    levels: dict[str, np.ndarray]

    @classmethod
    def of(cls, table: Table, inputs: list[Input], rows: FittingRows) -> OwnEffects:
        """For the effects among `inputs`, in the table that they were fitted to."""
        names = list(dict.fromkeys(item.column for item in inputs if item.shows == LevelEffectEncoder.shows))
        targets = _centred_targets(rows) if names else []

        def of_column(name: str) -> tuple[np.ndarray, np.ndarray]:
            levels = _Levels.of(table, table.position[name], rows)
            values, numbers = np.full((len(targets), len(table)), np.nan, np.float32), np.full(len(table), -1, np.int32)
            values[:, rows.index] = levels.earlier_effects(targets)
            numbers[rows.index] = np.where(levels.weight > 0, levels.codes, -1)
            return values, numbers

        found = dict(zip(names, side_by_side(of_column, names, allowed=table.is_long), strict=True))
        return cls(
            {(name, str(k)): one for name, (values, _) in found.items() for k, one in enumerate(values)},
            {name: numbers for name, (_, numbers) in found.items()},
        )


def effects_within(rows: FittingRows, level: np.ndarray) -> list[np.ndarray]:
    """The raw values in `rows` of one column's effects, from their own labels alone. `level` has an entry for each."""
    levels = _Levels(rows, level + 1, (level >= 0) * rows.weight / rows.weight.mean())
    return levels.earlier_effects(_centred_targets(rows))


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
        codes = np.fmin(values, n_levels).astype(int)  # a missing value is one more level
        counts = np.bincount(codes, minlength=n_levels)[:n_levels]
        commonest = np.argsort(-counts, kind="stable")[: MAX_STORED_EFFECTS // _n_targets(rows)]
        stored = with_effect = np.sort(commonest[counts[commonest] > 0])
        if table.columns[j].is_category:
            in_training = np.bincount(codes[~rows.is_validation], minlength=n_levels)[:n_levels]
            with_effect = stored[~may_be_flagged(in_training, len(rows.training))[stored]]
        weight = np.isin(np.arange(n_levels + 1), with_effect)[codes] * rows.weight / rows.weight.mean()
        return cls(rows, codes, weight, pd.Series(stored, names[stored]))

    def effects(self, target: np.ndarray) -> np.ndarray:
        """By level, from all the rows."""
        sizes = np.bincount(self.codes, self.weight)
        return np.bincount(self.codes, self.weight * target) / (sizes + self._shrinkage(target))

    def earlier_effects(self, targets: list[np.ndarray]) -> list[np.ndarray]:
        """For each target, by row: from the rows of its level whose turn came before."""
        order = sorted_by_code(self.rows.in_turn, self.codes)
        codes, turn = self.codes[order], self.rows.turn_with_validation_last[order]
        starts_level = np.append(True, codes[1:] != codes[:-1])
        starts_turn = starts_level | np.append(True, turn[1:] != turn[:-1])
        level_start, turn_start = (
            np.flatnonzero(starts)[starts.cumsum() - 1] for starts in (starts_level, starts_turn)
        )

        def earlier_sums(values: np.ndarray) -> np.ndarray:
            running = np.append(0, values[order].cumsum())
            return running[turn_start] - running[level_start]

        effects, sizes = np.empty((len(targets), len(order))), earlier_sums(self.weight)
        for own, target in zip(effects, targets, strict=True):
            own[order] = earlier_sums(self.weight * target) / (sizes + self._shrinkage(target))
        return list(effects)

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
