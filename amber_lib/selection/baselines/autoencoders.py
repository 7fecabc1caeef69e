"""Baselines that need no labels, and score an input by its first-layer weights under an L21 penalty."""

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Regression
from amber_lib.models.batches import Batches
from amber_lib.models.mlp.dense import Dense, Weights, initial_weights
from amber_lib.models.mlp.optimiser import Optimiser
from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.selection.baselines.linear import leading_components

TRAINING_STEPS, LEARNING_RATE = 1500, 0.005
AEFS_PENALTY, TEACHER_PENALTY, STUDENT_PENALTY = 0.2, 0.01, 0.02
TEACHER_UNITS, STUDENT_UNITS = 128, 20
STUDENT_ROWS = 20_000


def aefs(data: BaselineInput) -> np.ndarray:
    """Autoencoder feature selection: the norm of each input's weights in an autoencoder with one hidden layer."""
    widths = [data.n_inputs, _code_width(data), data.n_inputs]
    autoencoder = _train(Batches(data.rows, data.inputs, None), widths, AEFS_PENALTY, data.rng)
    return _first_layer_norms(data, autoencoder)


def tsfs(data: BaselineInput) -> np.ndarray:
    """Teacher-student feature selection: the norm of each input's weights in a student that predicts a code.

    The code is the middle layer of the teacher, a deep autoencoder.
    """
    code_width = _code_width(data)
    teacher_widths = [data.n_inputs, TEACHER_UNITS, code_width, TEACHER_UNITS, data.n_inputs]
    teacher = _train(Batches(data.rows, data.inputs, None), teacher_widths, TEACHER_PENALTY, data.rng)
    encoder = Dense(teacher[:4])  # the kernels and biases of the first two layers

    x, _ = data.sample(STUDENT_ROWS)
    code = encoder.predict(x)
    code = code - code.mean(0)
    batches = Batches(Rows.from_arrays(x, code / (code.std() + 1e-6)), data.inputs, Regression(n_outputs=code_width))
    student = _train(batches, [data.n_inputs, STUDENT_UNITS, code_width], STUDENT_PENALTY, data.rng)
    return _first_layer_norms(data, student)


def _code_width(data: BaselineInput) -> int:
    """The number of principal components above noise.

    A spare unit would be spent on one column of pure noise, which would then get the largest weights of all.
    """
    variances, _ = leading_components(data)
    return len(variances)


def _train(batches: Batches, widths: list[int], penalty: float, rng: np.random.Generator) -> Weights:
    optimiser = Optimiser(initial_weights(widths, rng), "squared_error", penalty=penalty)
    optimiser.train(batches, LEARNING_RATE, TRAINING_STEPS, rng)
    return optimiser.weights


def _first_layer_norms(data: BaselineInput, weights: Weights) -> np.ndarray:
    return data.sum_by_feature(np.linalg.norm(weights[0], axis=1))
