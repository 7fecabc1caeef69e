"""Which rows rank the features, and which measure the validation curve."""

import math
from dataclasses import dataclass

import numpy as np

from amber_lib.data.dataset import Dataset
from amber_lib.data.rows import Problem, Rows
from amber_lib.data.splits.splitter import FOLDS, Splitter
from amber_lib.selection.streams import Stream
from amber_lib.settings import Selecting
from amber_lib.settings.engine import ENGINE, rows_that_fit
from amber_lib.settings.names import AMBERS, BASELINES


@dataclass(frozen=True)
class RowPlan:
    """How a selection uses the rows of a dataset. No row that measures a curve has chosen that curve's features.

    - Usually the training rows rank, and the validation rows measure the curve in the same elimination.
    - A small table cannot spare its validation rows, so all rows rank, and a second elimination measures the curve.
    - For an automatic count on a small table, an elimination in some folds of a cross-validation measures the curve.
    """

    dataset: Dataset
    settings: Selecting

    @property
    def cross_validated(self) -> bool:
        """Whether the curve, and so the automatic count, comes from cross-validation."""
        is_small = _n_draws(self.dataset.validation) < ENGINE.rows.cross_validate_below
        return self._may_split_again and self.settings.curve_chooses_count and is_small

    @property
    def ranks_on_all_rows(self) -> bool:
        """Whether the ranking also learns from the validation rows."""
        if self._ranker_stops_early:
            return False
        is_small = len(self.dataset.validation) < ENGINE.rows.rank_on_all_below
        return self.cross_validated or (self._may_split_again and is_small)

    @property
    def suits_threads(self) -> bool:
        """Whether its eliminations may run side by side. Keras's models and the baselines share state or cores."""
        from amber_lib.models import backend  # loads TensorFlow

        is_default = self.settings.method == "amber" and self.settings.ranker is None
        return is_default and backend.suits_threads()

    def ranking_split(self) -> tuple[Rows, Rows]:
        """The training and validation rows of the elimination that gives the ranking."""
        train, validation = self.dataset.train, self.dataset.validation
        if self.ranks_on_all_rows:
            return train + validation, validation
        return train, validation

    def curve_splits(self) -> list[tuple[Rows, Rows]]:
        """The training and validation rows of each further elimination that the curve needs; often none."""
        train, validation = self.dataset.train, self.dataset.validation
        if self.cross_validated:
            rows = train + validation
            n_folds = max(2, math.ceil(ENGINE.rows.fold_rows * FOLDS / _n_draws(rows)))
            return self._folds(rows)[-n_folds:]
        if self.ranks_on_all_rows:
            return [(train, validation)]
        return []

    def further_splits(self) -> list[tuple[Rows, Rows]]:
        """The splits of the eliminations that only the evidence needs. Only the default method is quick enough.

        On a small table they complete the curve's splits to a cross-validation, in which no row is held out twice.
        On a long one they are random halves of the groups.
        """
        train, validation = self.dataset.train, self.dataset.validation
        if self.settings.method != "amber" or self._ranker_stops_early:
            return []
        if self.cross_validated:
            return self._folds(train + validation)[: -len(self.curve_splits())]
        if self.ranks_on_all_rows:
            if train.time is None:
                return self._folds(train, always_fitted=validation)
            return self._folds(train) if np.ptp(train.time) else []  # the validation rows lie in each fold's future
        groups, rng = np.flatnonzero(np.bincount(train.group)), Stream.HALVES.rng(self.settings.seed, 0)
        halves = (rng.permutation(groups)[::2] for _ in range(ENGINE.evidence.halves))
        return [(train[np.isin(train.group, half)], validation) for half in halves]

    def problem(self, train: Rows, validation: Rows) -> Problem:
        """The selection problem on one split, with the training rows of a long table cut to a sample."""
        metadata = self.dataset.metadata
        sample = train.head(ENGINE.rows.max_training)
        return Problem(metadata.target.task, sample, validation, metadata.encoding.feature_of_input())

    @property
    def curve_has_trees(self) -> bool:
        """Not where the user or the paper names the model to judge by, and not for an image or a signal."""
        is_plain_table = not self.dataset.metadata.encoding.shape
        return is_plain_table and not (
            self._ranker_stops_early or self.settings.ranker is not None or self.settings.stop_after
        )

    def max_curve_rows(self) -> int:
        """How many validation rows may measure the curve. Each costs a prediction and a stored loss at every count."""
        limits, n_features = ENGINE.rows, len(self.dataset.metadata.encoding.features)
        n_rows = int(np.clip(limits.curve_predictions // n_features, *limits.curve_rows))
        n_rows = min(n_rows, rows_that_fit(ENGINE.memory.curve_losses, n_features))
        if self.settings.ranker is not None and self.settings.method in AMBERS:
            n_rows = int(np.clip(limits.keras_curve_predictions // n_features, limits.keras_min_curve_rows, n_rows))
        return n_rows

    def _folds(self, rows: Rows, always_fitted: Rows | None = None) -> list[tuple[Rows, Rows]]:
        splitter = Splitter(rows.y, self.dataset.metadata.target.is_classification, rows.group, rows.time)
        folds = splitter.folds(Stream.FOLDS.rng(self.settings.seed, 1))
        further = rows[:0] if always_fitted is None else always_fitted
        return [self.dataset.as_fold(rows[fitted] + further, rows[held_out]) for fitted, held_out in folds]

    @property
    def _may_split_again(self) -> bool:
        """Not if the user marked the validation rows, or if the elimination stops by their score."""
        return not self.dataset.metadata.given_validation and not self.settings.stop_after

    @property
    def _ranker_stops_early(self) -> bool:
        """Such a ranker needs validation rows that it has not trained on. Only the fast engine's own does not."""
        method = self.settings.method
        has_default_ranker = method in BASELINES or (method == "amber" and self.settings.ranker is None)
        return not has_default_ranker


def _n_draws(rows: Rows) -> float:
    """How much the rows tell, in independent rows of balanced classes, if the rows of a group are alike."""
    return min(rows.effective_size(), rows.n_groups)
