"""Trains the default final model.

Each member learns from the training rows, and stops early on the validation rows. Those then choose the members'
weights, which calibrates the probabilities too. Last, each member learns from the validation rows as well.
"""

import numpy as np
from scipy import optimize

from amber_lib.data.rows import Problem, Rows
from amber_lib.metrics.scoring import constant_outputs
from amber_lib.metrics.task import Classification, Task
from amber_lib.models.blend import Blend, Layers, Mixture
from amber_lib.models.linear import Linear, train_linear
from amber_lib.models.net import Trained
from amber_lib.models.training import Trainer
from amber_lib.models.trees import Trees, rows_for_trees, train_trees
from amber_lib.settings.engine import ENGINE


def train_blend(
    problem: Problem, inputs: np.ndarray, rng: np.random.Generator, *, is_tensor: bool, top_accuracy: float | None
) -> Trained[Blend]:
    """Train a blend on these `inputs`. An image or a signal, `is_tensor`, gets the network alone.

    `top_accuracy` is the most that the model can expect on new rows, if the validation rows would flatter it.
    """
    task, trainer = problem.task, Trainer(problem, inputs, rng)
    held_out = trainer.validation
    x = held_out.x(inputs)
    first = trainer.train_dense(lasso=True)
    network, outputs = trainer.learn_from_validation_rows(), {"network": first.model.predict(x)}
    trees = linear = None
    if not is_tensor and (boosted := _boost(problem, held_out, inputs, rng)):
        trees, outputs["trees"] = boosted
    if not is_tensor and (regressed := _regress(problem, held_out, inputs)):
        linear, outputs["linear"] = regressed

    # The weights act on each member's departure from a constant answer, so that with small ones the blend is constant.
    everything = problem.train + problem.validation
    constant = constant_outputs(task, everything.y, everything.weight, 1)[0]
    departures = np.array(list(outputs.values())) - constant
    weights = _weights(task, departures, constant, held_out)
    if top_accuracy is not None and isinstance(task, Classification):
        weights *= _modesty(task, np.tensordot(weights, departures, 1), constant, top_accuracy)

    weight_of = dict(zip(outputs, weights.tolist(), strict=True))
    bias, kernel = (1 - weights.sum()) * constant, np.empty((0, task.n_outputs))
    if linear:
        bias, kernel = bias + weight_of["linear"] * linear.bias, weight_of["linear"] * linear.kernel
    mixture = Mixture(
        network=weight_of["network"], trees=weight_of.get("trees", 0), kernel=kernel.tolist(), bias=bias.tolist()
    )
    return Trained(
        Blend(Layers(list(map(np.asarray, network.weights))), trees if mixture.trees else None, mixture), first.history
    )


def _boost(
    problem: Problem, held_out: Rows, inputs: np.ndarray, rng: np.random.Generator
) -> tuple[Trees, np.ndarray] | None:
    """Trees from all the rows, and the outputs on `held_out` of those that set their number. None if too costly."""
    settings, task = ENGINE.trees, problem.task
    train = rows_for_trees(task, problem.train, len(inputs), settings.final_work)
    if train is None:
        return None
    parameters = {
        "learning_rate": settings.final_rate,
        "num_leaves": settings.final_leaves,
        "feature_fraction": settings.final_input_share if len(inputs) > settings.few_inputs else 1.0,
        "seed": int(rng.integers(2**31)),
    }
    trees = train_trees(task, train, inputs, settings.final_rounds, parameters, stop_on=held_out)
    outputs = trees.predict(held_out.x(inputs))
    if len(train) == len(problem.train):  # of a longer table, the sample is all that trees can take
        everything = problem.train + problem.validation
        n_rounds = max(settings.min_final_rounds, round(trees.n_rounds * len(everything) / len(train)))
        trees = train_trees(task, everything, inputs, n_rounds, parameters)
    return trees, outputs


def _regress(problem: Problem, held_out: Rows, inputs: np.ndarray) -> tuple[Linear, np.ndarray] | None:
    """A linear model from all the rows, and the outputs on `held_out` that chose its ridge. None for a large table."""
    settings, task, train = ENGINE.blend, problem.task, problem.train
    if len(train) > settings.linear_rows or len(train) * len(inputs) * task.n_outputs > settings.linear_work:
        return None
    x = held_out.x(inputs)
    outputs = {ridge: train_linear(task, train, inputs, ridge).predict(x) for ridge in settings.ridges}
    best = min(outputs, key=lambda ridge: _mean_loss(task, outputs[ridge], held_out))
    return train_linear(task, train + problem.validation, inputs, best), outputs[best]


def _weights(task: Task, departures: np.ndarray, constant: np.ndarray, rows: Rows) -> np.ndarray:
    """The members' weights, none negative, with the highest likelihood under a normal prior around equal shares.

    `departures` has shape (members, rows, n_outputs). With few groups of rows, the prior keeps the shares near equal.
    """
    equal = np.full(len(departures), 1 / len(departures))
    n_draws = float(rows.n_groups)
    if task.name == "regression":  # a squared error over twice the variance is a negative log likelihood
        n_draws /= 2 * max(min(_mean_loss(task, constant + one, rows) for one in departures), 1e-9)

    def cost(weights: np.ndarray) -> float:
        loss = _mean_loss(task, constant + np.tensordot(weights, departures, 1), rows)
        return n_draws * loss + ENGINE.blend.pull_to_equal_weights * float(np.square(weights - equal).sum())

    return np.asarray(optimize.minimize(cost, equal, bounds=[(0, None)] * len(equal)).x)


def _modesty(task: Classification, departure: np.ndarray, constant: np.ndarray, accuracy: float) -> float:
    """The largest factor on the blend's `departure`, up to 1, at which it expects no more than this `accuracy`."""
    factors = np.linspace(1, 0.05, 20)
    expected = np.array([task.probabilities(constant + factor * departure).max(1).mean() for factor in factors])
    return float(factors[np.append(expected[:-1] <= accuracy, True).argmax()])


def _mean_loss(task: Task, outputs: np.ndarray, rows: Rows) -> float:
    return float(np.average(task.row_losses(outputs, rows.y), weights=rows.weight))
