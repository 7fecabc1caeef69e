"""The errors that a user can act on."""

import difflib
import re
from collections.abc import Iterable, Sequence


class AmberError(ValueError):
    """A mistake in the input or the settings. The message names the cause and the fix."""


class UnusableData(AmberError):
    """The table is cut off, or has too little to learn from. A re-selection refuses it as bad data."""


class TrackingError(AmberError):
    """MLflow could not be reached, or refused a request. `code` is its error code, such as RESOURCE_DOES_NOT_EXIST."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


def without_secrets(text: str) -> str:
    """Hide the user and password of every address in `text`."""
    return re.sub(r"://(?:[^/\s]*|[^/\s:]*:(?!\d+/)\S*)@", "://***@", text)  # a password may hold a slash


def quote_names(names: Sequence[object], most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def did_you_mean(name: str, known: Iterable[str], most: int = 8) -> str:
    """Suggest the closest known name, or else list some."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {quote_names(list(by_folded.values()), most)}."
