"""The limits on a table's size."""

from amber_lib.errors import AmberError

MAX_ROWS = 100_000_000  # a few numbers for each row stay in memory
MAX_COLUMNS = 200_000  # a loss for each feature count and validation row stays in memory


def check_size(rows: int, columns: int) -> None:
    """Refuse a table with too many rows or columns. Give 0 for a number that is not known yet."""
    if columns > MAX_COLUMNS:
        raise AmberError(f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Drop some first.")
    if rows > MAX_ROWS:
        raise AmberError(f"The table has at least {rows:,} rows, and the limit is {MAX_ROWS:,}. Give a sample of them.")
