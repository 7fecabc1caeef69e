"""Which dropped features could take a kept one's place, and what that would lose."""

from collections.abc import Sequence

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.selection.evidence.held_out import HeldOut
from amber_lib.selection.evidence.likeness import Likeness
from amber_lib.selection.evidence.records import StandIns, Swap, Swaps
from amber_lib.settings.engine import ENGINE

MIN_SAVED_SHARE = 0.5  # a stand-in saves at least this share of what the feature's leaving would lose


def find_swaps(problem: Problem, folds: Sequence[HeldOut], kept: np.ndarray, names: Sequence[str]) -> Swaps:
    """Replace each kept feature by its reconstruction from the other kept ones: alone, and with each stand-in.

    The model is not trained again. The losses are measured on the held-out rows of all the `folds`.
    """
    task, rows = problem.task, sum((fold.rows for fold in folds[1:]), folds[0].rows)
    scores = task.scores(np.vstack([fold.outputs for fold in folds]), rows.y, rows.weight)
    metric = "roc_auc" if "roc_auc" in scores else task.metric

    def losses(values: list[np.ndarray], features: np.ndarray) -> list[float]:
        by_fold = [fold.outputs_with(other, features) for fold, other in zip(folds, values, strict=True)]
        changed = (task.scores(np.vstack(outputs), rows.y, rows.weight) for outputs in zip(*by_fold, strict=True))
        return [float(scores[metric] - after[metric]) for after in changed]

    without = losses([fold.rebuilds.from_others() for fold in folds], kept)
    found = {feature: StandIns(without=loss, swaps=[]) for feature, loss in zip(kept, without, strict=True)}
    for pairs in _candidates(problem, kept):
        swapped = losses([_with_stand_ins(problem, fold, pairs) for fold in folds], np.array(list(pairs)))
        for (feature, stand_in), loss in zip(pairs.items(), swapped, strict=True):
            if loss <= (1 - MIN_SAVED_SHARE) * max(found[feature].without, 0):
                found[feature].swaps.append(Swap(feature=names[stand_in], loss=loss))
    for stand_ins in found.values():
        stand_ins.swaps.sort(key=lambda swap: swap.loss)
    return Swaps(metric=metric, features={names[feature]: stand_ins for feature, stand_ins in found.items()})


def _candidates(problem: Problem, kept: np.ndarray) -> list[dict[int, int]]:
    """From kept features to the dropped one that is most like each; then to the next most like; and so on."""
    dropped = np.setdiff1d(np.arange(problem.n_features), kept)
    if not len(dropped):
        return []
    likeness = Likeness(problem).between(kept, dropped)
    rounds = [
        {kept[i]: dropped[j] for i, j in enumerate(nearest) if likeness[i, j] >= ENGINE.evidence.swap_likeness}
        for nearest in np.argsort(-likeness, kind="stable")[:, : ENGINE.evidence.max_swaps].T
    ]
    return [pairs for pairs in rounds if pairs]


def _with_stand_ins(problem: Problem, fold: HeldOut, pairs: dict[int, int]) -> np.ndarray:
    """The held-out rows' inputs, with each of these features reconstructed with the help of its stand-in."""
    inputs = np.flatnonzero(np.isin(problem.feature_of_input, list(pairs.values())))
    x, values = (fold.rows + fold.pool).x(inputs), fold.rebuilds.from_others()
    for feature, stand_in in pairs.items():
        rebuilt = fold.rebuilds.with_stand_in(feature, x[:, problem.feature_of_input[inputs] == stand_in])
        values[:, fold.feature_of_input == feature] = rebuilt
    return values
