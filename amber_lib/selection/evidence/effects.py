"""The direction and shape of each kept column's effect on a model's prediction: its partial dependence."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from amber_lib.data.columns.column import CATEGORY_KINDS
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.encoding import BOUND, Encoding, Input
from amber_lib.data.rows import Rows
from amber_lib.metrics.task import Classification
from amber_lib.models.trees import trees_per_round
from amber_lib.selection.evidence.records import Direction, Effect, Point
from amber_lib.settings.engine import ENGINE

OTHER_LEVELS = "(other levels)"
FLAT_SHARE = 0.02  # of the spread of the predictions: a smaller effect is flat
TURN_SHARE = 0.2  # of an effect's range: a smaller move back is no turn

Bins = list[tuple[float | str | None, np.ndarray]]  # a value for people, and the mask of the rows that it stands for


def find_effects(
    predict: Callable[[np.ndarray], np.ndarray], metadata: DatasetMetadata, selected: Sequence[str], rows: Rows
) -> list[Effect]:
    """The effects of the columns of the `selected` features, best first. `predict` takes those features' inputs.

    A column's values are cut into bins. For each bin, the same rows get the column's inputs from rows of that bin, so
    that a value keeps its rank, its calendar and its flags. A pixel or a signal's sample has no effect of its own.
    """
    if metadata.encoding.shape:
        return []
    target, encoding, rng = metadata.target, metadata.encoding.subset(selected), np.random.default_rng(0)
    rows = rows.head(ENGINE.evidence.donor_rows)
    x = rows.x(metadata.encoding.inputs_of(metadata.encoding.feature_numbers(selected)))
    scale, offset = encoding.to_raw()
    columns = list(encoding.feature_of_column().items())[: ENGINE.evidence.effect_columns]
    affordable = ENGINE.evidence.effect_work // (len(columns) * trees_per_round(target.task))
    base = x[rows.draw(int(np.clip(affordable, *ENGINE.evidence.effect_rows)), rng)]

    def predictions(inputs: np.ndarray) -> np.ndarray:
        task, outputs = target.task, predict(inputs)
        return task.probabilities(outputs) if isinstance(task, Classification) else target.decode(outputs)[:, None]

    spread, effects = predictions(base).std(0), []
    for column, feature in columns:
        own = encoding.inputs_of_column(column)
        bins = _bins(encoding, column, [encoding.inputs[i] for i in own], x[:, own] * scale[own] + offset[own])
        stack = np.repeat(base[None], len(bins), 0)
        for changed, (_, mask) in zip(stack, bins, strict=True):
            changed[:, own] = x[np.ix_(mask, own)][rows[mask].draw(len(base), rng)]
        means = predictions(stack.reshape(-1, x.shape[1])).reshape(len(bins), len(base), -1).mean(1)
        shown = 1 if means.shape[1] == 2 else int(np.ptp(means, axis=0).argmax())  # the class that moves most
        is_bounded = (np.abs(x[:, [i for i in own if encoding.inputs[i].shows == "value"]]) >= BOUND).any(1)
        points = [
            Point(
                value=value,
                prediction=mean,
                share=np.average(mask, weights=rows.weight),
                and_beyond=bool(is_bounded[mask].mean() > 0.5),
            )
            for (value, mask), mean in zip(bins, means[:, shown], strict=True)
        ]
        kind = encoding.kinds[column]
        effects.append(
            Effect(
                feature=feature,
                column=column,
                kind="date" if kind == "date" else "number" if kind == "number" else "levels",
                label=target.classes[shown] if target.classes else None,
                direction=direction(points, FLAT_SHARE * spread[shown], is_ordered=kind not in CATEGORY_KINDS),
                points=points,
            )
        )
    return effects


def direction(points: Sequence[Point], least_change: float, *, is_ordered: bool) -> Direction:
    """One word for the points. An effect that lies mostly in a value's being missing `varies`."""
    whole_range = np.ptp([point.prediction for point in points])
    if whole_range <= least_change:
        return "flat"
    curve, least_turn = np.array([p.prediction for p in points if p.value is not None]), TURN_SHARE * whole_range
    if not is_ordered or len(curve) < 2 or np.ptp(curve) <= least_turn:
        return "varies"

    def never_falls(values: np.ndarray) -> bool:
        return bool((np.maximum.accumulate(values) - values).max() <= least_turn)

    def has_one_top(values: np.ndarray) -> bool:
        return never_falls(values[: values.argmax() + 1]) and never_falls(-values[values.argmax() :])

    if never_falls(curve):
        return "rises"
    if never_falls(-curve):
        return "falls"
    if has_one_top(curve):
        return "peaks"
    return "dips" if has_one_top(-curve) else "varies"


def _bins(encoding: Encoding, column: str, inputs: list[Input], raw: np.ndarray) -> Bins:
    """The bins of one column, from its `inputs` and their `raw` values, of shape (rows, inputs). None is empty."""
    shows = np.array([item.shows for item in inputs])
    is_missing = _is_set(raw[:, shows == "gap"].sum(1))
    if encoding.kinds[column] in CATEGORY_KINDS:
        levels = [str(item.level) for item in inputs if item.shows == "level"]
        rest = encoding.reference_levels.get(column, OTHER_LEVELS)
        bins = _level_bins(levels, _is_set(raw[:, shows == "level"]), rest, ~is_missing)
    else:
        bins = _value_bins(raw[:, shows == "value"][:, 0], ~is_missing, is_date=encoding.kinds[column] == "date")
    return [(value, mask) for value, mask in [*bins, (None, is_missing)] if mask.any()]


def _is_set(flags: np.ndarray) -> np.ndarray:
    """A rare flag's standard score is bounded, so it does not come back as 1; but it does as more than 0."""
    return flags > 1e-4


def _level_bins(levels: list[str], flags: np.ndarray, rest: str, is_known: np.ndarray) -> Bins:
    """The commonest levels, and one bin for the `rest`."""
    commonest = np.argsort(-flags.sum(0), kind="stable")[: ENGINE.evidence.effect_points - 1]
    return [*((levels[i], flags[:, i]) for i in commonest), (rest, is_known & ~flags[:, commonest].any(1))]


def _value_bins(values: np.ndarray, is_known: np.ndarray, *, is_date: bool) -> Bins:
    """Each distinct value if they are few, and else bins of about equal size, each named by its median."""
    edges = np.unique(values[is_known])
    if len(edges) > ENGINE.evidence.effect_points:
        shares = np.arange(1, ENGINE.evidence.effect_points + 1) / ENGINE.evidence.effect_points
        edges = np.unique(np.quantile(values[is_known], shares, method="lower"))
    bins: Bins = []
    for number in range(len(edges)):
        mask = is_known & (edges.searchsorted(values) == number)
        median = float(np.quantile(values[mask], 0.5, method="lower"))
        if is_date:
            bins.append((pd.Timestamp(median, unit="s").round("min").isoformat(), mask))
        else:
            # The inputs are float32, so digits below a millionth of the largest value are noise.
            bins.append((round(median, 5 - int(np.log10(np.abs(edges).max() + 1e-30))) + 0.0, mask))
    return bins
