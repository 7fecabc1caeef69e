"""What a reader needs to choose another count: the validation score at each, and how to train it."""

import re
import shlex
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.writers import FORMULA
from amber_lib.metrics.scoring import UNSEEN_ERRORS
from amber_lib.settings import Settings
from amber_lib.settings.names import ORDER_DEPENDS_ON_COUNT, TABLE_IN_MEMORY
from amber_lib.settings.values import MODEL_SETTINGS, is_object_description, module_of

EVERY_COUNT_UP_TO, FURTHER_STOPS = 60, 100


def stops(total: int, marked: list[int]) -> list[int]:
    """The counts that the slider and the curve stop at: every small one, then ever fewer, and those `marked`."""
    small = min(total, EVERY_COUNT_UP_TO)
    return sorted({*range(1, small), *np.geomspace(small, total, FURTHER_STOPS).round().astype(int).tolist(), *marked})


def validation_margins(ranking: pd.DataFrame, metric: str, class_shares: np.ndarray, least_rows: int) -> np.ndarray:
    """Half the width of the 95% interval of the validation score at each count.

    The ranking has the standard error of the accuracy or R². That of the accuracy tells how many independent rows
    the validation rows are worth, from which those of the other scores follow approximately. If no count makes an
    error, they are taken for `least_rows`.
    """
    error, score = ranking["standard_error"].to_numpy(), ranking[f"val_{metric}"].to_numpy()
    if metric == "r2":
        return np.asarray(1.96 * error)
    accuracy, score = ranking["val_accuracy"].to_numpy()[error > 0], score.clip(0, 1)
    n_rows = np.median(accuracy * (1 - accuracy) / error[error > 0] ** 2) if len(accuracy) else least_rows
    sizes, variance = np.maximum(1, class_shares * n_rows), score * (1 - score)
    if metric == "roc_auc":  # Hanley and McNeil's formula, with the rarer class as the positive one
        variance += (sizes.min() - 1) * (score / (2 - score) - score**2)
        variance += (sizes.max() - 1) * (2 * score**2 / (1 + score) - score**2)
        error = np.sqrt(variance.clip(0) / sizes.prod())
    elif metric == "balanced_accuracy":
        error = np.sqrt(variance * (1 / sizes).sum()) / len(sizes)
    return np.asarray(np.maximum(1.96 * error, UNSEEN_ERRORS / n_rows))  # a perfect score is not a certain one


def retraining(settings: Settings, *, is_of_earlier_release: bool) -> dict[str, Any]:
    """How to train another count of this run.

    `form` is "command" for a whole command, "options" where the run's own must be typed again without its early stop,
    and "python" where only a program has the table or the model. With `namesColumns`, a new run would rank anew, so
    the columns must be named. `trusted` has the options without which a new run would not import the user's code.
    """
    models = {name: getattr(settings, name) for name in MODEL_SETTINGS}
    form = "options" if settings.stop_after else "command"
    if settings.data == TABLE_IN_MEMORY or any(map(is_object_description, models.values())):
        form = "python"
    trusted = [f"--{name.replace('_', '-')}={model}" for name, model in models.items() if module_of(model)]
    count_shapes_order = settings.budget is not None or settings.method in ORDER_DEPENDS_ON_COUNT
    return {
        "form": form,
        "budget": settings.budget,
        "namesColumns": count_shapes_order or bool(settings.stop_after) or is_of_earlier_release,
        "trusted": shlex.join(trusted),
    }


def formulas(names: list[str]) -> list[int]:
    """The positions of the names that a spreadsheet would run."""
    return [position for position, name in enumerate(names) if re.match(FORMULA, name)]
