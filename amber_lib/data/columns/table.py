"""A user's columns as one matrix of numbers. Every table enters here, whichever interface it came through."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types
from scipy import sparse

from amber_lib.data.columns import cells
from amber_lib.data.columns.column import Column, Kind
from amber_lib.data.columns.levels import normal_text
from amber_lib.data.columns.text import CellRules, TextColumn
from amber_lib.data.readers.spill import Frame, SpilledMatrix
from amber_lib.data.rows import take
from amber_lib.errors import AmberError, did_you_mean, quote_names
from amber_lib.settings import Selecting, Settings, Spelling
from amber_lib.settings.memory import MEMORY
from amber_lib.threads import side_by_side

ANY_SPELLING = Spelling()  # leaves both the decimal mark and the date order to the table
MIN_ROWS_FOR_THREADS = 100_000  # a shorter column's work is mostly Python's


@dataclass(frozen=True)
class Table:
    """Parsed columns.

    Attributes:
        columns: Each column's name and kind.
        values: A NumPy array, CSR matrix or `SpilledMatrix` of shape (rows, columns). It holds numbers, dates as
            seconds since 1970, and categories as positions in their `levels`. NaN and infinities are missing values.
            A matrix of plain numbers may be the caller's own, and must not be changed.
        spelling: The decimal mark and the date order that were given, or that the cells showed.
        missing_codes: Numbers that mean missing, of shape (most codes in a column, columns) and padded with NaN.
            `take` gives NaN in their place.
    """

    columns: list[Column]
    values: Any
    spelling: Spelling = ANY_SPELLING
    missing_codes: np.ndarray | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def position(self) -> dict[str, int]:
        """Each column's position, by name."""
        return {column.name: j for j, column in enumerate(self.columns)}

    @property
    def on_disk(self) -> bool:
        """Whether the values are in a scratch file, which is quick to read only in the order of its rows."""
        return isinstance(self.values, SpilledMatrix)

    @property
    def is_long(self) -> bool:
        """Whether work on its columns is worth sharing among threads."""
        return len(self) >= MIN_ROWS_FOR_THREADS

    def take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A dense copy of shape (len(rows), len(columns)), in the narrowest float type that holds the values."""
        if self.on_disk:
            part = np.asarray(self.values.take(rows, columns))
        else:
            is_sparse = sparse.issparse(self.values)
            part = self.values[rows][:, columns].toarray() if is_sparse else take(self.values, rows, columns)
            part = part.astype(np.result_type(part.dtype, np.float32), copy=False)
        return self._without_codes(part, columns)

    def column(self, j: int) -> np.ndarray:
        """A copy of column `j`, as float64 of shape (rows,)."""
        if sparse.issparse(self.values):
            return self.take(np.arange(len(self)), np.array([j]))[:, 0].astype(np.float64)
        stored = self.values.column(j) if self.on_disk else self.values[:, j]
        values = np.array(stored[:, None], np.result_type(stored, np.float32))
        return self._without_codes(values, np.array([j]))[:, 0].astype(np.float64, copy=False)

    def _without_codes(self, part: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Turn the codes for missing in this copy of some `columns` into NaN."""
        if self.missing_codes is not None:
            for codes in self.missing_codes[:, columns].astype(part.dtype):
                if not np.isnan(codes).all():
                    part[part == codes] = np.nan
        return part

    def with_columns(self, changed: Mapping[int, tuple[Column, np.ndarray]]) -> Table:
        """A copy with other columns and values at these positions. Without any, it is this table."""
        if not changed:
            return self
        positions, columns = list(changed), list(self.columns)
        if sparse.issparse(self.values):
            new_values = sparse.csr_array(np.column_stack([values for _, values in changed.values()]))
            order = np.arange(len(columns))
            order[positions] = len(columns) + np.arange(len(positions))
            matrix = sparse.hstack([self.values, new_values], format="csr")[:, order].sorted_indices()
        else:
            matrix = self.values.copy() if self.on_disk else self.values.astype(np.result_type(self.values, np.float32))
        for j, (column, values) in changed.items():
            columns[j] = column
            if not sparse.issparse(matrix):
                matrix[:, j] = values
        if self.missing_codes is None:
            return Table(columns, matrix, self.spelling)
        is_changed = np.isin(np.arange(len(columns)), positions)
        return Table(columns, matrix, self.spelling, np.where(is_changed, np.nan, self.missing_codes))

    def map_levels(self, j: int, value_of_level: np.ndarray) -> np.ndarray:
        """The category in column `j` with level number i replaced by `value_of_level[i]`. A missing value stays NaN."""
        codes = np.nan_to_num(self.column(j), nan=-1).astype(int)
        return np.append(value_of_level, np.nan)[codes]


def check_unique(names: Iterable[str]) -> None:
    """Refuse two columns with one name."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise AmberError(f"More than one column is called {quote_names(repeated)}. Give each column its own name.")


class ColumnNames:
    """Finds a column by its exact name, or else by the only one that differs in case, spacing or Unicode form."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._by_normal_form: dict[str, str | None] = {}  # None where several names share the form
        for name in self._names:
            form = _normal_form(name)
            self._by_normal_form[form] = None if form in self._by_normal_form else name

    def get(self, name: str) -> str | None:
        """The name as the table spells it, or None if there is no such column."""
        return name if name in self._names else self._by_normal_form.get(_normal_form(name))

    def find(self, name: str, role: str) -> str:
        """The name as the table spells it. If there is none, the error says what `role` the column was to have."""
        found = self.get(name)
        if found is None:
            raise AmberError(f"The table has no column {name!r} ({role}). {did_you_mean(name, self._names)}")
        return found


def _normal_form(name: str) -> str:
    return " ".join(normal_text(name).casefold().split())


def parse_table(
    frame: Frame,
    spelling: Spelling,
    kinds: Mapping[str, Kind] | None = None,
    usual: Spelling = ANY_SPELLING,
    *,
    na_labels: Collection[str] | None = None,
    legacy: bool = False,
) -> Table:
    """Read each column as numbers, dates or categories: as `kinds` says, or else as its cells suggest.

    A column whose decimal mark or date order is ambiguous follows the user's `spelling`, else the other columns, else
    the `usual` spelling. If `spelling` is `Selecting` settings, their `categorical` columns are categories.
    `na_labels` names the columns in which NA is a level, if that is known. For `legacy`, see `CellRules`.
    """
    kinds, declared = kinds or {}, _declared_categories(list(frame.columns), spelling)
    if isinstance(frame, pd.DataFrame) and frame.shape[1] and set(kinds.values()) <= {"number"}:
        # A wide table of plain numbers is taken as one matrix, with no work for each column.
        dtypes = set(frame.dtypes)
        if all(map(_is_sparse_number, dtypes)):
            return parse_matrix(frame.sparse.to_coo().tocsr(), list(frame.columns), spelling, usual)
        if not declared and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            numbers = np.asarray(frame, np.result_type(np.uint8, *dtypes))
            return parse_matrix(numbers, list(frame.columns), spelling, usual)

    shared = CellRules(missing=(*spelling.missing, *usual.missing), legacy=legacy)

    def rules_of(name: str) -> CellRules:
        return replace(shared, declared=name in declared, na_is_label=None if na_labels is None else name in na_labels)

    return _parse_each_column(frame, spelling, kinds, usual, rules_of)


def parse_matrix(matrix: Any, names: list[str], spelling: Spelling, usual: Spelling = ANY_SPELLING) -> Table:
    """A NumPy or CSR matrix of numbers as a table. It is copied only if `spelling` declares `categorical` columns."""
    table = Table([Column(name) for name in names], matrix, _settled_spelling(spelling, [], [], usual))
    declared = [table.position[name] for name in _declared_categories(names, spelling)]
    return table.with_columns({j: parse_column(pd.Series(table.column(j), name=names[j]), spelling) for j in declared})


def parse_column(series: pd.Series, spelling: Spelling, kind: Kind | None = None) -> tuple[Column, np.ndarray]:
    """Read a column that is no feature, such as the target. Its values are a float64 copy of shape (rows,)."""
    name = str(series.name)
    declared = isinstance(spelling, Selecting) and any(map(ColumnNames([name]).get, spelling.categorical))
    rules = CellRules(missing=tuple(spelling.missing), declared=declared, is_feature=False)
    table = _parse_each_column(series.to_frame(name), spelling, {name: kind} if kind else {}, spelling, lambda _: rules)
    return table.columns[0], table.column(0)


def _declared_categories(names: list[str], settings: Spelling) -> set[str]:
    """Those of `names` that the setting `categorical` lists. It may also list columns that are not features."""
    if not isinstance(settings, Selecting) or not settings.categorical:
        return set()
    others = list(settings.ignore)
    if isinstance(settings, Settings):
        roles = settings.split_column, settings.group_column, settings.time_column, settings.weight_column
        others += filter(None, (settings.target, *roles))
    known = ColumnNames([*names, *others])
    return {known.find(name, "to read as a category") for name in settings.categorical} & set(names)


def _parse_each_column(
    frame: Frame, spelling: Spelling, kinds: Mapping[str, Kind], usual: Spelling, rules_of: Callable[[str], CellRules]
) -> Table:
    """Parse the columns that have one reading, and then the ambiguous ones in the spelling that the others showed."""
    spilled = frame.shape[0] * frame.shape[1] > MEMORY.cells and frame.shape[1] > 1
    values = SpilledMatrix(frame.shape) if spilled else np.empty(frame.shape, order="F")
    names, columns = list(frame.columns), {}
    ambiguous: dict[int, Kind] = {}
    marks: list[set[str]] = []  # the decimal marks that each column of numbers in text allows
    orders: list[set[str]] = []  # likewise, the orders of day and month

    def parse_unless_ambiguous(j: int) -> None:
        name = names[j]
        series, kind, rules = frame[name], kinds.get(name), rules_of(name)
        is_open = kind is None and not rules.declared
        if (is_open or kind == "date") and types.is_datetime64_any_dtype(series):
            columns[j], values[:, j] = Column(name, "date"), cells.seconds_since_1970(series)
        elif (is_open or kind == "number") and (numbers := _plain_numbers(series, rules.missing)) is not None:
            columns[j], values[:, j] = Column(name), numbers
            if types.is_string_dtype(series) and (numbers > np.floor(numbers)).any():
                marks.append({"point"})
        else:
            text, readings = TextColumn(series, kind, rules), set()
            if text.kind == "number":
                readings = text.decimal_marks()
                marks.append(readings)
            elif text.kind == "date":
                readings = text.date_orders()
                orders.append(readings)
            if len(readings) > 1:
                ambiguous[j] = text.kind  # read again later, since all of them may not fit in memory
            else:
                columns[j], values[:, j] = text.parse(spelling)

    side_by_side(parse_unless_ambiguous, range(len(names)), allowed=len(frame) >= MIN_ROWS_FOR_THREADS)
    settled = _settled_spelling(spelling, marks, orders, usual)
    for j, kind in sorted(ambiguous.items()):
        columns[j], values[:, j] = TextColumn(frame[names[j]], kind, rules_of(names[j])).parse(settled)
    return Table([columns[j] for j in range(len(names))], values, settled)


def _is_sparse_number(dtype: object) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0


def _plain_numbers(series: pd.Series, missing: Sequence[str]) -> np.ndarray | None:
    """The float64 values of a numeric column, or of text that Arrow can cast and that has one reading. Else None."""
    if series.dtype.kind == "m":
        series = series.dt.total_seconds()
    cells.check_not_complex(series)
    if types.is_numeric_dtype(series):
        return series.to_numpy(np.float64, na_value=np.nan)
    if not isinstance(series.dtype, pd.StringDtype):
        return None
    text = pa.array(series)
    if missing:
        text = pc.if_else(pc.is_in(text, pa.array(missing, text.type)), None, text)
    try:
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    if (numbers[np.asarray(pc.starts_with(text, "0").fill_null(False))] >= 1).any():  # 01234 may be a code
        return None
    # 1.234 could also be 1234, which the other columns must decide. A few cells rule that out for most columns.
    some_fractions = np.flatnonzero(np.isfinite(numbers) & (numbers != np.round(numbers)))[:3]
    if all(text[row].as_py()[-4:-3] == "." for row in some_fractions) and _points_may_separate_thousands(series):
        return None
    return np.where(np.isinf(numbers), np.nan, numbers)


def _points_may_separate_thousands(texts: pd.Series) -> bool:
    has_points = texts.str.contains(".", regex=False).any()
    return bool(has_points and texts.drop_duplicates().dropna().str.fullmatch(cells.NUMBER["comma"]).all())


def _settled_spelling(given: Spelling, marks: list[set[str]], orders: list[set[str]], usual: Spelling) -> Spelling:
    """The decimal mark and the date order: each as given, else as the columns agree, else as usual."""
    decimal = given.decimal or _agreed(marks) or usual.decimal
    date_order = given.date_order or _agreed(orders) or usual.date_order
    missing = list(dict.fromkeys(given.missing + usual.missing))
    return Spelling.parse({"decimal": decimal, "date_order": date_order, "missing": missing})


def _agreed(readings: list[set[str]]) -> str | None:
    """The reading of the columns that allow only one, if they all allow the same."""
    shown = {next(iter(allowed)) for allowed in readings if len(allowed) == 1}
    return shown.pop() if len(shown) == 1 else None
