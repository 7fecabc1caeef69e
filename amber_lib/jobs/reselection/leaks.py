"""Signs that a column gives the answer away."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from amber_lib.data.columns.leaks import LEAST_FILLED, only_class
from amber_lib.data.dataset import Dataset
from amber_lib.data.encoding.level_effects import LevelEffectEncoder
from amber_lib.data.rows import Rows

ROWS = 20_000
NEARLY_PERFECT = 0.95  # balanced accuracy or R²


def score_alone(data: Dataset, held_out: Rows, column: str) -> float:
    """The held-out balanced accuracy or R² of a small tree that sees this column alone."""
    task, inputs = data.metadata.target.task, data.metadata.encoding.inputs_of_column(column)
    train, held_out = data.train.head(ROWS), held_out.head(ROWS)
    size = {"max_leaf_nodes": max(64, 2 * task.n_outputs), "min_samples_leaf": 3, "random_state": 0}
    if task.name == "regression":
        tree = DecisionTreeRegressor(**size).fit(train.x(inputs), train.y, train.weight)
        return float(task.scores(tree.predict(held_out.x(inputs))[:, None], held_out.y, held_out.weight)["r2"])
    tree = DecisionTreeClassifier(class_weight="balanced", **size).fit(train.x(inputs), train.y, train.weight)
    outputs = task.targets(tree.predict(held_out.x(inputs)))
    return float(task.scores(outputs, held_out.y, held_out.weight)["balanced_accuracy"])


def class_filled_for(data: Dataset, column: str) -> int | None:
    """The class that has nearly all the rows in which the column is filled, if there is one.

    A cell counts as filled if it is not the commonest value, such as 0 or `none`. That is stricter than screening.
    """
    if data.metadata.target.task_name == "regression":
        return None
    encoding, rows = data.metadata.encoding, (data.train + data.validation).head(ROWS)
    # A level's effect differs from row to row of the training rows.
    inputs = [i for i in encoding.inputs_of_column(column) if encoding.inputs[i].shows != LevelEffectEncoder.shows]
    _, value, counts = np.unique(rows.x(np.array(inputs)), axis=0, return_inverse=True, return_counts=True)
    in_all = np.bincount(rows.y)
    in_filled = np.bincount(rows.y[value.ravel() != counts.argmax()], minlength=len(in_all))
    return only_class(in_filled, in_all, LEAST_FILLED)
