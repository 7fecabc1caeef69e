"""The calendar inside a date: its hour, weekday and season, in UTC."""

from collections.abc import Callable
from functools import partial

import numpy as np

from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import Encoder, FittingRows, Input

DAY = 86_400
YEAR = 365.2425 * DAY
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # from 1 January 1970
LEAST_SPAN_FOR_SEASONS = 0.9 * YEAR  # within a shorter span, the time itself tells the season

Part = Callable[[np.ndarray], np.ndarray]  # of seconds since 1970


def _wave(function: Part, period: float, seconds: np.ndarray) -> np.ndarray:
    return function(seconds % period * (2 * np.pi / period))


def _is_weekday(number: int, seconds: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(seconds), np.nan, seconds // DAY % 7 == number)


# Waves join midnight to midnight, and December to January. The names are stored.
HOUR: dict[str, Part] = {
    "hour": lambda seconds: seconds % DAY,
    "sine of the day": partial(_wave, np.sin, DAY),
    "cosine of the day": partial(_wave, np.cos, DAY),
    "sine of the half day": partial(_wave, np.sin, DAY / 2),
    "cosine of the half day": partial(_wave, np.cos, DAY / 2),
}
WEEKDAY: dict[str, Part] = {name: partial(_is_weekday, number) for number, name in enumerate(WEEKDAYS)}
SEASON: dict[str, Part] = {
    "season": lambda seconds: seconds % YEAR,
    "sine of the year": partial(_wave, np.sin, YEAR),
    "cosine of the year": partial(_wave, np.cos, YEAR),
}
PARTS = HOUR | WEEKDAY | SEASON


class CalendarEncoder(Encoder):
    """One of `PARTS`, which the input's `level` names."""

    shows = "calendar"
    kinds = ("date",)

    @classmethod
    def fit(cls, table: Table, columns: list[int], rows: FittingRows) -> list[Input]:
        """The parts of each cycle that the training rows vary in."""
        inputs = []
        for j in columns:
            seconds = table.column(j)[rows.training]
            parts = _varying_parts(np.unique(seconds[np.isfinite(seconds)]))
            inputs += [Input(column=table.columns[j].name, shows=cls.shows, level=part) for part in parts]
        return inputs

    def encode(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        return np.column_stack([PARTS[str(self.inputs[i].level)](x) for i, x in zip(which, values.T, strict=True)])


def _varying_parts(seconds: np.ndarray) -> list[str]:
    """`seconds` are distinct and sorted."""
    if len(seconds) < 2:
        return []
    parts = list(HOUR) if len(np.unique(seconds % DAY)) > 1 else []
    weekdays = np.unique(seconds // DAY % 7).astype(int)
    # The firsts of months fall on any weekday, which means nothing.
    if len(weekdays) > 1 and np.diff(seconds).min() < 7 * DAY:
        parts += [WEEKDAYS[number] for number in weekdays]
    if np.ptp(seconds) >= LEAST_SPAN_FOR_SEASONS:
        parts += SEASON
    return parts
