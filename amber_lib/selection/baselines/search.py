"""Baselines that search at random for the best subset of a given size.

Subsets are boolean arrays of shape (subsets, features). A subset's cost is the held-out loss of one network that was
trained with random features masked, so no subset needs a training of its own.
"""

from collections.abc import Callable

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.models.batches import Batches
from amber_lib.models.mlp.dense import compiled_forward, initial_weights
from amber_lib.models.mlp.optimiser import Optimiser
from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.settings.engine import ENGINE, rows_that_fit

Cost = Callable[[np.ndarray], np.ndarray]  # from subsets to a cost for each
Trials = tuple[np.ndarray, np.ndarray]  # subsets, and their costs
Search = Callable[[Cost, int, int, np.random.Generator], Trials]

POPULATION, ELITE, TOURNAMENT_SIZE, MUTATIONS_PER_CHILD = 48, 4, 3, 1.5
MAX_GENERATIONS, MAX_STALLED_GENERATIONS = 300, 15
CHAINS, MOVES_PER_FEATURE, MOVES_BOUNDS, FINAL_COOLING = 8, 3, (100, 1500), 0.003
MASKED_HIDDEN_UNITS, MASKED_LEARNING_RATE, MASKED_WEIGHT_DECAY = (128, 64), 0.004, 0.1
MASKINGS, STEPS_PER_MASKING, MASKED_ROWS, COST_ROWS = 6, 400, 20_000, 1500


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
    """The function that gives each subset's held-out loss, with all other features at zero."""
    kernel, *later_weights = _train_masked_network(data)
    x, y = data.sample(COST_ROWS, data.inner_split.validation)
    columns = x.T.copy()

    def cost(subsets: np.ndarray) -> np.ndarray:
        # Only each subset's own inputs are multiplied. They are padded to one length with inputs of zero weight.
        is_used = subsets[:, data.feature_of_input]
        inputs = np.argsort(~is_used, axis=1, kind="stable")[:, : max(1, is_used.sum(1).max())]
        kernels = kernel[inputs] * np.take_along_axis(is_used, inputs, 1)[..., None]
        outputs = compiled_forward([kernels, *later_weights], columns[inputs].swapaxes(1, 2))
        return data.task.row_losses(np.asarray(outputs), y).mean(-1)

    return cost


def _train_masked_network(data: BaselineInput) -> list[np.ndarray]:
    """The weights of a network that is trained on rows in which only about `count` random features are not zero."""
    task, split, rng = data.task, data.inner_split, data.rng
    weights = initial_weights([data.n_inputs, *MASKED_HIDDEN_UNITS, task.n_outputs], rng)
    optimiser = Optimiser(weights, task.loss, decay=MASKED_WEIGHT_DECAY)
    wanted_rows = min(MASKED_ROWS, rows_that_fit(ENGINE.memory.masked_rows, data.n_inputs))
    for _ in range(MASKINGS):
        x, y = data.sample(MASKED_ROWS, split.train)
        rows = np.resize(np.arange(len(x)), max(len(x), wanted_rows))  # a small table repeats, with other masks
        kept_share = rng.uniform(0.5, 1.5, (len(rows), 1)) * data.count / data.n_features
        is_kept = rng.random((len(rows), data.n_features), np.float32) < kept_share
        masked = Rows.from_arrays(x[rows] * is_kept[:, data.feature_of_input], y[rows])
        optimiser.train(Batches(masked, data.inputs, task), MASKED_LEARNING_RATE, STEPS_PER_MASKING, rng)
    return [np.asarray(weight) for weight in optimiser.weights]
