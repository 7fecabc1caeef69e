"""A user's columns as one matrix of numbers. Every table enters here, whichever interface it came through."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types
from scipy import sparse

from amber_lib.data.columns import cells
from amber_lib.data.readers.spill import Frame, SpilledFrame, SpilledMatrix
from amber_lib.data.rows import take
from amber_lib.errors import AmberError, did_you_mean, quote_names
from amber_lib.settings import Spelling

Kind = Literal["number", "date", "category", "code"]  # a code is a category in which letter case matters
SHORT_WORDS = {"", "y", "n", "no", "t", "f", "m", "ok"}
NUMBERS_PER_STRAY = 9
OPEN = Spelling()
NO_LEVELS = pd.Index([], dtype="str")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: pd.Index = field(default_factory=lambda: NO_LEVELS)
    unreadable: Sequence[str] = ()  # texts among numbers or dates, which were read as gaps


@dataclass(frozen=True)
class Table:
    """`values` has a column for each of `columns`: numbers, seconds, or positions in `levels`. NaN is a gap."""

    columns: list[Column]
    values: Any  # a NumPy array, a CSR matrix or a SpilledMatrix; it may be the caller's, and is never changed
    spelling: Spelling = OPEN

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def position(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.columns)}

    @property
    def on_disk(self) -> bool:
        return isinstance(self.values, SpilledMatrix)

    def take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A dense copy, in the narrowest float type that holds the values."""
        if self.on_disk:
            return np.asarray(self.values.take(rows, columns))
        is_sparse = sparse.issparse(self.values)
        part = self.values[rows][:, columns].toarray() if is_sparse else take(self.values, rows, columns)
        return part.astype(np.result_type(part.dtype, np.float32), copy=False)

    def column(self, j: int) -> np.ndarray:
        return self.take(np.arange(len(self)), np.array([j]))[:, 0].astype(np.float64)


def check_unique(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise AmberError(f"More than one column is called {quote_names(repeated)}. Give each column its own name.")


class Names:
    """Finds a column by its exact name, or else by the only name that differs in case or spacing."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._loose: dict[str, str | None] = {}
        for name in self._names:
            self._loose[_loose(name)] = None if _loose(name) in self._loose else name

    def get(self, name: str) -> str | None:
        return name if name in self._names else self._loose.get(_loose(name))

    def find(self, name: str, role: str) -> str:
        found = self.get(name)
        if found is None:
            raise AmberError(f"The table has no column {name!r} ({role}). {did_you_mean(name, self._names)}")
        return found


def _loose(name: str) -> str:
    return " ".join(name.casefold().split())


def parse_table(
    frame: Frame, spelling: Spelling, kinds: Mapping[str, Kind] | None = None, usual: Spelling = OPEN
) -> Table:
    """Read each column as numbers, dates or categories: as `kinds` says, or else as its cells suggest.

    A column that leaves its spelling open follows the user's `spelling`, else the other columns, else the `usual` one.
    """
    kinds = kinds or {}
    dtypes = set() if isinstance(frame, SpilledFrame) or set(kinds.values()) - {"number"} else set(frame.dtypes)
    if isinstance(frame, pd.DataFrame) and dtypes and all(map(_is_sparse, dtypes)):
        return Table([Column(name) for name in frame.columns], frame.sparse.to_coo().tocsr(), spelling)
    if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        numbers = np.asarray(frame, np.result_type(np.uint8, *dtypes))
        return Table([Column(name) for name in frame.columns], numbers, _shown_spelling([], [], spelling, usual))

    spilled = isinstance(frame, SpilledFrame) and frame.shape[1] > 1
    values = SpilledMatrix(frame.shape) if spilled else np.empty(frame.shape, order="F")
    columns, undecided, marks, orders = {}, [], [], []
    for j, (name, series) in enumerate(frame.items()):
        kind = kinds.get(name)
        if kind in (None, "date") and types.is_datetime64_any_dtype(series):
            columns[j], values[:, j] = Column(name, "date"), cells.seconds(series)
        elif kind in (None, "number") and (plain := _plain_numbers(series)) is not None:
            columns[j], values[:, j] = Column(name), plain
            marks += [{"point"}] * (types.is_string_dtype(series) and bool((plain % 1 > 0).any()))
        else:
            text = _TextColumn(series, kind)
            marks += [text.marks()] if text.kind == "number" else []
            orders += [cells.date_orders(text.filled)] if text.kind == "date" else []
            if text.kind in ("number", "date") and len((marks if text.kind == "number" else orders)[-1]) > 1:
                undecided.append((j, name, text.kind))  # read again later, since all of them may not fit in memory
            else:
                columns[j], values[:, j] = text.parse(spelling)
    spelling = _shown_spelling(marks, orders, spelling, usual)
    for j, name, kind in undecided:
        columns[j], values[:, j] = _TextColumn(frame[name], kind).parse(spelling)
    return Table([columns[j] for j in range(len(columns))], values, spelling)


def _is_sparse(dtype: object) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0


def _plain_numbers(series: pd.Series) -> np.ndarray | None:
    """The quick route, for typed columns and for text that has only one reading."""
    if types.is_timedelta64_dtype(series):
        series = series.dt.total_seconds()
    cells.check_not_complex(series)
    if types.is_numeric_dtype(series):
        return series.to_numpy(np.float64, na_value=np.nan)
    if not isinstance(series.dtype, pd.StringDtype):
        return None
    text = pa.array(series)
    try:
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    # 1.234 alone could be a thousand and more, so the other columns must decide.
    fraction = np.isfinite(numbers) & (numbers != np.round(numbers))
    grouped = all(text[at].as_py()[-4:-3] == "." for at in np.flatnonzero(fraction)[:3]) and _could_be_grouped(series)
    return None if grouped else np.where(np.isinf(numbers), np.nan, numbers)


def _could_be_grouped(texts: pd.Series) -> bool:
    return bool(
        texts.str.contains(".", regex=False).any() and texts.dropna().str.fullmatch(cells.NUMBER["comma"]).all()
    )


class _TextColumn:
    def __init__(self, series: pd.Series, kind: Kind | None) -> None:
        self.name = str(series.name)
        self.codes, self.texts = cells.distinct_texts(series)
        self.filled = cells.filled(self.texts)
        self.bare = cells.bare_numbers(self.filled)
        self.fits = cells.number_fits(self.bare)
        self.kind = kind or self._infer(isinstance(series.dtype, pd.CategoricalDtype))

    def _infer(self, declared_category: bool) -> Kind:
        if not declared_category and len(self.filled):
            if _nearly_all(self.fits["point"] | self.fits["comma"]):
                return "number"
            if _nearly_all(cells.is_date(self.filled)):
                return "date"
        # Short codes such as the genotypes AA, Aa and aa differ by case alone.
        short = self.texts.str.len().max() <= 2 and not set(self.texts.str.lower()) <= SHORT_WORDS
        return "code" if short else "category"

    def marks(self) -> set[str]:
        """The decimal marks that its numbers allow."""
        some = self.fits["point"] | self.fits["comma"]
        return {mark for mark, fits in self.fits.items() if fits[some].all()}

    def parse(self, spelling: Spelling) -> tuple[Column, np.ndarray]:
        if self.kind in ("category", "code"):
            keys = self.texts if self.kind == "code" else self.texts.str.lower()
            codes, levels = pd.factorize(keys.mask(keys == ""), sort=True)
            return Column(self.name, self.kind, levels), np.where(codes < 0, np.nan, codes)[self.codes]
        parsed = (self._numbers(spelling) if self.kind == "number" else self._dates(spelling)).dropna()
        unreadable = self.texts[self.filled.index.difference(parsed.index)].tolist()
        return Column(self.name, self.kind, unreadable=unreadable), parsed.reindex(self.texts.index).to_numpy()[
            self.codes
        ]

    def _numbers(self, spelling: Spelling) -> pd.Series:
        marks = self.marks()
        if len(marks) == 1:
            return cells.to_numbers(self.bare, marks.pop())
        if not marks:  # such as 1.5 beside 2,5: each cell that has only one reading gets it
            both = self.fits["point"] & self.fits["comma"] & self.bare.str.contains("[.,]")
            if both.any():
                raise self._ambiguous(both, "mixes decimal points and commas", "Write all its numbers one way")
            point = self.fits["point"]
            return pd.concat(
                [cells.to_numbers(self.bare[point], "point"), cells.to_numbers(self.bare[~point], "comma")]
            )
        commas = self.bare.str.contains(",") & self.fits["point"]
        if spelling.decimal is None and commas.any():
            raise self._ambiguous(commas, "does not show its decimal mark", "Set --decimal to point or comma")
        return cells.to_numbers(self.bare, spelling.decimal or "point")

    def _dates(self, spelling: Spelling) -> pd.Series:
        orders = cells.date_orders(self.filled)
        numeric = self.filled.str.fullmatch(cells.NUMERIC_DATE)
        if not orders:
            raise self._ambiguous(numeric, "mixes day-first and month-first dates", "Write all its dates one way")
        if len(orders) == 2 and numeric.any() and spelling.date_order is None:
            raise self._ambiguous(numeric, "does not show if day or month is first", "Set --date-order to dmy or mdy")
        order = orders.pop() if len(orders) == 1 else spelling.date_order or "mdy"
        return cells.to_seconds(self.filled[cells.is_date(self.filled)], order)

    def _ambiguous(self, where: pd.Series, problem: str, fix: str) -> AmberError:
        return AmberError(f"Column {self.name!r} {problem}, as in {self.texts[where.idxmax()]!r}. {fix}.")


def _nearly_all(fits: pd.Series) -> bool:
    return bool(fits.sum() >= NUMBERS_PER_STRAY * (~fits).sum())


def _shown_spelling(marks: list[set[str]], orders: list[set[str]], given: Spelling, usual: Spelling) -> Spelling:
    decimal = given.decimal or _agreed(marks) or usual.decimal
    return Spelling.parse({"decimal": decimal, "date_order": given.date_order or _agreed(orders) or usual.date_order})


def _agreed(allowed: list[set[str]]) -> str | None:
    shown = {next(iter(options)) for options in allowed if len(options) == 1}
    return shown.pop() if len(shown) == 1 else None
