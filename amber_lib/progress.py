"""The one callback through which long work reports."""

from collections.abc import Callable

Progress = Callable[[float], None]  # hears the share of the work that is done, from 0 to 1


def silent(share: float) -> None:
    """Report to nobody."""


def part(progress: Progress, index: int, total: int) -> Progress:
    """The callback for one of `total` equal pieces of work."""
    return lambda share: progress((index + share) / total)
