"""AdamW with a lasso on the first layer, as one compiled loop.

`keras.Model.fit` traces anew for every model and adds milliseconds to a step that takes a fraction of one.
"""

from typing import Any

import numpy as np

from amber_lib.errors import AmberError
from amber_lib.models.backend import Tensor, compiled, ops, pick, vjp
from amber_lib.models.batches import BATCH, Batches
from amber_lib.models.dense import Dense, Weights, forward

BETA1, BETA2 = 0.9, 0.99
LASSO_MAX, LASSO_K, LASSO_INPUTS = 3.0, 200.0, 100
AVERAGED_SHARE = 0.6
SHRINK_FLOOR = 0.05  # an input that the lasso silences keeps a trace of its last update, which breaks ties


def lasso_for(batches: Batches, n_inputs: int) -> float:
    """Few rows and many inputs make strong chance patterns. Without them, a lasso only biases the true ones.

    In a small batch, noise takes more of each step, so the same lasso would drown the signal too.
    """
    wanted = LASSO_K / len(batches.rows) ** 0.5 * min(1.0, np.log(n_inputs) / np.log(LASSO_INPUTS))
    return min(wanted, LASSO_MAX * (batches.size / BATCH) ** (1 / 3))


class Optimiser:
    """Weights and Adam's moments. `active` is 0 for an input whose weights are held at zero.

    The `lasso` acts after Adam, so it silences inputs whose gradient is mostly noise. The `penalty` is part of the
    loss: L21 on the first layer's weights, and half L2 on the later ones. If `pooled`, the first layer has one second
    moment, so that an input with a weak gradient also learns slowly; and a step takes half the time.
    """

    def __init__(
        self,
        weights: Weights,
        loss: str,
        *,
        decay: float = 0.0,
        lasso: float = 0.0,
        penalty: float = 0.0,
        pooled: bool = False,
    ) -> None:
        self.weights, self.loss, self.decay, self.lasso, self.penalty = list(weights), loss, decay, lasso, penalty
        self.active = np.ones(len(weights[0]), np.float32)
        self._first: Weights = [np.zeros(weight.shape, np.float32) for weight in weights]
        self._second: Weights = list(self._first)
        self._steps = 0
        if pooled:
            self._second[0] = np.zeros((), np.float32)

    def train(self, batches: Batches, rate: float, steps: int, rng: np.random.Generator) -> None:
        """End on the mean weights of the later steps. The last step's alone would put its noise into the curve."""
        step = self._steps + 1 + np.arange(steps)
        # The moments are plain decayed sums; their scale and Adam's bias correction are folded into the rate.
        correction = (1 - BETA1) / (1 - BETA1**step) * np.sqrt((1 - BETA2**step) / (1 - BETA2))
        mix = 1 / np.maximum(1, np.arange(1, steps + 1) - int(steps * (1 - AVERAGED_SHARE)))
        columns = np.broadcast_arrays(rate * correction, 1 - rate * self.decay, rate * self.lasso, mix)
        schedule = np.stack(columns, 1).astype(np.float32)
        mean = self.weights
        for x, y, rows in batches.steps(steps, rng):
            state = self.weights, self._first, self._second, mean
            self.weights, self._first, self._second, mean = _descend(
                state, x, y, rows, schedule[: len(rows)], self.active[:, None], loss=self.loss, penalty=self.penalty
            )
            schedule = schedule[len(rows) :]
        self.weights = mean
        self._steps += steps
        if not np.isfinite(self.weights[-1]).all():
            raise AmberError("Training diverged: the network's weights are no longer finite. Try another seed.")

    def predict(self, x: np.ndarray) -> np.ndarray:
        return Dense(self.weights).predict(x)

    def state(self) -> list[np.ndarray]:
        return [np.array(array) for array in (self._steps, *self.weights, *self._first, *self._second)]

    def restore(self, state: list[np.ndarray]) -> None:
        n, self._steps = len(self.weights), int(state[0])
        self.weights, self._first, self._second = (state[1 + i * n : 1 + (i + 1) * n] for i in range(3))

    def narrow(self, positions: np.ndarray) -> None:
        """Keep these inputs only."""
        self.active = self.active[positions]
        for part in (self.weights, self._first, self._second):
            part[0] = pick(part[0], positions) if part[0].ndim else part[0]

    def widen(self, rng: np.random.Generator) -> None:
        """Double a pooled network's one hidden layer. The new units heed what the old do, and start nearly unheard."""
        kernel, bias, top, last = map(np.asarray, self.weights)
        more = rng.standard_normal(kernel.shape, np.float32) * np.sqrt(np.square(kernel).mean(1, keepdims=True))
        faint = rng.standard_normal(top.shape, np.float32) * top.std() / 10
        self.weights = [np.hstack([kernel, more]), np.append(bias, 0 * bias), np.vstack([top, faint]), last]
        for part in (self._first, self._second):
            part[:3] = [np.concatenate([m, m], axis) if m.ndim else m for m, axis in zip(part, (1, 0, 0), strict=False)]


@compiled
def _descend(
    state: Any, x: Tensor, y: Tensor, rows: Tensor, schedule: Tensor, active: Tensor, *, loss: str, penalty: float
) -> Any:
    n_active = ops.sum(active)

    def step(i: Tensor, state: Any) -> Any:
        weights, first, second, mean = state
        rate, keep, shrink, mix = ops.unstack(pick(schedule, i), 4)
        batch = pick(rows, i)
        outputs, pull_back = vjp(lambda weights: forward(weights, pick(x, batch)), weights)
        # Both losses have the gradient `prediction - target` at the outputs; Adam ignores the constant factor.
        gradients = pull_back((ops.softmax(outputs) if loss == "cross_entropy" else outputs) - pick(y, batch))
        if penalty:
            pulls = [weights[0] * _inverse_norms(weights[0]), *weights[2::2]]
            for layer, pull in enumerate(pulls):
                gradients[2 * layer] += penalty * ops.cast(ops.shape(batch)[0], "float32") * pull
        first = [BETA1 * m + g for m, g in zip(first, gradients, strict=True)]
        squares = [g * g for g in gradients]
        if not len(second[0].shape):  # pooled, over the inputs that remain
            squares[0] = ops.sum(ops.mean(squares[0], axis=1, keepdims=True) * active) / n_active
        second = [BETA2 * v + square for v, square in zip(second, squares, strict=True)]
        weights = [keep * w - m * (rate * ops.rsqrt(v + 1e-8)) for w, m, v in zip(weights, first, second, strict=True)]
        weights[0] = weights[0] * (active * ops.maximum(1 - shrink * _inverse_norms(weights[0]), SHRINK_FLOOR))
        return weights, first, second, [a + mix * (w - a) for a, w in zip(mean, weights, strict=True)]

    return ops.fori_loop(0, ops.shape(rows)[0], step, state)


def _inverse_norms(kernel: Tensor) -> Tensor:
    return ops.rsqrt(ops.sum(kernel * kernel, axis=1, keepdims=True) + 1e-20)
