"""Made-up tables whose true columns are known: pure noise, and planted effects."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

N_TRUE = 10
SHAPES: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda x: x,
    np.square,
    lambda x: np.sin(2 * x),
    lambda x: x > 0.3,
    lambda x: -np.tanh(2 * x),
    np.abs,
    lambda x: np.maximum(x, 0),
    np.negative,
)


@dataclass(frozen=True)
class Planted:
    """A table, its target, the columns that the target was made from, and any further arguments of `fit`."""

    x: pd.DataFrame
    y: np.ndarray
    true: frozenset[str] = frozenset()
    roles: dict[str, np.ndarray] = field(default_factory=dict)


def chained(rng: np.random.Generator, n_rows: int, n_columns: int, correlation: float) -> pd.DataFrame:
    """Standard normal columns, each with this correlation with the one before."""
    x = rng.normal(size=(n_rows, n_columns))
    for j in range(1, n_columns):
        x[:, j] = correlation * x[:, j - 1] + (1 - correlation**2) ** 0.5 * x[:, j]
    return pd.DataFrame(x).add_prefix("x")


def planted(rng: np.random.Generator, n_rows: int, n_columns: int, correlation: float, *, classes: bool) -> Planted:
    """Ten true columns: eight with an effect of one of `SHAPES` each, and two that act only through their product.

    The effects have equal variance, and together four times that of the noise.
    """
    x = chained(rng, n_rows, n_columns, correlation)
    true = rng.choice(x.columns, N_TRUE, replace=False).tolist()
    *alone, first, second = (x[name].to_numpy() for name in true)
    effects = [shape(column) for shape, column in zip(SHAPES, alone, strict=True)] + [first * second]
    signal = sum((effect - effect.mean()) / effect.std() for effect in effects)
    y = signal + rng.normal(0, np.std(signal) / 2, n_rows)
    return Planted(x, (y > np.median(y)).astype(int) if classes else y, frozenset(true))


def wide_noise(rng: np.random.Generator) -> Planted:
    return Planted(chained(rng, 80, 200, 0), rng.integers(0, 2, 80))


def correlated_noise(rng: np.random.Generator) -> Planted:
    return Planted(chained(rng, 300, 30, 0.9), rng.normal(size=300))


def grouped_noise(rng: np.random.Generator) -> Planted:
    """72 subjects with 15 like rows and one random label each."""
    subject = np.repeat(np.arange(72), 15)
    x = chained(rng, len(subject), 20, 0.3) / 2 + rng.normal(size=(72, 20))[subject]
    return Planted(x, rng.integers(0, 2, 72)[subject], roles={"groups": subject})


def mixed_noise(rng: np.random.Generator) -> Planted:
    """Numbers, heavy tails, gaps, rare flags, categories and dates, with one row in eight in the rarer class."""
    n_rows, columns = 500, {}
    for j, n_levels in enumerate((4, 40)):
        columns |= {
            f"number{j}": rng.normal(size=n_rows),
            f"amount{j}": rng.lognormal(0, 2, n_rows),
            f"gaps{j}": np.where(rng.random(n_rows) < 0.3, np.nan, rng.normal(size=n_rows)),
            f"flag{j}": rng.random(n_rows) < 0.04,
            f"level{j}": [f"L{code}" for code in rng.integers(0, n_levels, n_rows)],
            f"day{j}": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
        }
    return Planted(pd.DataFrame(columns), (rng.random(n_rows) < 1 / 8).astype(int))


def drifting_noise(rng: np.random.Generator) -> Planted:
    """Unrelated random walks, which seem related to any test that ignores time."""
    return Planted(chained(rng, 500, 15, 0).cumsum(), rng.normal(size=500).cumsum(), roles={"time": np.arange(500)})


NOISE = (wide_noise, correlated_noise, grouped_noise, mixed_noise, drifting_noise)
