import threading

import pandas as pd
import pytest

import amber_lib
from amber_lib.data.columns import table
from amber_lib.threads import in_order, n_cores, read_ahead, side_by_side
from tests.support import churn_table


def test_work_overlaps_keeps_its_order_and_starts_no_threads_of_its_own(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    both_running = threading.Barrier(2, timeout=30)

    def work(number):
        both_running.wait()
        return number, n_cores()

    assert side_by_side(work, range(4)) == [(0, 1), (1, 1), (2, 1), (3, 1)]


def test_the_first_items_error_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with pytest.raises(ValueError, match="'first'"):
        side_by_side(int, ["1", "first", "second"])


@pytest.mark.slow
def test_a_run_is_the_same_on_one_core_and_on_four(monkeypatch):
    monkeypatch.setattr(table, "MIN_ROWS_FOR_THREADS", 1)
    frame, results = churn_table(500).drop(columns="split"), []
    for cores in "14":
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        results.append(amber_lib.run(frame, target="churn", out=f"run{cores}"))
    alone, together = results
    pd.testing.assert_frame_equal(alone.ranking, together.ranking, check_exact=True)
    pd.testing.assert_frame_equal(alone.curve, together.curve, check_exact=True)


@pytest.mark.parametrize("cores", ["1", "3"])
def test_work_done_ahead_keeps_its_order_and_its_errors(monkeypatch, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", cores)
    assert list(in_order(lambda n: n * n, range(20))) == [n * n for n in range(20)]
    assert list(read_ahead(iter(range(20)))) == list(range(20))
    for results in (in_order(lambda n: 1 / n, [1, 0]), read_ahead(1 / n for n in [1, 0])):
        assert next(results) == 1
        with pytest.raises(ZeroDivisionError):
            next(results)
