"""Random searches over subsets. A subset is a row of booleans; its cost comes from one network trained with masks."""

from collections.abc import Callable

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.models import dense
from amber_lib.models.batches import Batches
from amber_lib.models.optimiser import Optimiser
from amber_lib.selection.baselines.study import BaselineInput

Cost = Callable[[np.ndarray], np.ndarray]
Search = Callable[[Cost, int, int, np.random.Generator], tuple[np.ndarray, np.ndarray]]

POPULATION, ELITE, STALL, MOST_GENERATIONS = 48, 4, 15, 300
CHAINS, MOVES = 8, (100, 1500)
MASKINGS, MASKED_STEPS, COST_ROWS = 6, 400, 1500


def genetic(study: BaselineInput) -> np.ndarray:
    return _scores(study, evolve)


def annealing(study: BaselineInput) -> np.ndarray:
    return _scores(study, anneal)


def evolve(cost: Cost, n: int, cap: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Every subset that was tried, with its cost."""
    subsets = _capped(np.ones((POPULATION, n), bool), cap, rng)
    costs = cost(subsets)
    tried, stalled = [(subsets, costs)], 0
    while stalled < STALL and len(tried) < MOST_GENERATIONS:
        order = costs.argsort(kind="stable")
        subsets, costs = subsets[order], costs[order]
        mothers, fathers = subsets[rng.integers(POPULATION, size=(2, POPULATION - ELITE, 3)).min(-1)]  # tournaments
        children = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
        children = _capped(children ^ (rng.random(children.shape) < 1.5 / n), cap, rng)
        tried.append((children, cost(children)))
        stalled = 0 if tried[-1][1].min() < costs[0] - 1e-9 else stalled + 1
        subsets, costs = np.vstack([subsets[:ELITE], children]), np.append(costs[:ELITE], tried[-1][1])
    return _joined(tried)


def anneal(cost: Cost, n: int, cap: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Every subset that was tried, with its cost. Several chains move at once, so that costs come in batches."""
    subsets, chains = _capped(np.ones((CHAINS, n), bool), cap, rng), np.arange(CHAINS)
    costs, heat = cost(subsets), None
    tried = [(subsets, costs)]
    for cooling in np.geomspace(1, 0.003, int(np.clip(3 * n, *MOVES))) if cap < n else ():
        luck, swapped = rng.random(subsets.shape), subsets.copy()
        swapped[chains, (luck * subsets).argmax(1)], swapped[chains, (luck * ~subsets).argmax(1)] = False, True
        tried.append((swapped, cost(swapped)))
        rise = tried[-1][1] - costs
        heat = heat or np.abs(rise).mean()
        accepted = rise <= heat * cooling * rng.exponential(size=CHAINS)
        subsets, costs = np.where(accepted[:, None], swapped, subsets), np.where(accepted, tried[-1][1], costs)
    return _joined(tried)


def _joined(tried: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    return np.vstack([subsets for subsets, _ in tried]), np.concatenate([costs for _, costs in tried])


def _capped(subsets: np.ndarray, cap: int, rng: np.random.Generator) -> np.ndarray:
    """Without random members beyond `cap`."""
    luck = np.where(subsets, rng.random(subsets.shape), 2)
    return subsets & (luck <= np.partition(luck, cap - 1, axis=1)[:, cap - 1, None])


def _scores(study: BaselineInput, search: Search) -> np.ndarray:
    """The best subset first. Within and after it, by how often the best tenth of the subsets held a feature."""
    subsets, costs = search(_masked_cost(study), study.n_features, study.count, study.rng)
    good = subsets[costs.argsort(kind="stable")[: max(1, len(costs) // 10)]]
    return 2 * good[0] + good.mean(0) + 1e-6 * subsets.mean(0)


def _masked_cost(study: BaselineInput) -> Cost:
    task, problem, rng = study.task, study.problem, study.rng
    optimiser = Optimiser(
        dense.initial_weights([len(study.feature_of_input), 128, 64, task.n_outputs], rng), task.loss, decay=0.1
    )
    for _ in range(MASKINGS):
        x, y = study.sample(20_000, problem.train)
        copies = np.resize(np.arange(len(x)), max(len(x), min(20_000, 5_000_000 // x.shape[1])))
        kept = rng.uniform(0.5, 1.5, (len(copies), 1)) * study.count / study.n_features
        masked = x[copies] * (rng.random((len(copies), study.n_features), np.float32) < kept)[:, study.feature_of_input]
        optimiser.train(Batches(Rows.of(masked, y[copies]), study.inputs, task), 0.004, MASKED_STEPS, rng)
    x, y = study.sample(COST_ROWS, problem.validation)
    (kernel, *rest), columns = [np.asarray(weight) for weight in optimiser.weights], x.T.copy()

    def cost(subsets: np.ndarray) -> np.ndarray:
        # Each subset's inputs, padded to one length with weights of zero.
        held = subsets[:, study.feature_of_input]
        inputs = np.argsort(~held, axis=1, kind="stable")[:, : max(1, held.sum(1).max())]
        kernels = kernel[inputs] * np.take_along_axis(held, inputs, 1)[..., None]
        return task.row_losses(np.asarray(dense.run([kernels, *rest], columns[inputs].swapaxes(1, 2))), y).mean(-1)

    return cost
