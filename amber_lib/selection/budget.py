"""The best set of features that a budget buys.

The best features of a ranking by worth for money may leave much of the budget unspent, where one dear feature would do
better. So a local search goes on from there, among the features near the point where the money runs out.
"""

from dataclasses import dataclass, replace

import numpy as np

from amber_lib.data.columns.costs import fits
from amber_lib.data.rows import Problem, Rows
from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.selection.loop import Ranking
from amber_lib.selection.signal import find_signal
from amber_lib.selection.subset_loss import SubsetLoss, subset_loss
from amber_lib.settings.engine import ENGINE

SUBSETS_AT_ONCE = 32


@dataclass(frozen=True)
class Budget:
    """Each feature's `costs`, the money to spend, and the most features to buy. Subsets are masks over the features."""

    costs: np.ndarray
    money: float
    max_count: int

    def allows(self, subsets: np.ndarray) -> np.ndarray:
        """For each subset, whether it can be bought."""
        return fits(subsets @ self.costs, self.money) & (subsets.sum(-1) <= self.max_count)

    def filled(self, subsets: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Each of the subsets with the features of its row of `orders` added in turn, where they still fit."""
        subsets, rows = subsets.copy(), np.arange(len(subsets))
        spent, count = subsets @ self.costs, subsets.sum(1)
        for features in orders.T:
            is_bought = ~subsets[rows, features] & fits(spent + self.costs[features], self.money)
            is_bought &= count < self.max_count
            subsets[rows, features] |= is_bought
            spent, count = spent + is_bought * self.costs[features], count + is_bought
        return subsets


def best_affordable(
    problem: Problem, ranking: Ranking, budget: Budget, priority: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The numbers of the features to buy, chosen on the training rows.

    Features with a `priority` above zero must be bought, and those below cannot. Noise is not bought.
    """
    margin, required = ENGINE.costs.search_margin, np.flatnonzero(priority > 0)
    order = ranking.order[priority[ranking.order] == 0]
    chance = ENGINE.costs.chance_score * np.bincount(problem.feature_of_input) / len(problem.train)
    is_real = find_signal(problem.task, problem.train, problem.feature_of_input)
    is_real |= ranking.relevance > ENGINE.costs.clearly_relevant * chance
    if not is_real[order].any():
        return required if len(required) else order[:1]
    order = order[is_real[order]]
    useful = order[ranking.relevance[order] > chance[order]]
    is_within = fits(budget.costs[required].sum() + budget.costs[useful].cumsum(), budget.money)
    n_within = min(int(is_within.sum()), budget.max_count - len(required))
    settled = np.append(required, useful[: max(0, n_within - margin)])

    rest = order[~np.isin(order, settled)]
    most_relevant = rest[np.argsort(-ranking.relevance[rest], kind="stable")[:margin]]
    open_ = rest[np.isin(rest, [*useful[:n_within], *rest[: 2 * margin], *most_relevant])]
    features = np.append(settled, open_)  # the search numbers them in this order
    data = _only(problem, features, rng)
    return features[_search(data, replace(budget, costs=budget.costs[features]), len(settled))]


def _only(problem: Problem, features: np.ndarray, rng: np.random.Generator) -> BaselineInput:
    """The training rows with just these features, numbered as they come."""
    inputs = np.flatnonzero(np.isin(problem.feature_of_input, features))
    number = np.zeros(problem.n_features, int)
    number[features] = np.arange(len(features))
    sample = problem.train.head(ENGINE.costs.search_rows)
    rows = replace(Rows.from_arrays(sample.x(inputs), sample.y), weight=sample.weight, group=sample.group)
    return BaselineInput(problem.task, rows, number[problem.feature_of_input[inputs]], len(features), rng)


def _search(data: BaselineInput, budget: Budget, n_settled: int) -> np.ndarray:
    """The best subset that holds the first `n_settled` features: from the best of many, by single changes."""
    settled, open_ = np.arange(data.n_features) < n_settled, np.arange(n_settled, data.n_features)

    def draw(n_subsets: int) -> np.ndarray:
        orders = data.rng.permuted(np.tile(open_, (n_subsets, 1)), axis=1)
        return budget.filled(np.tile(settled, (n_subsets, 1)), orders)

    def draw_with_gaps(n_subsets: int) -> np.ndarray:
        return draw(n_subsets) & (settled | (data.rng.random((n_subsets, data.n_features)) < 0.9))

    mean_loss = subset_loss(
        data, draw_with_gaps, data.rows, data.sample(ENGINE.costs.scored_rows), ENGINE.costs.maskings
    )
    least_gain = ENGINE.costs.least_gain * mean_loss(np.zeros((1, data.n_features), bool))[0]

    def loss(subsets: np.ndarray) -> np.ndarray:
        return np.asarray(mean_loss(subsets) + least_gain * subsets.sum(1))

    subsets = np.vstack([budget.filled(settled[None], open_[None]), draw(ENGINE.costs.search_starts)])
    best, best_loss = _best(subsets, loss)
    while True:
        found, found_loss = _best(np.vstack([best, _neighbours(best, open_, budget)]), loss)
        if found_loss >= best_loss or np.array_equal(found, best):
            return best
        best, best_loss = found, found_loss


def _neighbours(subset: np.ndarray, open_: np.ndarray, budget: Budget) -> np.ndarray:
    """The subsets that give up a feature or take one, or both: as they are, and with the rest of the money spent."""
    members, others = open_[subset[open_]], open_[~subset[open_]]
    changed = []
    for given_up in (members[:0], *members[:, None]):
        for taken in (others[:0], *others[:, None]):
            other = subset.copy()
            other[given_up], other[taken] = False, True
            for last in members[::-1]:  # the worst ranked make way for a dear one
                if budget.allows(other):
                    break
                other[last] = False
            changed.append(other)
    subsets = np.array(changed)[budget.allows(np.array(changed))]
    return np.vstack([subsets, budget.filled(subsets, np.tile(others, (len(subsets), 1)))])


def _best(subsets: np.ndarray, loss: SubsetLoss) -> tuple[np.ndarray, float]:
    subsets = np.unique(subsets[subsets.any(1)], axis=0)
    losses = np.concatenate([loss(subsets[i : i + SUBSETS_AT_ONCE]) for i in range(0, len(subsets), SUBSETS_AT_ONCE)])
    return subsets[losses.argmin()], float(losses.min())
