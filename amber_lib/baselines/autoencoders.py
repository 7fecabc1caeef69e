"""Scores from the first layer of a network that needs no labels, under an L21 penalty."""

import numpy as np

from amber_lib.baselines.study import Study
from amber_lib.data.rows import Rows
from amber_lib.models import dense
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Weights
from amber_lib.models.optimiser import Optimiser
from amber_lib.task import Regression

STEPS, RATE, LASSO = 1500, 0.003, 1.5
WIDEST, TEACHER_WIDTH, STUDENT_WIDTH, CODE = 128, 128, 20, 8
TAUGHT_ROWS = 20_000


def aefs(study: Study) -> np.ndarray:
    width = len(study.owner)
    hidden = int(np.clip(width // 8, 2, WIDEST))
    return _row_norms(study, _train(study, Batches(study.rows, study.inputs, None), [width, hidden, width], LASSO))


def tsfs(study: Study) -> np.ndarray:
    width = len(study.owner)
    short = int(np.clip(width // 8, 1, CODE))
    # Two units for each number of the code, since a ReLU passes only one sign.
    shape = [width, TEACHER_WIDTH, 2 * short, TEACHER_WIDTH, width]
    teacher = _train(study, Batches(study.rows, study.inputs, None), shape, 0)
    x, _ = study.sample(TAUGHT_ROWS)
    code = dense.predict(teacher[:4], x)
    taught, task = Rows.of(x, (code - code.mean(0)) / (code.std() + 1e-6)), Regression(n_outputs=2 * short)
    return _row_norms(
        study, _train(study, Batches(taught, study.inputs, task), [width, STUDENT_WIDTH, 2 * short], LASSO)
    )


def _train(study: Study, batches: Batches, widths: list[int], lasso: float) -> Weights:
    # The decay keeps the later layers from making up for a first layer that shrinks as a whole.
    optimiser = Optimiser(
        dense.initial_weights(widths, study.rng), "squared_error", decay=0.1, lasso=lasso * _share(widths)
    )
    optimiser.train(batches, RATE, STEPS, study.rng)
    return optimiser.weights


def _share(widths: list[int]) -> float:
    """Adam moves an input's weights by the root of their number, and `LASSO` is for the widest layer."""
    return float(np.sqrt(widths[1] / WIDEST))


def _row_norms(study: Study, weights: Weights) -> np.ndarray:
    return study.by_feature(np.linalg.norm(weights[0], axis=1))
