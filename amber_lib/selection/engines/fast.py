"""The fast engine. A feature's score is what the ranker loses when the feature is replaced by its reconstruction."""

from collections.abc import Iterator

import numpy as np

from amber_lib.data.rows import Problem, inputs_by_feature
from amber_lib.models.net import Reconstruction
from amber_lib.models.ranker import Ranker
from amber_lib.selection.engines import twins
from amber_lib.selection.engines.autoencoder import HingeAutoencoder, LinearAutoencoder
from amber_lib.selection.engines.bends import MissedBends
from amber_lib.selection.engines.loss_rise import LossRise, estimated_loss_rise, exact_loss_rise
from amber_lib.selection.loop import Arrays, Removals
from amber_lib.settings.engine import ENGINE


class FastEngine:
    """An `Engine`, whose methods are described there. docs/method.md gives the idea.

    Args:
        problem: The rows and the features.
        ranker: The trained ranker, which is fine-tuned after each round.
        step: How many features a round removes; or the share of the remaining ones, in early and in late rounds.
        score_rows: How many training rows score the features in a round. None means the ranker's usual number.
        fixed_scores: Another method's score for each feature. The lowest then leave first, and the engine only
            measures their relevance, their redundancy and the curve.
        costs: Each feature's price, above zero. The features with the lowest score for their price then leave first.
        bends: Adds what the ranker has missed to the scores.
    """

    def __init__(
        self,
        problem: Problem,
        ranker: Ranker,
        step: int | tuple[float, float],
        score_rows: int | None,
        fixed_scores: np.ndarray | None = None,
        costs: np.ndarray | None = None,
        bends: MissedBends | None = None,
    ) -> None:
        self._problem, self._ranker = problem, ranker
        self._step, self._score_rows, self._fixed_scores = step, score_rows, fixed_scores
        self._costs, self._bends = costs, bends
        self._inputs = np.arange(len(problem.feature_of_input))  # those that remain
        self._validation_x = problem.validation.x(self._inputs)
        self._autoencoder_seed = ranker.rng.integers(2**63)
        # Each of these is fitted once few enough inputs remain.
        self._linear: LinearAutoencoder | None = None
        self._hinged: HingeAutoencoder | None = None
        self._twins: twins.Twins | None = None
        # The first training ends differently from a fine-tuning, which would favour the count of all features.
        self._ranker.fine_tune()

    def validation_outputs(self) -> np.ndarray:
        return self._ranker.net.predict(self._validation_x)

    def choose(self, candidates: np.ndarray, count: int | None = None) -> Removals:
        self._fit_autoencoders_if_due()
        x = self._rows_to_score()
        autoencoder = self._hinged or self._linear
        residual = autoencoder.residual(x) if autoencoder else x

        # From here on, a feature is its position among the remaining `features`.
        features, position_of_input = np.unique(self._feature_of_input, return_inverse=True)
        is_candidate = np.isin(features, candidates)
        count = count or self._round_size(len(features))
        count = max(1, min(count, len(candidates), len(features) - 1))
        loss_rise = self._loss_rise(x, position_of_input, len(features))
        if self._fixed_scores is None:
            scores = loss_rise(residual, np.arange(len(features)))
            if self._twins:
                scores = scores * self._twins.score_factors(position_of_input, self._ranker.settings.twin_strength)
            if self._bends:
                scores = scores + np.bincount(position_of_input, self._bends.gains(self._ranker.net))
            if self._costs is not None:
                scores = self._for_the_money(scores, self._costs[features], np.bincount(position_of_input))
            chosen = self._lowest(np.where(is_candidate, scores, np.inf), position_of_input, count)
        else:
            # Candidates first, then the lowest score, then the later column.
            chosen = np.lexsort((-features, self._fixed_scores[features], ~is_candidate))[:count]

        redundancy = _reconstructed_share(x, residual, position_of_input)[chosen]
        return Removals(features[chosen], relevance=loss_rise(x, chosen), redundancy=redundancy)

    def remove(self, features: np.ndarray) -> Iterator[np.ndarray]:
        removed, ends = inputs_by_feature(self._feature_of_input, features)
        net_before, x = self._ranker.net, self._validation_x
        reconstruction = self._drop_inputs(removed)
        if len(features) > 1:
            if reconstruction is None:
                change, mixing = x[:, removed], None
            else:
                change, mixing = x @ reconstruction.residual_weights, reconstruction.mixing
            yield from net_before.perturbed_outputs(x, change, removed, ends[:-1], cumulative=True, mixing=mixing)
        self._ranker.fine_tune()

    def state(self) -> Arrays:
        return self._ranker.state()

    def restore(self, rounds: list[np.ndarray], state: Arrays) -> None:
        for features in rounds:
            self._fit_autoencoders_if_due()
            removed, _ = inputs_by_feature(self._feature_of_input, features)
            self._drop_inputs(removed)
        self._ranker.restore(state)

    @property
    def _feature_of_input(self) -> np.ndarray:
        """The feature of each input that remains."""
        return self._problem.feature_of_input[self._inputs]

    def _fit_autoencoders_if_due(self) -> None:
        """Fit each autoencoder in the first round that has few enough inputs for it."""
        settings, n_inputs, n_rows = ENGINE.autoencoder, len(self._inputs), self._ranker.n_rows
        max_linear_inputs = min(settings.max_inputs, max(settings.max_inputs_if_few_rows, n_rows // 2))
        if self._linear is None and n_inputs <= max_linear_inputs:
            ridge = settings.ridge + settings.ridge_per_input_and_row * n_inputs / n_rows
            self._linear = LinearAutoencoder(self._autoencoder_rows(), self._feature_of_input, ridge)
            if self._fixed_scores is None:
                information = twins.mutual_information(self._problem, self._inputs, self._autoencoder_rng())
                self._twins = twins.Twins(information, self._linear.initial_covariance, self._feature_of_input)
        max_hinge_inputs = min(settings.hinge_max_inputs, n_rows // settings.hinge_rows_per_input)
        if self._hinged is None and n_inputs <= max_hinge_inputs:
            self._hinged = HingeAutoencoder(self._autoencoder_rows(), self._feature_of_input, settings.hinge_ridge)

    def _autoencoder_rows(self) -> np.ndarray:
        return self._ranker.sample(ENGINE.autoencoder.rows, self._autoencoder_rng())

    def _autoencoder_rng(self) -> np.random.Generator:
        """Random numbers apart from the ranker's, so that `restore` draws the same rows without any training."""
        return np.random.default_rng(self._autoencoder_seed)

    def _rows_to_score(self) -> np.ndarray:
        """A new sample of training rows. It is larger if the inputs are rarely set, since unset ones seem useless."""
        if self._score_rows:
            return self._ranker.sample(self._score_rows)
        n_rows, min_active = self._ranker.settings.score_rows, ENGINE.scores.min_active_rows
        x = self._ranker.sample(n_rows)
        if len(x) < n_rows:  # there are no more
            return x
        n_active = np.median((x != x[0]).sum(0))  # the first row stands for each input's usual value
        if n_active >= min_active:
            return x
        return self._ranker.sample(int(n_rows * 2 * min_active / max(n_active, 1)))

    def _round_size(self, n_features: int) -> int:
        if isinstance(self._step, int):
            return self._step
        if self._linear is None:
            return int(n_features * ENGINE.rounds.share_without_autoencoder)
        early_share, late_share = self._step
        return int(n_features * (late_share if n_features <= ENGINE.rounds.late_features else early_share))

    def _loss_rise(self, x: np.ndarray, position_of_input: np.ndarray, n_features: int) -> LossRise:
        """Exact for the last features: they make large changes, of which a confident ranker's gradient sees little."""
        if n_features <= self._ranker.settings.exact_features:
            return exact_loss_rise(self._ranker.net, self._problem.task, x, position_of_input)
        return estimated_loss_rise(self._ranker, x, position_of_input)

    def _for_the_money(self, scores: np.ndarray, costs: np.ndarray, n_inputs: np.ndarray) -> np.ndarray:
        """What each score has beyond chance, over its cost. So noise leaves early even if it is free."""
        beyond_chance = scores - ENGINE.costs.chance_score * n_inputs / self._ranker.n_rows
        return np.maximum(beyond_chance, 1e-6 * scores) / costs

    def _lowest(self, scores: np.ndarray, position_of_input: np.ndarray, count: int) -> np.ndarray:
        """The `count` features to remove, in order. Those with an infinite score are never among them."""
        shortlist = np.argsort(scores, kind="stable")[: min(2 * count, np.isfinite(scores).sum())]
        if self._linear is None or count == 1:
            return shortlist[:count]
        shortlist = np.sort(shortlist)
        inputs = np.flatnonzero(np.isin(position_of_input, shortlist))
        precision = self._linear.precision[np.ix_(inputs, inputs)]
        entry_of_input = shortlist.searchsorted(position_of_input[inputs])
        return shortlist[_lowest_one_by_one(scores[shortlist], precision, entry_of_input, count)]

    def _drop_inputs(self, removed: np.ndarray) -> Reconstruction | None:
        """Take these inputs out of every model, and return their linear reconstruction if there is one."""
        reconstruction = self._linear.remove(removed) if self._linear else None
        if self._hinged:
            self._hinged.remove(removed)
        if self._twins:
            self._twins.remove(removed)
        if self._bends:
            self._bends.remove(removed)
        self._ranker.remove(removed, reconstruction)
        kept = np.delete(np.arange(len(self._inputs)), removed)
        self._inputs, self._validation_x = self._inputs[kept], self._validation_x.take(kept, 1)
        return reconstruction


def _lowest_one_by_one(
    scores: np.ndarray, precision: np.ndarray, feature_of_input: np.ndarray, count: int
) -> list[int]:
    """Pick the lowest score `count` times, and after each pick raise the scores of the features that it reconstructed.

    Otherwise two twins would leave in one round, each because the other covers it. A feature's residual variance is
    the inverse of its diagonal in the `precision` of the inputs, which is updated in place as inputs are picked.
    """
    initial_diagonal = np.bincount(feature_of_input, precision.diagonal())
    is_waiting, picked = np.ones(len(scores), bool), []
    for _ in range(count):
        diagonal = np.bincount(feature_of_input, precision.diagonal())
        residual_growth = initial_diagonal[is_waiting] / diagonal[is_waiting]
        raised_scores = scores[is_waiting] * residual_growth**ENGINE.scores.twin_power
        lowest = int(np.flatnonzero(is_waiting)[np.argmin(raised_scores)])
        for i in np.flatnonzero(feature_of_input == lowest):
            precision -= np.outer(precision[i], precision[i] / precision[i, i])  # the Schur complement
        is_waiting[lowest] = False
        picked.append(lowest)
    return picked


def _reconstructed_share(x: np.ndarray, residual: np.ndarray, feature_of_input: np.ndarray) -> np.ndarray:
    """Each feature's `1 - sum(residual²) / sum(x²)`, between 0 and 1."""
    unexplained = np.bincount(feature_of_input, np.einsum("ij,ij->j", residual, residual))
    total = np.bincount(feature_of_input, np.einsum("ij,ij->j", x, x))
    return np.clip((total - unexplained) / np.maximum(total, 1e-12), 0, 1)
