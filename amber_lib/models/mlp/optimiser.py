"""AdamW with a group lasso on the first layer, as one compiled loop.

`keras.Model.fit` traces anew for every model, and adds milliseconds to a step that takes a fraction of one.
"""

import numpy as np

from amber_lib.errors import AmberError
from amber_lib.models.backend import Tensor, compiled, gather, ops, vjp
from amber_lib.models.batches import Batches
from amber_lib.models.mlp.dense import Dense, Weights, forward
from amber_lib.settings.engine import ENGINE

_LoopState = tuple[Weights, Weights, Weights, Weights]  # weights, first moments, second moments, averaged weights


def lasso_strength(batches: Batches, n_inputs: int) -> float:
    """The lasso for a table: `scale / sqrt(rows)`, less for few inputs, and capped for small batches.

    Few rows and many inputs make strong chance patterns; without those, a lasso only biases the true ones. In a small
    batch, noise takes more of each step, so the same lasso would drown the signal too.
    """
    settings = ENGINE.optimiser
    input_factor = min(1.0, np.log(n_inputs) / np.log(settings.lasso_full_inputs))
    strength = settings.lasso_scale / len(batches.rows) ** 0.5 * input_factor
    return min(strength, settings.max_lasso * (batches.size / settings.batch_size) ** (1 / 3))


class Optimiser:
    """Trains the weights of a dense network, and holds them with Adam's moments.

    Attributes:
        weights: The current weights.
        loss: `cross_entropy` or `squared_error`.
        decay: AdamW's weight decay.
        lasso: After each step, the norm of each input's weights shrinks by this times the learning rate. Since that
            follows Adam's scaling, it zeroes the inputs whose gradient is mostly noise.
        penalty: Part of the loss: this times the L21 norm of the first kernel and half the squared later kernels.
        active: For each input 1, or 0 if its weights are held at zero.

    With `pooled_moment`, the whole first kernel shares one second moment. An input with a weak gradient then also
    learns slowly, and a step takes half the time.
    """

    def __init__(
        self,
        weights: Weights,
        loss: str,
        *,
        decay: float = 0.0,
        lasso: float = 0.0,
        penalty: float = 0.0,
        pooled_moment: bool = False,
    ) -> None:
        self.weights, self.loss = list(weights), loss
        self.decay, self.lasso, self.penalty = decay, lasso, penalty
        self.active = np.ones(len(weights[0]), np.float32)
        self._steps_done = 0
        self._first_moments: Weights = [np.zeros(weight.shape, np.float32) for weight in weights]
        self._second_moments: Weights = list(self._first_moments)
        if pooled_moment:
            self._second_moments[0] = np.zeros((), np.float32)

    @property
    def hidden_units(self) -> int:
        """The width of the first hidden layer."""
        return len(self.weights[1])

    def train(self, batches: Batches, rate: float, n_steps: int, rng: np.random.Generator) -> None:
        """Take `n_steps` at this learning rate, and end on the mean weights of the later ones.

        The last step's weights alone would put its noise into the validation curve.
        """
        schedule, averaged = self._schedule(rate, n_steps), self.weights
        for x, targets, batch_rows in batches.steps(n_steps, rng):
            self.weights, self._first_moments, self._second_moments, averaged = _descend(
                (self.weights, self._first_moments, self._second_moments, averaged),
                x,
                targets,
                batch_rows,
                schedule[: len(batch_rows)],
                self.active[:, None],
                loss=self.loss,
                penalty=self.penalty,
            )
            schedule = schedule[len(batch_rows) :]
        self.weights = averaged
        self._steps_done += n_steps
        if not np.isfinite(self.weights[-1]).all():
            raise AmberError("Training diverged: the network's weights are no longer finite. Try another seed.")

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The outputs of the current weights."""
        return Dense(self.weights).predict(x)

    def state(self) -> list[np.ndarray]:
        """Copies of the step count, the weights and both moments."""
        arrays = (self._steps_done, *self.weights, *self._first_moments, *self._second_moments)
        return [np.array(array) for array in arrays]

    def restore(self, state: list[np.ndarray]) -> None:
        """Put back a `state`."""
        steps_done, *arrays = state
        n = len(self.weights)
        self._steps_done = int(steps_done)
        self.weights, self._first_moments, self._second_moments = arrays[:n], arrays[n : 2 * n], arrays[2 * n :]

    def keep_inputs(self, positions: np.ndarray) -> None:
        """Narrow the first layer to these inputs."""
        self.active = self.active[positions]
        for arrays in (self.weights, self._first_moments, self._second_moments):
            if not _is_pooled(arrays[0]):
                arrays[0] = gather(arrays[0], positions)

    def double_hidden_units(self, rng: np.random.Generator) -> None:
        """Double the hidden layer of a network that has only one.

        New units get random input weights at each input's current scale, and small output weights. They start with
        the moments of the old units.
        """
        kernel, bias, output_kernel, output_bias = map(np.asarray, self.weights)
        input_scale = np.sqrt(np.square(kernel).mean(1, keepdims=True))
        new_kernel = rng.standard_normal(kernel.shape, np.float32) * input_scale
        new_output_kernel = rng.standard_normal(output_kernel.shape, np.float32) * output_kernel.std() / 10
        self.weights = [
            np.hstack([kernel, new_kernel]),
            np.append(bias, np.zeros_like(bias)),
            np.vstack([output_kernel, new_output_kernel]),
            output_bias,
        ]
        for moments in (self._first_moments, self._second_moments):
            for i, unit_axis in enumerate((1, 0, 0)):
                if not _is_pooled(moments[i]):
                    moments[i] = np.concatenate([moments[i], moments[i]], unit_axis)

    def _schedule(self, rate: float, n_steps: int) -> np.ndarray:
        """Shape (steps, 4): each step's rate, factor of weight decay, lasso shrinkage, and share in the average."""
        beta1, beta2 = ENGINE.optimiser.betas
        step = self._steps_done + 1 + np.arange(n_steps)
        # The moments are plain decayed sums, so the rate carries their scale as well as Adam's bias correction.
        correction = (1 - beta1) / (1 - beta1**step) * np.sqrt((1 - beta2**step) / (1 - beta2))
        n_unaveraged = int(n_steps * (1 - ENGINE.optimiser.averaged_share))
        share_in_average = 1 / np.maximum(1, np.arange(1, n_steps + 1) - n_unaveraged)
        columns = np.broadcast_arrays(rate * correction, 1 - rate * self.decay, rate * self.lasso, share_in_average)
        return np.stack(columns, 1).astype(np.float32)


@compiled
def _descend(
    state: _LoopState,
    x: Tensor,
    targets: Tensor,
    batch_rows: Tensor,
    schedule: Tensor,
    active: Tensor,
    *,
    loss: str,
    penalty: float,
) -> _LoopState:
    """Take one step for each row of `batch_rows` and `schedule`."""
    beta1, beta2 = ENGINE.optimiser.betas
    n_active = ops.sum(active)

    def step(i: Tensor, state: _LoopState) -> _LoopState:
        weights, first, second, averaged = state
        rate, decay_factor, shrinkage, share_in_average = ops.unstack(gather(schedule, i), 4)
        gradients = _loss_gradients(weights, x, targets, gather(batch_rows, i), loss, penalty)

        first = [beta1 * m + g for m, g in zip(first, gradients, strict=True)]
        squares = [g * g for g in gradients]
        if _is_pooled(second[0]):
            squares[0] = ops.sum(ops.mean(squares[0], axis=1, keepdims=True) * active) / n_active
        second = [beta2 * v + square for v, square in zip(second, squares, strict=True)]
        weights = [
            decay_factor * w - m * (rate * ops.rsqrt(v + 1e-8)) for w, m, v in zip(weights, first, second, strict=True)
        ]

        lasso_factor = ops.maximum(1 - shrinkage * _inverse_row_norms(weights[0]), ENGINE.optimiser.min_shrink_factor)
        weights[0] = weights[0] * (active * lasso_factor)
        averaged = [a + share_in_average * (w - a) for a, w in zip(averaged, weights, strict=True)]
        return weights, first, second, averaged

    return ops.fori_loop(0, ops.shape(batch_rows)[0], step, state)


def _loss_gradients(weights: Weights, x: Tensor, targets: Tensor, batch: Tensor, loss: str, penalty: float) -> Weights:
    """The gradients of the loss and the penalty, summed over the rows `batch`."""
    outputs, pull_back = vjp(lambda weights: forward(weights, gather(x, batch)), weights)
    # Both losses have the gradient `prediction - target` at the outputs; Adam ignores the constant factor.
    predictions = ops.softmax(outputs) if loss == "cross_entropy" else outputs
    gradients = pull_back(predictions - gather(targets, batch))
    if penalty:
        penalty_gradients = [weights[0] * _inverse_row_norms(weights[0]), *weights[2::2]]
        for layer, gradient in enumerate(penalty_gradients):
            gradients[2 * layer] += penalty * ops.cast(ops.shape(batch)[0], "float32") * gradient
    return gradients


def _is_pooled(moment: Tensor) -> bool:
    """Whether this is one number for a whole kernel."""
    return len(moment.shape) == 0


def _inverse_row_norms(kernel: Tensor) -> Tensor:
    return ops.rsqrt(ops.sum(kernel * kernel, axis=1, keepdims=True) + 1e-20)
