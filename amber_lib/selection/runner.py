"""A whole selection: train the rankers, eliminate for each seed and fold, and merge the results."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import call
from typing import Any

import numpy as np

from amber_lib.data.columns.costs import feature_costs, fits
from amber_lib.data.dataset import Dataset
from amber_lib.data.rows import Rows
from amber_lib.models.net import Net, Trained
from amber_lib.models.spec import ModelSpec
from amber_lib.models.trust import Trust
from amber_lib.progress import Progress, no_progress, split_progress
from amber_lib.selection.budget import Budget, best_affordable
from amber_lib.selection.count import wanted_count
from amber_lib.selection.curve import Curve
from amber_lib.selection.loop import CheckpointStore, Elimination, Ranking
from amber_lib.selection.methods import BaselineMethod, Method, Purpose, is_pretrained, method_for
from amber_lib.selection.result import Selection, build_selection, with_findings
from amber_lib.selection.row_plan import RowPlan
from amber_lib.selection.streams import Stream
from amber_lib.selection.tree_curve import tree_curve
from amber_lib.settings import Selecting
from amber_lib.settings.engine import ENGINE
from amber_lib.threads import one_blas_thread, side_by_side

# Features of the lowest priority leave first. A majority of the repeats, or a purchase, adds only 1.
CONSTANT_PRIORITY, TOO_DEAR_PRIORITY, ALWAYS_KEPT_PRIORITY = -4, -2, 2
BUDGET_INDEX = 1000  # beyond any repeat or fold
UNUSED_CURVE_ROWS = 16  # every elimination measures a curve, wanted or not

PRETRAINED_NOTE = (
    "The ranker arrived trained, and ranked as it is. It may have seen the test rows, and the validation rows too, "
    "which would flatter their scores."
)
UNTRAINED_NOTE = "The ranker's biases were those of a new model, so a copy of it was trained."


@dataclass(frozen=True)
class Resample:
    """The features' order in an elimination on some of the rows, and its curves if they are wanted."""

    order: np.ndarray
    curve: Curve | None = None
    tree_curve: Curve | None = None


class SelectionRunner:
    """Runs the selection that `settings` describe on a dataset.

    Call `train_ranker` for each repeat, and give the rankers to `select`. The result is the same whether they come
    straight from training or from their files. `rank` does one repeat's elimination ahead of `select`, so that the
    repeats can run on several machines. With a checkpoint store as `checkpoints`, an interrupted elimination resumes.
    """

    def __init__(
        self, dataset: Dataset, settings: Selecting, trust: Trust, checkpoints: CheckpointStore | None = None
    ) -> None:
        self._settings, self._checkpoints = settings, checkpoints
        self._plan = RowPlan(dataset, settings)
        self._spec = ModelSpec.of(settings.ranker, "ranker", dataset, trust)
        self._method = self._method_on(*self._plan.ranking_split())

        encoding = dataset.metadata.encoding
        self._base_priority = np.zeros(len(encoding.features), int)
        self._costs = feature_costs(settings, dataset.metadata)
        always_kept = encoding.feature_numbers(dataset.metadata.always_keep)
        if settings.budget is not None:
            self._base_priority[~fits(self._costs + self._costs[always_kept].sum(), settings.budget)] = (
                TOO_DEAR_PRIORITY
            )
        self._base_priority[encoding.constant_features()] = CONSTANT_PRIORITY
        self._base_priority[always_kept] = ALWAYS_KEPT_PRIORITY

    @property
    def curve_rows(self) -> Rows:
        """The validation rows of the curve that `rank` measures."""
        return self._method.problem.validation

    def train_ranker(self, repeat: int, progress: Progress = no_progress) -> Trained[Net]:
        """Train one repeat's ranker on all the features."""
        return self._method.train(Stream.TRAINING.rng(self._settings.seed, repeat), progress)

    def rank(self, ranker: Trained[Net], repeat: int, progress: Progress = no_progress) -> Ranking:
        """Run one repeat's elimination."""
        return self._eliminate(self._method, lambda: ranker, Stream.ELIMINATION, repeat, progress)

    def select(
        self,
        rankers: Sequence[Trained[Net]],
        progress: Progress = no_progress,
        runs: Sequence[Ranking] = (),
        *,
        evidence: bool = False,
    ) -> Selection:
        """Rank the features, measure the curve and choose the count.

        `rankers` has one for each repeat. `runs` are their rankings, if `rank` has made them already.
        With `evidence`, further eliminations resample the rows, and the kept features are tested.
        """
        splits = [(split, Purpose.CURVE) for split in self._plan.curve_splits()]
        if evidence:
            splits += [(split, Purpose.EVIDENCE) for split in self._plan.further_splits()]
        ranking_progress, *fold_progress = (report for _, report in split_progress(progress, range(1 + len(splits))))
        jobs: list[Callable[[], Any]] = [partial(self._rank_and_merge, rankers, runs, ranking_progress)]
        jobs += [partial(self._resample, *split, fold, fold_progress[fold]) for fold, split in enumerate(splits)]
        allowed, large = self._plan.suits_threads, self._plan.dataset.is_large
        (ranking, places, n_bought), *resamples = side_by_side(call, jobs, allowed=allowed, large=large)

        orders = [resample.order for resample in resamples]
        folds = [(resample.curve, resample.tree_curve) for resample in resamples if resample.curve is not None]
        folds = folds or [(ranking.curve, self._tree_curve(self._method, ranking))]
        of_trees = [trees for _, trees in folds if trees is not None]
        curves = Curve.pooled([curve for curve, _ in folds]), Curve.pooled(of_trees) if of_trees else None
        selection = build_selection(self._plan, ranking, *curves, places, self._notes_on(rankers[0]), n_bought, orders)
        return with_findings(selection, self._plan) if evidence else selection

    def timed_select(self, progress: Progress = no_progress) -> tuple[Selection, float]:
        """A selection with one repeat, and the seconds that the method itself took to rank."""
        start = time.perf_counter()
        ranker = self.train_ranker(0)
        ranking = self.rank(ranker, 0, progress)
        seconds = self._method.seconds if isinstance(self._method, BaselineMethod) else time.perf_counter() - start
        return self.select([ranker], runs=[ranking]), round(seconds, 3)

    def _rank_and_merge(
        self, rankers: Sequence[Trained[Net]], runs: Sequence[Ranking], progress: Progress
    ) -> tuple[Ranking, np.ndarray, int | None]:
        """The ranking of all the repeats together, each feature's place in each repeat, and the count of a budget."""
        n_eliminations = len(rankers) - len(runs) + (len(rankers) > 1)
        reports = (report for _, report in split_progress(progress, range(n_eliminations)))
        if not runs:
            runs = [self.rank(ranker, repeat, next(reports)) for repeat, ranker in enumerate(rankers)]
        places = np.array([run.order.argsort() for run in runs])
        ranking = self._merge_repeats(rankers[0], places, next(reports)) if len(runs) > 1 else runs[0]
        ranking, n_bought = self._within_budget(self._method, lambda: rankers[0], ranking, Stream.ELIMINATION, 0)
        if n_bought and len(runs) == 1:
            places = ranking.order.argsort()[None]
        progress(1)
        return ranking, places, n_bought

    def _merge_repeats(self, ranker: Trained[Net], places: np.ndarray, progress: Progress) -> Ranking:
        """One more elimination, in which a feature stays for as long as most repeats kept it a tenth later.

        Averaged ranks would keep both of two twins, or neither. This also measures the curve of the merged order.
        """

        def kept_by_most(n_remaining: int) -> np.ndarray:
            next_count = n_remaining - max(1, n_remaining // 10)
            return (places < next_count).mean(0) > 0.5

        return self._eliminate(self._method, lambda: ranker, Stream.ELIMINATION, len(places), progress, kept_by_most)

    def _within_budget(
        self, method: Method, get_ranker: Callable[[], Trained[Net]], ranking: Ranking, stream: Stream, index: int
    ) -> tuple[Ranking, int | None]:
        """With a budget: one more elimination, in which the best set that it buys stays longest; and its size."""
        settings, n_features = self._settings, len(self._costs)
        if settings.budget is None:
            return ranking, None
        most = n_features if isinstance(settings.keep, str) else wanted_count(settings.keep, n_features)
        budget = Budget(self._costs, settings.budget, max(most, int((self._base_priority > 0).sum())))
        rng = np.random.default_rng([settings.seed, stream.value, BUDGET_INDEX + index, 1])
        bought = best_affordable(method.problem, ranking, budget, self._base_priority, rng)
        is_bought = np.isin(np.arange(n_features), bought)
        ranking = self._eliminate(method, get_ranker, stream, BUDGET_INDEX + index, no_progress, lambda _: is_bought)
        return ranking, len(bought)

    def _resample(self, split: tuple[Rows, Rows], purpose: Purpose, fold: int, progress: Progress) -> Resample:
        """A whole new elimination on this split."""
        train, validation = split
        if purpose is Purpose.EVIDENCE:
            train, validation = train.head(ENGINE.evidence.fitted_rows), validation[:UNUSED_CURVE_ROWS]
        method = self._method_on(train, validation, purpose)
        get_ranker = cache(partial(method.train, Stream.FOLD_TRAINING.rng(self._settings.seed, fold), no_progress))
        ranking = self._eliminate(method, get_ranker, Stream.FOLD_ELIMINATION, fold, progress)
        ranking, _ = self._within_budget(method, get_ranker, ranking, Stream.FOLD_ELIMINATION, fold)
        if purpose is Purpose.EVIDENCE:
            return Resample(ranking.order)
        return Resample(ranking.order, ranking.curve, self._tree_curve(method, ranking))

    def _tree_curve(self, method: Method, ranking: Ranking) -> Curve | None:
        if not self._plan.curve_has_trees:
            return None
        return tree_curve(method.problem, ranking.order, for_count=self._settings.curve_chooses_count)

    def _eliminate(
        self,
        method: Method,
        get_ranker: Callable[[], Trained[Net]],
        stream: Stream,
        index: int,
        progress: Progress,
        favoured: Callable[[int], np.ndarray] | None = None,
    ) -> Ranking:
        """Run or resume one elimination. If the checkpoint holds all of it, `get_ranker` is never called.

        `favoured` gives, from the number of features that remain, a mask of those that are to stay longer.
        """

        def priority(n_remaining: int) -> np.ndarray:
            return self._base_priority + (favoured(n_remaining) if favoured else 0)

        elimination = Elimination(method.problem, self._checkpoints, f"{stream.value}.{index}")
        if elimination.is_finished:
            return elimination.ranking()
        with method.engine(get_ranker(), stream.rng(self._settings.seed, index)) as engine, one_blas_thread():
            return elimination.run(engine, priority, progress, self._settings.stop_after)

    def _method_on(self, train: Rows, validation: Rows, purpose: Purpose = Purpose.RANKING) -> Method:
        """The method that the settings name, set up on one split."""
        problem = self._plan.problem(train, validation)
        sampled = replace(problem, validation=validation.head(self._plan.max_curve_rows()))
        return method_for(self._settings)(sampled, problem, self._settings, self._spec, purpose=purpose)

    def _notes_on(self, ranker: Trained[Net]) -> list[str]:
        """What the user should know about a Keras model that they passed as the ranker."""
        if not self._settings.ranker_is_keras_model or isinstance(self._method, BaselineMethod):
            return []
        return [PRETRAINED_NOTE if is_pretrained(ranker) else UNTRAINED_NOTE]
