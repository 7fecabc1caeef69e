"""How many features to keep."""

import numpy as np

from amber_lib.selection.curve import Curve

# With many rows, a difference that nobody would pay a column for is still more than one standard error.
SLIGHT_SHARE_OF_LOSS, SLIGHT_SHARE_OF_GAIN = 0.015, 0.05
PAPER_SHARE = 0.1  # the count of a comparison or a search, unless the user gives one


def wanted_count(keep: int | float, n_features: int) -> int:
    """A count, or a share of the features, rounded."""
    return min(n_features, keep if isinstance(keep, int) else max(1, int(keep * n_features + 0.5)))


def fixed_count(keep: int | float | str, n_features: int) -> int:
    """The count for work that cannot wait for a curve, where `auto` means the paper's share."""
    return wanted_count(PAPER_SHARE if isinstance(keep, str) else keep, n_features)


def last_peak(scores: np.ndarray, patience: int) -> tuple[int, bool]:
    """Where the scores last equal their best so far, before `patience` in a row are below it; and if so many are."""
    peaks = np.flatnonzero(scores >= np.maximum.accumulate(scores))
    ended = np.diff(peaks, append=len(scores)) > patience
    return int(peaks[ended.argmax() if ended.any() else -1]), bool(ended.any())


def automatic_count(curve: Curve, tolerance: float | None, least: int = 1) -> int:
    """The fewest features whose loss is within one standard error of the best count's, row by row.

    It is also enough that the scores are within `tolerance` of the best count's or, without one, that the loss is
    only slightly higher: beside both the best loss, and all that is gained from one feature to the best count.
    """
    share = curve.weight / curve.weight.sum()
    mean = np.array([losses @ share for losses in curve.losses])
    best = least - 1 + int(mean[least - 1 :].argmin())
    slight = min(SLIGHT_SHARE_OF_LOSS * mean[best], SLIGHT_SHARE_OF_GAIN * (mean[0] - mean[best]))
    # Accuracy alone would accept a model that ignores a rare class.
    rare = [name for name in ("roc_auc", "balanced_accuracy") if name in curve.scores][:1]
    watched = ["accuracy", *rare] if rare else ["r2"]
    for at in range(least - 1, best):
        gap = mean[at] - mean[best]
        error = np.linalg.norm(share * (curve.losses[at] - curve.losses[best] - gap))
        shortfall = max(curve.scores[name][best] - curve.scores[name][at] for name in watched)
        if gap <= error or (gap <= slight if tolerance is None else shortfall <= tolerance):
            return at + 1
    return best + 1
