"""The final model, of whichever kind the settings name."""

import numpy as np

from amber_lib.data.dataset import Dataset
from amber_lib.data.rows import Problem
from amber_lib.models.estimator import train_estimator
from amber_lib.models.net import Model, Trained
from amber_lib.models.network import Network
from amber_lib.models.recipe import Recipe
from amber_lib.models.training import Course
from amber_lib.settings import Settings

STREAM = 7  # keeps these random numbers apart from the selection's


def final_model(data: Dataset, settings: Settings, inputs: np.ndarray, count: int) -> Trained[Model]:
    """Always trained afresh, since a model that arrives trained may have seen the test rows."""
    description, rng = data.description, np.random.default_rng([settings.seed, STREAM, count])
    problem = Problem(description.target.task, data.train, data.validation, description.encoding.owner())
    recipe = Recipe.of(settings.final_model, "final model", data)
    if recipe is None:
        return Course(problem, inputs, rng).dense(lasso=True)
    first = recipe.build(inputs, rng)
    if isinstance(first, Network):
        return Course(problem, inputs, rng).keras(first, lambda: recipe.build(inputs, rng))
    return train_estimator(first, problem, inputs, rng)


def check_final_model(data: Dataset, settings: Settings) -> None:
    """Refuse one that does not fit the table before the ranker trains, not after."""
    if recipe := Recipe.of(settings.final_model, "final model", data):
        owner = data.description.encoding.owner()
        for count in {owner.max() + 1, settings.keep if isinstance(settings.keep, int) else owner.max() // 2 + 1}:
            recipe.build(np.flatnonzero(owner < count), np.random.default_rng(0))
