"""A split by hash, in which a test row stays a test row as the table grows. Re-selection uses it.

The hash must never change: stores depend on it to keep their test rows unseen. So the cells that are hashed are
always read by the rules of format 2, however the features are read.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from amber_lib.data.columns import cells
from amber_lib.data.columns.column import Kind
from amber_lib.data.columns.identifiers import ID_NAME, ROW_NUMBER, identifiers
from amber_lib.data.columns.roles import TEST, TRAIN
from amber_lib.data.columns.table import ANY_SPELLING, Table, parse_table
from amber_lib.data.readers.spill import Frame
from amber_lib.data.splits import repeats
from amber_lib.data.splits.splitter import TEST_SHARE
from amber_lib.errors import AmberError, UnusableData
from amber_lib.settings import Spelling, SplitKey


def stable_split(frame: Frame, table: Table, group: str | None, earlier: SplitKey) -> tuple[np.ndarray, SplitKey]:
    """TRAIN or TEST for each row, by a seeded hash of its group, its identifier or its content; and the key used.

    Args:
        frame: All the cells.
        table: The parsed feature columns.
        group: The name of the group column, if there is one.
        earlier: The key of the last run, which holds if there is no group column and its columns are still there.
    """
    if group is not None:
        key = SplitKey(seed=earlier.seed, columns=[group], by_content=False)
    elif earlier.columns and set(earlier.columns) <= set(frame.columns):
        key = earlier
    else:
        key = _choose_key(frame, table, earlier.seed)
    hashes = _content_hashes(frame, table, key) if key.by_content else _identifier_hashes(frame, table, key)
    split = np.where(_scrambled(hashes, key.seed) / 2.0**64 < TEST_SHARE, TEST, TRAIN)
    if len(np.unique(split)) < 2:
        raise UnusableData("There are too few rows or groups to hold some out by their hash.")
    return split, key


def _choose_key(frame: Frame, table: Table, seed: int) -> SplitKey:
    """The first identifier column, also among the ignored ones, or else the content of all the feature columns."""
    found = identifiers(table)
    if others := [name for name in frame.columns if ID_NAME.search(name) and name not in table.position]:
        found |= identifiers(parse_table(frame[others], ANY_SPELLING, _as_categories(others)))
    for name, reason in found.items():
        # A bare row number changes when the table is sorted or trimmed.
        if reason != ROW_NUMBER or "id" in name.lower():
            return SplitKey(seed=seed, columns=[name], by_content=False)
    return SplitKey(seed=seed, columns=[name for name in table.position if name not in found], by_content=True)


def _identifier_hashes(frame: Frame, table: Table, key: SplitKey) -> np.ndarray:
    """The hash of each row's group or identifier. A row that has none gets the hash of its features."""
    keyed = _parse_for_hashing(frame[key.columns], table.spelling, _as_categories(key.columns))
    hashes, missing = _stable_hashes(keyed), np.isnan(keyed.column(0))
    if missing.any():
        hashes[missing] = _stable_hashes(_parse_for_hashing(frame[list(table.position)], table.spelling))[missing]
    return hashes


def _content_hashes(frame: Frame, table: Table, key: SplitKey) -> np.ndarray:
    """The hash of each row's values. Rows that are identical only by chance add 0, 1, 2, ..., and so split apart."""
    keyed = _parse_for_hashing(frame[key.columns], table.spelling)
    hashes = _stable_hashes(keyed)
    record = repeats.record_numbers(keyed, np.arange(len(key.columns)), np.arange(len(frame)), hashes)
    occurrence = pd.Series(record).groupby(hashes).rank(method="dense").to_numpy() - 1
    return hashes + occurrence.astype(np.uint64)


def _parse_for_hashing(frame: Frame, spelling: Spelling, kinds: dict[str, Kind] | None = None) -> Table:
    """The columns as format 2 read them, whatever the settings `missing` and `categorical` say."""
    spelling = Spelling(decimal=spelling.decimal, date_order=spelling.date_order)
    for name, series in frame.items():
        if isinstance(series.dtype, pd.CategoricalDtype):
            frame = frame.assign(**{name: cells.as_plain_column(series)})
    try:
        return parse_table(frame, spelling, kinds, legacy=True)
    except AmberError:  # format 2 refused such a table, as for times like 18.30.00, so no store of it has these rows
        return parse_table(frame, spelling, kinds)


def _as_categories(names: list[str]) -> dict[str, Kind]:
    return dict.fromkeys(names, "category")


def _stable_hashes(table: Table) -> np.ndarray:
    """Row hashes from column names and level texts, since positions and level numbers shift as a table grows."""
    categories = [j for j, column in enumerate(table.columns) if len(column.levels)]
    values = table.values.copy() if categories else table.values
    for j in categories:
        digests = _digests(table.columns[j].levels) >> np.uint64(12)  # 52 bits, which a float holds exactly
        values[:, j] = table.map_levels(j, digests)
    return repeats.row_hashes(replace(table, values=values), np.arange(len(table.columns)), _digests(table.position))


def _digests(texts: Iterable[str]) -> np.ndarray:
    """The 64-bit BLAKE2 digest of each text."""
    return np.frombuffer(b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def _scrambled(hashes: np.ndarray, seed: int) -> np.ndarray:
    """Uniform uint64 numbers from the hashes and a seed.

    This is the SplitMix64 finaliser, written out because a store's split must outlive any library's version.
    """
    z = hashes + _digests([str(seed)])
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return z ^ (z >> np.uint64(31))
