"""The swaps and the effects, as a run folder stores them."""

from typing import Literal

from pydantic import BaseModel

from amber_lib.data.columns.target import Label

Direction = Literal["rises", "falls", "peaks", "dips", "varies", "flat"]


class Swap(BaseModel):
    """A dropped `feature` that could take a kept one's place, and the `loss` in score if it did."""

    feature: str
    loss: float


class StandIns(BaseModel):
    """The loss in score if a kept feature left `without` a stand-in, and its `swaps`, the smallest loss first."""

    without: float
    swaps: list[Swap]


class Swaps(BaseModel):
    """The stand-ins of each kept feature, best first. A loss is a fall in the score that `metric` names."""

    metric: str
    features: dict[str, StandIns]


class Point(BaseModel):
    """The mean `prediction` when a column has a `value`, which stands for this `share` of the rows.

    The value is a number in the column's units, a date in ISO format, or a level. None is a missing value.
    The model takes all values beyond five standard deviations for one, so such a point is marked `and_beyond`.
    """

    value: float | str | None
    prediction: float
    share: float
    and_beyond: bool = False


class Effect(BaseModel):
    """How the final model's prediction follows one `column` of a kept `feature`.

    Attributes:
        kind: The points of a number or a date are in rising order, and those of levels by their share.
        label: The class whose probability is predicted. None for a quantity, which is in the target's units.
        direction: What the prediction does as the value rises. Levels have no order, so theirs `varies` or is `flat`.
    """

    feature: str
    column: str
    kind: Literal["number", "date", "levels"]
    label: Label | None
    direction: Direction
    points: list[Point]
