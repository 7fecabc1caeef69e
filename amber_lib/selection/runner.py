"""A whole selection: train the rankers, eliminate for each seed and fold, and merge the results."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from amber_lib.data.dataset import Dataset
from amber_lib.data.rows import Rows
from amber_lib.models.net import Net, Trained
from amber_lib.models.spec import ModelSpec
from amber_lib.models.trust import Trust
from amber_lib.progress import Progress, no_progress, split_progress
from amber_lib.selection.curve import Curve
from amber_lib.selection.loop import CheckpointStore, Elimination, Ranking
from amber_lib.selection.methods import BaselineMethod, Method, is_pretrained, method_for
from amber_lib.selection.result import Selection, build_selection
from amber_lib.selection.row_plan import RowPlan
from amber_lib.selection.streams import Stream
from amber_lib.selection.tree_curve import tree_curve
from amber_lib.settings import Selecting

# Features of the lowest priority leave first. A majority of the repeats adds 1, which never outweighs these.
CONSTANT_PRIORITY, ALWAYS_KEPT_PRIORITY = -2, 2

PRETRAINED_NOTE = (
    "The ranker arrived trained, and ranked as it is. It may have seen the test rows, and the validation rows too, "
    "which would flatter their scores."
)
UNTRAINED_NOTE = "The ranker's biases were those of a new model, so a copy of it was trained."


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
        self._base_priority[encoding.constant_features()] = CONSTANT_PRIORITY
        self._base_priority[encoding.feature_numbers(dataset.metadata.always_keep)] = ALWAYS_KEPT_PRIORITY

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
        self, rankers: Sequence[Trained[Net]], progress: Progress = no_progress, runs: Sequence[Ranking] = ()
    ) -> Selection:
        """Rank the features, measure the curve and choose the count.

        `rankers` has one for each repeat. `runs` are their rankings, if `rank` has made them already.
        """
        curve_splits = self._plan.curve_splits()
        n_eliminations = len(rankers) - len(runs) + len(curve_splits)
        if len(rankers) > 1:
            n_eliminations += 1
        reports = (report for _, report in split_progress(progress, range(n_eliminations)))

        if not runs:
            runs = [self.rank(ranker, repeat, next(reports)) for repeat, ranker in enumerate(rankers)]
        places = np.array([run.order.argsort() for run in runs])
        ranking = self._merge_repeats(rankers[0], places, next(reports)) if len(runs) > 1 else runs[0]
        folds = [self._measure_curves(split, fold, next(reports)) for fold, split in enumerate(curve_splits)]
        folds = folds or [(ranking.curve, self._tree_curve(self._method, ranking))]
        of_trees = [trees for _, trees in folds if trees is not None]
        curves = Curve.pooled([curve for curve, _ in folds]), Curve.pooled(of_trees) if of_trees else None
        return build_selection(self._plan, ranking, *curves, places, self._notes_on(rankers[0]))

    def timed_select(self, progress: Progress = no_progress) -> tuple[Selection, float]:
        """A selection with one repeat, and the seconds that the method itself took to rank."""
        start = time.perf_counter()
        ranker = self.train_ranker(0)
        ranking = self.rank(ranker, 0, progress)
        seconds = self._method.seconds if isinstance(self._method, BaselineMethod) else time.perf_counter() - start
        return self.select([ranker], runs=[ranking]), round(seconds, 3)

    def _merge_repeats(self, ranker: Trained[Net], places: np.ndarray, progress: Progress) -> Ranking:
        """One more elimination, in which a feature stays for as long as most repeats kept it.

        Averaged ranks would keep both of two twins, or neither. This also measures the curve of the merged order.
        """
        return self._eliminate(self._method, lambda: ranker, Stream.ELIMINATION, len(places), progress, places)

    def _measure_curves(self, split: tuple[Rows, Rows], fold: int, progress: Progress) -> tuple[Curve, Curve | None]:
        """The ranker's and the trees' curve of a whole new elimination on this split."""
        method = self._method_on(*split, curve_only=True)
        train = partial(method.train, Stream.FOLD_TRAINING.rng(self._settings.seed, fold), no_progress)
        ranking = self._eliminate(method, train, Stream.FOLD_ELIMINATION, fold, progress)
        return ranking.curve, self._tree_curve(method, ranking)

    def _tree_curve(self, method: Method, ranking: Ranking) -> Curve | None:
        if not self._plan.curve_has_trees:
            return None
        return tree_curve(method.problem, ranking.order, for_count=self._settings.keep == "auto")

    def _eliminate(
        self,
        method: Method,
        get_ranker: Callable[[], Trained[Net]],
        stream: Stream,
        index: int,
        progress: Progress,
        places: np.ndarray | None = None,
    ) -> Ranking:
        """Run or resume one elimination. If the checkpoint holds all of it, `get_ranker` is never called."""
        elimination = Elimination(method.problem, self._checkpoints, f"{stream.value}.{index}")
        if elimination.is_finished:
            return elimination.ranking()
        with (
            method.engine(get_ranker(), stream.rng(self._settings.seed, index)) as engine,
            # NumPy's idle threads spin, and would take the cores from TensorFlow's between its turns.
            threadpool_limits(1, "blas"),
        ):
            return elimination.run(engine, partial(self._priority, places), progress, self._settings.stop_after)

    def _priority(self, places: np.ndarray | None, n_remaining: int) -> np.ndarray:
        """Each feature's priority. With the repeats' `places`, it is higher if most still kept it a tenth later."""
        if places is None:
            return self._base_priority
        next_count = n_remaining - max(1, n_remaining // 10)
        kept_by_most = (places < next_count).mean(0) > 0.5
        return self._base_priority + kept_by_most

    def _method_on(self, train: Rows, validation: Rows, *, curve_only: bool = False) -> Method:
        """The method that the settings name, set up on one split."""
        problem = self._plan.problem(train, validation)
        sampled = replace(problem, validation=validation.head(self._plan.max_curve_rows()))
        return method_for(self._settings)(sampled, problem, self._settings, self._spec, curve_only=curve_only)

    def _notes_on(self, ranker: Trained[Net]) -> list[str]:
        """What the user should know about a Keras model that they passed as the ranker."""
        if not self._settings.ranker_is_keras_model or isinstance(self._method, BaselineMethod):
            return []
        return [PRETRAINED_NOTE if is_pretrained(ranker) else UNTRAINED_NOTE]
