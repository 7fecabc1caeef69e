"""A quick model on the kept features, and its outputs on rows that it has not learned from."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from amber_lib.data.rows import Problem, inputs_by_feature
from amber_lib.models.batches import Batches
from amber_lib.models.mlp.ranker import train_quick_network
from amber_lib.models.trees import train_trees
from amber_lib.selection.evidence.rebuilds import Rebuilds
from amber_lib.settings.engine import ENGINE


class HeldOut:
    """The mean of a small network and, `with_trees`, of boosted trees. They learn from the problem's training rows.

    Attributes:
        rows: The held-out rows, which are the problem's validation rows.
        pool: Some of the training rows, which lend their values to those.
        outputs: The model's outputs on `rows`, of shape (rows, n_outputs).
        feature_of_input: The feature of each of the model's `inputs`.
        rebuilds: Other values for those inputs in `rows`.
    """

    def __init__(self, problem: Problem, inputs: np.ndarray, rng: np.random.Generator, *, with_trees: bool) -> None:
        task, train = problem.task, problem.train.head(ENGINE.evidence.fitted_rows)
        self.rows, self.pool = problem.validation, train.head(ENGINE.evidence.donor_rows)
        self.feature_of_input, self._x = problem.feature_of_input[inputs], self.rows.x(inputs)
        self.rebuilds = Rebuilds(self._x, self.pool.x(inputs), self.feature_of_input)

        batches = Batches(train, inputs, task)
        self._network = train_quick_network(
            task, batches, ENGINE.evidence.network_steps, ENGINE.evidence.network_rate, rng
        )
        self._trees = None
        if with_trees:
            shape = {"num_leaves": ENGINE.evidence.tree_leaves, "max_bin": ENGINE.trees.curve_bins}
            parameters = {"learning_rate": ENGINE.trees.curve_rate, **shape}
            self._trees = train_trees(task, train, inputs, ENGINE.evidence.tree_rounds, parameters)
        self.outputs = self._joined(self._network.predict(self._x), self._x)

    def outputs_with(self, other: np.ndarray, features: np.ndarray) -> Iterator[np.ndarray]:
        """For each of `features` in turn, the outputs when it alone has its values from `other`, (rows, inputs)."""
        inputs, ends = inputs_by_feature(self.feature_of_input, features)
        change = (self._x - other)[:, inputs]
        stacks = self._network.perturbed_outputs(self._x, change, inputs, ends, cumulative=False)
        for feature, of_network in zip(features, chain.from_iterable(stacks), strict=True):
            if self._trees is None:
                yield of_network
            else:
                yield self._joined(of_network, np.where(self.feature_of_input == feature, other, self._x))

    def _joined(self, of_network: np.ndarray, x: np.ndarray) -> np.ndarray:
        return of_network if self._trees is None else (of_network + self._trees.predict(x)) / 2
