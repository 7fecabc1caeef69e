"""Numbers, dates and missing values, as people write them.

Most functions take the distinct texts of one column as a Series, and keep its index.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from amber_lib.data.columns.levels import NA, looks_like_a_level, normal_text
from amber_lib.errors import AmberError

MISSING = ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "NaT", "\\N")
# Among numbers or dates these are missing values too. Among categories, `none` may be a real answer.
MISSING_AMONG_NUMBERS = (
    "[-\u2013\u2014.]+|" + r"none|null|missing|unknown|n\.?/?[ad]\.?|#[a-z/0]+[!?]?|[+-]?inf(inity)?"
)
# Currency and percent signs, and the spaces and apostrophes that separate thousands.
DECORATION = "[$€£¥%\\s\u00a0\u202f'\u2019]"
# The full-width forms of ASCII and of the yen sign, and spaces of other widths.
NARROW = {code: normal_text(chr(code)) for code in (*range(0xFF01, 0xFF5F), 0xFFE5, 0x3000, 0xA0, 0x2009, 0x202F)}
# The pattern of a number, by its decimal mark. The other mark may separate thousands.
NUMBER = {
    "point": r"[+-]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?",
    "comma": r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)(e[+-]?\d+)?",
}
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
TIME_OF_DAY = r"\d\d?:[0-5]\d(:[0-5]\d(\.\d+)?)?"
CLOCK = r"(,?[ t]+\d\d?:\d\d.*)?"  # an optional time after a date
# Such as 01/02/2024, in which the day or the month may be first.
NUMERIC_DATE = r"(\d\d?)([-/.])(\d\d?)[-/.](\d\d|\d{4})" + CLOCK
# Dates with the year first, or with the month as a word.
OTHER_DATE = (
    rf"\d{{4}}-(0\d|1[0-2])|\d{{4}}[-/.]\d\d?[-/.]\d\d?{CLOCK}|([a-z]+,? )?"
    rf"(\d\d?(st|nd|rd|th|\.)?[- ]{MONTH}|{MONTH} \d\d?(st|nd|rd|th)?)[-, ]+(\d\d|\d{{4}}){CLOCK}|{MONTH}[- ]\d{{4}}"
)


def written_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """`codes` and `texts`, such that `texts[codes]` is each row's cell as trimmed text. A null is empty."""
    try:
        codes, distinct = pd.factorize(as_plain_column(column), use_na_sentinel=False)
    except (TypeError, NotImplementedError) as error:
        raise AmberError(f"Column {column.name!r} holds lists or records. Flatten it, or ignore it.") from error
    if not isinstance(distinct.dtype, pd.StringDtype):
        distinct = pd.Index([cell_text(value) for value in distinct], dtype="str")
    return codes, pd.Series(distinct, dtype="str").fillna("").str.strip()


def distinct_texts(
    column: pd.Series, missing: Collection[str] = (), na_is_label: bool | None = None
) -> tuple[np.ndarray, pd.Series]:
    """As `written_texts`, but every missing value is empty. `missing` are further texts that mean missing.

    By default, the column's other texts decide whether NA is a label.
    """
    codes, texts = written_texts(column)
    if missing:
        texts = texts.mask(is_among(texts, missing), "")
    is_missing = texts.isin(MISSING)
    labels = list(NA) if na_is_label else []
    if na_is_label is None:
        labels = [na for na in NA if (texts == na).any() and looks_like_a_level(na, set(texts[~is_missing]))]
    return codes, texts.mask(is_missing & ~texts.isin(labels), "")


def is_among(texts: pd.Series, values: Collection[str]) -> pd.Series:
    """A mask of the texts that are one of `values`, compared as levels are: case matters only up to two letters."""

    def keys(some: pd.Series) -> pd.Series:
        some = normalised(some)
        return some.where(some.str.len() <= 2, some.str.lower())

    return keys(texts).isin(keys(pd.Series(list(values), dtype="str").str.strip()))


def normalised(texts: pd.Series) -> pd.Series:
    """Each text as `normal_text` gives it."""
    return texts if texts.str.isascii().all() else texts.map(normal_text)


def narrowed(texts: pd.Series) -> pd.Series:
    """The texts with ASCII in place of full-width digits and signs. `normalised` would also make 102 of 10²."""
    return texts if texts.str.isascii().all() else texts.str.translate(NARROW)


def is_filled(column: pd.Series, missing: Collection[str] = ()) -> np.ndarray:
    """A mask of the rows whose cell is not a missing value. `missing` are further texts that mean missing."""
    codes, texts = distinct_texts(column, missing)
    return (texts != "").to_numpy()[codes]


def without_typed_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame in which each category of numbers or dates is a plain column of them."""
    plain = {name: as_plain_column(series) for name, series in frame.select_dtypes("category").items()}
    return frame.assign(**plain) if plain else frame


def as_plain_column(column: pd.Series) -> pd.Series:
    """A category of numbers or dates as a plain column of them. Any other column is returned as it is."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.cat.categories.dtype.kind == "O":
        return column
    levels = column.cat.categories
    # Integers get a type that holds nulls. As floats, they would lose the last digits of a long code.
    values = pd.array(levels.to_numpy()) if levels.dtype.kind in "biu" else levels.array
    return pd.Series(values.take(column.cat.codes.to_numpy(), allow_fill=True), column.index, name=column.name)


def check_not_complex(column: pd.Series) -> None:
    """Refuse a column of complex numbers, in the words that scikit-learn's checks look for."""
    if column.dtype.kind == "c":
        raise AmberError(f"Complex data not supported: split column {column.name!r} into two.")


def cell_text(value: object) -> str:
    """A cell as text. 3.0 becomes "3", so that a whole number is one level whatever its type."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def without_missing(texts: pd.Series) -> pd.Series:
    """The texts in lower case, less those that stand for a missing number or date."""
    texts = texts.str.lower()
    return texts[(texts != "") & ~texts.str.fullmatch(MISSING_AMONG_NUMBERS)]


def bare_numbers(texts: pd.Series) -> pd.Series:
    """Lower-case texts without currency signs, a shared unit, or spaces between digits.

    `(5)` and `5-` become -5, and `true` becomes 1. If all are times of day, `1:30` becomes 5400 seconds.
    """
    texts = texts.replace({"true": "1", "false": "0"}).str.replace("\u2212", "-")
    if len(texts) and texts.str.fullmatch(TIME_OF_DAY).all():
        with_seconds = texts.str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
        return pd.to_timedelta(with_seconds).dt.total_seconds().astype("str")
    if unit := shared_unit(texts):
        texts = texts.str.removesuffix(unit)
    texts = texts.str.replace(DECORATION, "", regex=True)
    return texts.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def shared_unit(texts: pd.Series) -> str:
    """The unit, such as ` kg`, in which every text ends. It is empty if there is none."""
    unit = re.fullmatch(r"[-+\d.,]*\d( ?[a-z°µ][a-z°µ/²³]{0,6})", texts.iloc[0]) if len(texts) else None
    return unit[1] if unit and texts.str.endswith(unit[1]).all() else ""


def matches_by_decimal_mark(bare: pd.Series) -> dict[str, pd.Series]:
    """For "point" and for "comma", a mask of the `bare_numbers` that are a number with that decimal mark."""
    return {mark: bare.str.fullmatch(pattern) for mark, pattern in NUMBER.items()}


def to_numbers(bare: pd.Series, mark: str) -> pd.Series:
    """The floats of those `bare_numbers` that are a number with this decimal mark. The others are dropped."""
    bare = bare[bare.str.fullmatch(NUMBER[mark])]
    plain = bare.str.replace(",", "") if mark == "point" else bare.str.replace(".", "").str.replace(",", ".")
    return plain.astype(float)


def is_date(texts: pd.Series) -> pd.Series:
    """A mask of the lower-case texts that look like a date, with or without a time."""
    return texts.str.fullmatch(f"{NUMERIC_DATE}|{OTHER_DATE}")


def is_impossible_date(texts: pd.Series) -> pd.Series:
    """A mask of the texts such as 18.00.00, which have the shape of a date and can be none."""
    day, month = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
    return texts.str.fullmatch(NUMERIC_DATE) & ~texts.str.match(rf"({day}[-/.]{month}|{month}[-/.]{day})[-/.]")


def date_orders(texts: pd.Series) -> set[str]:
    """Those of "dmy" and "mdy" that all the texts allow. If both fit, dots as in 01.02.2024 mean day first."""
    dates = [match for text in texts if (match := re.fullmatch(NUMERIC_DATE, text))]
    orders = {"dmy", "mdy"}
    if any(int(match[1]) > 12 for match in dates):
        orders.remove("mdy")
    if any(int(match[3]) > 12 for match in dates):
        orders.remove("dmy")
    if len(orders) == 2 and dates and all(match[2] == "." for match in dates):
        return {"dmy"}
    return orders


def to_seconds(texts: pd.Series, order: str) -> pd.Series:
    """Dates in text as seconds since 1970, or NaN for an impossible date. `order` is "dmy" or "mdy"."""

    def parse(dates: pd.Series, *, dayfirst: bool) -> pd.Series:
        times = pd.to_datetime(dates.str.upper(), format="mixed", dayfirst=dayfirst, errors="coerce", utc=True)
        return seconds_since_1970(times)

    # The two sorts are parsed apart, since `dayfirst` would swap the day and month of an ISO date too.
    numeric = texts.str.fullmatch(NUMERIC_DATE)
    return pd.concat([parse(texts[numeric], dayfirst=order == "dmy"), parse(texts[~numeric], dayfirst=False)])


def seconds_since_1970(times: pd.Series) -> pd.Series:
    """Timestamps as seconds since the start of 1970 in UTC. One without a time zone is taken to be in UTC."""
    return (pd.to_datetime(times, utc=True).dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
