"""Several methods on the same test rows: which lead, which tie, and which do no better than chance."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from amber_lib.metrics import scoring
from amber_lib.metrics.differences import STANDARD_ERRORS, Difference, difference, row_scores
from amber_lib.metrics.task import Task


@dataclass(frozen=True)
class Contest:
    """The methods by the headline score, which `metric` names.

    Attributes:
        against_first: Each method's score minus the highest one, from the highest down.
        at_chance: The methods that cannot be told from a constant answer.
        constant: That answer's score.
    """

    metric: str
    against_first: dict[str, Difference]
    at_chance: list[str]
    constant: float

    @property
    def within_noise(self) -> list[str]:
        """The other methods that cannot be told from the first."""
        return [method for method, gap in list(self.against_first.items())[1:] if gap.is_noise]


def judge(task: Task, outputs: Mapping[str, np.ndarray], constant: np.ndarray, rows: scoring.ScoredRows) -> Contest:
    """Judge each method's `outputs`, of shape (seeds, rows, n_outputs), beside those of a `constant` answer."""

    def by_row(seeds: np.ndarray, name: str) -> np.ndarray:
        return np.array([row_scores(task, name, seed, rows) for seed in seeds])

    def mean_score(method: str, name: str) -> float:
        return float(task.scores(outputs[method], rows.y, rows.weight)[name].mean())

    # The headline is the one that a run of the most accurate method would have.
    most_accurate = max(outputs, key=lambda method: mean_score(method, task.metric))
    bounds = scoring.intervals(task, outputs[most_accurate][0], rows, np.random.default_rng(0))
    constant_scores = scoring.all_scores(task, constant, rows)
    metric, skill = scoring.headline_name(bounds, constant_scores), scoring.skill_name(bounds)

    order = sorted(outputs, key=lambda method: -mean_score(method, metric))
    first, chance = by_row(outputs[order[0]], metric), by_row(constant[None], skill)
    # The best of many beats chance by luck more often than one does, so each must lead by more (Bonferroni).
    errors = float(stats.norm.isf(stats.norm.sf(STANDARD_ERRORS) / len(order)))
    leads = {method: difference(by_row(outputs[method], skill), chance, skill, rows, errors) for method in order}
    return Contest(
        metric=metric,
        against_first={method: difference(by_row(outputs[method], metric), first, metric, rows) for method in order},
        at_chance=[method for method, lead in leads.items() if lead.value <= lead.margin],
        constant=constant_scores[metric],
    )
