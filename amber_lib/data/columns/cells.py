"""Numbers, dates and gaps, as people write them. Each function takes the distinct texts of one column."""

import re

import numpy as np
import pandas as pd

from amber_lib.errors import AmberError

GAPS = ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "NaT", "\\N")
# Among numbers or dates these are gaps too. Among categories, `none` may be a real answer.
SOFT_GAPS = "[-\u2013\u2014.]+|" + r"none|null|missing|unknown|n\.?/?[ad]\.?|#[a-z/0]+[!?]?|[+-]?inf(inity)?"
UNITS = "[$€£¥%\\s\u00a0\u202f'\u2019]"
NUMBER = {
    "point": r"[+-]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?",
    "comma": r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)(e[+-]?\d+)?",
}
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
TIME_OF_DAY = r"\d\d?:[0-5]\d(:[0-5]\d(\.\d+)?)?"
CLOCK = r"(,?[ t]+\d\d?:\d\d.*)?"
NUMERIC_DATE = r"(\d\d?)([-/.])(\d\d?)[-/.](\d\d|\d{4})" + CLOCK
OTHER_DATE = (
    rf"\d{{4}}-(0\d|1[0-2])|\d{{4}}[-/.]\d\d?[-/.]\d\d?{CLOCK}|([a-z]+,? )?"
    rf"(\d\d?(st|nd|rd|th|\.)?[- ]{MONTH}|{MONTH} \d\d?(st|nd|rd|th)?)[-, ]+(\d\d|\d{{4}}){CLOCK}|{MONTH}[- ]\d{{4}}"
)


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Trimmed texts, and the position of each row's text. A gap's text is empty."""
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except (TypeError, NotImplementedError) as error:
        raise AmberError(f"Column {column.name!r} holds lists or records. Flatten it, or ignore it.") from error
    if not isinstance(distinct.dtype, pd.StringDtype):
        distinct = pd.Index([cell_text(value) for value in distinct], dtype="str")
    texts = pd.Series(distinct, dtype="str").fillna("").str.strip()
    return codes, texts.mask(texts.isin(GAPS), "")


def check_not_complex(column: pd.Series) -> None:
    """Refuse a column of complex numbers, in the words that scikit-learn's checks look for."""
    if column.dtype.kind == "c":
        raise AmberError(f"Complex data not supported: split column {column.name!r} into two.")


def cell_text(value: object) -> str:
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def filled(texts: pd.Series) -> pd.Series:
    """The texts that could be a number or a date, in lower case."""
    texts = texts.str.lower()
    return texts[(texts != "") & ~texts.str.fullmatch(SOFT_GAPS)]


def bare_numbers(texts: pd.Series) -> pd.Series:
    """Without currency signs, a shared unit, or spaces between digits. `(5)` is -5, `true` 1 and `1:30` 5400."""
    texts = texts.replace({"true": "1", "false": "0"}).str.replace("\u2212", "-")
    if len(texts) and texts.str.fullmatch(TIME_OF_DAY).all():
        return pd.to_timedelta(texts.str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)).dt.total_seconds().astype("str")
    if len(texts) and (unit := re.fullmatch(r"[-+\d.,]*\d( ?[a-z°µ][a-z°µ/²³]{0,6})", texts.iloc[0])):
        texts = texts.str.removesuffix(unit[1]) if texts.str.endswith(unit[1]).all() else texts
    texts = texts.str.replace(UNITS, "", regex=True)
    return texts.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def number_fits(bare: pd.Series) -> dict[str, pd.Series]:
    """For each decimal mark, the texts that are a number with it."""
    return {mark: bare.str.fullmatch(pattern) for mark, pattern in NUMBER.items()}


def to_numbers(bare: pd.Series, mark: str) -> pd.Series:
    bare = bare[bare.str.fullmatch(NUMBER[mark])]
    plain = bare.str.replace(",", "") if mark == "point" else bare.str.replace(".", "").str.replace(",", ".")
    return plain.astype(float)


def is_date(texts: pd.Series) -> pd.Series:
    return texts.str.fullmatch(f"{NUMERIC_DATE}|{OTHER_DATE}")


def date_orders(texts: pd.Series) -> set[str]:
    """The orders of day and month that the texts allow. Empty if they hold both; dots mean day first."""
    found = [match for text in texts if (match := re.fullmatch(NUMERIC_DATE, text))]
    orders = {"dmy", "mdy"}
    if any(int(match[1]) > 12 for match in found):
        orders.remove("mdy")
    if any(int(match[3]) > 12 for match in found):
        orders.remove("dmy")
    return {"dmy"} if len(orders) == 2 and found and all(match[2] == "." for match in found) else orders


def to_seconds(texts: pd.Series, order: str) -> pd.Series:
    """Seconds since 1970, in UTC."""
    numeric = texts.str.fullmatch(NUMERIC_DATE)
    parts = ((texts[numeric], order == "dmy"), (texts[~numeric], False))  # pandas would swap an ISO date's day too
    return pd.concat(
        seconds(pd.to_datetime(part.str.upper(), format="mixed", dayfirst=dayfirst, errors="coerce", utc=True))
        for part, dayfirst in parts
    )


def seconds(times: pd.Series) -> pd.Series:
    return (pd.to_datetime(times, utc=True).dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
