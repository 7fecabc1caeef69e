"""How sure we are that one model beats another, or that a score has fallen."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from amber_lib.data.rows import Rows
from amber_lib.metrics import scoring
from amber_lib.metrics.task import LABELS, Task, format_number

CONFIDENCE = 0.975  # one-sided
SLIGHT_SHARE_OF_LOSS, SLIGHT_SHARE_OF_GAIN = 0.015, 0.05
AS_GOOD_SHARE_OF_LOSS, AS_GOOD_SHARE_OF_GAIN = 0.1, 0.03


@dataclass(frozen=True)
class Gain:
    """By how much a challenger's mean loss is below an incumbent's on the same rows, with 97.5% one-sided bounds.

    A gain below `slight` is within what two trainings of one model differ by. A loss up to `margin` is as good.
    """

    mean: float
    lower_bound: float
    unseen: float
    slight: float
    margin: float

    @classmethod
    def of(cls, challenger: np.ndarray, incumbent: np.ndarray, rows: Rows, constant_loss: float) -> Gain:
        """From each row's loss under the two models, and the mean loss of a constant answer."""
        mean, error = rows.mean_and_error(incumbent - challenger)
        draws = rows.n_groups
        lower_bound = mean - special.stdtrit(draws - 1, CONFIDENCE) * error if draws > 1 else -np.inf
        loss = float(np.average(incumbent, weights=rows.weight))
        learned = abs(constant_loss - loss)
        slight = min(SLIGHT_SHARE_OF_LOSS * loss, SLIGHT_SHARE_OF_GAIN * learned)
        margin = min(AS_GOOD_SHARE_OF_LOSS * loss, AS_GOOD_SHARE_OF_GAIN * learned)
        return cls(mean, float(lower_bound), scoring.UNSEEN_ERRORS / draws * constant_loss, slight, margin)

    @property
    def is_ahead(self) -> bool:
        """Better on these rows, which may be luck."""
        return self.mean > self.slight

    @property
    def is_better_beyond_noise(self) -> bool:
        """Ahead even at the lower bound."""
        return self.lower_bound > self.slight

    @property
    def is_shown_as_good(self) -> bool:
        """Even its worst plausible loss is within the margin. Fewer rows make that harder to show."""
        return self.unseen - self.lower_bound <= self.margin


@dataclass(frozen=True)
class Skill:
    """A score that sees a rare class and compares across weeks, with its standard error and a constant answer's."""

    name: str
    value: float
    error: float
    chance: float
    at_chance: bool

    @classmethod
    def of(cls, task: Task, outputs: np.ndarray, rows: Rows, constant_outputs: np.ndarray) -> Skill:
        """From a model's and a constant answer's outputs on the rows, each with shape (rows, outputs)."""
        bounds = scoring.intervals(task, outputs, rows, np.random.default_rng(0))
        constant, name = scoring.all_scores(task, constant_outputs, rows), scoring.skill_name(bounds)
        value = float(task.scores(outputs, rows.y, rows.weight)[name])
        error = (bounds[name][1] - bounds[name][0]) / (2 * special.ndtri(CONFIDENCE))
        return cls(name, value, float(error), constant[name], scoring.at_chance(bounds, constant))

    def is_below(self, other: Skill, share: float, standard_errors: float) -> bool:
        """Whether it lacks more than `share` of the other's lead over chance, and more than noise explains."""
        lead = other.value - max(other.chance, 0)
        noise = standard_errors * float(np.hypot(self.error, other.error))
        return self.name == other.name and other.value - self.value > max(share * lead, noise)

    def __str__(self) -> str:
        return f"{LABELS[self.name]} {format_number(self.value)}"
