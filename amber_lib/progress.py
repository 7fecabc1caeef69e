"""The one callback through which long work reports."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

Progress = Callable[[float], None]  # hears the share of the work that is done, from 0 to 1
ProgressFactory = Callable[[str], Progress]  # gives the callback for a piece of work with this label
Item = TypeVar("Item")


def no_progress(share: float) -> None:
    """Report to nobody."""


def no_progress_factory(label: str) -> Progress:
    return no_progress


def split_progress(progress: Progress, items: Sequence[Item]) -> Iterator[tuple[Item, Progress]]:
    """Each item, with the callback for its equal share of the work."""
    for index, item in enumerate(items):
        yield item, partial(lambda index, share: progress((index + share) / len(items)), index)
