"""The result of a selection, and other counts of the same ranking. Nothing here loads TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from amber_lib.data.columns.costs import feature_costs
from amber_lib.data.dataset import Dataset
from amber_lib.errors import AmberError, quote_names
from amber_lib.selection import reasons
from amber_lib.selection.count import automatic_counts, count_within, early_stopping_count, wanted_count
from amber_lib.selection.curve import Curve
from amber_lib.selection.evidence.records import Swaps
from amber_lib.selection.evidence.stability import places_with_copies, stability
from amber_lib.selection.loop import Ranking
from amber_lib.selection.row_plan import RowPlan
from amber_lib.selection.signal import find_signal
from amber_lib.selection.streams import Stream
from amber_lib.settings import Selecting
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.values import as_keep

_TOO_FEW_FEATURES = "features were asked for, but there are only"
_UNTESTED_NOTE = "The kept features have too many inputs to be tested, so they have no q-values. Keep fewer."
_ALONE_NOTE = "alone makes nearly the whole score. Check that it is known at the time when you predict."


@dataclass(frozen=True)
class Selection:
    """A ranking of all the features, of which the best `count` are kept.

    Attributes:
        ranking: The table that users read, with a row per feature, best first. Row k - 1 also has the validation
            scores of the best k features.
        curve: Those scores alone, with a row per count, and any total cost.
        count: How many features are kept.
        cross_validated: Whether the curve comes from cross-validation.
        notes: Sentences for the user.
        at_chance: Whether no count beats a constant answer on the validation rows; None if that is not known.
        details: What another count needs, with the rows of `ranking`. It can be stored as Parquet. Its columns are
            `feature`; `always_kept`; `constant`; `in_automatic_count`; `signal`; `place_0`, `place_1`, ..., the
            feature's position in the ranking of each repeat, from 0; `resample_0`, `resample_1`, ..., its or a near
            copy's best position in each resample; and the fields of `reasons.Evidence`.
        swaps: The dropped features that could take each kept one's place. None if the kept ones were not tested.
    """

    ranking: pd.DataFrame
    curve: pd.DataFrame
    count: int
    cross_validated: bool
    notes: list[str]
    details: pd.DataFrame
    at_chance: bool | None = None
    swaps: Swaps | None = None

    @classmethod
    def from_tables(
        cls,
        ranking: pd.DataFrame,
        details: pd.DataFrame,
        count: int,
        cross_validated: bool,
        notes: Sequence[str],
        at_chance: bool | None = None,
    ) -> Selection:
        """Rebuild a stored selection. The curve is taken from the `val_` columns of the ranking."""
        curve = ranking.filter(regex="^val_").reset_index(drop=True)
        curve.insert(0, "n_features", np.arange(1, len(ranking) + 1))
        return cls(ranking, with_total_cost(curve, ranking), count, cross_validated, list(notes), details, at_chance)

    @property
    def selected(self) -> list[str]:
        """The names of the kept features, best first."""
        return list(self.ranking["feature"][: self.count])

    @property
    def cost(self) -> float:
        """The total price of the kept features."""
        return float(self.ranking["cost"][: self.count].sum()) if "cost" in self.ranking else 0.0

    @property
    def confirmed(self) -> list[str] | None:
        """The kept features that pass at the false discovery rate, best first. None if they were not tested."""
        if self.swaps is None:
            return None
        return list(self.ranking["feature"][self.ranking["q_value"] <= ENGINE.evidence.false_discovery_rate])

    def with_count(self, keep: int | float) -> Selection:
        """The same ranking with another count (an int) or share (a float) kept. It needs no data.

        The reasons rest on the evidence that was gathered for the original count. So each is true, but a feature
        that only `recount` could show to be redundant is called `weak` or `no signal`. The q-values and the swaps
        are about one set of features, so another count has none.

        Raises:
            AmberError: If `keep` is no count or share, or is a count below the number of always-kept features.
        """
        keep = _fixed_keep(keep)
        return _cut_at(self, _count_for(keep, self.details), keep)


def with_total_cost(curve: pd.DataFrame, ranking: pd.DataFrame) -> pd.DataFrame:
    """The curve with the `cost` of the best so many features, if they have prices. Format 2 has none."""
    if "cost" not in ranking or not ranking["cost"].any():
        return curve
    return curve.assign(cost=ranking["cost"].cumsum().to_numpy())


def build_selection(
    plan: RowPlan,
    ranking: Ranking,
    of_ranker: Curve,
    of_trees: Curve | None,
    places: np.ndarray,
    notes: Sequence[str] = (),
    n_bought: int | None = None,
    resampled_orders: Sequence[np.ndarray] = (),
) -> Selection:
    """Choose the count of a finished elimination, and explain each dropped feature.

    `of_ranker` and `of_trees` are validation curves. `places` has shape (repeats, features):
    each feature's position in the ranking of each repeat, from 0. `n_bought` is the count that a budget set.
    `resampled_orders` are those of the eliminations on the plan's curve splits and further splits.
    """
    metadata, settings, order = plan.dataset.metadata, plan.settings, ranking.order
    names = np.array(list(metadata.encoding.features), object)[order]
    least = max(1, len(metadata.always_keep))
    curve = of_ranker if of_trees is None else of_ranker.or_better(of_trees)
    rows = plan.dataset.train + plan.dataset.validation
    signal = find_signal(metadata.target.task, rows, metadata.encoding.feature_of_input())[order]
    counts, at_chance = automatic_counts(of_ranker, of_trees, least), _is_at_chance(curve, signal)
    if at_chance:  # the curve is then no reason to keep anything
        counts = replace(counts, fewest=least)
    details = pd.DataFrame(
        {
            "feature": names,
            "always_kept": np.isin(order, metadata.encoding.feature_numbers(metadata.always_keep)),
            "constant": np.isin(order, metadata.encoding.constant_features()),
            "in_automatic_count": np.arange(len(order)) < counts.fewest,
            "signal": signal,
            **{f"place_{repeat}": place[order] for repeat, place in enumerate(places)},
            **{f"resample_{i}": place[order] for i, place in enumerate(_best_places(plan, resampled_orders))},
        }
    )
    if n_bought:
        count = n_bought
    elif settings.stop_after:
        count = early_stopping_count(curve.scores[metadata.target.task.metric], settings.stop_after, least)
    elif not isinstance(settings.keep, str):
        count = max(least, wanted_count(settings.keep, len(order)))
    elif settings.tolerance is not None:
        count = count_within(curve, settings.tolerance, least)
    else:
        count = counts.chosen(signal & (ranking.redundancy[order] <= ENGINE.count.max_last_redundancy))

    table = pd.DataFrame(
        {
            "feature": names,
            "rank": np.arange(1, len(order) + 1),
            "relevance": ranking.relevance[order],
            "redundancy": ranking.redundancy[order],
            "cost": feature_costs(settings, metadata)[order],
            # These depend on the count, and `_cut_at` fills them.
            "q_value": np.nan,
            "stability": None,
            "chosen_share": None,
            "reason": None,
            "redundant_with": None,
            **curve.frame().drop(columns="n_features"),
            "standard_error": curve.standard_error(),
        }
    )
    details = _with_evidence(details, plan, count)
    if not at_chance and len(order) > 1 and _first_makes_the_score(curve):
        notes = [*notes, f"{names[0]!r} {_ALONE_NOTE}"]
    selection = Selection.from_tables(table, details, count, plan.cross_validated, notes, at_chance)
    return _cut_at(selection, count, settings.keep)


def recount(selection: Selection, dataset: Dataset, settings: Selecting) -> Selection:
    """The same ranking with the fixed count `settings.keep`, and with the reasons examined again on the data.

    The result equals that of a fresh selection with these settings, if that finds the same order and curve.

    Raises:
        AmberError: If `settings.keep` is `auto`, or is a count below the number of always-kept features.
    """
    keep = _fixed_keep(settings.keep)
    count = _count_for(keep, selection.details)
    details = _with_evidence(selection.details, RowPlan(dataset, settings), count)
    return _cut_at(replace(selection, details=details), count, keep)


def with_findings(selection: Selection, plan: RowPlan) -> Selection:
    """The selection with the q-values and the swaps of its kept features. It needs all the plan's resamples."""
    from amber_lib.selection.evidence.findings import examine_kept  # loads TensorFlow

    if selection.cross_validated:  # even if another count has been given since
        plan = replace(plan, settings=plan.settings.model_copy(update={"keep": "auto"}))
    encoding = plan.dataset.metadata.encoding
    order, count = encoding.feature_numbers(selection.details["feature"]), selection.count
    if len(encoding.inputs_of(order[:count])) > ENGINE.autoencoder.max_inputs:
        return replace(selection, notes=list(dict.fromkeys([*selection.notes, _UNTESTED_NOTE])))
    q_values, swaps = examine_kept(plan, order[:count], resampled_places(selection.details)[:, order.argsort()])
    return replace(selection, ranking=selection.ranking.assign(q_value=pd.Series(q_values)), swaps=swaps)


def resampled_places(details: pd.DataFrame) -> np.ndarray:
    """The `resample_` columns of a selection's details, as an array of shape (resamples, features)."""
    return np.asarray(details.filter(regex="^resample_").to_numpy().T)


def _best_places(plan: RowPlan, orders: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
    places = [order.argsort() for order in orders]
    if len(places) < 2:  # there is no stability then, and a fit with a given count should not pay for one
        return places
    return list(places_with_copies(plan.problem(*plan.ranking_split()), np.array(places)))


def _is_at_chance(curve: Curve, signal: np.ndarray) -> bool:
    """A few validation rows show little, so they need show less if a feature has signal. Groups can feign that."""
    usual, with_signal = ENGINE.count.chance_standard_errors
    has_independent_rows = curve.rows.n_groups > len(curve.rows) / 2
    return curve.at_chance(with_signal if signal.any() and has_independent_rows else usual)


def _first_makes_the_score(curve: Curve) -> bool:
    """Whether the score is high, and one feature gives nearly all of it. It may be a leak that screening cannot see."""
    skill = curve.skill()
    return bool(skill[0] >= max(ENGINE.reasons.high_skill, ENGINE.reasons.nearly_whole_skill * skill.max()))


def _fixed_keep(keep: object) -> int | float:
    """`keep` as a valid count or share."""
    message = f"Cannot keep {keep!r} features of a finished ranking. Give a count such as 50, or a share such as 0.1."
    try:
        parsed = as_keep(keep)
    except ValueError as error:
        raise AmberError(message) from error
    if isinstance(parsed, str):
        raise AmberError(message)
    return parsed


def _count_for(keep: int | float, details: pd.DataFrame) -> int:
    """The count that `keep` means. As in a fresh selection, a share is raised to cover the always-kept features."""
    always_kept = list(details["feature"][details["always_kept"]])
    if isinstance(keep, int) and keep < len(always_kept):
        raise AmberError(
            f"Cannot keep only {keep}, since {len(always_kept)} features are always kept: {quote_names(always_kept)}. "
            f"Keep at least {len(always_kept)}."
        )
    return max(len(always_kept), wanted_count(keep, len(details)))


def _with_evidence(details: pd.DataFrame, plan: RowPlan, count: int) -> pd.DataFrame:
    """`details` with the evidence that the ranking's training rows give when the best `count` features are kept."""
    encoding = plan.dataset.metadata.encoding
    names, order = list(encoding.features), encoding.feature_numbers(details["feature"])
    problem = plan.problem(*plan.ranking_split())
    evidence = reasons.examine(problem, order[:count], Stream.REASONS.rng(plan.settings.seed, 0))
    return details.assign(
        stand_ins=[[names[stand_in] for stand_in in evidence.stand_ins[feature]] for feature in order],
        redundant_from=evidence.redundant_from[order],
    )


def _cut_at(selection: Selection, count: int, keep: int | float | str) -> Selection:
    """Keep the best `count` features, and set all that depends on that. `keep` is what the user asked for."""
    details = selection.details
    is_kept = np.arange(len(details)) < count
    stand_ins = _kept_stand_ins(details, count)
    is_redundant = np.array([len(names) > 0 for names in stand_ins])
    has_signal = details["signal"] | details["in_automatic_count"]
    reason = np.select(
        [is_kept, details["constant"], is_redundant, has_signal],
        ["selected", "constant", "redundant", "weak"],
        default="no signal",
    )
    if count != selection.count:
        selection = _without_findings(selection)
    ranking = selection.ranking.assign(
        stability=stability(resampled_places(details), count),
        chosen_share=(details.filter(regex="^place_").to_numpy() < count).mean(1),
        reason=reason,
        redundant_with=[names if why == "redundant" else [] for names, why in zip(stand_ins, reason, strict=True)],
    )
    notes = [note for note in selection.notes if _TOO_FEW_FEATURES not in note]
    if isinstance(keep, int) and keep > len(details):
        notes.insert(0, f"{keep:,} {_TOO_FEW_FEATURES} {len(details):,}, so all are kept.")
    return replace(selection, ranking=ranking, count=count, notes=notes)


def _without_findings(selection: Selection) -> Selection:
    notes = [note for note in selection.notes if note != _UNTESTED_NOTE]
    return replace(selection, ranking=selection.ranking.assign(q_value=np.nan), swaps=None, notes=notes)


def _kept_stand_ins(details: pd.DataFrame, count: int) -> list[list[str]]:
    """Each feature's stand-ins among the best `count`; none, unless those are known to reconstruct it."""
    kept = set(details["feature"][:count])
    return [
        [name for name in stand_ins if name in kept] if redundant_from <= count else []
        for stand_ins, redundant_from in zip(details["stand_ins"], details["redundant_from"], strict=True)
    ]
