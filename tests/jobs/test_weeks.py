"""Thirty simulated weeks of a schedule, judged against a logistic regression that is trained afresh each week."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from amber_lib.jobs.reselection.store import Store
from tests.support import amber, noise_table

FEATURES = [f"x{j}" for j in range(8)]


def customers(rng, effects, rows=2500):
    frame = noise_table(rows, len(FEATURES), rng.integers(2**32))
    score = sum(frame[name] * effect for name, effect in effects.items()) + rng.normal(0, 0.4, rows)
    return frame.assign(customer=[f"c{i}" for i in range(rows)], y=np.where(score > 0, "yes", "no"))


def weeks():
    """Each week's true effects, and what spoils its export."""
    yield from [({"x0": 1, "x1": 1, "x2": 0.5}, None)] * 11
    for fault in (None, "broken join", None, "cut export"):
        yield {"x0": 1, "x1": -1, "x2": 0.5}, fault  # sudden: an effect changes its sign
    for step, fault in enumerate((None, None, None, "leak", None, None, "half broken join", None, None, None), 1):
        yield {"x0": 1 - step / 10, "x1": -1, "x2": 0.5, "x3": step / 10}, fault  # slow: x3 takes over from x0
    for fault in (None, "cut export", "leak", "empty column", None):
        yield {"x5": 1, "x6": 1, "x2": 0.5}, fault  # sudden: other columns


def spoiled(frame, fault, rng):
    shuffled = rng.permutation(frame.y)
    return {
        None: frame,
        "broken join": frame.assign(y=shuffled),
        "half broken join": frame.assign(y=np.where(frame.index % 2, frame.y, shuffled)),
        "cut export": frame[: rng.integers(30, 600)],
        "leak": frame.assign(refund=np.where(frame.y == "yes", rng.uniform(5, 90, len(frame)).round(2), np.nan)),
        "empty column": frame.assign(x5=np.nan),
    }[fault]


@pytest.mark.long
def test_the_served_model_keeps_up_and_quiet_weeks_leave_the_columns():
    rng, served, behind = np.random.default_rng(0), [], []
    for effects, fault in weeks():
        export = spoiled(customers(rng, effects), fault, rng)
        export.to_parquet("week.parquet")
        amber("reselect week.parquet --target y --store store", status=3 if fault else 0)
        if not fault:
            fresh, later = LogisticRegression().fit(export[FEATURES], export.y), customers(rng, effects, 20_000)
            later.to_parquet("later.parquet")
        amber("apply store later.parquet --predict --out scored.parquet --overwrite")
        behind.append(
            fresh.score(later[FEATURES], later.y) - (pd.read_parquet("scored.parquet").prediction == later.y).mean()
        )
        served.append(set(Store("store").read()[0].columns))

    assert len(behind) == 30
    assert max(behind) <= 0.02, np.round(behind, 3)
    assert sum(before != after for before, after in pairwise(served[:11])) <= 1
    assert served[-1] >= {"x2", "x5", "x6"}
    assert amber("history --store store").output.count("Refused the new data") == 7
