"""How many features to keep."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from amber_lib.selection.curve import Curve
from amber_lib.settings.engine import ENGINE


def wanted_count(keep: int | float, n_features: int) -> int:
    """The number of features that `keep` means: an int is a count, and a float a share. From 1 to `n_features`."""
    if isinstance(keep, int):
        return min(n_features, keep)
    return min(n_features, max(1, int(keep * n_features + 0.5)))


def fixed_count(keep: int | float | str, n_features: int) -> int:
    """`wanted_count` for work that needs a count before there is a curve. There, `auto` means the paper's tenth."""
    return wanted_count(ENGINE.count.default_share if isinstance(keep, str) else keep, n_features)


def last_peak(scores: np.ndarray, patience: int) -> tuple[int, bool]:
    """Early stopping on a series of scores: the position of the best, and whether the patience ran out.

    The series ends once `patience` scores in a row are below the best so far. Of equal scores, the last is the best.
    """
    peaks = np.flatnonzero(scores >= np.maximum.accumulate(scores))
    ran_out = np.diff(peaks, append=len(scores)) > patience
    if ran_out.any():
        return int(peaks[ran_out.argmax()]), True
    return int(peaks[-1]), False


def early_stopping_count(scores: np.ndarray, patience: int, least: int = 1) -> int:
    """The best count met on the way down from all features to `least`. `scores[k - 1]` is the score of k features."""
    from_all_down = scores[least - 1 :][::-1]
    n_removed, _ = last_peak(from_all_down, patience)
    return len(scores) - n_removed


@dataclass(frozen=True)
class Counts:
    """What the curves say of the count: the `fewest` features that seem to do, and the `expected` number that do."""

    fewest: int
    expected: int

    def chosen(self, may_be_last: np.ndarray) -> int:
        """The expected count, less any last features beyond the fewest that the mask `may_be_last` rules out."""
        count = self.expected
        while count > self.fewest and not may_be_last[count - 1]:
            count -= 1
        return count


def automatic_counts(ranker: Curve, trees: Curve | None, least: int = 1) -> Counts:
    """How many features, from `least` up, predict as well as the best count.

    A count does if its skill is within a small allowance of the top. Where the curve is flat, noise moves that point
    far. So each count gets the probability that it falls short, and those add up to the expected log of the count.
    """
    settings, counts = ENGINE.count, ranker.counts
    top, shortfall = _top_and_shortfall(_blended_skill(ranker, trees))
    standard_error = ((1 - top) * ranker.design_effect() / ranker.rows.effective_size()) ** 0.5
    falls_short = special.ndtr(shortfall / standard_error)
    expected = round(np.exp(falls_short[:-1] @ np.diff(np.log(counts))))
    # Where a model is sure of most rows, their order is noise, and the loss tells better than the ROC AUC.
    top_by_loss, shortfall_by_loss = _top_and_shortfall((ranker.or_better(trees) if trees else ranker).explained_loss())
    is_as_good = (shortfall <= 0) | ((shortfall_by_loss <= 0) & (top_by_loss > settings.sure_model))
    fewest = int(counts[is_as_good.argmax()])
    return Counts(max(least, fewest), max(least, expected))


def count_within(curve: Curve, tolerance: float, least: int = 1) -> int:
    """The fewest features, from `least` up, whose scores are within `tolerance` of those at the lowest loss.

    It is also enough that the excess loss is within one standard error, paired row by row.
    """
    mean_loss = np.array([losses @ curve.rows.weight for losses in curve.losses])
    best = least - 1 + int(mean_loss[least - 1 :].argmin())
    for position in range(least - 1, best):
        excess, standard_error = curve.rows.mean_and_error(curve.losses[position] - curve.losses[best])
        is_near = all(scores[best] - scores[position] <= tolerance for scores in _tolerated_scores(curve))
        if excess <= standard_error or is_near:
            return position + 1
    return best + 1


def _top_and_shortfall(skill: np.ndarray) -> tuple[float, np.ndarray]:
    """The top of a curve, and by how much each count misses it beyond the allowance."""
    skill = _rising(skill)
    top = float(np.clip(skill[-1], 1e-3, 1 - 1e-4))
    return top, skill[-1] - skill - ENGINE.count.allowance * top * (1 - top) ** (1 / 3)


def _blended_skill(ranker: Curve, trees: Curve | None) -> np.ndarray:
    """The skill at every count of the kind of model that does better; or the mean of both, if they do about alike."""
    if trees is None:
        return ranker.skill()
    skills = ranker.skill(), np.interp(np.log(ranker.counts), np.log(trees.counts), trees.skill())
    # On this scale, a difference is as sure near 1 as elsewhere.
    ranker_top, tree_top = (np.arcsin(np.sqrt(np.clip(_rising(skill)[-1], 0, 1))) for skill in skills)
    tree_share = special.expit((tree_top - ranker_top) / ENGINE.count.alike_skill)
    return np.asarray((1 - tree_share) * skills[0] + tree_share * skills[1])


def _rising(skill: np.ndarray) -> np.ndarray:
    """The nearest curve that never falls. Each doubling of the count has the same weight."""
    return np.asarray(optimize.isotonic_regression(skill, weights=1 / np.arange(1, len(skill) + 1)).x)


def _tolerated_scores(curve: Curve) -> list[np.ndarray]:
    """The scores that a tolerance applies to. Accuracy alone would accept a model that ignores a rare class."""
    for name in ("roc_auc", "balanced_accuracy"):
        if name in curve.scores:
            return [curve.scores["accuracy"], curve.scores[name]]
    return [curve.scores["r2"]]
