"""Parquet, Feather and ORC, which Arrow reads a batch at a time."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from amber_lib.data.columns.table import check_unique
from amber_lib.data.readers import frames
from amber_lib.data.readers.limits import check_size


def read_parquet(path: Path) -> Iterator[pd.DataFrame]:
    """Batches of rows."""
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        schema = file.schema_arrow
        check_size(0, len(schema.names))
        check_unique(schema.names)
        columns = frames.without_index_columns(schema.names)
        categories = {name: "category" for name in frames.pandas_categories(schema) if name in columns}
        for batch in file.iter_batches(frames.parquet_batch_rows(len(columns)), columns=columns):
            frame = frames.arrow_to_pandas(batch)
            yield frame.astype(categories) if categories else frame


def read_feather(path: Path) -> Iterator[pd.DataFrame]:
    """Batches of rows from a Feather file, which is Arrow's file format, or from a saved Arrow stream."""
    with pa.OSFile(str(path)) as file:
        if file.read_at(6, 0) == b"ARROW1":
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            file.seek(0)
            batches = pa.ipc.open_stream(file)
        yield from map(frames.as_pandas, batches)


def read_orc(path: Path) -> Iterator[pd.DataFrame]:
    """A batch for each stripe."""
    from pyarrow import orc  # not in every build of Arrow

    file = orc.ORCFile(path)
    for stripe in range(file.nstripes):
        yield frames.as_pandas(file.read_stripe(stripe))
