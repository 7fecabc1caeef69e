"""What the other kept features say of a feature's value: rows that could lend it theirs, and its reconstruction."""

import numpy as np
from scipy.spatial import KDTree

from amber_lib.selection.engines.autoencoder import Hinges, LinearAutoencoder
from amber_lib.settings.engine import ENGINE

TIE_BREAK = 1e-4  # far below any difference that matters between standardised inputs


class Rebuilds:
    """Reconstructs the inputs `x` of some held-out rows. The autoencoder also learns from a `pool` of other rows.

    It sees no label. Both arrays have shape (rows, inputs).
    """

    def __init__(self, x: np.ndarray, pool: np.ndarray, feature_of_input: np.ndarray) -> None:
        self._x, self._pool, self._feature_of_input = x, pool, feature_of_input
        self._basis, source = _piecewise_basis(np.vstack([x, pool]))
        self._feature_of_column = feature_of_input[source]
        self._autoencoder = LinearAutoencoder(self._basis, self._feature_of_column, ENGINE.evidence.rebuild_ridge)
        self._residual = self._autoencoder.residual(self._basis)

    def from_donors(self, n_donors: int, rng: np.random.Generator) -> np.ndarray:
        """Other values for `x`, of shape (donors, rows, inputs). Each feature has its own donors, and comes whole.

        A donor is a row of the pool for which the other features expect the same: the feature's reconstruction is
        near. That of its hinges counts too, so a donor also has the spread that the other features call for.
        """
        n_rows, nearest = len(self._x), np.arange(min(n_donors, len(self._pool))) + 1
        lent, rebuilt = np.empty((len(nearest), *self._x.shape), np.float32), self._basis - self._residual
        for feature in np.unique(self._feature_of_input):
            own, inputs = rebuilt[:, self._feature_of_column == feature], self._feature_of_input == feature
            place = own @ np.linalg.eigh(own.T @ own)[1][:, -ENGINE.evidence.matched_directions :]
            place = place + rng.normal(0, TIE_BREAK, place.shape)
            _, donors = KDTree(place[n_rows:]).query(place[:n_rows], nearest)
            lent[:, :, inputs] = self._pool[:, inputs][donors.T]
        return lent

    def from_others(self) -> np.ndarray:
        """Each feature of `x` as the other features reconstruct it."""
        return np.asarray(self._x - self._residual[: len(self._x), : self._x.shape[1]])

    def with_stand_in(self, feature: int, stand_in: np.ndarray) -> np.ndarray:
        """One feature's inputs in `x`, as the other features and a stand-in reconstruct them.

        `stand_in` has its inputs in the rows of `x` and then of the pool. By the Frisch-Waugh theorem, it is enough
        to regress what the others leave of the feature on what they leave of the stand-in.
        """
        inputs, basis = self._feature_of_input == feature, self._basis
        own = self._residual[:, self._feature_of_column == feature]
        extra, _ = _piecewise_basis(stand_in)
        coefficients = (self._autoencoder.precision @ (basis.T @ extra / len(basis))).astype(np.float32)
        left_by_others = extra - basis @ coefficients + own @ coefficients[self._feature_of_column == feature]
        gram = left_by_others.T @ left_by_others + ENGINE.evidence.rebuild_ridge * len(basis) * np.eye(extra.shape[1])
        wanted = own[:, : inputs.sum()]  # the inputs come before their hinges
        unexplained = wanted - left_by_others @ np.linalg.solve(gram, left_by_others.T @ wanted)
        return np.asarray(self._x[:, inputs] - unexplained[: len(self._x)])


def _piecewise_basis(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centred inputs and then, if there are rows enough, their hinges; and the input that each column is from."""
    x, settings = x - x.mean(0), ENGINE.autoencoder
    if x.shape[1] > min(settings.hinge_max_inputs, len(x) // settings.hinge_rows_per_input):
        return x, np.arange(x.shape[1])
    hinges = Hinges(x)
    return hinges.expand(x), hinges.source
