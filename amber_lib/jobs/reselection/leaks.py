"""Signs that a column gives the answer away."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from amber_lib.data.dataset import Dataset
from amber_lib.data.encoding.encoders import MissingEncoder
from amber_lib.data.rows import Rows

ROWS = 20_000
NEARLY_PERFECT = 0.95  # balanced accuracy or R²
LEAST_SHARE_OF_CLASS = 0.1
LEAST_EXPECTED, MOST_SHARE_OF_EXPECTED = 15, 0.03  # of the filled rows that chance would put in the other classes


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

    A cell counts as filled if it is not missing or, failing that, not the commonest value, such as 0 or `none`.
    """
    if data.metadata.target.task_name == "regression":
        return None
    inputs, rows = data.metadata.encoding.inputs_of_column(column), (data.train + data.validation).head(ROWS)
    x, sizes = rows.x(inputs), np.bincount(rows.y)
    _, value, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    flags = [
        x[:, i]
        for i, number in enumerate(inputs)
        if data.metadata.encoding.inputs[number].shows == MissingEncoder.shows
    ]
    for filled in (*(missing < missing.max() for missing in flags), value.ravel() != counts.argmax()):
        by_class = np.bincount(rows.y[filled], minlength=len(sizes))
        label = int(by_class.argmax())
        expected, others = filled.sum() * (1 - sizes[label] / len(rows)), filled.sum() - by_class[label]
        is_pure = expected >= LEAST_EXPECTED and others <= MOST_SHARE_OF_EXPECTED * expected
        if is_pure and by_class[label] >= LEAST_SHARE_OF_CLASS * sizes[label]:
            return label
    return None
