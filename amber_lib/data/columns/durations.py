"""Durations and times of day in text, as seconds. The texts are in lower case."""

import re

import pandas as pd

DAY = 86_400
# Months and years have no fixed length, so they are not among these.
SECONDS_IN = {
    "w|wks?|weeks?": 7 * DAY,
    "d|days?": DAY,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms|msecs?|milliseconds?": 1e-3,
    "[uµμ]s|microseconds?": 1e-6,
    "ns|nanoseconds?": 1e-9,
}
UNIT = "|".join(SECONDS_IN)
AMOUNT = r"[0-9]+(?:[.,][0-9]+)?"
SIXTY = "[0-5][0-9]"

ONE_UNIT = rf"([+-]?[0-9.,]*[0-9]) ?({UNIT})\.?"  # 90 min
SEVERAL_UNITS = rf"-?(?:{AMOUNT} ?(?:{UNIT})\.?(?:,? and |[,:]? ?))+"  # 1h 30m
ISO_8601 = (  # P2DT1H30M
    rf"-?p(?:0y)?(?:0m)?(?:{AMOUNT}[wd])*(?:{AMOUNT}[wd]|t(?:{AMOUNT}[hms])+)"
)
DAYS_AND_CLOCK = rf"([+-]?[0-9]+) ?(?:d|days?),? \+?([0-9]+:{SIXTY}.*)"  # -1 days +23:59:00, as pandas writes -60 s
CLOCK = rf"([+-]?)(?:([0-9]+)[.:])??([0-9]+)[:h]({SIXTY})(?::({SIXTY}(?:[.,][0-9]+)?))?(?: ?(?:h|hrs|uhr))?"
ZONED_CLOCK = rf"([0-9][0-9]?:{SIXTY}(?::{SIXTY}(?:\.[0-9]+)?)?) ?(?:z|utc|gmt|[+-][0-9][0-9]:?[0-9][0-9])"
STOPWATCH = rf"([0-9]+):({SIXTY}[.,][0-9]+)"  # 1:23.45 is minutes and seconds
DOTTED_CLOCK = rf"([01]?[0-9]|2[0-4])\.({SIXTY})\.({SIXTY})"  # 18.00.00
HALF_DAY_CLOCK = rf"(0?[0-9]|1[0-2])(?:[:.]({SIXTY}))?(?:[:.]({SIXTY}(?:\.[0-9]+)?))?[ {chr(0x202F)}]?([ap])\.?m\.?"
FORMS = (ONE_UNIT, SEVERAL_UNITS, ISO_8601, DAYS_AND_CLOCK, CLOCK, ZONED_CLOCK, STOPWATCH, DOTTED_CLOCK, HALF_DAY_CLOCK)


def amounts_and_units(texts: pd.Series) -> tuple[pd.Series, pd.Series] | None:
    """For a column mostly of durations, each cell's amount as text and its unit in seconds. For any other, None.

    The amount of `1,5 h` stays text, since the table decides its decimal mark. `1:30` is 1 of a unit of 5400 seconds.
    A cell that is no duration has an empty amount, but for 0, which needs no unit.
    """
    is_duration = texts.str.fullmatch("|".join(f"(?:{form})" for form in FORMS))
    if not is_duration.any() or is_duration.sum() < (~is_duration & (texts != "0")).sum():
        return None
    pairs = pd.DataFrame(map(_amount_and_unit, texts), index=texts.index)
    return pairs[0].astype("str"), pairs[1].astype(float)


def _amount_and_unit(text: str) -> tuple[str, float]:
    if match := re.fullmatch(ONE_UNIT, text):
        return match[1], _seconds_in(match[2])
    seconds = 0.0 if text == "0" else _seconds(text)
    return ("", 1.0) if seconds is None else ("1", seconds)


def _seconds(text: str) -> float | None:
    """The seconds of a duration or of a time of day, or None for any other text."""
    if match := re.fullmatch(CLOCK, text):
        return (-1 if match[1] == "-" else 1) * _total(*match.groups()[1:])
    if match := re.fullmatch(DAYS_AND_CLOCK, text):
        clock = _seconds(match[2])
        return None if clock is None else int(match[1]) * DAY + clock
    if match := re.fullmatch(ZONED_CLOCK, text):
        return _seconds(match[1])  # the time of day where it was written
    if match := re.fullmatch(STOPWATCH, text):
        return _total(None, None, *match.groups())
    if match := re.fullmatch(DOTTED_CLOCK, text):
        return _total(None, *match.groups())
    if match := re.fullmatch(HALF_DAY_CLOCK, text):
        hour = int(match[1]) % 12 + (12 if match[4] == "p" else 0)
        return _total(None, str(hour), match[2], match[3])
    if re.fullmatch(f"{SEVERAL_UNITS}|{ISO_8601}", text):
        parts = re.findall(rf"({AMOUNT}) ?({UNIT})t?(?![a-zµμ])", text)
        return (-1 if text[0] == "-" else 1) * sum(_number(amount) * _seconds_in(unit) for amount, unit in parts)
    return None


def _total(days: str | None, hours: str | None, minutes: str | None, seconds: str | None) -> float:
    return _number(days) * DAY + _number(hours) * 3600 + _number(minutes) * 60 + _number(seconds)


def _number(text: str | None) -> float:
    return float(text.replace(",", ".")) if text else 0.0


def _seconds_in(unit: str) -> float:
    return next(seconds for names, seconds in SECONDS_IN.items() if re.fullmatch(names, unit))
