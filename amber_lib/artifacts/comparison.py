"""The directories of a comparison: one for each trial of a method and a seed, and their `report/`."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.files import read_json, write_json
from amber_lib.artifacts.ranking import TABLE
from amber_lib.artifacts.report import CURVE, PAGE

TRIAL, OUTPUTS = "trial.json", "outputs.parquet"
SCORES, CURVES, SUMMARY = "comparison.parquet", "curves.parquet", "comparison.json"


class Trial(BaseModel):
    """How a method did with a seed: the `seconds` that it took to rank, or the `error` that it raised."""

    method: str
    seed: int
    seconds: float = 0.0
    notes: list[str] = []
    error: str | None = None


class TrialDirectory(StepDirectory):
    """One trial. A run folder has them below `trials/`, by names such as `cmim.0`."""

    NAME, STEP = "trials", "trial"

    @cached_property
    def trial(self) -> Trial:
        """The trial's method and seed, and how it went."""
        return Trial.model_validate(read_json(self.path / TRIAL))

    def read_ranking(self) -> pd.DataFrame:
        """The method's ranking, with a row for each feature, best first."""
        return pd.read_parquet(self.path / TABLE)

    def read_curve(self) -> pd.DataFrame:
        """A row for each feature count: `n_features`, and the `val_` and `test_` scores."""
        return pd.read_parquet(self.path / CURVE)

    def read_outputs(self) -> np.ndarray:
        """The final model's outputs at the count that is judged, with shape (test rows, outputs)."""
        return pd.read_parquet(self.path / OUTPUTS).to_numpy()

    def write_results(self, ranking: pd.DataFrame, curve: pd.DataFrame, outputs: np.ndarray) -> None:
        """Write what a trial that worked has: its ranking, its curve by count, and its test outputs."""
        pd.DataFrame(outputs).rename(columns=str).to_parquet(self.new_file(OUTPUTS))
        ranking.to_parquet(self.new_file(TABLE), index=False)
        curve.reset_index().to_parquet(self.new_file(CURVE), index=False)

    def write_trial(self, trial: Trial) -> None:
        """Write the record that every trial has."""
        write_json(self.new_file(TRIAL), trial.model_dump(exclude_none=True))


class Comparison(BaseModel):
    """The methods at `n_features`. Each mapping by method has the best first.

    `within_noise` lists those that cannot be told from the best, `method` is the one whose features the page shows,
    and `failed` has the error of each trial that raised one.
    """

    n_features: int
    n_features_total: int
    task: str
    metric: str
    test_score: dict[str, float]
    seconds: dict[str, float]
    test_score_all_features: float
    within_noise: list[str]
    selected: dict[str, list[str]]
    method: str
    failed: dict[str, str]
    excluded: dict[str, str]

    def verdict(self, method: str) -> str:
        """How the method stands against the best one: "best", "within noise" or "behind"."""
        if method == next(iter(self.test_score)):
            return "best"
        return "within noise" if method in self.within_noise else "behind"


class ComparisonDirectory(StepDirectory):
    """What the conclude step writes."""

    NAME, STEP = "report", "conclude"

    @property
    def scores_path(self) -> Path:
        """The file of `read_scores`."""
        return self.path / SCORES

    @property
    def summary_path(self) -> Path:
        """The file of `summary`."""
        return self.path / SUMMARY

    @property
    def page_path(self) -> Path:
        """The HTML report."""
        return self.path / PAGE

    @cached_property
    def summary(self) -> Comparison:
        """The methods at the count that is judged."""
        return Comparison.model_validate(read_json(self.summary_path))

    def read_scores(self) -> pd.DataFrame:
        """A row for each method, seed and tested count, with its `test_score` and `seconds`."""
        return pd.read_parquet(self.scores_path)

    def read_curves(self) -> pd.DataFrame:
        """A row for each method, seed and count, with every validation and test score."""
        return pd.read_parquet(self.path / CURVES)

    def write(self, scores: pd.DataFrame, curves: pd.DataFrame, summary: Comparison, page: str) -> None:
        """Write all the directory's files."""
        scores.to_parquet(self.new_file(SCORES), index=False)
        curves.to_parquet(self.new_file(CURVES), index=False)
        write_json(self.new_file(SUMMARY), summary.model_dump())
        self.new_file(PAGE).write_text(page, encoding="utf-8")
