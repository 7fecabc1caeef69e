"""Other selectors, each from rows, labels and a count to the columns that it keeps. They share no code with AMBER."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

KEPT_PER_ROUND = 0.8  # better and faster than the fixed step of scikit-learn's RFE class


def _eliminate(model: object, weigh: Callable, x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    alive = np.arange(x.shape[1])
    while len(alive) > count:
        with warnings.catch_warnings(action="ignore"):
            weight = weigh(clone(model).fit(x[:, alive], y))
        alive = np.sort(alive[np.argsort(-weight, kind="stable")[: max(count, int(len(alive) * KEPT_PER_ROUND))]])
    return alive


def logit_rfe(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    scaled = StandardScaler().fit_transform(x)
    linear = Ridge(10) if y.dtype.kind == "f" else LogisticRegression(alpha=10)
    return _eliminate(linear, lambda model: (np.atleast_2d(model.coef_) ** 2).sum(0), scaled, y, count)


def trees_rfe(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    trees = (ExtraTreesRegressor if y.dtype.kind == "f" else ExtraTreesClassifier)(100, random_state=0, n_jobs=-1)
    return _eliminate(trees, lambda model: model.feature_importances_, x, y, count)


def lightgbm_rfe(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    from lightgbm import LGBMClassifier

    trees = LGBMClassifier(importance_type="gain", random_state=0, verbose=-1)
    return _eliminate(trees, lambda model: model.feature_importances_, x, y, count)


def catboost(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(200, random_seed=0, allow_writing_files=False)
    options = {"steps": 5, "train_final_model": False, "logging_level": "Silent"}
    found = model.select_features(x, y, features_for_select=range(x.shape[1]), num_features_to_select=count, **options)
    return np.array(found["selected_features"])


def mrmr(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    from mrmr import mrmr_classif

    with warnings.catch_warnings(action="ignore"):
        return np.array(mrmr_classif(pd.DataFrame(x), pd.Series(y), K=count, n_jobs=1, show_progress=False))


def lassonet(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """With longer strides along the path than its default, which would take hours."""
    from lassonet import LassoNetClassifier

    model = LassoNetClassifier(path_multiplier=1.15, n_iters=(300, 30), random_state=0, torch_seed=0, verbose=0)
    model.path(StandardScaler().fit_transform(x), y)
    return np.argsort(-np.asarray(model.feature_importances_), kind="stable")[:count]


RIVALS = {rival.__name__: rival for rival in (logit_rfe, trees_rfe, lightgbm_rfe, mrmr, catboost, lassonet)}
