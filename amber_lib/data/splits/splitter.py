"""Hold-out splits and cross-validation folds: in time order, or else stratified and with every group in one piece."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from amber_lib.data.rows import sorted_by_code
from amber_lib.errors import UnusableData

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.15
FOLDS = 5
HOLD_OUT_TRIES = 20
SIZE_CLASSES = 64  # of groups, by powers of two
MAX_STRATA, MIN_STRATUM_GROUPS = 10, 10  # of a regression target


def connected_groups(*labellings: np.ndarray) -> np.ndarray:
    """A group number for each row, such that rows with one label in any of the `labellings` are in one group.

    Each labelling has shape (rows,). The groups are the connected components of the rows that share labels.
    """
    n_rows = len(labellings[0])
    ends = np.concatenate([_first_row_with_label(labels) for labels in labellings])
    starts = np.tile(np.arange(n_rows), len(labellings))
    links = sparse.coo_array((np.ones(len(ends)), (starts, ends)), shape=(n_rows, n_rows))
    return connected_components(links, directed=False)[1]


@dataclass(frozen=True)
class Splitter:
    """Splits rows by `time` if they have one. Otherwise it splits whole groups at random, stratified by `y`.

    `y`, `group` and `time` have shape (rows,), and so have the masks that the methods return.
    """

    y: np.ndarray
    classification: bool
    group: np.ndarray
    time: np.ndarray | None

    def __getitem__(self, rows: np.ndarray) -> Splitter:
        """The splitter of some of the rows."""
        time = None if self.time is None else self.time[rows]
        return Splitter(self.y[rows], self.classification, self.group[rows], time)

    def hold_out(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """A mask of about this share of the rows: the latest ones, or else groups that leave every class behind."""
        if self.time is not None:
            return self.time >= self._time_after(1 - share)
        place = self._stratified_places(rng)
        share = max(share, 1 / (place.max() + 1))  # at least one group
        for offset in rng.random(HOLD_OUT_TRIES):
            # Systematic sampling: a group is held out where `place * share + offset` passes a whole number.
            held = np.floor((place + 1) * share + offset) > np.floor(place * share + offset)
            held = self._leaving_every_class(held)
            if held.any() and not held.all():
                return held
        raise UnusableData("There are too few rows or groups to hold some out and still train on every class.")

    def folds(self, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Up to five pairs of masks: the rows to train on, and the rows to validate on.

        In time order, the later half of the rows is cut into periods, and each is validated by all that came before.
        """
        if self.time is not None:
            starts = sorted({self._time_after(share) for share in np.linspace(0.5, 1, FOLDS + 1)[:-1]})
            period = np.searchsorted(starts, self.time, "right")
            return [(period < i, period == i) for i in range(1, len(starts) + 1)]
        place = self._stratified_places(rng)
        held = [self._leaving_every_class(place % FOLDS == i) for i in range(FOLDS)]
        return [(~mask, mask) for mask in held if mask.any()]

    def _time_after(self, share: float) -> float:
        """The time before which there lies as nearly as possible this share of the rows, and at least one row."""
        times, counts = np.unique(np.asarray(self.time), return_counts=True)
        if len(times) < 2:
            raise UnusableData("The time column has too few different times to split the rows. Leave it out.")
        rows_before = counts.cumsum()[:-1]
        return float(times[1 + np.abs(rows_before - share * len(self.y)).argmin()])

    def _stratified_places(self, rng: np.random.Generator) -> np.ndarray:
        """For each row, the place of its group when the groups are sorted by stratum, then rough size, then at random.

        Every nth group in that order is a stratified sample. A group's stratum is its rarest class, or a quantile of
        its mean target.
        """
        _, group, size = np.unique(self.group, return_inverse=True, return_counts=True)
        n_groups = len(size)
        if self.classification:
            rank_of_class = np.bincount(self.y).argsort(kind="stable").argsort()  # 0 is the rarest
            stratum = np.full(n_groups, len(rank_of_class))
            np.minimum.at(stratum, group, rank_of_class[self.y])
        else:
            rank_of_mean = _places((np.bincount(group, self.y) / size).argsort(kind="stable"))
            stratum = rank_of_mean * min(MAX_STRATA, n_groups // MIN_STRATUM_GROUPS) // n_groups
        kind = stratum * SIZE_CLASSES + np.log2(size).astype(int)
        return _places(sorted_by_code(rng.random(n_groups).argsort(), kind))[group]

    def _leaving_every_class(self, held: np.ndarray) -> np.ndarray:
        """The mask `held`, less one group for each class that would otherwise have no training row."""
        if not self.classification:
            return held
        for label in np.setdiff1d(self.y[held], self.y[~held]):
            first_group = self.group[np.argmax(self.y == label)]
            held = held & (self.group != first_group)
        return held


def _places(order: np.ndarray) -> np.ndarray:
    """Each item's place in an order of them."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def _first_row_with_label(labels: np.ndarray) -> np.ndarray:
    """For each row, the first row that has the same label."""
    _, first_row, label_of_row = np.unique(labels, return_index=True, return_inverse=True)
    return first_row[label_of_row]
