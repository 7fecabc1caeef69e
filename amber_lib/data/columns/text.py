"""Infers what a column of text holds, and parses it."""

import numpy as np
import pandas as pd

from amber_lib.data.columns import cells
from amber_lib.data.columns.column import CATEGORY_KINDS, Column, Kind
from amber_lib.errors import AmberError
from amber_lib.settings import Spelling

SHORT_WORDS = {"", "y", "n", "no", "t", "f", "m", "ok"}  # as short as codes, but the same in any letter case
READABLE_PER_UNREADABLE = 9  # distinct values, for a column to count as numbers or dates


class TextColumn:
    """A column of text or Python objects. Each distinct text is parsed once.

    Its `kind` is the given one, or else is inferred from the texts.
    """

    def __init__(self, series: pd.Series, kind: Kind | None) -> None:
        self._name = str(series.name)
        self._codes, self._texts = cells.distinct_texts(series)
        self._present = cells.without_missing(self._texts)
        self._bare = cells.bare_numbers(self._present)
        self._is_number_with = cells.matches_by_decimal_mark(self._bare)
        self._is_number = self._is_number_with["point"] | self._is_number_with["comma"]
        self.kind = kind or self._inferred_kind(declared_category=isinstance(series.dtype, pd.CategoricalDtype))

    def decimal_marks(self) -> set[str]:
        """The decimal marks under which all its numbers can be read: two if it is ambiguous, none if it mixes them."""
        return {mark for mark, matches in self._is_number_with.items() if matches[self._is_number].all()}

    def date_orders(self) -> set[str]:
        """The orders of day and month that all its dates allow: two if it is ambiguous, none if it mixes them."""
        return cells.date_orders(self._present)

    def parse(self, spelling: Spelling) -> tuple[Column, np.ndarray]:
        """The column and its values, shape (rows,). `spelling` decides what the cells leave ambiguous."""
        if self.kind in CATEGORY_KINDS:
            keys = self._texts if self.kind == "code" else self._texts.str.lower()
            level_of_text, levels = pd.factorize(keys.mask(keys == ""), sort=True)
            values = np.where(level_of_text < 0, np.nan, level_of_text)
            return Column(self._name, self.kind, levels), values[self._codes]
        parsed = (self._numbers(spelling) if self.kind == "number" else self._dates(spelling)).dropna()
        unreadable = self._texts[self._present.index.difference(parsed.index)].tolist()
        values = parsed.reindex(self._texts.index).to_numpy()
        return Column(self._name, self.kind, unreadable=unreadable), values[self._codes]

    def _inferred_kind(self, *, declared_category: bool) -> Kind:
        if not declared_category and len(self._present):
            if _nearly_all(self._is_number):
                return "number"
            if _nearly_all(cells.is_date(self._present)):
                return "date"
        # Short codes such as the genotypes AA, Aa and aa differ by case alone.
        is_code = self._texts.str.len().max() <= 2 and not set(self._texts.str.lower()) <= SHORT_WORDS
        return "code" if is_code else "category"

    def _numbers(self, spelling: Spelling) -> pd.Series:
        """The number of each distinct text that is one."""
        marks = self.decimal_marks()
        if len(marks) == 1:
            return cells.to_numbers(self._bare, marks.pop())
        if not marks:
            return self._numbers_with_mixed_marks()
        ambiguous = self._bare.str.contains(",") & self._is_number_with["point"]
        if spelling.decimal is None and ambiguous.any():
            raise self._refusal(ambiguous, "does not show its decimal mark", "Set --decimal to point or comma")
        return cells.to_numbers(self._bare, spelling.decimal or "point")

    def _numbers_with_mixed_marks(self) -> pd.Series:
        """For a column with 1.5 beside 2,5. Each cell must have only one reading."""
        with_point, with_comma = self._is_number_with["point"], self._is_number_with["comma"]
        ambiguous = with_point & with_comma & self._bare.str.contains("[.,]")
        if ambiguous.any():
            raise self._refusal(ambiguous, "mixes decimal points and commas", "Write all its numbers one way")
        return pd.concat(
            [cells.to_numbers(self._bare[with_point], "point"), cells.to_numbers(self._bare[~with_point], "comma")]
        )

    def _dates(self, spelling: Spelling) -> pd.Series:
        """The seconds since 1970 of each distinct text that is a date."""
        orders = self.date_orders()
        numeric = self._present.str.fullmatch(cells.NUMERIC_DATE)
        if not orders:
            raise self._refusal(numeric, "mixes day-first and month-first dates", "Write all its dates one way")
        if len(orders) == 2 and numeric.any() and spelling.date_order is None:
            raise self._refusal(numeric, "does not show if day or month is first", "Set --date-order to dmy or mdy")
        order = orders.pop() if len(orders) == 1 else spelling.date_order or "mdy"
        return cells.to_seconds(self._present[cells.is_date(self._present)], order)

    def _refusal(self, examples: pd.Series, problem: str, fix: str) -> AmberError:
        """An error that quotes the first text under the mask `examples`."""
        return AmberError(f"Column {self._name!r} {problem}, as in {self._texts[examples.idxmax()]!r}. {fix}.")


def _nearly_all(readable: pd.Series) -> bool:
    return bool(readable.sum() >= READABLE_PER_UNREADABLE * (~readable).sum())
