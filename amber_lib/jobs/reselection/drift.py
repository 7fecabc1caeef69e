"""Which columns drifted between two datasets: in their values, or in their correlation with the target."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from amber_lib.data.columns.levels import respellings
from amber_lib.data.dataset import Dataset
from amber_lib.data.new_data.profile import training_profiles
from amber_lib.data.new_data.shifts import find_shifts

ROWS = 20_000
FALSE_ALARMS = 0.05  # the chance that any column of a table without drift is said to have changed its correlation
LEAST_CHANGE = 0.05  # in a correlation


@dataclass(frozen=True)
class Drift:
    """How one column changed. `is_new` if it was absent or constant before.

    `values` says how its values shifted. `correlation` is that with the target before and after, if it changed.
    """

    is_new: bool
    values: list[str]
    correlation: tuple[float, float] | None

    @property
    def drifted(self) -> bool:
        """Whether it was there before, and has changed."""
        return not self.is_new and bool(self.values or self.correlation)

    def descriptions(self) -> list[str]:
        """A sentence for each change."""
        if self.is_new:
            return ["It is new, or was empty before."]
        texts = [f"It {change}." for change in self.values]
        if self.correlation:
            texts.append("Its correlation with the target went from {:z.2f} to {:z.2f}.".format(*self.correlation))
        return texts


def find_drift(before: Dataset, after: Dataset, names: Mapping[str, str | None]) -> dict[str, Drift]:
    """The drift of some columns of `after`. `names` maps each to its name in `before`, if it has one."""
    old, new = (training_profiles(data.metadata.encoding) for data in (before, after))
    target, old_target = after.metadata.target, before.metadata.target
    comparable = target.task_name == old_target.task_name
    earlier, later = _Correlations(before), _Correlations(after)
    outputs = old_target.class_numbers(target.classes) if comparable and target.classes else np.zeros(1, int)

    drift = {}
    for name, old_name in names.items():
        now = later.of(name)
        then = earlier.of(old_name) if old_name in old and comparable else {}
        is_new = old_name not in old or (comparable and not then)
        shifts = [] if is_new or old_name is None else find_shifts({name: old[old_name]}, {name: new[name]})
        renamed = respellings(new[name].levels, list(old[old_name].levels)) if old_name in old else {}
        pairs = []
        for (shows, level), (correlation, variance) in now.items():
            if (key := (shows, renamed.get(level, level))) in then:
                old_correlation, old_variance = (values[outputs] for values in then[key])
                pairs.append(np.array([old_correlation, correlation, old_variance + variance])[:, outputs >= 0])
            elif is_new:
                pairs.append(np.array([np.zeros_like(correlation), correlation, variance]))
        change = _largest_change(np.hstack(pairs), len(new)) if pairs else None
        drift[name] = Drift(is_new, [shift.change for shift in shifts], change)
    return drift


def _largest_change(pairs: np.ndarray, n_columns: int) -> tuple[float, float] | None:
    """`pairs` has three rows: correlations before, correlations after, and the variances of their differences."""
    before, after, variance = pairs
    # The selection looked at every column, so the test allows for every column.
    critical = -special.ndtri(FALSE_ALARMS / (2 * n_columns * max(len(before), 1)))
    change = np.abs(after - before)
    changed = np.flatnonzero(change > np.maximum(critical * np.sqrt(variance), LEAST_CHANGE))
    if not len(changed):
        return None
    largest = changed[change[changed] >= change[changed].max() - 1e-6][-1]  # of two classes, the second
    return float(before[largest]), float(after[largest])


class _Correlations:
    """The correlations of a dataset's inputs with its target, or with each class."""

    def __init__(self, data: Dataset) -> None:
        self._rows = (data.train + data.validation).head(ROWS)
        self._share = self._rows.weight / self._rows.weight.sum()
        self._rows_per_unit = len(self._rows) / self._rows.n_groups
        self._targets = self._standardised(data.metadata.target.task.targets(self._rows.y))
        self._inputs = data.metadata.encoding.inputs
        self._inputs_of: dict[str | None, list[int]] = {}
        for i, item in enumerate(self._inputs):
            if item.gain:
                self._inputs_of.setdefault(item.column, []).append(i)

    def of(self, column: str | None) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
        """For each input of the column that varies: its correlation with each output, and the variance of that."""
        inputs = self._inputs_of.get(column)
        if not inputs:
            return {}
        x = self._standardised(self._rows.x(np.array(inputs)))
        keys: list[tuple[str, str]] = [(self._inputs[i].shows, self._inputs[i].level or "") for i in inputs]
        if keys[0][0] == "value":  # a U-shaped effect shows in the part of the square that a line does not explain
            square = x[:, 0] ** 2
            x = np.column_stack([x, self._standardised((square - x[:, 0] * (self._share @ x[:, 0] ** 3))[:, None])])
            keys.append(("square", ""))
        weighted = x.T * self._share
        variances = np.square(weighted) @ np.square(self._targets) * self._rows_per_unit
        return dict(zip(keys, zip(weighted @ self._targets, variances, strict=True), strict=True))

    def _standardised(self, x: np.ndarray) -> np.ndarray:
        x = x - self._share @ x
        std = np.sqrt(self._share @ np.square(x))
        return np.divide(x, std, out=np.zeros_like(x), where=std > 1e-4)
