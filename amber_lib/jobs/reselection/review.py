"""The version in service, set against the new data: what became of its columns, and how each candidate scores."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import numpy as np

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.mirror import open_mirror
from amber_lib.artifacts.models import ModelDirectory
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.data.columns.costs import feature_costs, fits
from amber_lib.data.columns.table import ColumnNames
from amber_lib.errors import quote_names
from amber_lib.jobs.reselection.candidates import Candidate, TrainedRun
from amber_lib.jobs.reselection.drift import Drift, find_drift
from amber_lib.jobs.reselection.evidence import Skill
from amber_lib.jobs.reselection.outcome import IN_SERVICE, NEW, RETRAINED
from amber_lib.jobs.reselection.store import Current, Store, Version
from amber_lib.selection.count import wanted_count
from amber_lib.settings import Selecting

SAMPLE_ROWS, LEAST_EXPECTED_ROWS = 20_000, 10
SELECTION_SETTINGS = set(Selecting.model_fields) - {"seed", "device", "decimal", "date_order"}


class Review:
    """All that the decision rests on. Columns and features have their names in the new data.

    `stack` keeps the local copies of a bucket's folders for as long as the review is used.
    """

    def __init__(self, new: TrainedRun, store: Store, current: Current, stack: ExitStack) -> None:
        self.new, self.current, self._store, self._stack = new, current, store, stack
        self.served = TrainedRun(RunFolder(self._open(current.folder)), new.trust)
        self._names = ColumnNames(new.dataset.source.columns)
        self.columns = self.renamed(current.columns)
        self.gone = [column for column in current.columns if self._names.get(column) is None]
        self.came = [column for column in new.columns if column not in self.columns]
        self.went = [column for column in self.columns if column not in new.columns]
        feature_of = new.encoding.feature_of_column()
        self.features = list(dict.fromkeys(feature_of[column] for column in self.columns if column in feature_of))
        self._features_are_whole = set(new.encoding.subset(self.features).kinds) == set(self.columns)
        self.same_task = new.target.task_name == self.served.target.task_name

    def renamed(self, columns: list[str]) -> list[str]:
        """Columns of an earlier version, in the letter case and spacing of the new data."""
        return [self._names.get(column) or column for column in columns]

    def cost_of(self, features: list[str]) -> float:
        """The total of today's prices for these features of the new data."""
        costs = feature_costs(self.new.settings, self.new.metadata)
        return float(costs[self.new.encoding.feature_numbers(features)].sum())

    @cached_property
    def empty(self) -> list[str]:
        """The served columns that now are empty or constant, though they varied too often for that to be chance."""
        varying = {item.column for item in self.new.encoding.inputs if item.gain}
        empty = []
        for column, earlier_name in zip(self.columns, self.current.columns, strict=True):
            if column in self.new.encoding.kinds and column not in varying:
                x = self.served.data.train.head(SAMPLE_ROWS).x(self.served.encoding.inputs_of_column(earlier_name))
                uncommon_share = 1 - np.unique(x, axis=0, return_counts=True)[1].max() / len(x)
                if uncommon_share * len(self.new.data.train) >= LEAST_EXPECTED_ROWS:
                    empty.append(column)
        return empty

    @cached_property
    def why_columns_must_go(self) -> str | None:
        """Why the served columns cannot stay, whatever they score."""
        new = self.new
        if self.gone:
            return f"the columns {quote_names(self.gone)} of the one in service are gone"
        if self.empty and self.went:
            return f"the columns {quote_names(self.empty)} of the one in service are empty or constant"
        if left_out := [column for column in self.columns if column not in new.encoding.kinds]:
            return f"the one in service has {left_out[0]!r}, which is now {new.metadata.excluded[left_out[0]]}"
        if lacking := [name for name in new.metadata.always_keep if name not in self.features]:
            return f"the one in service lacks {quote_names(lacking)} of --always-keep"
        if not self._features_are_whole:
            return "the one in service has only a part of one of the --feature-groups"
        if (budget := new.settings.budget) is not None and not fits(cost := self.cost_of(self.features), budget):
            return f"the one in service costs {cost:,.12g}, and --budget is {budget:,.12g}"
        if new.settings.keep != "auto":
            asked = (
                wanted_count(new.settings.keep, len(new.encoding.features)) if budget is not None else len(new.selected)
            )
            if len(self.features) > asked or (budget is None and len(self.features) < asked):
                return f"the one in service has {len(self.features)} features, and --keep asks for {asked}"
        return None

    @cached_property
    def why_model_must_go(self) -> str | None:
        """Why the stored model cannot stay, though its columns may."""
        if not self.same_task:
            return f"the task is now {self.new.target.task_name}"
        if self.new.settings.final_model != self.served.settings.final_model:
            return "--final-model has changed"
        if self.unreadable:
            return f"the stored model cannot read much of {quote_names(self.unreadable)}"
        return None

    @cached_property
    def unreadable(self) -> list[str]:
        """The served columns for which `amber apply` would refuse the new data."""
        shifts = self.candidates[IN_SERVICE].shifts if IN_SERVICE in self.candidates else []
        return self.renamed(list(dict.fromkeys(shift.column for shift in shifts if shift.severe)))

    @cached_property
    def candidates(self) -> dict[str, Candidate]:
        """The stored model, its columns retrained, and the new selection, as far as their columns allow."""
        candidates, new = {}, self.new.own_model()
        if self.same_task and not self.gone:
            candidates[IN_SERVICE] = self.new.score_stored(self.served.folder.model)
        if not self.came and not self.went:
            candidates[RETRAINED] = new
        elif self._features_are_whole:
            candidates[RETRAINED] = self.new.retrain(self.features)
        return candidates | {NEW: new}

    @cached_property
    def recorded(self) -> Skill:
        """What the version in service scored on its own held-out rows, when it was published."""
        return self.served.own_model().skill

    def score_version(self, version: Version) -> Candidate:
        """Another version of the served columns, as it is stored."""
        return self.new.score_stored(ModelDirectory(self._open(f"{version.folder}/{ModelDirectory.NAME}")))

    @cached_property
    def baseline(self) -> Version:
        """The version that chose the served columns. Drift is measured from it, so that a slow one adds up."""
        earlier = self.current.history[: self.current.version][::-1]
        baseline = earlier[0]
        for version in earlier:
            if version.version not in self.current.rolled_back:
                if set(self.renamed(version.columns)) != set(self.columns):
                    break
                baseline = version
        return baseline

    @cached_property
    def drift(self) -> dict[str, Drift]:
        """Of the served and the newly selected columns, since the baseline."""
        dataset = self._baseline_dataset
        before = self.served.data if dataset is self.served.dataset else dataset.read()
        earlier_names = ColumnNames(before.metadata.encoding.kinds)
        columns = [column for column in (*self.columns, *self.came) if column in self.new.encoding.kinds]
        return find_drift(before, self.new.data, {column: earlier_names.get(column) for column in columns})

    @cached_property
    def settings_changed(self) -> bool:
        """Whether the served columns were chosen under other settings."""
        then, now = self._baseline_dataset.settings, self.new.settings
        return then.model_dump(include=SELECTION_SETTINGS) != now.model_dump(include=SELECTION_SETTINGS)

    @cached_property
    def _baseline_dataset(self) -> DatasetDirectory:
        if self.baseline.version == self.current.version:
            return self.served.dataset
        return DatasetDirectory(self._open(f"{self.baseline.folder}/{DatasetDirectory.NAME}"))

    def _open(self, name: str) -> Path:
        return self._stack.enter_context(open_mirror(self._store.address(name))).path
