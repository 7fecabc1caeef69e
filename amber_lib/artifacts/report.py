"""The `report/` directory of a run: the test scores, the curve, the effects and the page."""

from functools import cached_property
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.files import read_json, write_json
from amber_lib.selection.evidence.records import Effect

CURVE, SCORES, EFFECTS, PAGE = "curve.parquet", "scores.json", "effects.json", "report.html"


class HeldOutScores(BaseModel):
    """The test scores of the model on the `selected` features, of that on `all_features`, and of a `constant` answer.

    `metric` names the headline score, and `intervals` has the 95% intervals of the selected features' scores.
    """

    metric: str
    selected: dict[str, float]
    all_features: dict[str, float]
    constant: dict[str, float]
    intervals: dict[str, list[float]]
    at_chance: bool

    def headline_metrics(self) -> dict[str, float]:
        """The scores under names of their own, since MLflow's table of runs shows only a metric's highest step."""
        metrics = {f"selected_test_{name}": value for name, value in self.selected.items()}
        metrics |= {f"all_features_test_{name}": value for name, value in self.all_features.items()}
        low, high = self.intervals[self.metric]
        return metrics | {f"selected_test_{self.metric}_low": low, f"selected_test_{self.metric}_high": high}


class ReportDirectory(StepDirectory):
    """What the evaluate step writes."""

    NAME, STEP = "report", "evaluate"

    @property
    def page_path(self) -> Path:
        """The HTML report."""
        return self.path / PAGE

    @property
    def curve_path(self) -> Path:
        """The file of `read_curve`."""
        return self.path / CURVE

    @cached_property
    def scores(self) -> HeldOutScores:
        """The test scores at the chosen count."""
        return HeldOutScores.model_validate(read_json(self.path / SCORES))

    def read_curve(self) -> pd.DataFrame:
        """Indexed by `n_features`: the `val_` and the `test_` scores."""
        return pd.read_parquet(self.curve_path).set_index("n_features")

    @property
    def effects_path(self) -> Path:
        """The file of `read_effects`."""
        return self.path / EFFECTS

    def read_effects(self) -> list[Effect]:
        """The effect of each kept column on the final model. Formats 1 and 2 have none."""
        if not self.effects_path.exists():
            return []
        return [Effect.model_validate(effect) for effect in read_json(self.effects_path)]

    def write(self, curve: pd.DataFrame, scores: HeldOutScores, effects: list[Effect], page: str) -> None:
        """Write all the directory's files. `curve` is indexed by `n_features`."""
        curve.reset_index().to_parquet(self.new_file(CURVE), index=False)
        write_json(self.new_file(SCORES), scores.model_dump())
        write_json(self.new_file(EFFECTS), [effect.model_dump() for effect in effects])
        self.new_file(PAGE).write_text(page, encoding="utf-8")
