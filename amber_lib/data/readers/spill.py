"""Holds a table that is too large for memory in scratch files. They have no name, so even a killed run leaves none."""

import copy
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.columns.cells import as_plain_column
from amber_lib.settings.memory import MEMORY

MIN_BLOCK_ROWS = 256


class Scratch:
    """A temporary file that is written and read at byte offsets, and is removed with this object."""

    def __init__(self) -> None:
        self._file, self.size = tempfile.TemporaryFile(), 0  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def write(self, content: Any, at: int | None = None) -> int:
        """Write a buffer at the offset `at`, or else at the end, and return its offset."""
        with self._lock:
            at = self.size if at is None else at
            self._file.seek(at)
            self.size = max(self.size, at + self._file.write(content))
            self._file.flush()
        return at

    def read(self, at: int, size: int) -> bytes:
        """The `size` bytes at the offset `at`."""
        return os.pread(self._file.fileno(), size, at)

    def array(self, at: int, count: int, dtype: Any) -> np.ndarray:
        """The `count` values at the offset `at`, as a read-only array."""
        return np.frombuffer(self.read(at, count * np.dtype(dtype).itemsize), dtype)


class SpilledFrame:
    """A table of cells on disk, with those methods of a DataFrame that loading needs. It is read a column at a time."""

    def __init__(self, batches: Iterable[pd.DataFrame]) -> None:
        self._scratch, self._rows = Scratch(), 0
        self._pieces: dict[str, list[tuple[int, int]]] = {}  # by column, the offset and the size of each batch
        for batch in batches:
            self.attrs, self._rows = batch.attrs, self._rows + len(batch)
            self._append(batch)

    def _append(self, columns: pd.DataFrame | Mapping[str, pd.Series]) -> None:
        for name, series in columns.items():
            content = pickle.dumps(series.array, 5)  # only this object ever reads it
            self._pieces.setdefault(name, []).append((self._scratch.write(content), len(content)))

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._pieces)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._rows, len(self._pieces)

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, names: str | Sequence[str]) -> Any:
        """One column as a Series in memory, or several as a `SpilledFrame` that shares this one's file."""
        if isinstance(names, str):
            pieces = [pd.Series(pickle.loads(self._scratch.read(*piece))) for piece in self._pieces[names]]
            return _joined(pieces).rename(names)
        part = copy.copy(self)
        part._pieces = {name: self._pieces[name] for name in names}
        return part

    def assign(self, **columns: pd.Series) -> SpilledFrame:
        """A frame with these further columns, which replace any of the same name."""
        more: SpilledFrame = self[self.columns]
        more._pieces |= {name: [] for name in columns}
        more._append(columns)
        return more

    def items(self) -> Iterator[tuple[str, pd.Series]]:
        """Each column's name and cells, read in turn."""
        return ((name, self[name]) for name in self._pieces)


type Frame = pd.DataFrame | SpilledFrame


def concatenate(batches: Iterator[pd.DataFrame]) -> Frame:
    """All the batches as one frame: in memory if they fit the memory budget, and else on disk."""
    held, text_bytes, cells = [], 0, 0
    for batch in batches:
        held.append(batch)
        cells += batch.size
        text = batch.select_dtypes(exclude=["number", "bool"])
        if text.size:
            text_bytes += text.memory_usage(deep=True).sum()
        if text_bytes > MEMORY.text_bytes or cells > MEMORY.cells:
            released = (held.pop(0) for _ in range(len(held)))  # so that each is freed once it is on disk
            return SpilledFrame(chain(released, batches))
    frame = pd.concat(held, ignore_index=True)
    for name in held[0].select_dtypes("category"):
        frame[name] = _joined([batch[name] for batch in held])
    return frame


def _joined(pieces: list[pd.Series]) -> pd.Series:
    """One column from its pieces. A category stays one even if their levels differ, which `pd.concat` does not do."""
    if len(pieces) == 1 or pieces[0].dtype != "category":
        return pd.concat(pieces, ignore_index=True)
    return pd.concat(map(as_plain_column, pieces), ignore_index=True).astype("category")


class SpilledMatrix:
    """A matrix of floats on disk, which is written a column at a time and read a block of rows at a time.

    The last block is cached, so reading is quick for rows in rising order.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape, self._scratch = shape, Scratch()
        self._columns: dict[int, tuple[int, np.dtype]] = {}  # each column's offset and type
        self._cached_key: tuple[int, bytes] | None = None
        self._cached_block = np.empty(0)

    def __setitem__(self, at: tuple[slice, int], values: Any) -> None:
        """`matrix[:, j] = values`. The column is stored as float32 if that loses nothing."""
        values = np.ascontiguousarray(values, np.float64)
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        if np.array_equal(narrow, values, equal_nan=True):
            values = narrow
        self._columns[at[1]] = self._scratch.write(values.data), values.dtype
        self._cached_key, self._cached_block = None, np.empty(0)

    def copy(self) -> SpilledMatrix:
        """A matrix whose columns can be set without changing this one. No data is copied."""
        other = copy.copy(self)
        other._columns = dict(self._columns)
        return other

    def take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """These rows and columns, as an array of shape (len(rows), len(columns))."""
        distinct, copies = np.unique(columns, return_inverse=True)  # a category has many inputs
        return self._take_distinct(rows, distinct)[copies].T

    def column(self, j: int) -> np.ndarray:
        """All of column `j`, as a read-only array."""
        offset, dtype = self._columns[j]
        return self._scratch.array(offset, self.shape[0], dtype)

    def _take_distinct(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Transposed, to shape (len(columns), len(rows))."""
        block_rows = max(MIN_BLOCK_ROWS, MEMORY.block // len(columns))
        order = np.argsort(rows, kind="stable")
        blocks, firsts = np.unique(rows[order] // block_rows, return_index=True)
        parts = []
        for start, wanted in zip(blocks * block_rows, np.split(order, firsts[1:]), strict=True):
            parts.append(self._block(start, block_rows, columns).take(rows[wanted] - start, 1))
        return np.hstack(parts).take(order.argsort(kind="stable"), 1)

    def _block(self, start: int, n_rows: int, columns: np.ndarray) -> np.ndarray:
        """Up to `n_rows` rows from `start`, transposed to shape (len(columns), rows)."""
        key = start, columns.tobytes()
        if key != self._cached_key:
            n_rows = min(n_rows, self.shape[0] - start)
            stored = (self._columns[j] for j in columns.tolist())
            parts = [self._scratch.array(offset + start * dtype.itemsize, n_rows, dtype) for offset, dtype in stored]
            self._cached_key, self._cached_block = key, np.stack(parts)
        return self._cached_block
