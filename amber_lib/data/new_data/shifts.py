"""How a column of new data differs from the same column in the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy import special

from amber_lib.data.columns.levels import NONE, respellings
from amber_lib.data.new_data.profile import Profile
from amber_lib.errors import quote_names

SEVERE_RISE, MILD_RISE = 0.3, 0.02  # in the share of the rows that the model cannot read
SEVERE_P_VALUE, MILD_P_VALUE = 0.0005, 0.01
MEAN_SHIFT = 0.5  # in standard deviations
SPREAD_FACTOR, SPREAD_ROWS = 2.5, 100
LEVEL_SHIFT = 0.15  # in the share of one level
STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Shift:
    """`change` completes a sentence that begins with the column. A `severe` one leaves a model without its input."""

    column: str
    change: str
    severe: bool = False

    def __str__(self) -> str:
        return f"Column {self.column!r} {self.change}."


def find_shifts(trained: Mapping[str, Profile], new: Mapping[str, Profile]) -> list[Shift]:
    """The shifts of the columns that both have, the severe ones first."""
    shifts: list[Shift | None] = []
    for name, before in trained.items():
        after = new.get(name)
        if after is None:
            continue
        if before.is_category and after.is_category:
            shifts += _category_shifts(name, before, after)
        elif before.kind == after.kind:
            shifts += [_missing_shift(name, before, after, before.missing), _value_shift(name, before, after)]
        else:
            shifts.append(Shift(name, f"is now read as a {after.kind}, and was a {before.kind}"))
    return sorted(filter(None, shifts), key=lambda shift: not shift.severe)


def _category_shifts(name: str, before: Profile, after: Profile) -> list[Shift | None]:
    shares, renamed = dict.fromkeys(before.levels, 0.0), respellings(after.levels, list(before.levels))
    for level, share in after.levels.items():
        if (spelling := renamed.get(level, level)) in shares:
            shares[spelling] += share
    unknown = max(1 - after.missing - sum(shares.values()), 0)
    usually_unknown = max(1 - before.missing - sum(before.levels.values()), 0)
    examples = f", such as {quote_names(after.examples)}," if after.examples else ""
    shifts = [_rise(name, f"has unknown levels{examples}", usually_unknown, unknown, before.rows, after.rows)]

    none_became_gaps = NONE in shares and not shares[NONE]
    if none_became_gaps and not before.missing:  # its gaps are read as that level
        shifts.append(_missing_shift(name, before, after, before.levels[NONE]))
        shares[NONE] = after.missing
    else:
        missing = _missing_shift(name, before, after, before.missing)
        if missing and none_became_gaps and _p_value(1, after.rows, 1 - before.levels[NONE]) < SEVERE_P_VALUE:
            hint = "and its level 'None' never comes; pandas takes that for a gap unless keep_default_na=False"
            missing = Shift(name, f"{missing.change}, {hint}", severe=True)
        shifts.append(missing)

    if shares and not any(shifts):
        level = max(shares, key=lambda level: abs(shares[level] - before.levels[level]))
        noise = STANDARD_ERRORS * 0.5 * (1 / before.rows + 1 / after.rows) ** 0.5
        if abs(shares[level] - before.levels[level]) > max(LEVEL_SHIFT, noise):
            shifts.append(Shift(name, f"is {level!r} {_against(shares[level], before.levels[level])}"))
    return shifts


def _missing_shift(name: str, before: Profile, after: Profile, usual: float) -> Shift | None:
    what = "is missing"
    if after.examples and not after.is_category:
        what = f"should hold {after.kind}s, but is missing or holds text such as {quote_names(after.examples)}"
    return _rise(name, what, usual, after.missing, before.rows, after.rows)


def _rise(name: str, what: str, usual: float, share: float, trained_rows: int, rows: int) -> Shift | None:
    """The shift from the `usual` share of unusable cells to `share`, if it is large and beyond chance."""
    # A column that was mostly unusable cannot rise far. For it, losing nearly all of the rest is severe.
    severe_rise = min(SEVERE_RISE, 0.9 * (1 - usual))
    noise = STANDARD_ERRORS * (max(usual * (1 - usual), 0) / trained_rows) ** 0.5
    # Chance is judged at a rate above the usual one, so that a few odd cells in a few rows pass.
    if share >= usual + severe_rise and _p_value(share, rows, usual + severe_rise / 3) < SEVERE_P_VALUE:
        return Shift(name, f"{what} {_against(share, usual)}", severe=True)
    if share >= usual + MILD_RISE and _p_value(share, rows, usual + max(noise, MILD_RISE / 4)) < MILD_P_VALUE:
        return Shift(name, f"{what} {_against(share, usual)}")
    return None


def _p_value(share: float, rows: int, rate: float) -> float:
    """The chance of at least this share of hits in `rows` draws at `rate`."""
    return float(special.bdtrc(round(share * rows) - 1, rows, min(max(rate, 0), 1)))


def _value_shift(name: str, before: Profile, after: Profile) -> Shift | None:
    filled = round(after.rows * (1 - after.missing))
    if not filled or not before.std:
        return None
    moved = (after.mean - before.mean) / before.std
    if abs(moved) > MEAN_SHIFT + STANDARD_ERRORS / filled**0.5:
        lower, higher = ("earlier", "later") if before.kind == "date" else ("lower", "higher")
        distance = f"{abs(moved):.1f}" if abs(moved) < 5 else "over 5"
        return Shift(name, f"is {higher if moved > 0 else lower} than in training, by {distance} standard deviations")
    if filled >= SPREAD_ROWS and not 1 / SPREAD_FACTOR < after.std / before.std < SPREAD_FACTOR:
        return Shift(name, f"varies far {'more' if after.std > before.std else 'less'} than in training")
    return None


def _against(share: float, usual: float) -> str:
    return f"in {share:.0%} of the rows, against {usual:z.0%} in training"
