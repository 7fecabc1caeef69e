"""Tables and judges that share no code with AMBER."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.svm import SVC, SVR

JUDGE_ROWS = 15_000  # an RBF machine is quadratic in rows
# The paper's final models: hidden widths, dropout, and whether the inputs are standardised.
PAPER_MODELS = {"mnist": ([512, 512], 0.2, True), "reuters": ([512], 0.5, False), "cancer": ([16, 8, 6], 0.0, True)}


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


def published(name: str) -> Table:
    """MNIST or Reuters, which Keras downloads. Reuters is the presence of its 1,000 commonest words."""
    import keras

    if name == "mnist":
        (x, y), (x_test, y_test) = keras.datasets.mnist.load_data()
        x, x_test = (images.reshape(len(images), -1) for images in (x, x_test))
    else:
        (x, y), (x_test, y_test) = keras.datasets.reuters.load_data(num_words=1000)
        x, x_test = (MultiLabelBinarizer(classes=range(1000)).fit_transform(texts) for texts in (x, x_test))
    return Table([f"x{j}" for j in range(x.shape[1])], x.astype(np.float32), y, x_test.astype(np.float32), y_test)


def cancer(split: int) -> Table:
    data = load_breast_cancer()
    x, x_test, y, y_test = train_test_split(
        data.data, data.target, test_size=0.2, stratify=data.target, random_state=split
    )
    return Table(list(data.feature_names), x, y, x_test, y_test)


def split_anew(table: Table, seed: int) -> Table:
    x, y = np.vstack([table.x, table.x_test]), np.append(table.y, table.y_test)
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=seed)
    return Table(table.names, x, y, x_test, y_test)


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
    small = len(x) < 1000
    model.compile(keras.optimizers.Adam(1e-2 if small else 1e-3), loss, steps_per_execution=32)
    rows = np.random.default_rng(seed).permutation(len(x))
    stop = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
    model.fit(
        x[rows],
        table.y[rows],
        batch_size=32 if small else 128,
        epochs=200,
        validation_split=0.1,
        verbose=0,
        callbacks=[stop],
    )
    return 100 * float((np.argmax(model(x_test), 1) == table.y_test).mean())


def svc_and_trees(table: Table, columns: Sequence[int]) -> list[float]:
    """Test accuracy, or R2 for a float target, in percent under a default RBF machine and under 200 extra trees."""
    rows, columns = np.random.default_rng(0).permutation(len(table.y))[:JUDGE_ROWS], sorted(columns)
    scaler = StandardScaler().fit(x := table.x[np.ix_(rows, columns)])
    x, x_test = scaler.transform(x), scaler.transform(table.x_test[:, columns])
    machine, trees = (SVR, ExtraTreesRegressor) if table.y.dtype.kind == "f" else (SVC, ExtraTreesClassifier)
    models = machine(), trees(200, random_state=0)
    return [round(100 * model.fit(x, table.y[rows]).score(x_test, table.y_test), 2) for model in models]
