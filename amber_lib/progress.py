"""The one callback through which long work reports how far it is."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

Progress = Callable[[float], None]  # is called with the share of the work that is done, from 0 to 1
ProgressFactory = Callable[[str], Progress]  # is called with a label when a piece of work starts


def no_progress(share: float) -> None:
    """A `Progress` that shows nothing."""


def no_progress_factory(label: str) -> Progress:
    """A `ProgressFactory` that shows nothing."""
    return no_progress


def split_progress[Item](progress: Progress, items: Sequence[Item]) -> Iterator[tuple[Item, Progress]]:
    """Each item, with a callback that reports its equal share of the work to `progress`. They may overlap in time."""
    shares = [0.0] * len(items)

    def report(index: int, share: float) -> None:
        shares[index] = share
        progress(sum(shares) / len(items))

    for index, item in enumerate(items):
        yield item, partial(report, index)
