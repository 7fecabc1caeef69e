"""From a table's columns to bounded, standardised model inputs, with statistics from the training rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from amber_lib.data.columns.table import Kind, Table
from amber_lib.data.rows import Take

BOUND = 5.0  # a rarely non-zero column would otherwise have huge z-scores
NO_BOUND = 1e30  # for a trained model, which must get its raw values back
MAX_LEVELS = 64
MIN_LEVEL_ROWS = 3
SAMPLE_ROWS = 1024
CHUNK_CELLS = 200_000  # stays in the processor's cache
WILD = np.errstate(over="ignore", invalid="ignore")  # a value beyond float32 overflows, and is then clipped


class Input(BaseModel):
    """`clip((raw - origin) * gain + shift)`, where raw is the value, or 1 for a gap or for one level, and else 0."""

    column: str
    shows: Literal["value", "gap", "level"] = "value"
    level: str | None = None
    origin: float = 0.0
    gain: float = 0.0
    shift: float = 0.0


class Encoding(BaseModel):
    """`features` maps each feature to its columns, and `kinds` says how a column's cells are read.

    The last three fields complete what the inputs tell of the training rows, for the check of new data: their number;
    the level that has no input, in a column of two; and the share of gaps in a column that has no input for them.
    """

    features: dict[str, list[str]]
    kinds: dict[str, Kind]
    inputs: list[Input]
    shape: list[int] | None = None  # of the tensor that all the inputs fold into
    group_axis: int | None = None
    rows: int = 1000  # a guess for a model of release 0.2, which does not say
    reference_levels: dict[str, str] = {}
    unflagged_gaps: dict[str, float] = {}

    def feature_of_input(self) -> np.ndarray:
        """The number of each input's feature."""
        feature_of = {column: i for i, columns in enumerate(self.features.values()) for column in columns}
        return np.array([feature_of[item.column] for item in self.inputs])

    def feature_of_column(self) -> dict[str, str]:
        return {column: name for name, columns in self.features.items() for column in columns}

    def feature_numbers(self, features: Iterable[str]) -> np.ndarray:
        """The number of each of these features."""
        number_of = {name: i for i, name in enumerate(self.features)}
        return np.array([number_of[name] for name in features], int)

    def inputs_of(self, features: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.feature_of_input(), features))

    def inputs_of_column(self, column: str) -> np.ndarray:
        return np.flatnonzero([item.column == column for item in self.inputs])

    def constant(self) -> np.ndarray:
        """The features that never vary in the training rows."""
        return np.flatnonzero(np.bincount(self.feature_of_input(), [item.gain != 0 for item in self.inputs]) == 0)

    def to_raw(self) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the offset that take each input back to its raw value."""
        gain, shift, origin = np.array([(item.gain, item.shift, item.origin) for item in self.inputs]).T
        scale = np.divide(1, gain, out=np.zeros_like(gain), where=gain != 0)
        return scale, origin - shift * scale

    def subset(self, features: Sequence[str]) -> "Encoding":
        """The encoding of some features. The inputs keep their order."""
        kept = {name: self.features[name] for name in features}
        kinds = {column: self.kinds[column] for columns in kept.values() for column in columns}
        return Encoding(
            features=kept,
            kinds=kinds,
            inputs=[item for item in self.inputs if item.column in kinds],
            rows=self.rows,
            reference_levels={name: level for name, level in self.reference_levels.items() if name in kinds},
            unflagged_gaps={name: share for name, share in self.unflagged_gaps.items() if name in kinds},
        )

    def source(self, table: Table, bound: float = BOUND) -> Take:
        """A function that gives any rows and inputs of `table`."""
        raw = _Raw(table, self.inputs)
        origin = np.array([item.origin for item in self.inputs])
        gain, shift = np.array([(item.gain, item.shift) for item in self.inputs], np.float32).T

        def finished(part: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> np.ndarray:
            part *= gain[inputs]
            part += shift[inputs]
            np.clip(part, -bound, bound, out=out)
            if part.size and np.isnan(part.min()):
                out[np.isnan(part)] = 0
            return out

        @WILD
        def encode(rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
            x = np.empty((len(rows), len(inputs)), np.float32)
            if raw.is_sparse:  # all but a few cells are the same in every row
                zero, cells = -origin[inputs].astype(np.float32), raw.cells(rows, inputs)
                x[:] = finished(zero, inputs, zero)
                part = (cells.data - origin[inputs][cells.col]).astype(np.float32)
                x[cells.row, cells.col] = finished(part, inputs[cells.col], part)
                return x
            for at, part in raw.deviations(rows, inputs, origin[inputs]):
                finished(part, inputs, x[at])
            return x

        return encode


def fit_encoding(
    table: Table, features: Mapping[str, list[str]], rows: np.ndarray, *, flag_gaps: bool = True
) -> Encoding:
    """Fit on these `rows` alone."""
    used = sorted(table.position[column] for columns in features.values() for column in columns)
    inputs, reference_levels = [], {}
    for j in used:
        column_inputs, reference = _inputs_of(table, j, rows)
        inputs += column_inputs
        if reference is not None:
            reference_levels[table.columns[j].name] = reference
    shares = _standardise(table, inputs, rows).tolist()
    gaps = {item.column: share for item, share in zip(inputs, shares, strict=True) if share}
    flags = [Input(column=name, shows="gap") for name in gaps] if flag_gaps else []
    if flags:
        _standardise(table, flags, rows)
    inputs = sorted(inputs + flags, key=lambda item: table.position[item.column])
    kinds = {table.columns[j].name: table.columns[j].kind for j in used}
    return Encoding(
        features=dict(features),
        kinds=kinds,
        inputs=inputs,
        rows=len(rows),
        reference_levels=reference_levels,
        unflagged_gaps={} if flag_gaps else gaps,
    )


def _inputs_of(table: Table, j: int, rows: np.ndarray) -> tuple[list[Input], str | None]:
    """A column's inputs and, if it has just two levels, the one that needs no input."""
    column = table.columns[j]
    if column.kind in ("number", "date"):
        return [Input(column=column.name)], None
    codes = table.column(j)[rows]
    counts = np.bincount(codes[~np.isnan(codes)].astype(int))
    common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    # Rare and unseen levels are pooled: they are the rows in which every level's input is off.
    kept = np.sort(common[counts[common] >= (MIN_LEVEL_ROWS if len(counts) > 2 else 1)])
    reference = None
    if len(kept) == 2 and counts[kept].sum() == len(rows):
        reference, kept = column.levels[kept[0]], kept[1:]
    inputs = [Input(column=column.name, shows="level", level=column.levels[code]) for code in kept]
    if not inputs or np.isnan(codes).any():
        inputs.append(Input(column=column.name, shows="gap"))
    return inputs, reference


@WILD
def _standardise(table: Table, inputs: list[Input], rows: np.ndarray) -> np.ndarray:
    """Set the statistics of `inputs`, and return the share of gaps in each."""
    raw, everything = _Raw(table, inputs), np.arange(len(inputs))
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), SAMPLE_ROWS)).astype(int)]
    parts = np.array_split(everything, -(-len(inputs) // 2048))
    origin, spread, reach = np.hstack([_robust_range(raw.take(sample, part)) for part in parts])
    per_spread, reach = (1 / spread).astype(np.float32), reach.astype(np.float32)
    total, squares, gaps = np.zeros((3, len(inputs)))
    low, high = np.full((2, len(inputs)), [[np.inf], [-np.inf]])
    if raw.is_sparse:
        cells = raw.cells(rows, everything)
        zeros = len(rows) - np.bincount(cells.col, minlength=len(inputs))
        # The stored cells once each, and each input's zero as often as it comes.
        at, times = np.append(cells.col, np.flatnonzero(zeros)), np.append(np.ones(cells.nnz), zeros[zeros > 0])
        part = (np.append(cells.data, np.zeros(len(at) - cells.nnz)) - origin[at]).astype(np.float32)
        part = np.clip(part * per_spread[at], -reach[at], reach[at])
        np.add.at(total, at, times * part)
        np.add.at(squares, at, times * part * part)
        np.minimum.at(low, at, part)
        np.maximum.at(high, at, part)
    for _, part in (
        () if raw.is_sparse else raw.deviations(np.sort(rows) if table.on_disk else rows, everything, origin)
    ):
        part *= per_spread
        np.minimum(np.maximum(part, -reach, out=part), reach, out=part)
        low, high = np.fmin(low, np.fmin.reduce(part)), np.fmax(high, np.fmax.reduce(part))
        if np.isnan(part.min()):
            gaps += np.isnan(part).sum(0)
            np.nan_to_num(part, copy=False)
        part = part.astype(np.float64)  # so that the order of the sums, dense or sparse, leaves no trace
        total += part.sum(0)
        squares += np.einsum("ij,ij->j", part, part)
    mean, mean_square = np.array([total, squares]) / np.maximum(len(rows) - gaps, 1)
    deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))
    inverse = np.divide(1, deviation, out=np.zeros(len(inputs)), where=(high > low) & (deviation > 0))
    for item, *values in zip(
        inputs, origin.tolist(), (inverse / spread).tolist(), (-mean * inverse).tolist(), strict=True
    ):
        item.origin, item.gain, item.shift = values
    return gaps / len(rows)


def _robust_range(sample: np.ndarray) -> np.ndarray:
    """Each column's median, a large but common distance from it, and how many such distances make a value wild."""
    ordered = np.sort(np.where(np.isfinite(sample), sample, np.nan).T.astype(np.float64, order="C"))
    n, each = np.isfinite(ordered).sum(1), np.arange(len(ordered))
    median = np.nan_to_num(ordered[each, np.maximum(n - 1, 0) // 2])
    distance = np.sort(np.abs(ordered - median[:, None]))
    away = (distance > 0).sum(1)
    spread = distance[each, np.maximum(n - 1 - np.ceil((away - 1) * 0.05).astype(int), 0)]
    return np.array([median, np.where(away > 0, spread, 1), np.where(away >= 10, 3, 1e15)])


class _Raw:
    """The inputs before they are standardised."""

    def __init__(self, table: Table, inputs: list[Input]) -> None:
        self._table = table
        self.is_sparse = sparse.issparse(table.values) and bool(np.isfinite(table.values.data).all())
        self._column = np.array([table.position[item.column] for item in inputs])
        self._is_gap = np.array([item.shows == "gap" for item in inputs])
        self._code = np.full(len(inputs), np.nan)
        for i, item in enumerate(inputs):
            if item.shows == "level":
                self._code[i] = table.columns[self._column[i]].levels.get_indexer([item.level])[0]

    def cells(self, rows: np.ndarray, inputs: np.ndarray) -> sparse.coo_array:
        """The stored cells of a table that `is_sparse`."""
        part = self._table.values[rows][:, self._column[inputs]]
        part.sum_duplicates()
        return part.tocoo()

    def take(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        x = self._table.take(rows, self._column[inputs])
        gap, code = self._is_gap[inputs], self._code[inputs]
        if (level := ~np.isnan(code)).any():
            x[:, level] = x[:, level] == code[level]
        if gap.any():
            x[:, gap] = ~np.isfinite(x[:, gap])
        return x

    def deviations(
        self, rows: np.ndarray, inputs: np.ndarray, origin: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Chunks of `raw - origin`. Only the difference is float32, so a small change beside an offset survives."""
        at_once = max(16, CHUNK_CELLS // len(inputs))
        narrow = origin.astype(np.float32)
        origin = narrow if (narrow == origin).all() else origin
        for start in range(0, len(rows), at_once):
            at = slice(start, start + at_once)
            x = self.take(rows[at], inputs)
            if not np.isfinite([x.min(), x.max()]).all():
                x[np.isinf(x)] = np.nan
            yield at, (x - origin).astype(np.float32, copy=False)
