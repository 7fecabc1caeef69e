"""Other counts of a finished ranking, against fresh selections."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from amber_lib import AmberError
from amber_lib.models.trust import Trust
from amber_lib.selection.result import Selection, recount
from amber_lib.selection.runner import SelectionRunner
from amber_lib.settings import Selecting
from amber_lib.settings.names import METHODS, ORDER_DEPENDS_ON_COUNT
from tests.support import ROOT, ingested, noise_table


def table(rows=1500):
    """`y` follows a, b and c, in that order. `echo` repeats a, and `hidden` is rebuilt only by b and c together."""
    z = noise_table(rows, 8)
    columns = {"a": z.x0, "b": z.x1 + 1.5 * z.x2, "c": z.x2, "echo": z.x0 + 0.6 * z.x3, "hidden": z.x1 + 0.5 * z.x4}
    frame = pd.DataFrame(columns).assign(noise=z.x5, other=z.x6, flat=1.0)
    return frame.assign(y=6 * frame.a + 2 * frame.b + frame.c + 0.1 * z.x7)


def select(dataset, **values):
    settings = Selecting.parse(values)
    runner = SelectionRunner(dataset, settings, Trust())
    return runner.select([runner.train_ranker(repeat) for repeat in range(settings.repeats)])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("fitted"))
        dataset = ingested(table())[0]
    return dataset, select(dataset, keep=3, repeats=2)


def stored(selection):
    selection.ranking.to_parquet("ranking.parquet", index=False)
    selection.details.to_parquet("details.parquet", index=False)
    tables = pd.read_parquet("ranking.parquet"), pd.read_parquet("details.parquet")
    return Selection.from_tables(*tables, selection.count, selection.cross_validated, selection.notes)


@pytest.mark.parametrize("keep", [1, 0.6, 20])
def test_recounting_a_stored_selection_equals_a_fresh_one(fitted, keep):
    dataset, selection = fitted
    ours = recount(stored(selection), dataset, Selecting(keep=keep, repeats=2))
    fresh = select(dataset, keep=keep, repeats=2)
    for name in ("ranking", "curve", "details"):
        pd.testing.assert_frame_equal(getattr(ours, name), getattr(fresh, name), check_exact=True)
    assert (ours.count, ours.notes) == (fresh.count, fresh.notes)
    assert bool(ours.notes) == (keep == 20)


@pytest.mark.parametrize("keep", range(1, 9))
def test_no_reason_becomes_false_without_the_data(fitted, keep):
    dataset, selection = fitted
    ours, examined = stored(selection).with_count(keep), recount(selection, dataset, Selecting(keep=keep))
    assert ours.selected == examined.selected
    assert ours.ranking.chosen_share.tolist() == examined.ranking.chosen_share.tolist()
    for row, truth in zip(ours.ranking.itertuples(), examined.ranking.reason, strict=True):
        assert row.reason == truth or (truth == "redundant" and row.reason in ("weak", "no signal"))
        assert set(row.redundant_with) <= set(ours.selected)
        assert bool(row.redundant_with) == (row.reason == "redundant")


def test_a_feature_is_redundant_only_while_all_that_rebuild_it_are_kept(fitted):
    def reasons(selection):
        return selection.ranking.set_index("feature").reason[["echo", "hidden"]].tolist()

    selection = fitted[1]
    assert selection.selected == ["a", "b", "c"]
    assert reasons(selection) == ["redundant", "redundant"]
    assert reasons(selection.with_count(2)) == ["redundant", "weak"]
    back = selection.with_count(20).with_count(1).with_count(np.int64(3))
    pd.testing.assert_frame_equal(back.ranking, selection.ranking)
    assert back.notes == []


def test_always_kept_features_bound_the_count():
    selection = select(ingested(table(300), always_keep=["noise", "other"])[0], keep=3)
    assert set(selection.with_count(0.1).selected) == {"noise", "other"}
    with pytest.raises(AmberError, match="2 features are always kept"):
        selection.with_count(1)


@pytest.mark.parametrize("keep", [0, -1, 1.5, True, "auto", None])
def test_what_is_no_count_is_refused(fitted, keep):
    with pytest.raises(AmberError, match="Give a count"):
        fitted[1].with_count(keep)


@pytest.mark.slow
@pytest.mark.parametrize("method", [method for method in METHODS if method not in ORDER_DEPENDS_ON_COUNT])
def test_the_order_of_the_other_methods_is_the_same_for_every_count(method):
    frame = table(300).drop(columns=["flat", "other", "noise"])
    dataset = ingested(frame.assign(y=frame.y > 0))[0]
    one, four = (select(dataset, keep=keep, method=method) for keep in (1, 4))
    pd.testing.assert_frame_equal(recount(one, dataset, Selecting(keep=4, method=method)).ranking, four.ranking)


@pytest.mark.slow
def test_the_result_needs_no_tensorflow():
    code = "import sys, amber_lib.selection.result; sys.exit('keras' in sys.modules or 'tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
