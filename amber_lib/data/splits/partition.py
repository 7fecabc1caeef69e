"""Divides a table's labelled rows into training, validation and test rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from amber_lib.data.columns.roles import TEST, TRAIN, VALIDATION, LabelledRows
from amber_lib.data.columns.table import Table
from amber_lib.data.encoding import FittingRows
from amber_lib.data.rows import Rows, Take
from amber_lib.data.splits import repeats
from amber_lib.data.splits.splitter import TEST_SHARE, VALIDATION_SHARE, Splitter, connected_groups
from amber_lib.errors import AmberError, UnusableData

MIN_GROUPS = 3  # one for each split


@dataclass(frozen=True)
class Partition:
    """Which of the labelled rows go where. `fitting` and `test` are positions among those rows.

    Attributes:
        fitting: The training and validation rows, shuffled, with one row for all the copies of a record.
        weight: The weight of each of `fitting`, which is the sum over its copies.
        is_validation: A mask over `fitting`.
        test: The test rows, in the table's order.
        group: The group number of every labelled row. The copies of a record are in one group.
        given_validation: Whether the user chose the validation rows.
    """

    fitting: np.ndarray
    weight: np.ndarray
    is_validation: np.ndarray
    test: np.ndarray
    group: np.ndarray
    given_validation: bool

    def rows(self, source: Take, labelled: LabelledRows, y: np.ndarray) -> tuple[Rows, Rows, Rows]:
        """The training, validation and test rows. `y` is the target of every labelled row."""
        fitting = Rows(
            source,
            index=labelled.index[self.fitting],
            y=y[self.fitting],
            weight=self.weight,
            group=_renumbered(self.group[self.fitting]),
            time=None if labelled.time is None else labelled.time[self.fitting],
        )
        test = Rows(source, labelled.index, y, labelled.weight, self.group)[self.test]
        return fitting[~self.is_validation], fitting[self.is_validation], test

    def fitting_rows(self, labelled: LabelledRows, y: np.ndarray) -> FittingRows:
        """The rows to fit an encoding to. Since they are shuffled, groups take their turns in a random order."""
        turn = _renumbered(self.group[self.fitting]) if labelled.time is None else labelled.time[self.fitting]
        index, n_outputs = labelled.index[self.fitting], labelled.target.task.n_outputs
        return FittingRows(index, self.is_validation, y[self.fitting], self.weight, turn, n_outputs)

    def n_overlapping_test_rows(self) -> int:
        """How many test rows repeat a training or validation row, or share its group."""
        return int(np.isin(self.group[self.test], np.delete(self.group, self.test)).sum())


def partition_rows(table: Table, columns: np.ndarray, labelled: LabelledRows, seed: int) -> Partition:
    """Split the rows as the user marked them, else by time, else at random with every group in one piece.

    `columns` are the positions of the feature columns, by which the copies of a record are recognised.
    """
    rng = np.random.default_rng([seed, 0])
    hashes = repeats.row_hashes(table, columns)[labelled.index]
    record = repeats.record_numbers(table, columns, labelled.index, hashes)
    group = connected_groups(record, _group_numbers(labelled))
    splitter = Splitter(labelled.y, labelled.target.is_classification, group, labelled.time)

    split = _given_or_drawn_split(labelled, splitter, rng)
    fitting, weight = _merge_copies(labelled, record, split)
    # The shuffle starts from the order of the rows' content, so the order of the file has no effect.
    order = np.lexsort((weight, labelled.y[fitting], hashes[fitting]))[rng.permutation(len(fitting))]
    fitting, weight = fitting[order], weight[order]
    if labelled.target.is_classification and len(np.unique(labelled.y[fitting])) < 2:
        raise UnusableData(
            f"The training rows have only one class of {labelled.target.name!r}. Split the rows another way."
        )

    given_validation = bool((split == VALIDATION).any())
    if given_validation:
        is_validation = split[fitting] == VALIDATION
    else:
        is_validation = replace(splitter[fitting], group=_renumbered(group[fitting])).hold_out(VALIDATION_SHARE, rng)
    return Partition(fitting, weight, is_validation, np.flatnonzero(split == TEST), group, given_validation)


def _group_numbers(labelled: LabelledRows) -> np.ndarray:
    """The groups as numbers. A group column that cannot serve is refused."""
    group = labelled.group_numbers()
    if labelled.group is None:
        return group
    sizes = np.bincount(group)
    if sizes.max() < 2:
        raise AmberError("The group column is unique per row, so it groups nothing. Give one that rows share.")
    if np.count_nonzero(sizes) < MIN_GROUPS:
        raise UnusableData(
            f"The group column has fewer than {MIN_GROUPS} groups: too few to train, validate and test on."
        )
    return group


def _given_or_drawn_split(labelled: LabelledRows, splitter: Splitter, rng: np.random.Generator) -> np.ndarray:
    """Each row's split as it was given, or else TEST for a held-out share and TRAIN for the rest."""
    if labelled.split is None:
        return np.where(splitter.hold_out(TEST_SHARE, rng), TEST, TRAIN)
    if (labelled.split == TEST).all():
        raise UnusableData("No labelled row is left to train on. Split the rows another way.")
    return labelled.split


def _merge_copies(labelled: LabelledRows, record: np.ndarray, split: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each set of copies outside the test split, and the total weight of that set.

    Copies are rows with the same record, label, split, group and time.
    """
    rows = np.flatnonzero(split != TEST)
    parts = [part for part in (record, labelled.y, split, labelled.group, labelled.time) if part is not None]
    keys = pd.DataFrame(np.column_stack([part[rows] for part in parts]), copy=False)
    set_of_row = keys.groupby(list(keys.columns), sort=False, dropna=False).ngroup().to_numpy()
    _, first_of_set = np.unique(set_of_row, return_index=True)
    return rows[first_of_set], np.bincount(set_of_row, labelled.weight[rows])


def _renumbered(group: np.ndarray) -> np.ndarray:
    """Groups numbered in order of appearance, so that the numbers show no trace of the file's order."""
    return pd.factorize(group)[0]
