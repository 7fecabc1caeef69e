"""The prepared rows, and their Parquet form."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from amber_lib.artifacts import read_json
from amber_lib.data.encoding import BOUND, Encoding
from amber_lib.data.rows import Rows, take
from amber_lib.data.target import Target
from amber_lib.settings import Spelling, SplitKey

DESCRIPTION = "dataset.json"
ROW_COLUMNS = ("__target__", "__weight__", "__unit__", "__time__")
GROUP_CELLS = 4_000_000


class Description(BaseModel):
    """What was made of the user's table. `excluded` maps a column to the reason; `notes` are for the user to read."""

    target: Target
    encoding: Encoding
    spelling: Spelling
    excluded: dict[str, str]
    always_keep: list[str]
    given_validation: bool
    rows: dict[str, int]
    notes: list[str]
    split_key: SplitKey | None = None


@dataclass(frozen=True)
class Dataset:
    """All that may be learned from. The test rows are not part of it."""

    description: Description
    train: Rows
    validation: Rows
    directory: Path | None = None  # holds copies of the model files that the settings name


def write_rows(path: Path, rows: Rows, encoding: Encoding) -> None:
    """A column for each input, in the encoding's order, then the row columns."""
    names = _input_names(encoding)
    groups = np.array_split(np.arange(len(rows)), max(1, min(len(rows) // 1000, len(rows) * len(names) // GROUP_CELLS)))
    tables = (_as_table(rows[group], names) for group in groups)
    first = next(tables)
    with pq.ParquetWriter(
        path, first.schema, write_statistics=False, use_dictionary=False, store_schema=False
    ) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _as_table(rows: Rows, names: list[str]) -> pa.Table:
    x = np.asfortranarray(rows.x(np.arange(len(names))))
    about = zip(ROW_COLUMNS, (rows.y, rows.weight, rows.unit, rows.time), strict=True)
    return pa.table(dict(zip(names, x.T, strict=True)) | {name: part for name, part in about if part is not None})


def _input_names(encoding: Encoding) -> list[str]:
    names, seen = [], Counter(ROW_COLUMNS)
    for item in encoding.inputs:
        name = item.column + {"value": "", "gap": " is missing", "level": f"={item.level}"}[item.shows]
        while seen[name]:
            name += "_"
        seen[name] += 1
        names.append(name)
    return names


def read_rows(*paths: Path, bounded: bool = True) -> list[Rows]:
    """The rows of each file, with one source between them. Only a finished ranker's rows are stored without bounds."""
    files = [pq.ParquetFile(path) for path in paths]
    names = [name for name in files[0].schema_arrow.names if name not in ROW_COLUMNS]
    x = np.empty((sum(file.metadata.num_rows for file in files), len(names)), np.float32)
    source, sides, end = partial(_view, x), [], 0
    for file in files:
        start, abouts = end, []
        for group in range(file.num_row_groups):
            table = file.read_row_group(group)
            x[end : end + len(table)] = np.array([column.to_numpy() for column in table.columns[: len(names)]]).T
            abouts.append(table.select(range(len(names), table.num_columns)))
            end += len(table)
        about = [column.to_numpy() for column in pa.concat_tables(abouts).columns]
        sides.append(Rows(source, np.arange(start, end), *about))
    if bounded:
        np.clip(x, -BOUND, BOUND, out=x)
    pa.default_memory_pool().release_unused()
    return sides


def _view(x: np.ndarray, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """A whole side needs no copy."""
    if len(rows) and (np.diff(rows) == 1).all() and np.array_equal(inputs, np.arange(x.shape[1])):
        return x[rows[0] : rows[-1] + 1]
    return take(x, rows, inputs)


def read_targets(*paths: Path) -> tuple[np.ndarray, np.ndarray]:
    """The targets and the weights alone."""
    y, weight = pa.concat_tables(pq.ParquetFile(path).read(list(ROW_COLUMNS[:2])) for path in paths).columns
    return y.to_numpy(), weight.to_numpy()


def read_description(directory: Path) -> Description:
    return Description.model_validate(read_json(directory / DESCRIPTION))


def read_dataset(directory: Path, *, bounded: bool = True) -> Dataset:
    train, validation = read_rows(directory / "train.parquet", directory / "validation.parquet", bounded=bounded)
    return Dataset(read_description(directory), train, validation, directory)


def model_copy_name(role: str) -> str:
    return f"given-{role.replace(' ', '-')}.keras"
