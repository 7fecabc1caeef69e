"""The data for the picture of an image or a signal, on which the page marks the kept features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.rows import Rows
from amber_lib.report.rendering import rounded

MOST_ROWS, MOST_CELLS = 2000, 8_000_000
MOST_CHANNELS, MOST_SAMPLES = 6, 1000


def picture(metadata: DatasetMetadata, test: Rows, order: Sequence[str], n_examples: int) -> dict[str, Any] | None:
    """An image or, where all axes but the longest make only a few channels, example signals. None for a table."""
    encoding = metadata.encoding
    if not encoding.shape:
        return None
    shape, feature_of_input = tuple(encoding.shape), encoding.feature_of_input()
    most = max(200, min(MOST_ROWS, MOST_CELLS // len(feature_of_input)))
    some = test[np.sort(np.random.default_rng(0).permutation(len(test))[:most])]
    rank = (encoding.feature_numbers(order).argsort() + 1)[feature_of_input].reshape(shape)
    scale, offset = encoding.to_raw()
    raw = (some.x(np.arange(len(feature_of_input))) * scale + offset).reshape(-1, *shape)
    if rank.size // max(shape) > MOST_CHANNELS:
        return _image(raw.mean(0), rank)
    rows, classes = np.unique(some.y, return_index=True)[1], metadata.target.classes
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, n_examples).astype(int))]
    names = [f"class {classes[some.y[row]]}" if classes else f"example {i}" for i, row in enumerate(rows, 1)]
    return _signals(names, raw[rows], rank)


def _image(mean: np.ndarray, rank: np.ndarray) -> dict[str, Any]:
    """Each pixel's grey from 0 to 255, and the best rank of its channels, row by row."""
    if rank.ndim == 3 and rank.shape[0] < min(rank.shape[1:]):  # channels first
        mean, rank = np.moveaxis(mean, 0, -1), np.moveaxis(rank, 0, -1)
    pixels = (*rank.shape[:2], -1)
    grey = mean.reshape(pixels).mean(-1)
    grey = 255 * (grey - grey.min()) / (np.ptp(grey) or 1)
    return {
        "kind": "image",
        "width": rank.shape[1],
        "grey": grey.astype(int).ravel().tolist(),
        "ranks": rank.reshape(pixels).min(-1).ravel().tolist(),
    }


def _signals(names: list[str], examples: np.ndarray, rank: np.ndarray) -> dict[str, Any]:
    """Values and ranks by channel. A long signal is drawn at every `stride`-th sample, with the best rank nearby."""
    length = max(rank.shape)
    starts = np.arange(0, length, stride := -(-length // MOST_SAMPLES))

    def channels(tensor: np.ndarray) -> np.ndarray:
        return np.moveaxis(tensor, int(np.argmax(rank.shape)), -1).reshape(-1, length)

    digits = 4 - int(np.log10(np.abs(examples).max() + 1e-30))
    return {
        "kind": "signal",
        "stride": stride,
        "names": names,
        "examples": [rounded(channels(example)[:, starts], digits) for example in examples],
        "ranks": np.minimum.reduceat(channels(rank), starts, axis=1).tolist(),
    }
