"""Infers what a column of text holds, and parses it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from amber_lib.data.columns import cells, durations
from amber_lib.data.columns.column import CATEGORY_KINDS, Column, Kind
from amber_lib.data.columns.currencies import without_currency
from amber_lib.data.columns.levels import NA
from amber_lib.errors import AmberError
from amber_lib.settings import Spelling

SHORT_WORDS = {"", "y", "n", "no", "t", "f", "m", "ok"}  # as short as codes, but the same in any letter case
READABLE_PER_UNREADABLE = 9  # distinct values, for a column to count as numbers or dates
MOST_PADDED_CODES = 100  # more distinct values than this, most with leading zeros, are padded quantities


@dataclass(frozen=True)
class CellRules:
    """What decides the reading of a column's cells, besides the cells.

    Attributes:
        missing: Texts that mean missing, beyond the usual ones.
        declared: Whether the user calls the column a category.
        na_is_label: Whether NA is a level. By default the other levels decide.
        is_feature: False for a column such as the target or the time. There `12 days` is 12, the unit in which
            predictions are wanted, and `0830` is a number.
        legacy: Read as formats 1 and 2 did, which their models and the stable split rely on: with no durations,
            currency codes, padded codes, Unicode normalisation or NA as a label.
    """

    missing: tuple[str, ...] = ()
    declared: bool = False
    na_is_label: bool | None = None
    is_feature: bool = True
    legacy: bool = False


class TextColumn:
    """A column of text or Python objects. Each distinct text is parsed once.

    Its `kind` is the given one, or else is inferred from the texts.
    """

    def __init__(self, series: pd.Series, kind: Kind | None, rules: CellRules) -> None:
        self._name, self._rules = str(series.name), rules
        self._declared = rules.declared or isinstance(series.dtype, pd.CategoricalDtype)
        na_is_label = False if rules.legacy or kind in ("number", "date") else rules.na_is_label
        self._codes, self._texts = cells.distinct_texts(series, rules.missing, na_is_label)
        self.kind = kind or self._inferred_kind()

    # A known category needs none of the next four, which take long for many levels.
    @cached_property
    def _present(self) -> pd.Series:
        return cells.without_missing(self._texts if self._rules.legacy else cells.narrowed(self._texts))

    @cached_property
    def _bare_and_unit(self) -> tuple[pd.Series, pd.Series | float]:
        """Each present text stripped down to its number, and what to multiply that by: a duration's unit, or 1."""
        texts = self._present
        if self._rules.legacy:
            return cells.bare_numbers(texts), 1.0
        unit = cells.shared_unit(texts)
        keeps_unit = unit == " m" or (unit and not self._rules.is_feature)  # 5 m alone is metres
        if not keeps_unit and (timed := durations.amounts_and_units(texts)):
            return timed
        return cells.bare_numbers(without_currency(texts)), 1.0

    @cached_property
    def _is_number_with(self) -> dict[str, pd.Series]:
        return cells.matches_by_decimal_mark(self._bare)

    @cached_property
    def _is_number(self) -> pd.Series:
        return self._is_number_with["point"] | self._is_number_with["comma"]

    @property
    def _bare(self) -> pd.Series:
        return self._bare_and_unit[0]

    def decimal_marks(self) -> set[str]:
        """The decimal marks under which all its numbers can be read: two if it is ambiguous, none if it mixes them."""
        return {mark for mark, matches in self._is_number_with.items() if matches[self._is_number].all()}

    def date_orders(self) -> set[str]:
        """The orders of day and month that all its dates allow: two if it is ambiguous, none if it mixes them."""
        return cells.date_orders(self._present)

    def parse(self, spelling: Spelling) -> tuple[Column, np.ndarray]:
        """The column and its values, shape (rows,). `spelling` decides what the cells leave ambiguous."""
        if self.kind in CATEGORY_KINDS:
            keys = self._level_of_each_text()
            level_of_text, levels = pd.factorize(keys.mask(keys == ""), sort=True)
            values = np.where(level_of_text < 0, np.nan, level_of_text)
            return Column(self._name, self.kind, levels, declared=self._declared), values[self._codes]
        if self.kind == "number":
            _, unit = self._bare_and_unit
            parsed = (self._numbers(spelling) * unit).dropna()
        else:
            parsed = self._dates(spelling).dropna()
        unreadable = self._texts[self._present.index.difference(parsed.index)].tolist()
        values = parsed.reindex(self._texts.index).to_numpy()
        return Column(self._name, self.kind, unreadable=unreadable), values[self._codes]

    def _inferred_kind(self) -> Kind:
        if not self._declared and len(self._present):
            is_date = cells.is_date(self._present)
            # 01.02.24 may be a date or a time. Times soon show themselves, by one such as 18.00.00.
            if _nearly_all(is_date) and _nearly_all(~cells.is_impossible_date(self._present)):
                return "date"
            if _nearly_all(self._is_number) and not self._holds_padded_codes():
                return "number"
            if _nearly_all(is_date):
                return "date"
        # Short codes such as the genotypes AA, Aa and aa differ by case alone.
        texts = self._comparable_texts()
        is_code = texts.str.len().max() <= 2 and not set(texts.str.lower()) <= SHORT_WORDS
        return "code" if is_code else "category"

    def _holds_padded_codes(self) -> bool:
        return self._rules.is_feature and not self._rules.legacy and _are_padded_codes(self._present)

    def _comparable_texts(self) -> pd.Series:
        return self._texts if self._rules.legacy else cells.normalised(self._texts)

    def _level_of_each_text(self) -> pd.Series:
        texts = self._comparable_texts()
        if self.kind == "code":
            return texts
        # The label NA stays in capitals. That tells it from Na in a column where NA was a missing value.
        return texts.str.lower().mask(self._texts.isin(NA), "NA")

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


def _are_padded_codes(texts: pd.Series) -> bool:
    """Whether these are digits such as the postcode 01234, in which a leading zero is a digit like any other.

    Two digits, as in a month, stay a number. So do many values that mostly start with zeros, as padded amounts do.
    """
    is_padded = texts.str.fullmatch(r"0\d\d+")
    if not is_padded.any() or not _nearly_all(texts.str.fullmatch(r"\d+")):
        return False
    return bool(len(texts) <= MOST_PADDED_CODES or is_padded.mean() < 0.5)


def _nearly_all(readable: pd.Series) -> bool:
    return bool(readable.sum() >= READABLE_PER_UNREADABLE * (~readable).sum())
