"""JSON Lines, and a JSON array of records. Every cell is read as text, as in a CSV file."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from amber_lib.data.readers.frames import parquet_batch_rows
from amber_lib.data.readers.limits import check_size
from amber_lib.data.readers.text_files import open_text
from amber_lib.errors import AmberError, UnusableData

# Numbers stay text, so that a field has one type in all batches, and a long identifier keeps its digits.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
WANTED = "Give a record on each line, or an array of records"
ONE_OBJECT = f"it is one JSON object, and not a table of records. {WANTED}"


def read_json(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """Batches of rows. Nested fields become columns such as `user.age`, and the items of a list `tags.0`, `tags.1`."""
    if path.suffix.lower() == ".json" and _is_one_nested_object(list(islice(_records(path, encoding), 2))):
        raise AmberError(ONE_OBJECT)
    names = _column_names(_rows(path, encoding))  # a pass of its own, since the last record may bring a new field
    rows = _rows(path, encoding)
    while batch := list(islice(rows, parquet_batch_rows(len(names)))):
        yield pd.DataFrame(batch, columns=names, dtype="str")


def _is_one_nested_object(records: list[Any]) -> bool:
    """Whether this is an object of columns, as pandas writes by default, or one that wraps the records."""
    if len(records) != 1 or not isinstance(records[0], dict):
        return False
    return all(isinstance(value, dict | list) for value in records[0].values())


def _column_names(rows: Iterator[dict[str, str | None]]) -> list[str]:
    """The fields in the order of their appearance. A null in place of a nested record is no column of its own."""
    has_value: dict[str, bool] = {}
    for row in rows:
        for name, value in row.items():
            has_value[name] = value is not None or has_value.get(name, False)
        check_size(0, len(has_value))
    parents = {name[:i] for name in has_value for i, letter in enumerate(name) if letter == "."}
    return [name for name in has_value if has_value[name] or name not in parents]


def _rows(path: Path, encoding: str) -> Iterator[dict[str, str | None]]:
    for record in _records(path, encoding):
        if not isinstance(record, dict):
            raise AmberError(f"it is JSON whose rows are not records with named fields. {WANTED}")
        yield dict(_cells(record))


def _records(path: Path, encoding: str) -> Iterator[Any]:
    with open_text(path, encoding) as text:
        for number, line in enumerate(text, 1):
            if line.lstrip().startswith("["):
                yield from _decode(line + text.read(), number)
            elif line.strip() == "{":
                raise AmberError(ONE_OBJECT)
            elif line.strip():
                yield _decode(line.rstrip(), number)


def _decode(text: str, first_line: int) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UnusableData(f"line {line} is not JSON ({error.msg}), so it is cut off or damaged. {WANTED}") from error


def _cells(value: dict[str, Any] | list[Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """The name and the text of each value within a record or a list, however deep."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from _cells(item, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", None if item is None else str(item)
