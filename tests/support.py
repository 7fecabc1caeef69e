"""Tables and helpers that several test files use."""

import json
from contextlib import contextmanager
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from click.testing import CliRunner

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.cli import main
from amber_lib.data.encoding import FittingRows, fit_encoding
from amber_lib.data.rows import Problem, Rows
from amber_lib.settings import Settings
from amber_lib.steps import ingest
from amber_lib.steps.executor import Executor
from amber_lib.steps.request import Request
from tests.servers import answers, started
from tests.servers import free_port as free_port

ROOT = Path(__file__).parent.parent


def amber(words, *more, status=0, command=main):
    """Run the command in this process."""
    result = CliRunner().invoke(
        command, [*words.split(), *map(str, more)], catch_exceptions=False, env={"COLUMNS": "160"}
    )
    assert result.exit_code == status, result.output
    return result


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_bytes())


def noise_table(rows=400, columns=6, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=[f"x{j}" for j in range(columns)])


def simple_table(rows=400, columns=6, seed=0):
    """`y` follows x0 and x1."""
    frame = noise_table(rows, columns, seed)
    return frame.assign(y=(frame.x0 + frame.x1 > 0).astype(int))


def churn_table(rows=1500, seed=0):
    """`churn` follows tenure, plan, joined, and whether income is missing."""
    rng = np.random.default_rng(seed)
    tenure, days, hidden = rng.normal(30, 10, rows).round(2), rng.integers(0, 1000, rows), rng.random(rows) < 0.3
    plan = rng.choice(["basic", "plus", "pro"], rows)
    score = (tenure - 30) / 10 + 2 * (plan == "plus") + (days - 500) / 300 + 2 * hidden + rng.normal(0, 0.2, rows)
    return pd.DataFrame(
        {
            "customer": [f"C-{seed}-{i}" for i in range(rows)],
            "tenure": tenure,
            "plan": plan,
            "joined": (pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
            "income": np.where(hidden, np.nan, rng.normal(5e4, 1e4, rows).round(1)),
            "region": rng.choice(list("NESW"), rows),
            "visits": rng.poisson(3, rows),
            "country": "PT",
            "churn": np.where(score > 1.2, "Yes", "No"),
            "split": np.where(np.arange(rows) % 5 == 0, "test", "train"),
        }
    )


def drifting_table(rows, signal=("x0", "x1")):
    """More rows only add to the end. `y` follows the `signal` columns."""
    frame = noise_table(rows, 8)
    return frame.assign(y=(frame[list(signal)].sum(axis=1) + 0.3 * noise_table(rows, 1, seed=1).x0 > 0).astype(int))


def history(client, run_id, name):
    """A metric's points by step, of which none may be doubled."""
    points = client.get_metric_history(run_id, name)
    assert len({point.step for point in points}) == len(points)
    return {point.step: point.value for point in points}


def children(store, folder):
    """The client, and the ids of a comparison's child runs by method."""
    client = mlflow.MlflowClient(store)
    parent = client.get_run(summary(folder)["mlflow_run_id"])
    found = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert len({run.info.run_name for run in found}) == len(found)
    return client, {run.info.run_name: run.info.run_id for run in found}


def problem_of(x, y, task, feature_of_input=None, held=100):
    rows = Rows.from_arrays(x.astype(np.float32), y)
    feature_of_input = np.arange(x.shape[1]) if feature_of_input is None else np.array(feature_of_input)
    return Problem(task, rows[np.arange(held, len(y))], rows[np.arange(held)], feature_of_input)


def encoding_of(table, rows=None):
    """The encoding of all the columns, fitted to these rows and to labels that mean nothing."""
    rows = np.arange(len(table)) if rows is None else rows
    n = len(rows)
    fitting = FittingRows(rows, np.arange(n) < 0, np.arange(n) % 2, np.ones(n), np.arange(n))
    return fit_encoding(table, {name: [name] for name in table.position}, fitting)[0]


def ingested(frame, target="y", **settings):
    """The dataset and the test rows that the ingest step makes of a DataFrame or a file."""
    if isinstance(frame, pd.DataFrame):
        frame.to_parquet("table.parquet")
        frame = "table.parquet"
    request = Request.of(Settings.parse({"data": str(frame), "target": target, **settings}))
    Executor(None, request).execute(ingest.STEP, [], dataset := DatasetDirectory("dataset"))
    return dataset.read(), dataset.read_test_rows()


@contextmanager
def serving(command, folder, port):
    """Start an MLflow server on loopback, wait for it, and end it with all its workers."""
    address = f"http://127.0.0.1:{port}"
    with started(command, Path(folder, "server.log"), lambda: answers(f"{address}/health")):
        yield address
