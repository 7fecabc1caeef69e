"""Recognises one level of a category under several spellings, such as yes, Y and true."""

from collections import Counter
from collections.abc import Iterable, Sequence

TRUTH = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(("no", "n", "false", "f", "0"), False)
NONE = "none"  # a level to AMBER, and a missing value to `pandas.read_csv`


def truth(text: str) -> bool | None:
    """True for a spelling of yes, False for one of no, and None for any other text."""
    return TRUTH.get(text.lower())


def respellings(levels: Iterable[str], known: Sequence[str], *, as_numbers: bool = False) -> dict[str, str]:
    """Map each of `levels` that is another spelling of a `known` level to that level.

    With `as_numbers`, the levels arrived as numbers, so 2134 may stand for 02134.
    """
    by_truth = _known_by_truth(known)
    by_number = _known_by_number(known) if as_numbers else {}
    if not by_truth and not by_number:
        return {}
    renamed = {}
    for level in set(levels) - set(known):
        if spelling := by_number.get(_number(level)) or by_truth.get(truth(level)):
            renamed[level] = spelling
    return renamed


def _known_by_truth(known: Sequence[str]) -> dict[bool | None, str]:
    """The levels that mean yes and no. Both must be there: the N of a compass or the F of a sex is no answer."""
    by_truth = {truth(level): level for level in known if truth(level) is not None}
    return by_truth if len(by_truth) == 2 else {}


def _known_by_number(known: Sequence[str]) -> dict[float | None, str]:
    """The levels that are numbers, by value. A value with several spellings, such as 7 and 07, is left out."""
    counts = Counter(map(_number, known))
    by_number = {_number(level): level for level in known if counts[_number(level)] == 1}
    by_number.pop(None, None)
    return by_number


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
