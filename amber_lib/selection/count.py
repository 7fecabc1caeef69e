"""How many features to keep."""

import numpy as np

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


def automatic_count(curve: Curve, tolerance: float | None, least: int = 1) -> int:
    """The fewest features, from `least` up, that predict as well as the count with the lowest validation loss.

    A count does so if its excess loss is within one standard error, paired row by row. It is also enough that its
    scores are within `tolerance` of the best count's or, without a tolerance, that the excess is slight beside both
    the best loss and the gain from one feature to the best count.
    """
    row_share = curve.weight / curve.weight.sum()
    mean_loss = np.array([losses @ row_share for losses in curve.losses])
    best = least - 1 + int(mean_loss[least - 1 :].argmin())
    slight_excess = min(
        ENGINE.count.slight_share_of_loss * mean_loss[best],
        ENGINE.count.slight_share_of_gain * (mean_loss[0] - mean_loss[best]),
    )
    for position in range(least - 1, best):
        excess = mean_loss[position] - mean_loss[best]
        standard_error = np.linalg.norm(row_share * (curve.losses[position] - curve.losses[best] - excess))
        if tolerance is None:
            is_near = excess <= slight_excess
        else:
            is_near = all(scores[best] - scores[position] <= tolerance for scores in _tolerated_scores(curve))
        if excess <= standard_error or is_near:
            return position + 1
    return best + 1


def _tolerated_scores(curve: Curve) -> list[np.ndarray]:
    """The scores that a tolerance applies to. Accuracy alone would accept a model that ignores a rare class."""
    for name in ("roc_auc", "balanced_accuracy"):
        if name in curve.scores:
            return [curve.scores["accuracy"], curve.scores[name]]
    return [curve.scores["r2"]]
