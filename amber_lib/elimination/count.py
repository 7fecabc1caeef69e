"""How many features to keep."""

import numpy as np

from amber_lib.elimination.curve import Curve


def wanted_count(keep: int | float, n_features: int) -> int:
    """A count, or a share of the features, rounded."""
    return min(n_features, keep if isinstance(keep, int) else max(1, int(keep * n_features + 0.5)))


def automatic_count(curve: Curve, tolerance: float, least: int = 1) -> int:
    """The fewest features whose loss is within one standard error of the best count's, row by row.

    With a `tolerance`, it is also enough that the scores are that near to the best count's.
    """
    share = curve.weight / curve.weight.sum()
    mean = np.array([losses @ share for losses in curve.losses])
    best = least - 1 + int(mean[least - 1 :].argmin())
    # Accuracy alone would accept a model that ignores a rare class.
    watched = [name for name in ("accuracy", "r2") if name in curve.scores]
    watched += [name for name in ("roc_auc", "balanced_accuracy") if name in curve.scores][:1]
    for at in range(least - 1, best):
        gap = mean[at] - mean[best]
        error = np.linalg.norm(share * (curve.losses[at] - curve.losses[best] - gap))
        shortfall = max(curve.scores[name][best] - curve.scores[name][at] for name in watched)
        if gap <= error or (tolerance > 0 and shortfall <= tolerance):
            return at + 1
    return best + 1
