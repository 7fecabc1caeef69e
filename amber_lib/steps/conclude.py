"""The trials of a comparison, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.artifacts.dataset import read_metadata
from amber_lib.artifacts.manifest import Output, read_json, require, write_json
from amber_lib.artifacts.row_files import read_rows
from amber_lib.data.rows import Rows
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Task
from amber_lib.report.page import Choice, comparison_page
from amber_lib.steps.counts import compared_counts
from amber_lib.steps.ingest import read_settings

STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Trial:
    directory: Path
    method: str
    seed: int
    seconds: float = 0.0
    error: str | None = None
    notes: Sequence[str] = ()

    def read(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.directory / f"{name}.parquet")


def conclude(dataset: Path, directories: Sequence[Path], out: Path) -> None:
    """Write the table of all scores, each method's mean curve, a summary and the page."""
    run = require(dataset, "ingest").run
    output = Output(out, "conclude", run, overwrite=True)
    metadata, settings = read_metadata(dataset), read_settings(dataset)
    task, (chosen, counts) = metadata.target.task, compared_counts(settings, metadata)
    trials = [Trial(path, **read_json(path / "trial.json")) for path in directories if require(path, "trial", run)]
    failed = {f"{trial.method} with seed {trial.seed}": trial.error for trial in trials if trial.error}
    trials = sorted((trial for trial in trials if not trial.error), key=lambda trial: (trial.method, trial.seed))
    if not trials:
        raise AmberError(f"Every method failed. {next(iter(failed))}: {next(iter(failed.values()))}")

    curves = pd.concat(
        trial.read("curve").assign(method=trial.method, seed=trial.seed, seconds=trial.seconds) for trial in trials
    )
    comparison = curves.rename(columns={f"test_{task.metric}": "test_score"}).dropna(subset="test_score")
    comparison = comparison[["method", "seed", "n_features", "test_score", "seconds"]]
    means = comparison[comparison["n_features"] == chosen].groupby("method")[["test_score", "seconds"]].mean()
    means = means.sort_values("test_score", ascending=False, kind="stable")
    (test,) = read_rows(dataset / "test.parquet")
    shown = next(trial for trial in trials if trial.method == ("amber" if "amber" in means.index else means.index[0]))
    first_of = {trial.method: trial for trial in reversed(trials)}
    summary: dict[str, Any] = {
        "n_features": chosen,
        "n_features_total": counts[-1],
        "task": task.name,
        "metric": task.metric,
        **means.to_dict(),
        "test_score_all_features": comparison["test_score"][comparison["n_features"] == counts[-1]].mean(),
        "within_noise": _within_noise(trials, list(means.index), task, test),
        "selected": {name: first_of[name].read("ranking")["feature"][:chosen].tolist() for name in means.index},
        "method": shown.method,
        "failed": failed,
        "excluded": metadata.excluded,
    }
    metadata.notes += dict.fromkeys(note for trial in trials for note in trial.notes)
    choice = Choice(metadata, shown.read("ranking"), chosen, test, shown.read("outputs").to_numpy())
    page = comparison_page(choice, settings, comparison, summary)
    comparison.to_parquet(output.file("comparison.parquet"), index=False)
    curves.drop(columns="seconds").to_parquet(output.file("curves.parquet"), index=False)
    write_json(output.file("comparison.json"), summary)
    output.file("report.html").write_text(page, encoding="utf-8")
    output.finish()


def _within_noise(trials: list[Trial], order: list[str], task: Task, test: Rows) -> list[str]:
    """The methods whose score is within two standard errors of the leader's, paired row by row."""

    def misses(method: str) -> np.ndarray:
        outputs = np.array([trial.read("outputs") for trial in trials if trial.method == method])
        return (
            outputs.argmax(-1) != test.y if task.name == "classification" else task.row_losses(outputs, test.y)
        ).mean(0)

    leader = misses(order[0])
    gaps = {method: test.mean_and_error(misses(method) - leader) for method in order[1:]}
    return [method for method, (gap, error) in gaps.items() if gap <= STANDARD_ERRORS * error]
