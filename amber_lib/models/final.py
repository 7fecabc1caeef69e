"""The final model, of whichever kind the settings name."""

import numpy as np

from amber_lib.data.dataset import Dataset
from amber_lib.data.rows import Problem
from amber_lib.models.estimator import train_estimator
from amber_lib.models.net import Model, Trained
from amber_lib.models.network import Network
from amber_lib.models.spec import ModelSpec
from amber_lib.models.training import Trainer
from amber_lib.models.trust import Trust
from amber_lib.settings import Settings

STREAM = 7  # keeps these random numbers apart from the selection's


def final_model(data: Dataset, settings: Settings, trust: Trust, inputs: np.ndarray, count: int) -> Trained[Model]:
    """Always trained afresh, since a model that arrives trained may have seen the test rows."""
    metadata, rng = data.metadata, np.random.default_rng([settings.seed, STREAM, count])
    problem = Problem(metadata.target.task, data.train, data.validation, metadata.encoding.feature_of_input())
    spec = ModelSpec.of(settings.final_model, "final model", data, trust)
    if spec is None:
        return Trainer(problem, inputs, rng).dense(lasso=True)
    first = spec.build(inputs, rng)
    if isinstance(first, Network):
        return Trainer(problem, inputs, rng).keras(first, lambda: spec.build(inputs, rng))
    return train_estimator(first, problem, inputs, rng)


def check_final_model(data: Dataset, settings: Settings, trust: Trust) -> None:
    """Refuse one that does not fit the table before the ranker trains, not after."""
    if spec := ModelSpec.of(settings.final_model, "final model", data, trust):
        feature_of_input = data.metadata.encoding.feature_of_input()
        for count in {
            feature_of_input.max() + 1,
            settings.keep if isinstance(settings.keep, int) else feature_of_input.max() // 2 + 1,
        }:
            spec.build(np.flatnonzero(feature_of_input < count), np.random.default_rng(0))
