"""Why each dropped feature could go."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from amber_lib.data.rows import Problem
from amber_lib.selection.engines.autoencoder import Hinges
from amber_lib.selection.engines.reliability import association

ROWS, CELLS = 4096, 16_000_000
REDUNDANT_SHARE = 0.5
FALSE_ALARMS = 0.01  # the chance that any pure noise column of a table is said to carry signal
MAX_BASIS = 600
MAX_STAND_INS = 3


@dataclass(frozen=True)
class Evidence:
    """For each feature: the share of it that the kept ones rebuild, which of them do, and if it shows signal alone."""

    rebuilt: np.ndarray
    stand_ins: list[list[int]]
    signal: np.ndarray


def examine(problem: Problem, kept: np.ndarray, rng: np.random.Generator) -> Evidence:
    """`kept` is in order, best first."""
    feature_of_input, n_features = problem.feature_of_input, problem.n_features
    rows = problem.train.sample_window(min(ROWS, len(problem.train), max(256, CELLS // len(feature_of_input))), rng)
    x = rows.x(np.arange(len(feature_of_input)))
    x = x - x.mean(0)
    basis, feature_of_basis = _basis(x, feature_of_input, kept)

    cross = basis.T @ x
    gram = (basis.T @ basis).astype(np.float64)
    coefficients = linalg.solve(gram + 1e-3 * len(x) * np.eye(len(gram)), cross, assume_a="pos")
    # Coefficient times covariance splits the rebuilt variance among the features that rebuild it.
    parts = np.zeros((n_features, len(kept)))
    np.add.at(parts, feature_of_input, (coefficients * cross).T @ (feature_of_basis[:, None] == kept))
    total = np.maximum(np.bincount(feature_of_input, np.einsum("ij,ij->j", x, x)), 1e-12)
    chance = min(0.9, len(gram) / max(1, len(np.unique(rows.index)) - 1))
    rebuilt = np.clip((parts.sum(1) / total - chance) / (1 - chance), 0, 1)
    best = np.argsort(-parts, axis=1, kind="stable")[:, :MAX_STAND_INS]
    matter = np.take_along_axis(parts, best, 1) >= 0.2 * parts.max(1, keepdims=True)
    stand_ins = [features[mask].tolist() for features, mask in zip(kept[best], matter, strict=True)]
    p_values = np.minimum(*(association(part, problem.task.targets(rows.y))[1] for part in (x, np.abs(x))))
    return Evidence(
        rebuilt, stand_ins, np.bincount(feature_of_input, p_values < FALSE_ALARMS / (2 * len(feature_of_input))) > 0
    )


def _basis(x: np.ndarray, feature_of_input: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kept inputs, with hinges where the rows can afford them, and each column's feature."""
    most = int(np.clip(len(x) // 4, 1, MAX_BASIS))
    inputs = np.concatenate([np.flatnonzero(feature_of_input == feature) for feature in kept[:most]])[:most]
    hinges = Hinges(x[:, inputs])
    if len(hinges.source) > most:
        return x[:, inputs], feature_of_input[inputs]
    return hinges.expand(x[:, inputs]), feature_of_input[inputs][hinges.source]
