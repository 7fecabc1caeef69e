"""Autoencoders that reconstruct each feature from all the others, in closed form.

With the precision matrix P = inv(covariance + ridge * I), a ridge regression of the inputs G of one feature on the rest
leaves the residual (x P)_G inv(P_GG). So one inverse holds the trained autoencoder of every feature, and removing
inputs is a Schur complement.
"""

import numpy as np
from scipy import linalg

from amber_lib.models.net import Reconstruction
from amber_lib.settings.engine import ENGINE


class LinearAutoencoder:
    """Reconstructs each feature linearly. It is fitted on centred rows `x`, of shape (rows, inputs).

    Attributes:
        feature_of_input: The feature of each input that remains.
        initial_covariance: The covariance of all the inputs, which `remove` leaves alone.
        precision: P for the inputs that remain.
    """

    def __init__(self, x: np.ndarray, feature_of_input: np.ndarray, ridge: float) -> None:
        self.feature_of_input = feature_of_input
        self.initial_covariance = (x.T @ x).astype(np.float64) / len(x)
        regularised = self.initial_covariance + ridge * np.eye(len(feature_of_input))
        self.precision = linalg.inv(regularised, assume_a="pos", check_finite=False)

    def residual(self, x: np.ndarray) -> np.ndarray:
        """The part of each input that the other features do not reconstruct, with the shape of `x`."""
        weights = self.precision / self.precision.diagonal()  # P inv(P_GG), for the features of one input
        _, feature, sizes = np.unique(self.feature_of_input, return_inverse=True, return_counts=True)
        by_feature = np.argsort(feature, kind="stable")
        for size in np.unique(sizes[sizes > 1]):  # all the features of one size in one call
            inputs = by_feature[sizes[feature[by_feature]] == size].reshape(-1, size)
            own_precision = self.precision[inputs[:, :, None], inputs[:, None, :]]
            weights.T[inputs] = np.linalg.solve(own_precision, self.precision[inputs])
        return x @ weights.astype(np.float32)

    def remove(self, removed: np.ndarray) -> Reconstruction:
        """Drop these inputs, and return how the others reconstruct them.

        With the Cholesky factor L of their block of P, the reconstruction has B = inv(L) and A = P[:, removed] B'.
        The new precision is P - A A' on the inputs that remain.
        """
        factor = linalg.cholesky(self.precision[np.ix_(removed, removed)], lower=True, check_finite=False)
        b = linalg.solve_triangular(factor, np.eye(len(removed)), lower=True, check_finite=False)
        a = (b @ self.precision[removed]).T
        kept = np.delete(np.arange(len(self.feature_of_input)), removed)
        self.precision = self.precision[kept].take(kept, 1) - a[kept] @ a[kept].T
        self.feature_of_input = self.feature_of_input[kept]
        return Reconstruction(a.astype(np.float32), b.astype(np.float32))


class HingeAutoencoder:
    """Reconstructs each feature as a sum of piecewise linear functions of the others: a square, say, from its root."""

    def __init__(self, x: np.ndarray, feature_of_input: np.ndarray, ridge: float) -> None:
        self._hinges = Hinges(x)
        self._linear = LinearAutoencoder(self._hinges.expand(x), feature_of_input[self._hinges.source], ridge)

    def residual(self, x: np.ndarray) -> np.ndarray:
        """The part of each input that the other features do not reconstruct, with the shape of `x`."""
        return self._linear.residual(self._hinges.expand(x))[:, : x.shape[1]]

    def remove(self, removed: np.ndarray) -> None:
        """Drop these inputs and their hinges."""
        self._linear.remove(self._hinges.remove(removed))


class Hinges:
    """A piecewise linear basis: the inputs themselves, then `abs(input - knot)` for knots at some of their quantiles.

    Attributes:
        source: For each column of the basis, the input that it is made from.
    """

    def __init__(self, x: np.ndarray) -> None:
        sample = x[: ENGINE.autoencoder.knot_rows]
        ordered = np.sort(sample, axis=0)
        knots = ordered[(np.array(ENGINE.autoencoder.hinge_quantiles) * len(ordered)).astype(int)]
        # A repeated knot adds nothing, and one at either end gives the input again. So 0/1 inputs get none.
        is_useful = (np.diff(knots, axis=0, prepend=ordered[:1]) > 0) & (knots < ordered[-1])
        input_of_hinge = np.nonzero(is_useful)[1]
        self.source = np.concatenate([np.arange(x.shape[1]), input_of_hinge])
        self._knots = knots[is_useful]
        hinges = np.abs(sample.take(input_of_hinge, 1) - self._knots)
        self._means, self._scales = hinges.mean(0), hinges.std(0) + 1e-3

    def expand(self, x: np.ndarray) -> np.ndarray:
        """From (rows, inputs) to (rows, len(source)). The hinges are standardised."""
        hinges = np.abs(x.take(self.source[x.shape[1] :], 1) - self._knots)
        return np.hstack([x, (hinges - self._means) / self._scales])

    def remove(self, removed: np.ndarray) -> np.ndarray:
        """Drop these inputs, and return the positions of the columns that were made from them."""
        is_dropped = np.isin(self.source, removed)
        n_inputs = len(self.source) - len(self._knots)
        kept = ~is_dropped[n_inputs:]
        self._knots, self._means, self._scales = self._knots[kept], self._means[kept], self._scales[kept]
        self.source = np.unique(self.source[~is_dropped], return_inverse=True)[1]  # numbers the inputs anew
        return np.flatnonzero(is_dropped)
