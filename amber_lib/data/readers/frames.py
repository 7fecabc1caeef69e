"""Tables that are already in memory, from any library."""

from typing import Any

import pandas as pd
import pyarrow as pa


def is_table(data: Any) -> bool:
    """Whether `data` is a pandas, polars or Arrow table, or any other that can stream itself to Arrow."""
    return isinstance(data, pd.DataFrame) or (hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"))


def as_pandas(table: Any) -> pd.DataFrame:
    """The table as a DataFrame, with its names and types. A DataFrame is returned as it is."""
    if isinstance(table, pd.DataFrame):
        return table
    return pa.table(table).to_pandas(date_as_object=False)
