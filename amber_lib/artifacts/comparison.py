"""The directories of a comparison: one for each trial of a method and a seed, and their `report/`."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, computed_field

from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.files import read_json, write_json
from amber_lib.artifacts.ranking import TABLE
from amber_lib.artifacts.report import CURVE, PAGE
from amber_lib.metrics.task import LABELS, format_number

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

    `metric` names the headline score. `within_noise` lists the methods that cannot be told from the first, and
    `at_chance` those that cannot be told from a constant answer. `failed` has the error of each trial that raised one.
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
    failed: dict[str, str]
    excluded: dict[str, str]
    at_chance: list[str] = []

    @property
    def leaders(self) -> list[str]:
        """The methods that share the first place. There are none if the highest score is chance."""
        first = next(iter(self.test_score))
        return [] if first in self.at_chance else [first, *self.within_noise]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def winner(self) -> str | None:
        """The method that is ahead of chance and of all its rivals beyond noise, if there is one."""
        return self.leaders[0] if len(self.leaders) == 1 < len(self.test_score) else None

    def verdict(self, method: str) -> str:
        """How the method stands, in a word or three."""
        if method in self.at_chance:
            is_behind = self.leaders and method not in self.leaders
            return "behind, at chance" if is_behind else "at chance"
        if method == self.winner:
            return "best"
        if len(self.test_score) == 1:
            return "no rival"
        return "tied" if method in self.leaders or not self.leaders else "behind"

    def conclusion(self) -> str:
        """The result in a sentence."""
        first, score = next(iter(self.test_score.items()))
        start = f"With {self.n_features:,} of {self.n_features_total:,} features"
        scored = f"a test {LABELS[self.metric]} of {format_number(score)}"
        if len(self.at_chance) == len(self.test_score):
            return f"{start}, no method predicts better than chance."
        if not self.leaders:
            return f"{start}, there is no winner: the highest score cannot be told from chance."
        if self.winner:
            return f"{start}, {first} wins beyond noise, with {scored}."
        if len(self.leaders) == 1:
            return f"{start}, {first} has {scored}, and no rival was scored."
        *others, last = self.leaders
        return f"{start}, {', '.join(others)} and {last} tie: they are within noise of {scored}."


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
