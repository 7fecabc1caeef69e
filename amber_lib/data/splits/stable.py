"""A split in which a row keeps its side as the table grows."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from amber_lib.data.columns import screening
from amber_lib.data.columns.table import OPEN, Table, parse_table
from amber_lib.data.prepare import TEST, TRAIN
from amber_lib.data.readers.spill import Frame
from amber_lib.data.splits import repeats
from amber_lib.data.splits.splitter import TEST_SHARE
from amber_lib.errors import UnusableData
from amber_lib.settings import SplitKey


def stable_sides(frame: Frame, table: Table, group: str | None, earlier: SplitKey) -> tuple[np.ndarray, SplitKey]:
    """Each row's side, by a seeded hash of its group, its identifier or its content, and the key to use next time."""
    key = earlier
    if group is not None:
        key = SplitKey(seed=key.seed, columns=[group], by_content=False)
    elif not key.columns or not set(key.columns) <= set(frame.columns):
        key = _choose_key(frame, table, key.seed)
    kinds = {} if key.by_content else dict.fromkeys(key.columns, "category")
    keyed = parse_table(frame[key.columns], table.spelling, kinds)  # type: ignore[arg-type]
    hashes, rows, columns = _hashes(keyed), np.arange(len(frame)), np.arange(len(key.columns))
    if key.by_content:
        # Rows that are alike only by chance go their own ways, by their turn among the like ones.
        record = repeats.records(keyed, columns, rows, hashes)
        hashes += (pd.Series(record).groupby(hashes).rank(method="dense").to_numpy() - 1).astype(np.uint64)
    elif (blank := np.isnan(keyed.column(0))).any():
        hashes[blank] = _hashes(table)[blank]
    side = np.where(_scrambled(hashes, key.seed) / 2.0**64 < TEST_SHARE, TEST, TRAIN)
    if len(np.unique(side)) < 2:
        raise UnusableData("There are too few rows or groups to hold some out by their hash.")
    return side, key


def _choose_key(frame: Frame, table: Table, seed: int) -> SplitKey:
    found = screening.identifiers(table)
    named = [name for name in frame.columns if screening.ID_NAME.search(name) and name not in table.position]
    found |= screening.identifiers(parse_table(frame[named], OPEN, dict.fromkeys(named, "category"))) if named else {}
    # A bare row number changes when the table is sorted or trimmed.
    for name, reason in found.items():
        if reason != screening.ROW_NUMBER or "id" in name.lower():
            return SplitKey(seed=seed, columns=[name], by_content=False)
    return SplitKey(seed=seed, columns=[name for name in table.position if name not in found], by_content=True)


def _hashes(table: Table) -> np.ndarray:
    """These depend on names and texts, where positions and level numbers would shift as the table grows."""
    values = table.values
    for j, column in enumerate(table.columns):
        if len(column.levels):
            values = values.copy() if values is table.values else values
            texts = np.append(_digests(column.levels) >> np.uint64(12), np.nan)
            values[:, j] = texts[np.nan_to_num(table.column(j), nan=-1).astype(int)]
    return repeats.row_hashes(replace(table, values=values), np.arange(len(table.columns)), _digests(table.position))


def _digests(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def _scrambled(hashes: np.ndarray, seed: int) -> np.ndarray:
    """The SplitMix64 finaliser, written out because a store's sides must outlive any library's version."""
    z = hashes + _digests([str(seed)])
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return z ^ (z >> np.uint64(31))
