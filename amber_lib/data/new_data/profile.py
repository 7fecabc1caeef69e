"""Summary statistics of each column, in a model's training rows and in new data."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from amber_lib.data.columns.column import CATEGORY_KINDS, Column, Kind
from amber_lib.data.columns.levels import truth
from amber_lib.data.columns.table import Table
from amber_lib.data.encoding import Encoding
from amber_lib.data.encoding.encoders import LevelEncoder, MissingEncoder, ValueEncoder

OUTLIER = 10  # standard deviations at which a new value is clipped, so that one wild value is no shift
EXAMPLES = 3


@dataclass
class Profile:
    """A summary of one column over `rows` rows.

    Attributes:
        kind: How its cells are read.
        rows: The number of rows.
        missing: The share of missing values and unreadable cells.
        levels: For a category, the share of the rows with each level that the model tells apart.
        mean, std: For numbers or dates, the mean and the standard deviation.
        examples: A few unreadable cells or unknown levels.
    """

    kind: Kind
    rows: int
    missing: float = 0.0
    levels: dict[str, float] = field(default_factory=dict)
    mean: float = 0.0
    std: float = 0.0
    examples: list[str] = field(default_factory=list)

    @property
    def is_category(self) -> bool:
        """Whether the column has levels, and not numbers or dates."""
        return self.kind in CATEGORY_KINDS

    @property
    def is_flag(self) -> bool:
        """Whether the column holds only the numbers 0 and 1, as shown by a variance of `mean * (1 - mean)`."""
        return self.kind == "number" and abs(self.std**2 - self.mean * (1 - self.mean)) < 1e-5


def training_profiles(encoding: Encoding) -> dict[str, Profile]:
    """Each column's profile in the training rows, recovered from the mean and the scale of each of its inputs."""
    profiles = {
        name: Profile(kind, encoding.rows, encoding.unflagged_gaps.get(name, 0.0))
        for name, kind in encoding.kinds.items()
    }
    scales, means = encoding.to_raw()
    for item, scale, mean in zip(encoding.inputs, scales.tolist(), means.tolist(), strict=True):
        profile = profiles[item.column]
        if item.shows == ValueEncoder.shows:
            profile.mean, profile.std = mean, scale
        elif item.shows == MissingEncoder.shows:
            profile.missing = min(mean, 1.0)
        elif item.shows == LevelEncoder.shows:
            profile.levels[str(item.level)] = mean
    for name, profile in profiles.items():
        if name in encoding.level_shares:
            profile.levels = encoding.level_shares[name]
        elif len(profile.levels) == 1 and not profile.missing:  # perhaps two levels, of which one has no input
            ((level, share),) = profile.levels.items()
            # A model of release 0.2 does not name its reference level, but the opposite of yes is known.
            if reference := encoding.reference_levels.get(name, "no" if truth(level) else None):
                profile.levels[reference] = 1 - share
    return profiles


class Profiler:
    """Builds the profiles of new data batch by batch, for the columns and levels of the `trained` profiles."""

    def __init__(self, trained: Mapping[str, Profile]) -> None:
        self._rows = 0
        self._totals = {name: _ColumnTotals(profile) for name, profile in trained.items()}

    def add(self, table: Table) -> None:
        """Count one more batch."""
        self._rows += len(table)
        for j, column in enumerate(table.columns):
            self._totals[column.name].add(column, table.column(j))

    def profiles(self) -> dict[str, Profile]:
        """Each column's profile over all the batches so far."""
        return {name: totals.profile(self._rows) for name, totals in self._totals.items()}


@dataclass
class _ColumnTotals:
    """Running totals of one column. Numbers are summed as standard scores under the `trained` mean and deviation."""

    trained: Profile
    n_present: int = 0
    total: float = 0.0
    squares: float = 0.0
    level_counts: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def add(self, column: Column, values: np.ndarray) -> None:
        values = values[np.isfinite(values)]
        self.n_present += len(values)
        if self.trained.is_category:
            counts = np.bincount(values.astype(int), minlength=len(column.levels))
            known = np.array([level in self.trained.levels for level in column.levels.tolist()], bool)
            self.level_counts.update(dict(zip(column.levels[known].tolist(), counts[known].tolist(), strict=True)))
            examples = column.levels[~known][:EXAMPLES].tolist()
        else:
            with np.errstate(over="ignore"):
                z = np.clip((values - self.trained.mean) / (self.trained.std or 1), -OUTLIER, OUTLIER)
            self.total += float(z.sum())
            self.squares += float(np.square(z).sum())
            examples = list(column.unreadable[:EXAMPLES])
        self.examples = list(dict.fromkeys(self.examples + examples))[:EXAMPLES]

    def profile(self, rows: int) -> Profile:
        mean, mean_square = self.total / max(self.n_present, 1), self.squares / max(self.n_present, 1)
        scale = self.trained.std or 1
        return Profile(
            kind=self.trained.kind,
            rows=rows,
            missing=(rows - self.n_present) / max(rows, 1),
            levels={level: count / max(rows, 1) for level, count in self.level_counts.items()},
            mean=self.trained.mean + mean * scale,
            std=max(mean_square - mean**2, 0) ** 0.5 * scale,
            examples=self.examples,
        )
