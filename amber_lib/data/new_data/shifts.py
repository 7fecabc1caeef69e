"""How a column of new data differs from the same column in the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy import special

from amber_lib.data.columns.levels import NONE, respellings
from amber_lib.data.new_data.profile import Profile
from amber_lib.errors import quote_names

SEVERE_RISE, MILD_RISE = 0.3, 0.02  # in the share of missing values, or of unknown levels
SEVERE_P_VALUE, MILD_P_VALUE = 0.0005, 0.01
MEAN_SHIFT = 0.5  # in standard deviations
SPREAD_FACTOR, SPREAD_ROWS = 2.5, 100  # a change in the standard deviation, and the rows needed to judge it
LEVEL_SHIFT = 0.15  # in the share of one level
STANDARD_ERRORS = 3  # the allowance for sampling noise


@dataclass(frozen=True)
class Shift:
    """One way in which a column of new data differs from the training rows.

    `change` completes a sentence that begins with the column. A `severe` shift leaves the model without that input.
    """

    column: str
    change: str
    severe: bool = False

    def __str__(self) -> str:
        return f"Column {self.column!r} {self.change}."


def find_shifts(trained: Mapping[str, Profile], new: Mapping[str, Profile]) -> list[Shift]:
    """The shifts from the `trained` profiles to the `new` ones, in the columns that both have, severe ones first."""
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
    """More unknown levels and more missing values or, with neither, a changed share of a known level."""
    shares = _shares_of_known_levels(before, after)
    shifts = [_unknown_levels_shift(name, before, after, shares)]
    lost_none = NONE in shares and not shares[NONE]  # pandas reads that level as a missing value
    if lost_none and not before.missing:  # `NewData` then reads the missing values as that level again
        shifts.append(_missing_shift(name, before, after, before.levels[NONE]))
        shares[NONE] = after.missing
    else:
        missing = _missing_shift(name, before, after, before.missing)
        if missing and lost_none and _p_value(1, after.rows, 1 - before.levels[NONE]) < SEVERE_P_VALUE:
            hint = (
                "and its level 'None' never comes; pandas takes that for a missing value unless keep_default_na=False"
            )
            missing = Shift(name, f"{missing.change}, {hint}", severe=True)
        shifts.append(missing)
    if shares and not any(shifts):
        shifts.append(_level_share_shift(name, before, after, shares))
    return shifts


def _shares_of_known_levels(before: Profile, after: Profile) -> dict[str, float]:
    """The share in the new data of each level of the training rows, under any of its spellings."""
    shares, renamed = dict.fromkeys(before.levels, 0.0), respellings(after.levels, list(before.levels))
    for level, share in after.levels.items():
        if (spelling := renamed.get(level, level)) in shares:
            shares[spelling] += share
    return shares


def _unknown_levels_shift(name: str, before: Profile, after: Profile, shares: dict[str, float]) -> Shift | None:
    """A rise in the levels that the model does not tell apart. `shares` are those of the known levels."""
    unknown = max(1 - after.missing - sum(shares.values()), 0)
    usual = max(1 - before.missing - sum(before.levels.values()), 0)
    examples = f", such as {quote_names(after.examples)}," if after.examples else ""
    return _unusable_cells_shift(name, f"has unknown levels{examples}", usual, unknown, before.rows, after.rows)


def _level_share_shift(name: str, before: Profile, after: Profile, shares: dict[str, float]) -> Shift | None:
    """The largest change among the `shares` of the known levels, if it is large and beyond chance."""
    level = max(shares, key=lambda level: abs(shares[level] - before.levels[level]))
    # The standard error of a difference of two shares is at most 0.5 * sqrt(1 / n + 1 / m).
    noise = STANDARD_ERRORS * 0.5 * (1 / before.rows + 1 / after.rows) ** 0.5
    if abs(shares[level] - before.levels[level]) > max(LEVEL_SHIFT, noise):
        return Shift(name, f"is {level!r} {_compared_shares(shares[level], before.levels[level])}")
    return None


def _missing_shift(name: str, before: Profile, after: Profile, usual: float) -> Shift | None:
    """A rise in missing values and unreadable cells from their `usual` share."""
    what = "is missing"
    if after.examples and not after.is_category:
        what = f"should hold {after.kind}s, but is missing or holds text such as {quote_names(after.examples)}"
    return _unusable_cells_shift(name, what, usual, after.missing, before.rows, after.rows)


def _unusable_cells_shift(
    name: str, what: str, usual: float, share: float, trained_rows: int, rows: int
) -> Shift | None:
    """The shift from the `usual` share of unusable cells to `share`, if it is large and beyond chance."""
    # A column that was mostly unusable cannot rise far. For it, losing nearly all of the rest is severe.
    severe_rise = min(SEVERE_RISE, 0.9 * (1 - usual))
    noise = STANDARD_ERRORS * (max(usual * (1 - usual), 0) / trained_rows) ** 0.5
    # Chance is judged at a rate above the usual one, so that a few odd cells in a few rows pass.
    if share >= usual + severe_rise and _p_value(share, rows, usual + severe_rise / 3) < SEVERE_P_VALUE:
        return Shift(name, f"{what} {_compared_shares(share, usual)}", severe=True)
    if share >= usual + MILD_RISE and _p_value(share, rows, usual + max(noise, MILD_RISE / 4)) < MILD_P_VALUE:
        return Shift(name, f"{what} {_compared_shares(share, usual)}")
    return None


def _p_value(share: float, rows: int, rate: float) -> float:
    """The binomial chance of at least this share of hits in `rows` draws, if each is a hit with probability `rate`."""
    return float(special.bdtrc(round(share * rows) - 1, rows, min(max(rate, 0), 1)))


def _value_shift(name: str, before: Profile, after: Profile) -> Shift | None:
    """A moved mean, or else a changed spread, of numbers or dates."""
    n_present = round(after.rows * (1 - after.missing))
    if not n_present or not before.std:
        return None
    moved = (after.mean - before.mean) / before.std
    if abs(moved) > MEAN_SHIFT + STANDARD_ERRORS / n_present**0.5:
        lower, higher = ("earlier", "later") if before.kind == "date" else ("lower", "higher")
        distance = f"{abs(moved):.1f}" if abs(moved) < 5 else "over 5"
        return Shift(name, f"is {higher if moved > 0 else lower} than in training, by {distance} standard deviations")
    if n_present >= SPREAD_ROWS and not 1 / SPREAD_FACTOR < after.std / before.std < SPREAD_FACTOR:
        return Shift(name, f"varies far {'more' if after.std > before.std else 'less'} than in training")
    return None


def _compared_shares(share: float, usual: float) -> str:
    return f"in {share:.0%} of the rows, against {usual:z.0%} in training"
