"""Rows as Parquet: a column for each input, in the encoding's order, and then the row columns."""

import threading
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from amber_lib.data.encoding import BOUND, NO_BOUND, Encoding
from amber_lib.data.encoding.encoders import input_name
from amber_lib.data.readers.spill import Scratch
from amber_lib.data.rows import Rows, Take, take
from amber_lib.errors import AmberError
from amber_lib.settings.memory import MEMORY
from amber_lib.threads import in_order

ROW_COLUMNS = ("__target__", "__weight__", "__unit__", "__time__")


def write_rows(path: Path, rows: Rows, encoding: Encoding, *, from_disk: bool = False) -> None:
    """Write encoded rows in row groups. `from_disk` is for a source that is only quick in the order of its rows."""
    names = _input_names(encoding)
    inputs, n_groups = (
        np.arange(len(names)),
        max(1, min(len(rows) // 1000, len(rows) * len(names) // MEMORY.small_block)),
    )
    groups = np.array_split(np.arange(len(rows)), n_groups)
    if from_disk:
        parts = zip(_sorted_through_scratch(rows, groups, inputs), groups, strict=True)
        tables = in_order(lambda part: _as_table(part[0], rows[part[1]], names), parts)
    else:
        tables = in_order(lambda group: _as_table(rows[group].x(inputs), rows[group], names), groups)
    first = next(tables)
    options = {"write_statistics": False, "use_dictionary": False, "store_schema": False}
    with pq.ParquetWriter(path, first.schema, **options) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _sorted_through_scratch(rows: Rows, groups: list[np.ndarray], inputs: np.ndarray) -> Iterator[np.ndarray]:
    """Each row group's inputs. One pass in the source's order sorts the rows into a scratch file by row group."""
    scratch, row_bytes, starts = Scratch(), 4 * len(inputs), np.array([group[0] for group in groups])
    ends = starts.copy()
    for chunk in np.array_split(np.argsort(rows.index), -(-len(rows) * len(inputs) // MEMORY.block)):
        x, pile = rows[chunk].x(inputs), starts.searchsorted(chunk, "right") - 1
        order = np.argsort(pile, kind="stable")
        piles, firsts = np.unique(pile[order], return_index=True)
        for number, part in zip(piles, np.split(x[order], firsts[1:]), strict=True):
            scratch.write(part.data, int(ends[number]) * row_bytes)
            ends[number] += len(part)
    for group in groups:
        pile = scratch.array(int(group[0]) * row_bytes, len(group) * len(inputs), np.float32).reshape(len(group), -1)
        yield pile[rows.index[group].argsort().argsort()]


def _as_table(x: np.ndarray, rows: Rows, names: list[str]) -> pa.Table:
    about = zip(ROW_COLUMNS, (rows.y, rows.weight, rows.group, rows.time), strict=True)
    columns = dict(zip(names, np.asfortranarray(x).T, strict=True))
    return pa.table(columns | {name: part for name, part in about if part is not None})


def _input_names(encoding: Encoding) -> list[str]:
    names, seen = [], Counter(ROW_COLUMNS)
    for item in encoding.inputs:
        name = input_name(item)
        while seen[name]:
            name += "_"
        seen[name] += 1
        names.append(name)
    return names


def read_rows(*paths: Path, bounded: bool = True) -> list[Rows]:
    """The rows of each file, which share one source. Files beyond the memory budget are read a row group at a time.

    With `bounded`, inputs are clipped as usual. Only for a Keras model as ranker are they stored unclipped.
    """
    try:
        files = [pq.ParquetFile(path) for path in paths]
    except (FileNotFoundError, pa.ArrowInvalid) as error:
        raise AmberError(f"{' or '.join(map(str, paths))} is missing or cut off. Run the ingest step again.") from error
    paged = _ParquetSource(files, BOUND if bounded else NO_BOUND)
    ends = np.cumsum([0, *(file.metadata.num_rows for file in files)])
    source: Take = paged
    if ends[-1] * len(paged.names) <= MEMORY.cells:
        source = partial(_view, paged(np.arange(ends[-1]), np.arange(len(paged.names))))
    sides = []
    for file, start, end in zip(files, ends, ends[1:], strict=False):
        about = file.read([name for name in ROW_COLUMNS if name in file.schema_arrow.names])
        sides.append(Rows(source, np.arange(start, end), *(column.to_numpy() for column in about.columns)))
    pa.default_memory_pool().release_unused()
    return sides


def read_targets(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The targets and the weights of a file's rows, without their inputs."""
    y, weight = pq.ParquetFile(path).read(list(ROW_COLUMNS[:2])).columns
    return y.to_numpy(), weight.to_numpy()


class _ParquetSource:
    """A source that reads only the row groups and the columns that it is asked for."""

    def __init__(self, files: list[pq.ParquetFile], bound: float) -> None:
        self.names, self._bound = (
            np.array([name for name in files[0].schema_arrow.names if name not in ROW_COLUMNS], object),
            bound,
        )
        self._lock = threading.Lock()  # a file's reader serves one thread at a time
        self._groups = [(file, group) for file in files for group in range(file.num_row_groups)]
        self._starts = np.cumsum([0, *(file.metadata.row_group(group).num_rows for file, group in self._groups)])

    def __call__(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        x, order = np.empty((len(rows), len(inputs)), np.float32), np.argsort(rows, kind="stable")
        edges = rows[order].searchsorted(self._starts)
        for number in np.flatnonzero(np.diff(edges)):
            (file, group), at = self._groups[number], order[edges[number] : edges[number + 1]]
            # By position: as a name, `a.b` would also be a field of a column `a`.
            with self._lock:
                table = file.reader.read_row_group(group, column_indices=inputs.tolist())
            (batch,) = table.combine_chunks().to_batches()
            x[at] = batch.to_tensor(row_major=True).to_numpy()[rows[at] - self._starts[number]]
        return np.clip(x, -self._bound, self._bound, out=x)


def _view(x: np.ndarray, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """`take`, but consecutive whole rows are a view, and need no copy."""
    if len(rows) and (np.diff(rows) == 1).all() and np.array_equal(inputs, np.arange(x.shape[1])):
        return x[rows[0] : rows[-1] + 1]
    return take(x, rows, inputs)
