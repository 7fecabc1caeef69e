"""Paired differences, and the verdicts that rest on them."""

import numpy as np
import pytest

from amber_lib.data.rows import Rows
from amber_lib.metrics.contest import judge
from amber_lib.metrics.differences import difference, row_scores
from amber_lib.metrics.task import Classification, Regression

TWO = Classification(2)


def rows_of(y):
    return Rows.from_arrays(np.zeros((len(y), 1), np.float32), y)


def logits(score):
    return np.stack([np.zeros_like(score), score], -1)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "roc_auc", "r2"])
def test_the_margin_is_twice_the_spread_of_the_difference_over_fresh_samples(metric):
    rng, task, found = np.random.default_rng(0), Regression() if metric == "r2" else TWO, []
    for _ in range(300):
        truth, first, second = rng.normal(size=(3, 2000))
        rows = rows_of(truth if metric == "r2" else (truth > 0.8).astype(int))
        outputs = [
            score[:, None] if metric == "r2" else logits(score.round(1) - 0.8)  # rounded, so that some rows tie
            for score in (truth + 0.6 * first, truth + 0.9 * second)
        ]
        found.append(difference(*(row_scores(task, metric, x, rows)[None] for x in outputs), metric, rows))
    one, other = (task.scores(x, rows.y, rows.weight)[metric] for x in outputs)
    assert found[-1].value == pytest.approx(one - other, abs=1e-6)
    assert np.mean([gap.margin for gap in found]) == pytest.approx(2 * np.std([gap.value for gap in found]), rel=0.12)


def test_seeds_that_disagree_widen_the_margin():
    rows, other = rows_of(np.arange(1000) % 2), np.full((2, 1000), 0.7)
    assert not difference(np.full((2, 1000), 0.75), other, "accuracy", rows).is_noise
    assert difference(np.repeat([[0.65], [0.85]], 1000, 1), other, "accuracy", rows).is_noise


def test_methods_that_tie_on_accuracy_are_told_apart_by_roc_auc():
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.07).astype(int)
    outputs = {name: logits(0.1 * (rng.normal(size=2000) + lead * y) - 3)[None] for name, lead in [("a", 0), ("z", 2)]}
    contest = judge(TWO, outputs, logits(np.full(2000, -3.0)), rows_of(y))
    assert (contest.metric, list(contest.against_first)) == ("roc_auc", ["z", "a"])
    assert (contest.within_noise, contest.at_chance) == ([], ["a"])


def test_the_best_of_many_guessers_rarely_beats_chance(monkeypatch):
    monkeypatch.setattr("amber_lib.metrics.scoring.RESAMPLES", 5)  # the intervals only name the headline score
    rng, rows = np.random.default_rng(0), rows_of((np.arange(400) < 60).astype(int))
    guesses = [{str(i): logits(rng.normal(size=(1, 400))) for i in range(16)} for _ in range(60)]
    assert sum(len(judge(TWO, one, logits(np.full(400, -1.7)), rows).at_chance) < 16 for one in guesses) <= 5
