"""The fast engine: a feature's score is what the ranker loses when the autoencoder's rebuild stands in for it."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from amber_lib.data.rows import Problem
from amber_lib.elimination.autoencoder import HingeAutoencoder, LinearAutoencoder
from amber_lib.elimination.loop import Departures, in_blocks
from amber_lib.models import dense
from amber_lib.models.ranker import Ranker

LINEAR_INPUTS = 1500
HINGE_INPUTS = 64
LINEAR_RIDGE, HINGE_RIDGE = 0.5, 0.05
COVARIANCE_ROWS = 10_000
SCORE_ROWS = 2048
SHARE, WIDE_SHARE = 0.07, 0.25
STEPS, NARROW_STEPS, NARROW = 40, 100, 200
TWIN_POWER = 4


class FastEngine:
    """`step` and `score_rows` replace the default share of features removed, and of rows scored, in a round."""

    def __init__(self, problem: Problem, ranker: Ranker, step: int | None, score_rows: int | None) -> None:
        self._ranker, self._step, self._score_rows = ranker, step, score_rows or SCORE_ROWS
        self._owner = problem.owner
        self._validation = problem.validation.x(np.arange(len(problem.owner)))
        self._linear: LinearAutoencoder | None = None
        self._hinged: HingeAutoencoder | None = None

    def outputs(self) -> np.ndarray:
        return dense.predict(self._ranker.weights, self._validation)

    def choose(self, candidates: np.ndarray) -> Departures:
        self._fit_autoencoders()
        x = self._ranker.sample(self._score_rows)
        autoencoder = self._hinged or self._linear
        residual = autoencoder.residual(x) if autoencoder else x
        gradients = self._ranker.gradients(x)
        features, group = np.unique(self._owner, return_inverse=True)
        score = _loss(gradients, residual, group)
        score[~np.isin(features, candidates)] = np.inf
        count = self._step or int(len(features) * (SHARE if self._linear else WIDE_SHARE))
        count = max(1, min(count, len(candidates), len(features) - 1))
        leaving = self._in_turn(score, group, count)

        inputs = np.flatnonzero(np.isin(group, leaving))
        members, place = np.unique(group[inputs], return_inverse=True)
        relevance = _loss(gradients[..., inputs], x[:, inputs], place)
        unexplained, total = (np.bincount(place, np.square(part[:, inputs]).sum(0)) for part in (residual, x))
        redundancy = np.clip((total - unexplained) / np.maximum(total, 1e-12), 0, 1)
        at = members.searchsorted(leaving)
        return Departures(features[leaving], relevance[at], redundancy[at])

    def remove(self, features: np.ndarray) -> Iterator[np.ndarray]:
        gone, ends = in_blocks(self._owner, features)
        kernel, x = self._ranker.weights[0], self._validation
        if self._linear:
            a, b = self._linear.remove(gone)
            u, v = x @ a, b @ kernel[gone]
            kernel = kernel - a @ v
        else:
            u, v = x[:, gone], kernel[gone]
        if len(features) > 1:
            yield from dense.shifted(self._ranker.weights, x, u, v, ends[:-1], cumulative=True)
        if self._hinged:
            self._hinged.remove(gone)
        self._ranker.remove(gone, kernel)
        keep = np.delete(np.arange(len(self._owner)), gone)
        self._owner, self._validation = self._owner[keep], x.take(keep, 1)
        self._ranker.tune(NARROW_STEPS if len(keep) <= NARROW else STEPS)

    def _fit_autoencoders(self) -> None:
        if self._linear is None and len(self._owner) <= LINEAR_INPUTS:
            self._linear = LinearAutoencoder(self._ranker.sample(COVARIANCE_ROWS), self._owner, LINEAR_RIDGE)
        if self._hinged is None and len(self._owner) <= HINGE_INPUTS:
            self._hinged = HingeAutoencoder(self._ranker.sample(COVARIANCE_ROWS), self._owner, HINGE_RIDGE)

    def _in_turn(self, score: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
        """The lowest scores, one at a time. Each removal raises the scores of the features that it helped to rebuild."""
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


def _loss(gradients: np.ndarray, change: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The estimated rise in loss when the inputs of each group move by `change`."""
    effect = (gradients * change).reshape(-1, len(group))
    if group.max() + 1 < len(group) or (np.diff(group) < 0).any():
        effect = effect @ sparse.csr_array((np.ones(len(group), np.float32), (np.arange(len(group)), group)))
    return np.einsum("ij,ij->j", effect, effect).astype(np.float64) / len(effect)
