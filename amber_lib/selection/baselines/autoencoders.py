"""Scores from the first layer of a network that needs no labels, under an L21 penalty."""

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Regression
from amber_lib.models import dense
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Weights
from amber_lib.models.optimiser import Optimiser
from amber_lib.selection.baselines.linear import leading_components
from amber_lib.selection.baselines.study import BaselineInput

STEPS, RATE = 1500, 0.005
AEFS_PENALTY, TEACHER_PENALTY, STUDENT_PENALTY = 0.2, 0.01, 0.02
TEACHER_WIDTH, STUDENT_WIDTH = 128, 20
TAUGHT_ROWS = 20_000


def aefs(study: BaselineInput) -> np.ndarray:
    width = len(study.feature_of_input)
    shape = [width, _code_width(study), width]
    return _row_norms(study, _train(study, Batches(study.rows, study.inputs, None), shape, AEFS_PENALTY))


def tsfs(study: BaselineInput) -> np.ndarray:
    width = len(study.feature_of_input)
    short = _code_width(study)
    teacher = _train(
        study,
        Batches(study.rows, study.inputs, None),
        [width, TEACHER_WIDTH, short, TEACHER_WIDTH, width],
        TEACHER_PENALTY,
    )
    x, _ = study.sample(TAUGHT_ROWS)
    code = dense.Dense(teacher[:4]).predict(x)
    code = code - code.mean(0)
    lessons = Batches(Rows.of(x, code / (code.std() + 1e-6)), study.inputs, Regression(n_outputs=short))
    return _row_norms(study, _train(study, lessons, [width, STUDENT_WIDTH, short], STUDENT_PENALTY))


def _code_width(study: BaselineInput) -> int:
    """A spare unit would be spent on one column of pure noise, which would then get the largest weights of all."""
    return len(leading_components(study)[0])


def _train(study: BaselineInput, batches: Batches, widths: list[int], penalty: float) -> Weights:
    optimiser = Optimiser(dense.initial_weights(widths, study.rng), "squared_error", penalty=penalty)
    optimiser.train(batches, RATE, STEPS, study.rng)
    return optimiser.weights


def _row_norms(study: BaselineInput, weights: Weights) -> np.ndarray:
    return study.by_feature(np.linalg.norm(weights[0], axis=1))
