"""Baselines that search at random for the best subset of a given size.

Subsets are boolean arrays of shape (subsets, features). A subset's cost is its held-out `subset_loss`.
"""

from collections.abc import Callable

import numpy as np

from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.selection.subset_loss import subset_loss

Cost = Callable[[np.ndarray], np.ndarray]  # from subsets to a cost for each
Trials = tuple[np.ndarray, np.ndarray]  # subsets, and their costs
Search = Callable[[Cost, int, int, np.random.Generator], Trials]

POPULATION, ELITE, TOURNAMENT_SIZE, MUTATIONS_PER_CHILD = 48, 4, 3, 1.5
MAX_GENERATIONS, MAX_STALLED_GENERATIONS = 300, 15
CHAINS, MOVES_PER_FEATURE, MOVES_BOUNDS, FINAL_COOLING = 8, 3, (100, 1500), 0.003
MASKINGS, COST_ROWS = 6, 1500


def genetic(data: BaselineInput) -> np.ndarray:
    """Scores from the subsets that the genetic algorithm `evolve` tries. The best subset's features come first."""
    return _scores_from_search(data, evolve)


def annealing(data: BaselineInput) -> np.ndarray:
    """Scores from the subsets that the simulated annealing `anneal` tries. The best subset's features come first."""
    return _scores_from_search(data, anneal)


def evolve(cost: Cost, n_features: int, max_size: int, rng: np.random.Generator) -> Trials:
    """Run a genetic algorithm until the best cost stalls, and return every subset that it tried.

    Each generation keeps its best few, and breeds the rest by tournaments, uniform crossover and mutation.
    """
    subsets = _trimmed(np.ones((POPULATION, n_features), bool), max_size, rng)
    costs = cost(subsets)
    trials, n_stalled = [(subsets, costs)], 0
    while n_stalled < MAX_STALLED_GENERATIONS and len(trials) < MAX_GENERATIONS:
        best_first = costs.argsort(kind="stable")
        subsets, costs = subsets[best_first], costs[best_first]
        winners = rng.integers(POPULATION, size=(2, POPULATION - ELITE, TOURNAMENT_SIZE)).min(-1)
        mothers, fathers = subsets[winners]
        children = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
        mutations = rng.random(children.shape) < MUTATIONS_PER_CHILD / n_features
        children = _trimmed(children ^ mutations, max_size, rng)
        child_costs = cost(children)
        trials.append((children, child_costs))
        n_stalled = 0 if child_costs.min() < costs[0] - 1e-9 else n_stalled + 1
        subsets, costs = np.vstack([subsets[:ELITE], children]), np.append(costs[:ELITE], child_costs)
    return _concatenated(trials)


def anneal(cost: Cost, n_features: int, max_size: int, rng: np.random.Generator) -> Trials:
    """Run simulated annealing, and return every subset that it tried.

    A move swaps one feature for another, and is accepted with probability `exp(-rise in cost / temperature)`. The
    temperature starts at the mean size of the first changes. Several chains move at once, so costs come in batches.
    """
    subsets = _trimmed(np.ones((CHAINS, n_features), bool), max_size, rng)
    costs = cost(subsets)
    if max_size >= n_features:  # there is nothing to swap in
        return subsets, costs
    trials, chains, first_temperature = [(subsets, costs)], np.arange(CHAINS), 0.0
    n_moves = int(np.clip(MOVES_PER_FEATURE * n_features, *MOVES_BOUNDS))
    for cooling in np.geomspace(1, FINAL_COOLING, n_moves):
        draws, proposals = rng.random(subsets.shape), subsets.copy()
        proposals[chains, (draws * subsets).argmax(1)] = False
        proposals[chains, (draws * ~subsets).argmax(1)] = True
        proposal_costs = cost(proposals)
        trials.append((proposals, proposal_costs))
        rise = proposal_costs - costs
        if not first_temperature:
            first_temperature = np.abs(rise).mean()
        accepted = rise <= first_temperature * cooling * rng.exponential(size=CHAINS)
        subsets, costs = np.where(accepted[:, None], proposals, subsets), np.where(accepted, proposal_costs, costs)
    return _concatenated(trials)


def _concatenated(trials: list[Trials]) -> Trials:
    return np.vstack([subsets for subsets, _ in trials]), np.concatenate([costs for _, costs in trials])


def _trimmed(subsets: np.ndarray, max_size: int, rng: np.random.Generator) -> np.ndarray:
    """The subsets with random members dropped, until each has at most `max_size`."""
    draws = np.where(subsets, rng.random(subsets.shape), 2)
    threshold = np.partition(draws, max_size - 1, axis=1)[:, max_size - 1, None]
    return subsets & (draws <= threshold)


def _scores_from_search(data: BaselineInput, search: Search) -> np.ndarray:
    """The best subset first. Within and after it, by how often the best tenth of the subsets held a feature."""
    subsets, costs = search(_masked_network_cost(data), data.n_features, data.count, data.rng)
    best_tenth = subsets[costs.argsort(kind="stable")[: max(1, len(costs) // 10)]]
    return 2 * best_tenth[0] + best_tenth.mean(0) + 1e-6 * subsets.mean(0)


def _masked_network_cost(data: BaselineInput) -> Cost:
    """Each subset's held-out loss, from a network that is trained on about `count` random features at a time."""
    split = data.inner_split

    def draw_subsets(n_subsets: int) -> np.ndarray:
        kept_share = data.rng.uniform(0.5, 1.5, (n_subsets, 1)) * data.count / data.n_features
        return data.rng.random((n_subsets, data.n_features), np.float32) < kept_share

    return subset_loss(data, draw_subsets, split.train, data.sample(COST_ROWS, split.validation), MASKINGS)
