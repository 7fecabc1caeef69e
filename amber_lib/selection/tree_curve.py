"""A second validation curve, of quick boosted trees. The ranker alone would miss what the final model's trees find."""

import numpy as np

from amber_lib.data.rows import Problem
from amber_lib.models.trees import train_trees, trees_per_round
from amber_lib.selection.curve import Curve
from amber_lib.settings.engine import ENGINE
from amber_lib.threads import side_by_side


def tree_curve(problem: Problem, order: np.ndarray, *, for_count: bool) -> Curve | None:
    """The curve of trees on the best features of this `order`, at counts that rise by a fixed ratio.

    None if the table is too wide, or has too many classes. More is spent `for_count`, to choose the count.
    """
    settings, task, validation = ENGINE.trees, problem.task, problem.validation
    work_per_row = trees_per_round(task) * (len(problem.feature_of_input) + settings.curve_overhead_inputs)
    if work_per_row > (settings.count_work_per_row if for_count else settings.curve_work_per_row):
        return None
    train = problem.train.head(settings.curve_work // work_per_row)
    parameters = {
        "learning_rate": settings.curve_rate,
        "num_leaves": settings.curve_leaves,
        "max_bin": settings.curve_bins,
    }

    def outputs_at(count: int) -> np.ndarray:
        inputs = np.flatnonzero(np.isin(problem.feature_of_input, order[:count]))
        seen = {"feature_fraction": min(1.0, settings.curve_inputs / len(inputs))}
        trees, x = train_trees(task, train, inputs, max(settings.curve_rounds), parameters | seen), validation.x(inputs)
        staged = np.array([trees.predict(x, n_rounds) for n_rounds in settings.curve_rounds])
        return np.asarray(staged[(task.row_losses(staged, validation.y) @ validation.weight).argmin()])

    counts = _rising_counts(len(order))
    outputs = side_by_side(outputs_at, counts[::-1])[::-1]  # the slowest first
    return Curve.of_outputs(task, np.array(outputs), validation, counts)


def _rising_counts(n_features: int) -> np.ndarray:
    ratio = ENGINE.trees.curve_count_ratio
    counts = np.round(ratio ** np.arange(np.log(n_features) / np.log(ratio) - 0.5))
    return np.unique(np.append(counts, n_features)).astype(int)
