"""A whole selection: rankers, rankings over seeds and folds, the count, and the table that users read."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from amber_lib.data.dataset import Dataset
from amber_lib.data.rows import Problem, Rows
from amber_lib.data.splits.splitter import Splitter
from amber_lib.models.net import Net, Trained
from amber_lib.models.trust import Trust
from amber_lib.progress import Progress, no_progress, split_progress
from amber_lib.selection import reasons
from amber_lib.selection.count import automatic_count, last_peak, wanted_count
from amber_lib.selection.curve import Curve
from amber_lib.selection.loop import CheckpointStore, Elimination, Ranking
from amber_lib.selection.methods import BaselineMethod, Method, is_given, method_for
from amber_lib.settings import Selecting
from amber_lib.settings.names import AMBERS

SMALL_VALIDATION = 1000  # with fewer validation rows, the count is chosen by cross-validation
PRECIOUS_VALIDATION = 500
SELECTION_ROWS = 250_000  # more would only cost time
CURVE_CELLS, CURVE_ROWS = 3_000_000, (2000, 30_000)  # counts times rows; bounds on the rows
MOST_LOSSES = 50_000_000
KERAS_CURVE_CELLS, KERAS_CURVE_ROWS = 400_000, 500  # there, a row costs a whole pass at every count
SAMPLING, TRAINING, ELIMINATING, FOLD_TRAINING, FOLD_ELIMINATING, EXAMINING = range(1, 7)  # random streams
GIVEN_NOTE = (
    "The ranker arrived trained, and ranked as it is. It may have seen the test rows, and the validation rows too, "
    "which would flatter their scores."
)
UNTRAINED_NOTE = "The ranker's biases were those of a new model, so a copy of it was trained."


@dataclass(frozen=True)
class Selection:
    """`ranking` has a row per feature, best first, and `curve` one per count."""

    ranking: pd.DataFrame
    curve: pd.DataFrame
    count: int
    cross_validated: bool
    notes: list[str]

    @property
    def selected(self) -> list[str]:
        return list(self.ranking["feature"][: self.count])


class SelectionRunner:
    """`select` gives the same result whether its rankers come straight from `train_ranker` or from their files."""

    def __init__(
        self, dataset: Dataset, settings: Selecting, trust: Trust, memory: CheckpointStore | None = None
    ) -> None:
        self._dataset, self._settings, self._memory = dataset, settings, memory
        self._trust = trust
        metadata = dataset.metadata
        self._names = np.array(list(metadata.encoding.features), object)
        self._feature_of_input = metadata.encoding.feature_of_input()
        self._constant = metadata.encoding.constant()
        # Constant features leave first, and those that are always kept last.
        self._standing = np.zeros(len(self._names), int)
        self._standing[self._constant] = -2
        self._standing[metadata.encoding.feature_numbers(metadata.always_keep)] = 2
        own_split = not metadata.given_validation and not settings.stop_after
        self._cross_validated = own_split and settings.keep == "auto" and len(dataset.validation) < SMALL_VALIDATION
        # A small table cannot spare its validation rows from the ranking. Its curve is then another elimination's.
        small = own_split and len(dataset.validation) < PRECIOUS_VALIDATION
        self._on_all_rows = (self._cross_validated or small) and not method_for(settings).stops_early
        train = dataset.train + dataset.validation if self._on_all_rows else dataset.train
        self._method = self._method_on(train, dataset.validation)

    @property
    def curve_weight(self) -> np.ndarray:
        return self._method.problem.validation.weight

    def train_ranker(self, repeat: int, progress: Progress = no_progress) -> Trained[Net]:
        return self._method.train(self._rng(TRAINING, repeat), progress)

    def rank(self, ranker: Trained[Net], repeat: int, progress: Progress = no_progress) -> Ranking:
        """The ranking of one repeat."""
        return self._eliminate(self._method, lambda: ranker, (ELIMINATING, repeat), progress)

    def select(
        self, rankers: Sequence[Trained[Net]], progress: Progress = no_progress, runs: Sequence[Ranking] = ()
    ) -> Selection:
        """`rankers` has one for each repeat. `runs` are their rankings, if `rank` has made them already."""
        folds = self._folds()
        passes = len(rankers) - len(runs) + (len(rankers) > 1) + len(folds)
        reports = (report for _, report in split_progress(progress, range(passes)))
        runs = runs or [self.rank(ranker, repeat, next(reports)) for repeat, ranker in enumerate(rankers)]
        places = np.array([run.order.argsort() for run in runs])
        ranking = runs[0]
        if len(runs) > 1:
            # Averaged ranks would keep both of two twins, or neither. One more elimination settles what the seeds
            # disagree on, and measures the curve of the merged order.
            ranking = self._eliminate(self._method, lambda: rankers[0], (ELIMINATING, len(runs)), next(reports), places)
        curves = []
        for i, fold in enumerate(folds):
            method = self._method_on(*fold, only_measures=not self._cross_validated)
            train = partial(method.train, self._rng(FOLD_TRAINING, i), no_progress)
            curves.append(self._eliminate(method, train, (FOLD_ELIMINATING, i), next(reports)).curve)
        selection = self._selection(ranking, Curve.pooled(curves) if curves else ranking.curve, places)
        if self._settings.has_finished_ranker and not isinstance(self._method, BaselineMethod):
            selection.notes.append(GIVEN_NOTE if is_given(rankers[0]) else UNTRAINED_NOTE)
        return selection

    def timed_select(self, progress: Progress = no_progress) -> tuple[Selection, float]:
        """One repeat from start to end, and the seconds that the method itself took to rank."""
        start = time.perf_counter()
        ranker = self.train_ranker(0)
        ranking = self.rank(ranker, 0, progress)
        seconds = self._method.seconds if isinstance(self._method, BaselineMethod) else time.perf_counter() - start
        return self.select([ranker], runs=[ranking]), round(seconds, 3)

    def _eliminate(
        self,
        method: Method,
        ranker: Callable[[], Trained[Net]],
        stream: tuple[int, int],
        progress: Progress,
        places: np.ndarray | None = None,
    ) -> Ranking:
        """Given each feature's `places` in earlier runs, it stays for as long as most of them kept it."""

        def standing(count: int) -> np.ndarray:
            return self._standing + (places is not None and (places < count - max(1, count // 10)).mean(0) > 0.5)

        elimination = Elimination(method.problem, self._memory, "{}.{}".format(*stream))
        if elimination.is_finished:
            return elimination.ranking()
        # NumPy's idle threads spin, and would take the cores from TensorFlow's between its turns.
        with method.engine(ranker(), self._rng(*stream)) as engine, threadpool_limits(1, "blas"):
            return elimination.run(engine, standing, progress, self._settings.stop_after)

    def _selection(self, ranking: Ranking, curve: Curve, places: np.ndarray) -> Selection:
        keep, n, order = self._settings.keep, len(self._names), ranking.order
        least = max(1, len(self._dataset.metadata.always_keep))
        enough = automatic_count(curve, None, least)
        if self._settings.stop_after:
            falling = curve.scores[self._method.problem.task.metric][least - 1 :][::-1]
            count = n - last_peak(falling, self._settings.stop_after)[0]
        elif isinstance(keep, str):
            count = automatic_count(curve, self._settings.tolerance, least)
        else:
            count = max(least, wanted_count(keep, n))
        notes = []
        if isinstance(keep, int) and keep > n:
            notes.append(f"{keep:,} features were asked for, but there are only {n:,}, so all are kept.")

        evidence = reasons.examine(self._method.problem, order[:count], self._rng(EXAMINING, 0))
        place = order.argsort()
        reason = np.select(
            [
                place < count,
                np.isin(np.arange(n), self._constant),
                evidence.rebuilt >= reasons.REDUNDANT_SHARE,
                evidence.signal | (place < enough),
            ],
            ["selected", "constant", "redundant", "weak"],
            "no signal",
        )
        table = pd.DataFrame(
            {
                "feature": self._names,
                "rank": place + 1,
                "relevance": ranking.relevance,
                "redundancy": ranking.redundancy,
                "chosen_share": (places < count).mean(0),
                "reason": reason,
                "redundant_with": [
                    list(self._names[kept]) if why == "redundant" else []
                    for kept, why in zip(evidence.stand_ins, reason, strict=True)
                ],
            }
        )
        scores = curve.frame()
        table = table.iloc[order].reset_index(drop=True).join(scores.drop(columns="n_features"))
        table["standard_error"] = curve.standard_error()
        return Selection(table, scores, count, self._cross_validated, notes)

    def _method_on(self, train: Rows, validation: Rows, *, only_measures: bool = False) -> Method:
        most = int(np.clip(CURVE_CELLS // len(self._names), *CURVE_ROWS))
        most = min(most, MOST_LOSSES // len(self._names))
        if self._settings.ranker is not None and self._settings.method in AMBERS:
            most = int(np.clip(KERAS_CURVE_CELLS // len(self._names), KERAS_CURVE_ROWS, most))
        problem = Problem(
            self._dataset.metadata.target.task, train.head(SELECTION_ROWS), validation, self._feature_of_input
        )
        measured = replace(problem, validation=validation.head(most))
        return method_for(self._settings)(
            measured, problem, self._settings, self._dataset, self._trust, only_measures=only_measures
        )

    def _folds(self) -> list[tuple[Rows, Rows]]:
        if not self._cross_validated:
            return [(self._dataset.train, self._dataset.validation)] * self._on_all_rows
        rows = self._dataset.train + self._dataset.validation
        splitter = Splitter(rows.y, self._method.problem.task.name == "classification", rows.group, rows.time)
        return [(rows[train], rows[held]) for train, held in splitter.folds(self._rng(SAMPLING, 1))]

    def _rng(self, stream: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, stream, index])
