"""Computes inputs from a table, before they are standardised."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from scipy import sparse

from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import Encoder, Input
from amber_lib.data.encoding.encoders import ENCODERS
from amber_lib.data.encoding.level_effects import LevelEffectEncoder
from amber_lib.data.rows import is_column_major
from amber_lib.settings.memory import MEMORY

MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 16, 32_768

Block = tuple[slice, slice]  # of some rows, and of some inputs

# By an input's column and level: raw values for the table's rows that replace the encoder's, where they are not NaN.
Overrides = Mapping[tuple[str, str], np.ndarray]


class RawInputs:
    """The raw values of a list of inputs in one table. Methods take row numbers, and positions in that list.

    `is_sparse` is a mask of the inputs whose raw values are the stored cells of a sparse table, and zero elsewhere.
    """

    def __init__(self, table: Table, inputs: list[Input], overrides: Overrides) -> None:
        self._table = table
        self._column_of_input = np.array([table.position[item.column] for item in inputs])
        # Each encoder that changes values, with every input's position among its own inputs, or -1.
        self._encoders: list[tuple[Encoder, np.ndarray]] = []
        for shows, encoder in ENCODERS.items():
            if not encoder.is_identity and (own := [i for i, item in enumerate(inputs) if item.shows == shows]):
                position = np.full(len(inputs), -1)
                position[own] = np.arange(len(own))
                self._encoders.append((encoder([inputs[i] for i in own], table), position))
        keys = [(item.column, str(item.level)) if item.shows == LevelEffectEncoder.shows else None for item in inputs]
        self._overrides = {i: overrides[key] for i, key in enumerate(keys) if key and key in overrides}
        self._is_overridden = np.isin(np.arange(len(inputs)), list(self._overrides))
        self.is_sparse = _is_plainly_sparse(table)[self._column_of_input]
        for _, position in self._encoders:
            self.is_sparse &= position < 0

    @property
    def suits_threads(self) -> bool:
        """Whether several threads gain from working on blocks. A table on disk caches one block for all."""
        return self._table.is_long and not self._table.on_disk

    def dense(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The raw values, as a new array of shape (len(rows), len(inputs))."""
        x = self._table.take(rows, self._column_of_input[inputs])
        for encoder, position in self._encoders:
            which = position[inputs]
            own = which >= 0
            if own.all():
                x[:] = encoder.encode(x, which)
            elif own.any():
                x[:, own] = encoder.encode(x[:, own], which[own])
        for k in np.flatnonzero(self._is_overridden[inputs]):
            values = self._overrides[inputs[k]][rows]
            x[:, k] = np.where(np.isnan(values), x[:, k], values)
        return x

    def stored_cells(self, rows: np.ndarray, inputs: np.ndarray) -> sparse.coo_array:
        """The raw values as a sparse matrix of shape (len(rows), len(inputs)). They must all be `is_sparse`."""
        part = self._table.values[rows][:, self._column_of_input[inputs]]
        part.sum_duplicates()
        return part.tocoo()

    def blocks(self, n_rows: int, n_inputs: int) -> list[Block]:
        """Pieces that fit the processor's cache: of whole rows, or of a few long columns if the table is stored so."""
        if is_column_major(self._table.values):
            height = max(1, min(n_rows, MAX_BLOCK_ROWS))
            width = max(1, MEMORY.cache_cells // height)
        else:
            height, width = max(MIN_BLOCK_ROWS, MEMORY.cache_cells // n_inputs), n_inputs
        corners = product(range(0, n_inputs, width), range(0, n_rows, height))
        return [(slice(top, top + height), slice(left, left + width)) for left, top in corners]

    def centred(self, rows: np.ndarray, inputs: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """`raw - origin` as float32, of shape (len(rows), len(inputs)). A missing value is NaN.

        Only the difference is rounded to float32, so small changes on top of a large offset survive.
        """
        x = self.dense(rows, inputs)
        if not np.isfinite([x.min(), x.max()]).all():
            x[np.isinf(x)] = np.nan
        if (origin.astype(np.float32) == origin).all():
            origin = origin.astype(np.float32)  # so a float32 table needs no float64 copy
        return np.subtract(x, origin, out=np.empty_like(x, np.float32), casting="same_kind")


def _is_plainly_sparse(table: Table) -> np.ndarray:
    """A mask of the columns of a sparse table that have no missing value."""
    is_plain = np.full(len(table.columns), sparse.issparse(table.values))
    if sparse.issparse(table.values):
        is_plain[table.values.indices[~np.isfinite(table.values.data)]] = False
    if table.missing_codes is not None:
        is_plain &= np.isnan(table.missing_codes).all(0)
    return is_plain
