"""Tables, judges and rivals that share no code with AMBER."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

# The paper's final models: hidden widths, dropout, and whether the inputs are standardised.
PAPER_MODELS = {"mnist": ([512, 512], 0.2, True), "reuters": ([512], 0.5, False)}


@dataclass(frozen=True)
class Table:
    names: list[str]
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def load(path: Path) -> Table:
    """A Parquet file with feature columns, `label` and `split`."""
    frame = pd.read_parquet(path)
    train = (frame.pop("split") == "train").to_numpy()
    y = pd.factorize(frame.pop("label"), sort=True)[0]
    x = frame.to_numpy(np.float32)
    return Table(list(frame.columns), x[train], y[train], x[~train], y[~train])


def paper_accuracy(name: str, table: Table, columns: Sequence[int], seed: int) -> float:
    """Test accuracy in percent under the paper's final model, stopped early on a tenth of the training rows."""
    import keras

    keras.utils.set_random_seed(seed)
    widths, dropout, standardised = PAPER_MODELS[name]
    x, x_test = table.x[:, columns], table.x_test[:, columns]
    if standardised:
        mean, std = x.mean(0), x.std(0) + 1e-6
        x, x_test = (x - mean) / std, (x_test - mean) / std
    layers = [layer for width in widths for layer in (keras.layers.Dense(width, "relu"), keras.layers.Dropout(dropout))]
    model = keras.Sequential([*layers, keras.layers.Dense(int(table.y.max()) + 1)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(1e-3), loss, steps_per_execution=32)
    rows = np.random.default_rng(seed).permutation(len(x))
    stop = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
    model.fit(x[rows], table.y[rows], batch_size=128, epochs=200, validation_split=0.1, verbose=0, callbacks=[stop])
    return 100 * float((np.argmax(model(x_test), 1) == table.y_test).mean())


def logit_rfe(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Recursive elimination on a logistic regression, a fifth of the features a round."""
    x, alive = StandardScaler().fit_transform(x), np.arange(x.shape[1])
    while len(alive) > count:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            weight = (LogisticRegression(C=0.1).fit(x[:, alive], y).coef_ ** 2).sum(0)
        alive = np.sort(alive[np.argsort(-weight, kind="stable")[: max(count, int(len(alive) * 0.8))]])
    return alive
