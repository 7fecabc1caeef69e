"""Tables beyond memory, with the thresholds turned down, and tables beyond the limits."""

import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from amber_lib import AmberError, AmberSelector
from amber_lib.data.columns.column import Column
from amber_lib.data.columns.table import Table
from amber_lib.data.readers import limits, spill
from amber_lib.data.rows import Rows
from amber_lib.metrics import scoring
from amber_lib.metrics.task import Classification
from amber_lib.settings import Plan, SplitKey
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.memory import MEMORY
from tests.support import amber, churn_table, encoding_of, ingested, noise_table, summary


def shrink_memory(patch):
    patch.setattr(MEMORY, "cells", 20_000)
    patch.setitem(vars(ENGINE.rows), "max_training", 2500)


@pytest.mark.parametrize("kind", ["parquet", "csv", "reselection"])
def test_a_table_on_disk_gives_the_dataset_of_one_in_memory(kind, monkeypatch):
    frame = churn_table(5000).drop(columns="split")
    frame["late"] = pd.Series("1,5", frame.index).where(frame.index > 4500)  # empty in the first batches
    frame["open"] = np.where(frame.visits > 2, "1,250", "2,500")  # only `late` shows its decimal mark
    name = "t.csv" if kind == "csv" else "t.parquet"
    frame.to_csv(name, index=False, sep=";", decimal=",") if kind == "csv" else frame.to_parquet(name)
    plan = {"plan": Plan(store="s", revision="", key="", split_key=SplitKey(seed=0))} if kind == "reselection" else {}

    def splits():
        dataset, test = ingested(name, "churn", **plan)
        inputs = np.arange(len(dataset.metadata.encoding.inputs))
        arrays = [part for rows in (dataset.train, dataset.validation, test) for part in (rows.x(inputs), rows.y)]
        return dataset.metadata, arrays

    metadata, expected = splits()
    shrink_memory(monkeypatch)
    monkeypatch.setattr(spill.SpilledMatrix, "__init__", counted(spill.SpilledMatrix.__init__, calls := []))
    spilled, arrays = splits()
    assert calls
    assert (spilled.excluded, spilled.encoding.kinds) == (metadata.excluded, metadata.encoding.kinds)
    for ours, theirs in zip(arrays, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def counted(function, calls):
    return lambda *arguments: calls.append(1) or function(*arguments)


@given(st.lists(st.integers(0, 699), min_size=1), st.lists(st.integers(0, 2), min_size=1))
def test_a_spilled_matrix_gives_what_an_array_does(rows, columns):
    values = np.random.default_rng(0).normal(size=(700, 3)).round() * [1, 1e300, np.pi]
    matrix = spill.SpilledMatrix(values.shape)
    for j in range(3):
        matrix[:, j] = values[:, j]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MEMORY, "cells", 1)
        np.testing.assert_array_equal(matrix.take(np.array(rows), np.array(columns)), values[np.ix_(rows, columns)])


@pytest.mark.parametrize("order", ["y", "time"])
@pytest.mark.long
def test_a_sorted_table_is_sampled_from_end_to_end(order, monkeypatch):
    """x0 decides in the earlier rows and x1 in the later ones."""
    frame = noise_table(12_000, 10).assign(time=np.arange(12_000) / 7)
    frame["y"] = np.where(frame.index < 5000, frame.x0, frame.x1) > 0
    frame.sort_values(order).to_parquet("t.parquet")
    shrink_memory(monkeypatch)
    amber("run t.parquet --target y --keep 3 --counts 3 --out run")
    assert set(summary("run")["selected"]) == {"x0", "x1", "time"}
    assert summary("run")["test_score"] > 0.93


def test_a_sample_keeps_a_rare_class_at_its_share():
    y = np.random.default_rng(0).permutation(np.arange(100_000) < 40).astype(int)
    sample = Rows.from_arrays(np.zeros((len(y), 1)), y).head(2000)
    assert sample.y.sum() == 40
    assert np.average(sample.y, weights=sample.weight) == pytest.approx(y.mean(), rel=0.01)


@pytest.mark.slow
def test_the_interval_from_a_part_of_the_rows_is_that_of_all(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=20_000)
    arguments = (
        Classification(2),
        np.eye(2)[y] + rng.normal(size=(len(y), 2)),
        Rows.from_arrays(np.zeros((len(y), 1)), y),
    )
    whole = scoring.intervals(*arguments, rng)
    monkeypatch.setattr(scoring, "RESAMPLED_ROWS", 2000)
    np.testing.assert_allclose(scoring.intervals(*arguments, rng)["roc_auc"], whole["roc_auc"], atol=0.0015)


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60,) * 2)


@pytest.mark.parametrize("name", ["long.parquet", "wide.csv"])
@pytest.mark.slow
def test_a_table_past_a_limit_is_refused_under_a_cap_on_memory_and_time(name):
    if name == "wide.csv":
        width = limits.MAX_COLUMNS + 1
        with open(name, "w") as file:
            file.writelines([",".join(f"x{j}" for j in range(width)) + "\n", *["1," * (width - 1) + "1\n"] * 20])
    else:
        part = pa.table(
            {"x": np.zeros(limits.MAX_ROWS // 20 + 1, bool), "y": np.zeros(limits.MAX_ROWS // 20 + 1, bool)}
        )
        pq.write_table(pa.concat_tables([part] * 20), name)
    command = [sys.executable, "-m", "amber_lib", "run", name, "--target", "y"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode == 2
    assert "and the limit is" in done.stderr


def test_the_selector_refuses_too_many_columns():
    with pytest.raises(AmberError, match="the limit is 200,000"):
        AmberSelector().fit(sparse.csr_array((10, 10**7)), np.arange(10) % 2)


@given(st.integers(0, 1000), st.floats(0.02, 1))
def test_a_sparse_matrix_is_encoded_as_its_dense_form(seed, density):
    matrix = 1000 * sparse.random_array((60, 5), density=density, format="csr", rng=seed) ** 3
    columns, rows, results = [Column(f"x{j}") for j in range(5)], np.arange(50), []
    for table in (Table(columns, matrix), Table(columns, matrix.toarray())):
        encoding = encoding_of(table, rows)
        results.append(encoding.source(table)(np.arange(60)[::-1], np.array([4, 0, 2])))
    np.testing.assert_allclose(*results, atol=1e-3)
