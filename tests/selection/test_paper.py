"""Algorithm 1 against a naive transcription that uses only the trained Keras models."""

import numpy as np
import pytest
from scipy.special import log_softmax

from amber_lib import AmberSelector
from amber_lib.metrics.task import Classification
from amber_lib.models.mlp.autoencoder import train_autoencoder
from amber_lib.models.mlp.dense import Dense
from amber_lib.models.training import Trainer
from amber_lib.progress import no_progress
from amber_lib.selection.engines.paper import PaperEngine, PaperScores
from amber_lib.selection.loop import Elimination
from tests.support import problem_of, simple_table


def naive_algorithm_1(x, y, columns_of, ranker_at, autoencoder_at, order):
    """Yields the losses, the errors, the error with nothing blanked and the features that may leave at each step.

    Two may tie, if each leads one score by its whole range. So it goes on as the `order` of leaving does.
    """
    remaining = list(range(len(columns_of)))
    for leaving in order[:-1]:
        kept = sorted(column for feature in remaining for column in columns_of[feature])
        ranker, autoencoder = ranker_at(kept), autoencoder_at(kept)
        losses, errors = [], []
        for feature in remaining:
            blanked = x.copy()
            blanked[:, [column for column in range(x.shape[1]) if column not in kept] + columns_of[feature]] = 0
            logits = ranker(blanked if ranker.input_shape[1] == x.shape[1] else blanked[:, kept])
            losses.append(-np.mean(log_softmax(np.float64(logits), axis=1)[np.arange(len(y)), y]))
            errors.append(np.mean((np.float64(autoencoder(blanked[:, kept])) - x[:, kept]) ** 2) if autoencoder else 0)
        saliency = np.zeros(len(remaining))
        for scores in (losses, errors):
            if max(scores) > min(scores):
                saliency += np.array(scores) / (max(scores) - min(scores))
        whole = np.mean((np.float64(autoencoder(x[:, kept])) - x[:, kept]) ** 2) if autoencoder else 0
        yield losses, errors, whole, np.array(remaining)[saliency < saliency.min() + 1e-9]
        remaining.remove(leaving)


class Watched(PaperEngine):
    def score_features(self):
        self.seen.append(super().score_features())
        return self.seen[-1]


@pytest.mark.parametrize("feature_of_input", [range(8), [0, 1, 2, 3, 0, 1, 2, 3]], ids=["single", "pairs"])
@pytest.mark.parametrize("variant", ["paper", "relevance", "retrain"])
def test_scores_and_order_equal_a_naive_transcription(variant, feature_of_input):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(400, 8)) @ (np.eye(8) + 0.3 * rng.normal(size=(8, 8)))).astype(np.float32)
    y = (x[:, :3] + 0.5 * x[:, 3:6]).argmax(1)
    problem = problem_of(x, y, Classification(3), feature_of_input)
    rankers, autoencoders = {}, {}

    def ranker(inputs):
        return rankers.setdefault(tuple(inputs), Trainer(problem, inputs, rng).train_dense().model)

    def autoencoder(inputs):
        return autoencoders.setdefault(tuple(inputs), train_autoencoder(problem.train, inputs, rng))

    first = ranker(np.arange(8))
    engine = Watched(
        problem,
        first,
        problem.train,
        train_autoencoder=None if variant == "relevance" else autoencoder,
        retrain=ranker if variant == "retrain" else None,
    )
    engine.seen = []
    ranking = Elimination(problem).run(engine, lambda count: np.zeros(problem.n_features), no_progress)

    columns_of = [np.flatnonzero(problem.feature_of_input == feature).tolist() for feature in range(problem.n_features)]
    steps = list(
        naive_algorithm_1(
            x[100:],
            y[100:],
            columns_of,
            lambda kept: (rankers[tuple(kept)] if variant == "retrain" else first).to_keras(),
            lambda kept: None if variant == "relevance" else autoencoders[tuple(kept)].to_keras(),
            ranking.order[::-1],
        )
    )
    assert all(leaving in lowest for leaving, (*_, lowest) in zip(ranking.order[:0:-1], steps, strict=True))
    for (losses, errors, whole, _), seen in zip(steps, engine.seen[:-1], strict=True):
        np.testing.assert_allclose(seen.loss, losses, rtol=1e-4)
        np.testing.assert_allclose(whole + seen.error * len(columns_of[0]), errors, rtol=1e-4)
    assert all(len(net.weights[1]) == len(inputs) - 1 for inputs, net in autoencoders.items())


def test_a_feature_of_two_inputs_is_as_redundant_as_one_of_a_single_input():
    rng = np.random.default_rng(0)
    x = rng.choice(np.float32([-1, 1]), size=(400, 4))
    problem = problem_of(x, (x[:, 0] > 0).astype(int), Classification(2), [0, 1, 1, 2])
    both_signs = np.hstack([np.eye(4), -np.eye(4)], dtype=np.float32)
    copier = Dense([both_signs, np.zeros(8, np.float32), both_signs.T, np.zeros(4, np.float32)])
    ranker = Trainer(problem, np.arange(4), rng).train_dense().model
    engine = PaperEngine(problem, ranker, problem.train, train_autoencoder=lambda _: copier, retrain=None)
    np.testing.assert_allclose(engine.score_features().error, [0.25, 0.25, 0.25], atol=1e-5)


def test_a_range_of_zero_contributes_zero():
    scores = PaperScores(np.arange(3), np.full(3, 2.0), np.array([3.0, 1, 5]), np.zeros(3))
    assert scores.saliency().tolist() == [0.75, 0.25, 1.25]


def test_curve_is_the_fixed_rankers_accuracy_at_every_count_when_several_leave_at_once():
    frame = simple_table(columns=9)
    x, y = frame.drop(columns="y").to_numpy(np.float32), frame.y.to_numpy()
    problem = problem_of(x, y, Classification(2))
    net = Trainer(problem, np.arange(9), np.random.default_rng(0)).train_dense().model
    engine = PaperEngine(problem, net, problem.train, train_autoencoder=None, retrain=None, step=4)
    ranking = Elimination(problem).run(engine, lambda count: np.zeros(9), no_progress)
    model = net.to_keras()
    for count in range(1, 10):
        logits = np.float64(model(x[:100] * np.isin(np.arange(9), ranking.order[:count])))
        assert ranking.curve.scores["accuracy"][count - 1] == pytest.approx((logits.argmax(1) == y[:100]).mean())


@pytest.mark.parametrize("method", ["amber-paper", "amber-relevance", "amber-retrain"])
def test_each_variant_finds_the_signal_through_the_selector(method):
    frame = simple_table()
    # The autoencoder's term gets its full range even if it is noise, so one seed in three loses a true column.
    fits = [
        AmberSelector(2, method=method, score_rows=200, random_state=seed).fit(frame.drop(columns="y"), frame.y)
        for seed in range(1 if method == "amber-relevance" else 6)
    ]
    assert set(np.sum([fit.ranking_ for fit in fits], 0).argsort()[:2]) == {0, 1}
    assert fits[0].features_.redundancy.between(0, 1).all()
