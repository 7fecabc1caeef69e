"""A table that is too large for memory, in scratch files. They have no name, so even a killed run leaves none."""

import copy
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

MEMORY_BYTES, MEMORY_CELLS = 400_000_000, 64_000_000
BLOCK_CELLS = 8_000_000


class Scratch:
    """Bytes at offsets."""

    def __init__(self) -> None:
        self._file, self.size = tempfile.TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, content: Any, at: int | None = None) -> int:
        """At the end, unless told where. Returns the offset."""
        at = self.size if at is None else at
        self._file.seek(at)
        self.size = max(self.size, at + self._file.write(content))
        self._file.flush()
        return at

    def read(self, at: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, at)

    def array(self, at: int, count: int, dtype: Any) -> np.ndarray:
        return np.frombuffer(self.read(at, count * np.dtype(dtype).itemsize), dtype)


class SpilledFrame:
    """The little of a DataFrame that ingest needs. One whole column at a time is in memory."""

    def __init__(self, batches: Iterable[pd.DataFrame]) -> None:
        self._scratch, self._rows = Scratch(), 0
        self._pieces: dict[str, list[tuple[int, int]]] = {}
        for batch in batches:
            self.attrs, self._rows = batch.attrs, self._rows + len(batch)
            self._append(batch)

    def _append(self, columns: pd.DataFrame | Mapping[str, pd.Series]) -> None:
        for name, series in columns.items():
            content = pickle.dumps(series.array, 5)  # only this object ever reads it
            self._pieces.setdefault(name, []).append((self._scratch.write(content), len(content)))

    @property
    def columns(self) -> list[str]:
        return list(self._pieces)

    @property
    def shape(self) -> tuple[int, int]:
        return self._rows, len(self._pieces)

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, names: str | Sequence[str]) -> Any:
        if isinstance(names, str):
            pieces = (pd.Series(pickle.loads(self._scratch.read(*piece))) for piece in self._pieces[names])
            return pd.concat(pieces, ignore_index=True).rename(names)
        part = copy.copy(self)
        part._pieces = {name: self._pieces[name] for name in names}
        return part

    def assign(self, **columns: pd.Series) -> "SpilledFrame":
        more: SpilledFrame = self[self.columns]
        more._append(columns)
        return more

    def items(self) -> Iterator[tuple[str, pd.Series]]:
        return ((name, self[name]) for name in self._pieces)


Frame: TypeAlias = pd.DataFrame | SpilledFrame


def collected(batches: Iterator[pd.DataFrame]) -> Frame:
    """All the batches: in memory while they are few, and else on disk."""
    held, size, cells = [], 0, 0
    for batch in batches:
        held.append(batch)
        cells += batch.size
        text = batch.select_dtypes(exclude=["number", "bool"])
        size += text.memory_usage(deep=True).sum() if text.size else 0
        if size > MEMORY_BYTES or cells > MEMORY_CELLS:
            return SpilledFrame(chain((held.pop(0) for _ in range(len(held))), batches))
    return pd.concat(held, ignore_index=True)


class SpilledMatrix:
    """Numbers by column. Reading is quick for rows in rising order, since the last block that was read is kept."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape, self._scratch = shape, Scratch()
        self._columns: dict[int, tuple[int, np.dtype]] = {}
        self._kept: tuple[Any, np.ndarray] = None, np.empty(0)

    def __setitem__(self, at: tuple[slice, int], values: Any) -> None:
        values = np.ascontiguousarray(values, np.float64)
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        values = narrow if np.array_equal(narrow, values, equal_nan=True) else values
        self._columns[at[1]] = self._scratch.write(values.data), values.dtype
        self._kept = None, np.empty(0)

    def copy(self) -> "SpilledMatrix":
        other = copy.copy(self)
        other._columns = dict(self._columns)
        return other

    def take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        size = max(256, BLOCK_CELLS // len(columns))
        order = np.argsort(rows, kind="stable")
        blocks, starts = np.unique(rows[order] // size, return_index=True)
        parts = [
            self._block(block * size, size, columns).take(rows[at] - block * size, 1)
            for block, at in zip(blocks, np.split(order, starts[1:]), strict=True)
        ]
        return np.hstack(parts).T[order.argsort(kind="stable")]

    def _block(self, start: int, size: int, columns: np.ndarray) -> np.ndarray:
        if self._kept[0] != (key := (start, columns.tobytes())):
            count, places = min(size, self.shape[0] - start), (self._columns[j] for j in columns.tolist())
            self._kept = (
                key,
                np.stack([self._scratch.array(at + start * kind.itemsize, count, kind) for at, kind in places]),
            )
        return self._kept[1]
