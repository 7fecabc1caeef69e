"""The description of one parsed column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

Kind = Literal["number", "date", "category", "code"]  # a code is a category in which letter case matters
CATEGORY_KINDS: tuple[Kind, ...] = ("category", "code")
NO_LEVELS = pd.Index([], dtype="str")


@dataclass(frozen=True)
class Column:
    """A column's name and kind. Its values are in a `Table`.

    `levels` are a category's distinct texts. `unreadable` are the texts among numbers or dates that could not be
    parsed, and became missing values. `declared` says that it is a category by its type or by the user's word.
    `partly_codes` says that its whole numbers have effects of their own, besides that of their size.
    """

    name: str
    kind: Kind = "number"
    levels: pd.Index = field(default_factory=lambda: NO_LEVELS)
    unreadable: Sequence[str] = ()
    declared: bool = False
    partly_codes: bool = False

    @property
    def is_category(self) -> bool:
        """Whether its values are positions in `levels`, and not numbers or dates."""
        return self.kind in CATEGORY_KINDS
