"""The largest table that is taken."""

from amber_lib.errors import AmberError

MAX_ROWS = 100_000_000  # a few numbers for each row stay in memory
MAX_COLUMNS = 200_000  # and so does a loss for each feature count and validation row


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise AmberError(f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Drop some first.")
    if rows > MAX_ROWS:
        raise AmberError(f"The table has at least {rows:,} rows, and the limit is {MAX_ROWS:,}. Give a sample of them.")
