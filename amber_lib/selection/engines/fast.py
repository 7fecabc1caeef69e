"""The fast engine: a feature's score is what the ranker loses when the autoencoder's rebuild stands in for it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from amber_lib.data.rows import Problem, in_blocks
from amber_lib.models.net import Reconstruction
from amber_lib.models.ranker import Ranker
from amber_lib.selection.engines import twins
from amber_lib.selection.engines.autoencoder import HingeAutoencoder, LinearAutoencoder
from amber_lib.selection.loop import Arrays, Departures

LINEAR_INPUTS = 1500  # above this, the autoencoder's inverse costs more than it helps
SHORT_INPUTS = 500  # and above this too, without two rows for each input
HINGE_INPUTS, HINGE_ROWS = 64, 20  # the rows are for each input
LINEAR_RIDGE, HINGE_RIDGE = 0.5, 0.05
RIDGE_PER_INPUT_AND_ROW = 0.6  # from few rows, anything seems to be rebuilt
COVARIANCE_ROWS = 10_000
WIDE_SHARE = 0.33  # of the features, removed in a round without an autoencoder
LATE_FEATURES = 200
LEAST_SEEN = 8  # scored rows in which the median input is off its usual value
TWIN_POWER = 4  # when its twin leaves, a feature's residual and its weights both grow, and the score squares both

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from a change of the inputs and some features, to their losses


class Shares(NamedTuple):
    """Of the features that remain, how many leave in a round: above `LATE_FEATURES`, and from there down."""

    early: float
    late: float


class FastEngine:
    """`step` features leave in a round, by their scores on `score_rows` rows, or else on the ranker's usual number.

    With another method's `given` scores, features leave in their order, and the engine only measures.
    """

    def __init__(
        self,
        problem: Problem,
        ranker: Ranker,
        step: int | Shares,
        score_rows: int | None,
        given: np.ndarray | None = None,
    ) -> None:
        self._ranker, self._step, self._score_rows, self._given = ranker, step, score_rows, given
        self._problem, self._inputs = problem, np.arange(len(problem.feature_of_input))
        self._validation = problem.validation.x(self._inputs)
        self._seed = ranker.rng.integers(2**63)
        self._linear: LinearAutoencoder | None = None
        self._twins: twins.Twins | None = None
        self._hinged: HingeAutoencoder | None = None
        self._ranker.tune()  # the first training ends differently, which would favour the count of all features

    @property
    def _feature_of_input(self) -> np.ndarray:
        return self._problem.feature_of_input[self._inputs]

    def outputs(self) -> np.ndarray:
        return self._ranker.net.predict(self._validation)

    def choose(self, candidates: np.ndarray, count: int | None = None) -> Departures:
        self._fit_autoencoders()
        x = self._rows_to_score()
        autoencoder = self._hinged or self._linear
        residual = autoencoder.residual(x) if autoencoder else x
        features, group = np.unique(self._feature_of_input, return_inverse=True)
        # A gradient sees little of a large change in a confident ranker, and the last features make large changes.
        loss = self._exact(x, group) if len(features) <= self._ranker.exact_features else self._estimated(x, group)
        count = count or self._round_size(len(features))
        count, allowed = max(1, min(count, len(candidates), len(features) - 1)), np.isin(features, candidates)
        if self._given is None:
            favour = self._twins.favour(group, self._ranker.twin_strength) if self._twins else 1
            score = loss(residual, np.arange(len(features))) * favour
            leaving = self._in_turn(np.where(allowed, score, np.inf), group, count)
        else:
            leaving = np.lexsort((-features, self._given[features], ~allowed))[:count]
        unexplained, total = (np.bincount(group, np.einsum("ij,ij->j", part, part))[leaving] for part in (residual, x))
        redundancy = np.clip((total - unexplained) / np.maximum(total, 1e-12), 0, 1)
        return Departures(features[leaving], loss(x, leaving), redundancy)

    def remove(self, features: np.ndarray) -> Iterator[np.ndarray]:
        (gone, ends), net, x = in_blocks(self._feature_of_input, features), self._ranker.net, self._validation
        fold = self._drop(gone)
        if len(features) > 1:
            change, mixing = (x[:, gone], None) if fold is None else (x @ fold[0], fold[1])
            yield from net.shifted(x, change, gone, ends[:-1], cumulative=True, mixing=mixing)
        self._ranker.tune()

    def state(self) -> Arrays:
        return self._ranker.state()

    def restore(self, rounds: list[np.ndarray], state: Arrays) -> None:
        for features in rounds:
            self._fit_autoencoders()
            self._drop(in_blocks(self._feature_of_input, features)[0])
        self._ranker.restore(state)

    def _rows_to_score(self) -> np.ndarray:
        """More where the inputs are rarely set, since one that is set in none of the rows would seem useless."""
        x = self._ranker.sample(wanted := self._score_rows or self._ranker.score_rows)
        if self._score_rows or len(x) < wanted or (seen := np.median((x != x[0]).sum(0))) >= LEAST_SEEN:
            return x
        return self._ranker.sample(int(wanted * 2 * LEAST_SEEN / max(seen, 1)))

    def _round_size(self, n_features: int) -> int:
        if not isinstance(self._step, Shares):
            return self._step
        return int(n_features * (self._step[n_features <= LATE_FEATURES] if self._linear else WIDE_SHARE))

    def _drop(self, gone: np.ndarray) -> Reconstruction | None:
        fold = self._linear.remove(gone) if self._linear else None
        if self._hinged:
            self._hinged.remove(gone)
        if self._twins:
            self._twins.remove(gone)
        self._ranker.remove(gone, fold)
        keep = np.delete(np.arange(len(self._feature_of_input)), gone)
        self._inputs, self._validation = self._inputs[keep], self._validation.take(keep, 1)
        return fold

    def _fit_autoencoders(self) -> None:
        def rows() -> np.ndarray:  # by numbers of their own, so that `restore` draws the same
            return self._ranker.sample(COVARIANCE_ROWS, np.random.default_rng(self._seed))

        width, n_rows = len(self._feature_of_input), self._ranker.n_rows
        if self._linear is None and width <= min(LINEAR_INPUTS, max(SHORT_INPUTS, n_rows // 2)):
            self._linear = LinearAutoencoder(
                rows(), self._feature_of_input, LINEAR_RIDGE + RIDGE_PER_INPUT_AND_ROW * width / n_rows
            )
            if self._given is None:
                information = twins.information(self._problem, self._inputs, np.random.default_rng(self._seed))
                self._twins = twins.Twins(information, self._linear.first_covariance, self._feature_of_input)
        if self._hinged is None and width <= min(HINGE_INPUTS, n_rows // HINGE_ROWS):
            self._hinged = HingeAutoencoder(rows(), self._feature_of_input, HINGE_RIDGE)

    def _exact(self, x: np.ndarray, group: np.ndarray) -> Loss:
        net = self._ranker.net
        before = net.predict(x)

        def loss(change: np.ndarray, features: np.ndarray) -> np.ndarray:
            inputs, ends = in_blocks(group, features)
            stacks = net.shifted(x, change[:, inputs], inputs, ends, cumulative=False)
            return np.concatenate([self._problem.task.divergence(before, after) for after in stacks]).clip(0)

        return loss

    def _estimated(self, x: np.ndarray, group: np.ndarray) -> Loss:
        gradients = self._ranker.gradients(x)

        def loss(change: np.ndarray, features: np.ndarray) -> np.ndarray:
            inputs, ends = in_blocks(group, features)
            whole = np.array_equal(inputs, np.arange(len(group)))
            effect = gradients * change if whole else gradients[..., inputs] * change[:, inputs]
            if len(inputs) > len(features):
                effect = np.add.reduceat(effect, np.append(0, ends[:-1]), axis=-1)
            return np.einsum("dij,dij->j", effect, effect) / effect[..., 0].size

        return loss

    def _in_turn(self, score: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
        """The lowest scores, one at a time. Each removal raises the scores of those that it helped to rebuild."""
        shortlist = np.argsort(score, kind="stable")[: min(2 * count, np.isfinite(score).sum())]
        if self._linear is None or count == 1:
            return shortlist[:count]
        shortlist = np.sort(shortlist)
        inputs = np.flatnonzero(np.isin(group, shortlist))
        place = shortlist.searchsorted(group[inputs])
        precision = self._linear.precision[np.ix_(inputs, inputs)]
        before = np.bincount(place, precision.diagonal())
        waiting, leaving = np.ones(len(shortlist), bool), []
        for _ in range(count):
            rise = before[waiting] / np.bincount(place, precision.diagonal())[waiting]
            lowest = np.flatnonzero(waiting)[np.argmin(score[shortlist[waiting]] * rise**TWIN_POWER)]
            for j in np.flatnonzero(place == lowest):
                precision -= np.outer(precision[j], precision[j] / precision[j, j])
            waiting[lowest] = False
            leaving.append(lowest)
        return shortlist[leaving]
