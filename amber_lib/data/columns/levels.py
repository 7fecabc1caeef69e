"""Recognises one level of a category under several spellings, such as yes, Y and true."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

TRUTH = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(("no", "n", "false", "f", "0"), False)
NONE = "none"  # a level to AMBER, and a missing value to `pandas.read_csv`
NA = ("NA", "na")  # a missing value, or a label such as North America
TWO_LETTER_ANSWERS = {"no", "ja", "si", "da", "ok", "ko", "on", "up", "hi", "lo"}
REGIONS = {"emea", "apac", "apj", "anz", "latam", "mena"}  # the longer abbreviations that NA stands among


def normal_text(text: str) -> str:
    """The one form (NFKC) of the ways in which Unicode can write a text, such as é as one character or as two."""
    return unicodedata.normalize("NFKC", text)


def looks_like_a_level(na: str, fellows: Collection[str]) -> bool:
    """Whether `na`, one of `NA`, is a label: at least half of the column's other texts are abbreviations like it."""

    def is_alike(text: str) -> bool:
        same_case = text.isalpha() and (text.isupper() if na.isupper() else text.islower())
        return same_case and text.lower() not in TWO_LETTER_ANSWERS and (len(text) == 2 or text.lower() in REGIONS)

    return 0 < len(fellows) <= 2 * sum(map(is_alike, fellows))


def truth(text: str) -> bool | None:
    """True for a spelling of yes, False for one of no, and None for any other text."""
    return TRUTH.get(text.lower())


def respellings(
    levels: Iterable[str], known: Sequence[str], *, as_numbers: bool = False, normalise: bool = True
) -> dict[str, str]:
    """Map each of `levels` that is another spelling of a `known` level to that level.

    With `as_numbers`, 2134 may stand for 02134. With `normalise`, one Unicode form may stand for another.
    """
    by_truth = _known_by_truth(known)
    by_number = _known_by_number(known) if as_numbers else {}
    by_text = {normal_text(level): level for level in known} if normalise else {}
    renamed = {}
    for level in set(levels) - set(known):
        if spelling := by_text.get(normal_text(level)) or by_number.get(_number(level)) or by_truth.get(truth(level)):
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
