"""The `ranking/` directory: every feature's rank, and which features were chosen."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.files import read_json, write_json
from amber_lib.data.encoding import Encoding
from amber_lib.data.rows import Rows
from amber_lib.selection.curve import Curve
from amber_lib.selection.evidence.records import Swaps
from amber_lib.selection.loop import Ranking
from amber_lib.selection.result import Selection, with_total_cost

TABLE, CHOICE, DETAILS, SWAPS = "ranking.parquet", "selection.json", "details.parquet", "swaps.json"


class Choice(BaseModel):
    """The `selected` features, best first; whether folds chose their number; and notes for the user.

    `at_chance` says that no count beats a constant answer on the validation rows. Format 2 does not say.
    `confirmed` are the selected features that pass their test, or None if they were not tested.
    `cost` is the total price of the selected features.
    """

    selected: list[str]
    cross_validated: bool
    notes: list[str]
    at_chance: bool | None = None
    confirmed: list[str] | None = None
    cost: float = 0.0


class RankingDirectory(StepDirectory):
    """What the eliminate step writes. One pod's part of it holds only the rankings of some repeats."""

    NAME, STEP = "ranking", "eliminate"

    @property
    def table_path(self) -> Path:
        """The file of `read_table`."""
        return self.path / TABLE

    @property
    def swaps_path(self) -> Path:
        """The file of `read_swaps`."""
        return self.path / SWAPS

    @cached_property
    def choice(self) -> Choice:
        """Which features were chosen."""
        return Choice.model_validate(read_json(self.path / CHOICE))

    def read_table(self) -> pd.DataFrame:
        """A row for each feature, best first."""
        return pd.read_parquet(self.table_path)

    def read_order(self, encoding: Encoding) -> np.ndarray:
        """The features' numbers in the encoding, best first."""
        return encoding.feature_numbers(pd.read_parquet(self.table_path, columns=["feature"])["feature"])

    def read_swaps(self) -> Swaps | None:
        """The dropped features that could take each kept one's place. None if the kept ones were not tested."""
        return None if self.choice.confirmed is None else Swaps.model_validate(read_json(self.swaps_path))

    def read_selection(self) -> Selection:
        """All that `write_selection` was given."""
        choice, details = self.choice, pd.read_parquet(self.path / DETAILS)
        selection = Selection.from_tables(
            self.read_table(), details, len(choice.selected), choice.cross_validated, choice.notes, choice.at_chance
        )
        return replace(selection, swaps=self.read_swaps())

    def write_selection(self, selection: Selection) -> None:
        """Write a whole selection: its table, its choice, and the details that another count needs."""
        choice = Choice(
            selected=selection.selected,
            cross_validated=selection.cross_validated,
            notes=selection.notes,
            at_chance=selection.at_chance,
            confirmed=selection.confirmed,
            cost=selection.cost,
        )
        self.write_table(selection.ranking, choice)
        selection.details.to_parquet(self.new_file(DETAILS), index=False)
        if selection.swaps is not None:
            write_json(self.new_file(SWAPS), selection.swaps.model_dump())

    def write_table(self, table: pd.DataFrame, choice: Choice) -> None:
        """Write a ranking without the details that another count would need."""
        table.to_parquet(self.new_file(TABLE), index=False)
        write_json(self.new_file(CHOICE), choice.model_dump())

    def write_repeat(self, repeat: int, ranking: Ranking) -> None:
        """Write one repeat's ranking, for another pod to merge."""
        columns = {"order": ranking.order, "relevance": ranking.relevance, "redundancy": ranking.redundancy}
        table = pd.DataFrame(columns | {"losses": list(ranking.curve.losses)} | ranking.curve.scores)
        table.to_parquet(self.new_file(f"repeat-{repeat}.parquet"))

    def read_repeats(self, rows: Rows) -> list[Ranking]:
        """The rankings that `write_repeat` wrote. `rows` are the validation rows of their curves."""
        rankings = []
        for file in self.require(allow_part=True).files:
            columns = {name: column.to_numpy() for name, column in pd.read_parquet(self.path / file).items()}
            order, relevance, redundancy = columns.pop("order"), columns.pop("relevance"), columns.pop("redundancy")
            losses = np.stack(columns.pop("losses"))
            rankings.append(Ranking(order, relevance, redundancy, Curve.at_every_count(columns, losses, rows)))
        return rankings


def score_curve(ranking: pd.DataFrame, test_scores: dict[int, dict[str, float]] | None = None) -> pd.DataFrame:
    """Indexed by `n_features`: a ranking's validation scores and any total cost, and the test scores of some counts."""
    curve = with_total_cost(ranking.set_index("rank").filter(regex="^val_"), ranking)
    if test_scores:
        curve = curve.join(pd.DataFrame(test_scores).T.add_prefix("test_"))
    return curve.rename_axis("n_features")
