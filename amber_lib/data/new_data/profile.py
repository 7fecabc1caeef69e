"""What a column holds, in a few numbers: in the training rows of a model, and in new data."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from amber_lib.data.columns.levels import truth
from amber_lib.data.columns.table import Kind, Table
from amber_lib.data.encoding import Encoding

OUTLIER = 10  # standard deviations at which a new value is clipped, so that one wild value is no shift
EXAMPLES = 3


@dataclass
class Profile:
    """A summary of one column over `rows` rows.

    `missing` is the share of gaps and unreadable cells. `levels` has the share of the rows with each level that the
    model tells apart. `mean` and `std` are of numbers or dates. `examples` are unreadable cells or unknown levels.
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
        return self.kind in ("category", "code")

    @property
    def is_flag(self) -> bool:
        """Whether it holds the numbers 0 and 1, whose variance is mean * (1 - mean)."""
        return self.kind == "number" and abs(self.std**2 - self.mean * (1 - self.mean)) < 1e-5


def training_profiles(encoding: Encoding) -> dict[str, Profile]:
    """The profile of each column in the training rows. The encoding holds it, as the mean and scale of each input."""
    profiles = {
        name: Profile(kind, encoding.rows, encoding.unflagged_gaps.get(name, 0.0))
        for name, kind in encoding.kinds.items()
    }
    scales, means = encoding.to_raw()
    for item, scale, mean in zip(encoding.inputs, scales.tolist(), means.tolist(), strict=True):
        profile = profiles[item.column]
        if item.shows == "value":
            profile.mean, profile.std = mean, scale
        elif item.shows == "gap":
            profile.missing = min(mean, 1.0)
        else:
            profile.levels[str(item.level)] = mean
    for name, profile in profiles.items():
        if len(profile.levels) == 1 and not profile.missing:
            ((level, share),) = profile.levels.items()
            # A model of release 0.2 does not name its reference level, but the opposite of yes is known.
            if reference := encoding.reference_levels.get(name, "no" if truth(level) else None):
                profile.levels[reference] = 1 - share
    return profiles


class Profiler:
    """Builds the profiles of new data batch by batch, for the columns and levels of `trained`."""

    def __init__(self, trained: Mapping[str, Profile]) -> None:
        self._trained, self._rows = trained, 0
        self._sums = {name: np.zeros(3) for name in trained}  # filled cells, standard scores, and their squares
        self._levels: dict[str, Counter[str]] = {name: Counter() for name in trained}
        self._examples: dict[str, list[str]] = {name: [] for name in trained}

    def add(self, table: Table) -> None:
        self._rows += len(table)
        for j, column in enumerate(table.columns):
            trained, values = self._trained[column.name], table.column(j)
            values = values[np.isfinite(values)]
            odd = list(column.unreadable[:EXAMPLES])
            if trained.is_category:
                counts = np.bincount(values.astype(int), minlength=len(column.levels))
                known = column.levels.isin(list(trained.levels))
                self._levels[column.name].update(dict(zip(column.levels[known], counts[known].tolist(), strict=True)))
                self._sums[column.name][0] += len(values)
                odd = column.levels[~known][:EXAMPLES].tolist()
            else:
                with np.errstate(over="ignore"):
                    z = np.clip((values - trained.mean) / (trained.std or 1), -OUTLIER, OUTLIER)
                self._sums[column.name] += len(z), z.sum(), np.square(z).sum()
            self._examples[column.name] = list(dict.fromkeys(self._examples[column.name] + odd))[:EXAMPLES]

    def profiles(self) -> dict[str, Profile]:
        profiles, rows = {}, max(self._rows, 1)
        for name, trained in self._trained.items():
            filled, total, squares = self._sums[name].tolist()
            mean, mean_square = total / max(filled, 1), squares / max(filled, 1)
            profiles[name] = Profile(
                kind=trained.kind,
                rows=self._rows,
                missing=(self._rows - filled) / rows,
                levels={level: count / rows for level, count in self._levels[name].items()},
                mean=trained.mean + mean * (trained.std or 1),
                std=max(mean_square - mean**2, 0) ** 0.5 * (trained.std or 1),
                examples=self._examples[name],
            )
        return profiles
