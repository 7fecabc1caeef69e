"""How often other rows would keep a feature, or one of its near copies."""

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.selection.evidence.likeness import Likeness
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY


def places_with_copies(problem: Problem, places: np.ndarray) -> np.ndarray:
    """The best place of each feature or of a near copy. `places` and the result have shape (folds, features).

    Which of two copies a fold keeps is chance, and says nothing against either.
    """
    likeness, best = Likeness(problem), places.min(0).argsort(kind="stable")[: ENGINE.evidence.copy_features]
    shared, at_once = places.copy(), max(1, MEMORY.small_block // len(best))
    for start in range(0, problem.n_features, at_once):
        features = np.arange(start, min(start + at_once, problem.n_features))
        feature, copy = np.nonzero(likeness.between(features, best) >= ENGINE.evidence.near_copy)
        np.minimum.at(shared.T, features[feature], places.T[best[copy]])
    return shared


def stability(places: np.ndarray, count: int) -> np.ndarray:
    """The share of the folds that have each feature among their best `count`; NaN without two folds to compare."""
    if len(places) < 2:
        return np.full(places.shape[1], np.nan)
    return np.asarray((places < count).mean(0))
