"""Splits of rows that keep each unit (a group, or a repeated record) on one side."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from amber_lib.errors import UnusableData

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.15
FOLDS = 5


def linked(*labellings: np.ndarray) -> np.ndarray:
    """Units: rows that share a label, directly or through other rows, get one number."""
    rows = np.arange(len(labellings[0]))
    firsts = [np.unique(labels, return_index=True, return_inverse=True)[1:] for labels in labellings]
    ends = np.concatenate([first[inverse] for first, inverse in firsts])
    links = sparse.coo_array((np.ones(len(ends)), (np.tile(rows, len(labellings)), ends)), shape=(len(rows),) * 2)
    return connected_components(links, directed=False)[1]


@dataclass(frozen=True)
class Splitter:
    """Splits by `time` if there is one; else at random, stratified by `y`. Results are masks of the rows held out."""

    y: np.ndarray
    classification: bool
    group: np.ndarray
    time: np.ndarray | None

    def __getitem__(self, rows: np.ndarray) -> "Splitter":
        return Splitter(
            self.y[rows], self.classification, self.group[rows], None if self.time is None else self.time[rows]
        )

    def hold_out(self, share: float, rng: np.random.Generator) -> np.ndarray:
        if self.time is not None:
            return self.time >= self._moment(1 - share)
        turn = self._turns(rng)
        share = max(share, 1 / (turn.max() + 1))
        for start in rng.random(20):
            held = self._keeping_classes(np.floor((turn + 1) * share + start) > np.floor(turn * share + start))
            if held.any() and not held.all():
                return held
        raise UnusableData("There are too few rows or groups to hold some out and still train on every class.")

    def folds(self, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Masks of the rows to train on and to validate on. In time, each fold trains on the past alone."""
        if self.time is not None:
            edges = [*sorted({self._moment(share) for share in np.linspace(0.5, 1, FOLDS + 1)[:-1]}), np.inf]
            fold = np.searchsorted(edges, self.time, "right")
            return [(fold < i, fold == i) for i in range(1, len(edges))]
        turn = self._turns(rng)
        held = [self._keeping_classes(turn % FOLDS == i) for i in range(FOLDS)]
        return [(~mask, mask) for mask in held if mask.any()]

    def _moment(self, share: float) -> float:
        """The start of a period, with as nearly as possible this share of the rows before it."""
        moments, counts = np.unique(np.asarray(self.time), return_counts=True)
        if len(moments) < 2:
            raise UnusableData("The time column has too few different times to split the rows. Leave it out.")
        return float(moments[1 + np.abs(counts.cumsum()[:-1] - share * len(self.y)).argmin()])

    def _turns(self, rng: np.random.Generator) -> np.ndarray:
        """Each row's place in a queue of units, by stratum, size and chance. Every nth unit is a fair sample."""
        _, group, size = np.unique(self.group, return_inverse=True, return_counts=True)
        if self.classification:
            rarity = np.bincount(self.y).argsort(kind="stable").argsort()
            stratum = np.full(len(size), len(rarity))
            np.minimum.at(stratum, group, rarity[self.y])
        else:
            place = (np.bincount(group, self.y) / size).argsort(kind="stable").argsort()
            stratum = place * min(10, len(size) // 10) // len(size)
        return np.lexsort((rng.random(len(size)), np.log2(size).astype(int), stratum)).argsort()[group]

    def _keeping_classes(self, held: np.ndarray) -> np.ndarray:
        """Give a unit back to training for each class that would be missing there."""
        for label in np.setdiff1d(self.y[held], self.y[~held]) if self.classification else ():
            held = held & (self.group != self.group[np.argmax(self.y == label)])
        return held
