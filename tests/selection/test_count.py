"""Choosing the count by stopping early."""

import numpy as np
import pytest

from amber_lib import AmberError, AmberSelector
from amber_lib.selection.count import early_stopping_count, last_peak
from tests.support import noise_table


def test_early_stopping_goes_down_from_all_features_and_never_below_the_least():
    scores = np.array([0.9, 0.5, 0.6, 0.8, 0.7])
    assert [early_stopping_count(scores, patience) for patience in (2, 3)] == [4, 1]
    assert early_stopping_count(scores, 3, least=2) == 4


def test_the_last_peak():
    scores = np.array([0.5, 0.7, 0.6, 0.7, 0.6, 0.6, 0.9, 0.1])
    assert [last_peak(scores, patience) for patience in (1, 2, 3)] == [(1, True), (3, True), (6, False)]


def test_elimination_stops_once_the_score_stops_rising():
    x = noise_table(3000, 12)
    selector = AmberSelector(stop_after=2).fit(x, x.iloc[:, :8].sum(axis=1))
    scores, count = selector.curve_.val_r2.to_numpy(), selector.n_features_
    assert selector.support_[:8].all()
    assert scores[count - 1] == scores[count - 3 :].max()
    assert sorted(selector.ranking_) == list(range(1, 13))
    with pytest.raises(AmberError, match="give no count"):
        AmberSelector(3, stop_after=2).fit(x, x.x0)
