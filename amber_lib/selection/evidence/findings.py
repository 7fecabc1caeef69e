"""Tests the kept features on held-out rows, and looks for their stand-ins."""

from collections.abc import Iterator, Sequence

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.models.trees import trees_per_round
from amber_lib.selection.evidence.held_out import HeldOut
from amber_lib.selection.evidence.randomisation import Gains, p_value, q_values
from amber_lib.selection.evidence.records import Swaps
from amber_lib.selection.evidence.swaps import find_swaps
from amber_lib.selection.row_plan import RowPlan
from amber_lib.selection.streams import Stream
from amber_lib.settings.engine import ENGINE
from amber_lib.threads import one_blas_thread, side_by_side


def examine_kept(plan: RowPlan, kept: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, Swaps]:
    """The q-value of each of the `kept` features, and their swaps.

    Where the validation rows had no part in the ranking, they test it. Otherwise the held-out rows of each of the
    plan's resamples do, but only for the features that were chosen without them too: `places` has each feature's place
    in each resample's own elimination. Since all the rows decided which features are asked about, the q-values then
    allow for every feature of the table.
    """
    dataset, count = plan.dataset, len(kept)
    encoding = dataset.metadata.encoding
    inputs = encoding.inputs_of(kept)
    if plan.cross_validated or plan.ranks_on_all_rows:
        splits, may_test = (
            plan.curve_splits() + plan.further_splits(),
            places[:, kept] < ENGINE.evidence.count_slack * count,
        )
        n_candidates = max(count, len(encoding.features) - len(encoding.constant_features()))
    else:
        splits, may_test, n_candidates = [(dataset.train, dataset.validation)], np.ones((1, count), bool), count

    most_rows = int(np.clip(ENGINE.evidence.tested_cells // count, *ENGINE.evidence.tested_rows)) // len(splits)
    problems = [plan.problem(train, held_out.head(most_rows)) for train, held_out in splits]
    n_donors, with_trees = _affordable(problems, count)

    def test(number: int) -> tuple[HeldOut, dict[int, Gains]]:
        problem, features, rng = (
            problems[number],
            kept[may_test[number]],
            Stream.EVIDENCE.rng(plan.settings.seed, number),
        )
        fold = HeldOut(problem, inputs, rng, with_trees=with_trees)
        gains = (Gains.of(problem.task, fold.rows, outputs) for outputs in _with_donors(fold, features, n_donors, rng))
        return fold, dict(zip(features, gains, strict=True))

    with one_blas_thread():
        tested = side_by_side(test, range(len(problems)), allowed=plan.suits_threads, large=plan.dataset.is_large)
        folds, by_fold = zip(*tested, strict=True)
        swaps = find_swaps(plan.problem(*plan.ranking_split()), folds, kept, list(encoding.features))
    by_feature = ([gains[feature] for gains in by_fold if feature in gains] for feature in kept)
    p_values = np.array([p_value(gains, cross_fitted=len(folds) > 1) for gains in by_feature])
    return q_values(p_values, n_candidates), swaps


def _affordable(problems: Sequence[Problem], count: int) -> tuple[int, bool]:
    """How many donors a row gets, and whether the model has trees, which predict far more slowly than a network."""
    work_per_donor = sum(len(problem.validation) for problem in problems) * count * trees_per_round(problems[0].task)
    n_donors = int(np.clip(ENGINE.evidence.predictions // work_per_donor, *ENGINE.evidence.donors))
    return n_donors, n_donors * work_per_donor <= 2 * ENGINE.evidence.predictions


def _with_donors(fold: HeldOut, features: np.ndarray, n_donors: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """For each feature, the outputs with its own values and then with its donors': (1 + donors, rows, n_outputs)."""
    if len(features):
        by_donor = [fold.outputs_with(lent, features) for lent in fold.rebuilds.from_donors(n_donors, rng)]
        for outputs in zip(*by_donor, strict=True):
            yield np.array([fold.outputs, *outputs])
