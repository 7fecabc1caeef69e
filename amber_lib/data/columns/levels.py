"""One level under several spellings, such as yes, Y and true."""

from collections import Counter
from collections.abc import Iterable, Sequence

TRUTH = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(("no", "n", "false", "f", "0"), False)
NONE = "none"  # a level to AMBER, and a gap to `pandas.read_csv`


def truth(text: str) -> bool | None:
    """True for a spelling of yes, False for one of no, and None for any other text."""
    return TRUTH.get(text.lower())


def respellings(levels: Iterable[str], known: Sequence[str], *, as_numbers: bool = False) -> dict[str, str]:
    """Maps those of `levels` that are another spelling of a `known` level to that level.

    With `as_numbers`, the levels arrived as numbers, so 2134 may stand for 02134.
    """
    by_truth = {truth(level): level for level in known if truth(level) is not None}
    if len(by_truth) < 2:  # the N of a compass and the F of a sex are no answers
        by_truth = {}
    by_number = {}
    if as_numbers:
        counts = Counter(map(_number, known))
        by_number = {_number(level): level for level in known if counts[_number(level)] == 1}
        by_number.pop(None, None)
    if not by_truth and not by_number:
        return {}
    found = {level: by_number.get(_number(level)) or by_truth.get(truth(level)) for level in set(levels) - set(known)}
    return {level: spelling for level, spelling in found.items() if spelling is not None}


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
