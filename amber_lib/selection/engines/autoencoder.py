"""Autoencoders that rebuild each feature from all the others, in closed form.

With P = inv(covariance + ridge * I), ridge regression of the inputs G of one feature on the rest leaves the residual
(x P)_G inv(P_GG). So one inverse holds the trained autoencoder of every feature, and removal is a Schur complement.
"""

import numpy as np
from scipy import linalg

HINGE_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


class LinearAutoencoder:
    """Input i of `x` belongs to feature `owner[i]`."""

    def __init__(self, x: np.ndarray, feature_of_input: np.ndarray, ridge: float) -> None:
        self.feature_of_input = feature_of_input
        self.first_covariance = covariance = (x.T @ x).astype(np.float64) / len(x)
        self.precision = linalg.inv(
            covariance + ridge * np.eye(len(feature_of_input)), assume_a="pos", check_finite=False
        )

    def residual(self, x: np.ndarray) -> np.ndarray:
        """The part of each input that the other features do not rebuild."""
        solver = self.precision / self.precision.diagonal()
        _, group, sizes = np.unique(self.feature_of_input, return_inverse=True, return_counts=True)
        by_group = np.argsort(group, kind="stable")
        for size in np.unique(sizes[sizes > 1]):
            blocks = by_group[sizes[group[by_group]] == size].reshape(-1, size)
            within = self.precision[blocks[:, :, None], blocks[:, None, :]]
            solver.T[blocks] = np.linalg.solve(within, self.precision[blocks])
        return x @ solver.astype(np.float32)

    def remove(self, gone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Drop the inputs `gone`, and return matrices (A, B) that describe their loss step by step.

        For every k, x - (x A[:, :k]) B[:k] on the columns `gone` replaces the first k of them by their rebuilt values.
        """
        factor = linalg.cholesky(self.precision[np.ix_(gone, gone)], lower=True, check_finite=False)
        b = linalg.solve_triangular(factor, np.eye(len(gone)), lower=True, check_finite=False)
        a = (b @ self.precision[gone]).T
        keep = np.delete(np.arange(len(self.feature_of_input)), gone)
        self.precision = self.precision[keep].take(keep, 1) - a[keep] @ a[keep].T
        self.feature_of_input = self.feature_of_input[keep]
        return a.astype(np.float32), b.astype(np.float32)


class HingeAutoencoder:
    """Rebuilds each feature as a sum of piecewise linear functions of the others: a square, say, from its root."""

    def __init__(self, x: np.ndarray, feature_of_input: np.ndarray, ridge: float) -> None:
        self._hinges = Hinges(x)
        self._linear = LinearAutoencoder(self._hinges.expand(x), feature_of_input[self._hinges.source], ridge)

    def residual(self, x: np.ndarray) -> np.ndarray:
        return self._linear.residual(self._hinges.expand(x))[:, : x.shape[1]]

    def remove(self, gone: np.ndarray) -> None:
        self._linear.remove(self._hinges.remove(gone))


class Hinges:
    """Expands inputs into themselves, then standardised `abs(x - knot)`. Column i is made from input `source[i]`."""

    def __init__(self, x: np.ndarray) -> None:
        ordered = np.sort(x[:4096], axis=0)
        knots = ordered[(HINGE_QUANTILES * len(ordered)).astype(int)]
        # A knot at either end gives the input again, so 0/1 inputs get none.
        useful = (np.diff(knots, axis=0, prepend=ordered[:1]) > 0) & (knots < ordered[-1])
        self.source = np.concatenate([np.arange(x.shape[1]), np.nonzero(useful)[1]])
        bent = np.abs(x[:4096].take(np.nonzero(useful)[1], 1) - knots[useful])
        self._knot_mean_scale = np.stack([knots[useful], bent.mean(0), bent.std(0) + 1e-3])

    def expand(self, x: np.ndarray) -> np.ndarray:
        knot, mean, scale = self._knot_mean_scale
        return np.hstack([x, (np.abs(x.take(self.source[x.shape[1] :], 1) - knot) - mean) / scale])

    def remove(self, gone: np.ndarray) -> np.ndarray:
        """Drop the inputs `gone`, and return the positions of the columns that were made from them."""
        lost = np.isin(self.source, gone)
        n_inputs = len(self.source) - self._knot_mean_scale.shape[1]
        self._knot_mean_scale = self._knot_mean_scale[:, ~lost[n_inputs:]]
        self.source = np.unique(self.source[~lost], return_inverse=True)[1]
        return np.flatnonzero(lost)
