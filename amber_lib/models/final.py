"""Trains the final model, of whichever kind the settings name."""

import numpy as np
import pandas as pd

from amber_lib.data.dataset import Dataset
from amber_lib.data.rows import Problem
from amber_lib.models.blending import train_blend
from amber_lib.models.estimator import Estimator, train_estimator
from amber_lib.models.net import Model, Trained
from amber_lib.models.spec import ModelKind, ModelSpec
from amber_lib.models.training import Trainer
from amber_lib.models.trust import Trust
from amber_lib.settings import Settings
from amber_lib.settings.engine import ENGINE

RANDOM_STREAM = 7  # follows the selection's streams, and keeps these random numbers apart from theirs


def final_model(
    data: Dataset, settings: Settings, trust: Trust, inputs: np.ndarray, count: int, ranking: pd.DataFrame | None = None
) -> Trained[Model]:
    """Train a final model on `inputs`, the inputs of the best `count` features of a `ranking` table or of other ones.

    It always starts from scratch, since a model that arrives trained may have seen the test rows.
    """
    metadata, rng = data.metadata, np.random.default_rng([settings.seed, RANDOM_STREAM, count])
    problem = Problem(metadata.target.task, data.train, data.validation, metadata.encoding.feature_of_input())
    spec = ModelSpec.of(settings.final_model, "final model", data, trust)
    if spec.kind is ModelKind.DEFAULT:
        top_accuracy = None if ranking is None else _top_accuracy(data, ranking, count)
        return train_blend(problem, inputs, rng, is_tensor=bool(metadata.encoding.shape), top_accuracy=top_accuracy)
    model = spec.build(inputs, rng)
    if isinstance(model, Estimator):
        return train_estimator(model.estimator, problem, metadata, inputs, rng)
    return Trainer(problem, inputs, rng).train_keras(model, lambda: spec.build_network(inputs, rng))


def _top_accuracy(data: Dataset, ranking: pd.DataFrame, count: int) -> float | None:
    """The curve's accuracy plus its standard error, where few rows chose among many features.

    The ranking has then fitted the validation rows too, so only the curve tells how often the model is right.
    """
    n_groups, n_features = (data.train + data.validation).n_groups, len(ranking)
    is_flattered = count < n_features and n_groups < ENGINE.blend.flattered_groups_per_feature * n_features
    if not is_flattered or "val_accuracy" not in ranking or len(data.validation) >= ENGINE.rows.rank_on_all_below:
        return None
    return float(ranking["val_accuracy"].iloc[count - 1] + ranking["standard_error"].iloc[count - 1])


def check_final_model(data: Dataset, settings: Settings, trust: Trust) -> None:
    """Build the final model for all the features and for fewer, so that a misfit is refused before any training."""
    spec = ModelSpec.of(settings.final_model, "final model", data, trust)
    if spec.kind is ModelKind.DEFAULT:
        return
    feature_of_input = data.metadata.encoding.feature_of_input()
    n_features = len(data.metadata.encoding.features)
    fewer = settings.keep if isinstance(settings.keep, int) else (n_features + 1) // 2
    for count in {n_features, fewer}:
        spec.build(np.flatnonzero(feature_of_input < count), np.random.default_rng(0))
