"""What the report says about a run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.artifacts.ranking import Choice
from amber_lib.artifacts.report import HeldOutScores
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.rows import Rows
from amber_lib.metrics.differences import Difference
from amber_lib.report import counts, predictions
from amber_lib.report.pictures import picture
from amber_lib.report.rendering import TEMPLATES, rounded
from amber_lib.report.search import search_index
from amber_lib.selection.evidence.records import Effect, Swaps
from amber_lib.settings import Settings
from amber_lib.settings.engine import ENGINE

SIGNAL_EXAMPLES, MOST_KEPT_ROWS, MOST_DROPPED_ROWS, MOST_EFFECTS = 4, 100, 20, 30


@dataclass(frozen=True)
class ScoredRanking:
    """One ranking at one count, with its final model's outputs on the test rows.

    `against_all` has, for each smaller count with a final model, its headline score minus that of all the features.
    """

    metadata: DatasetMetadata
    ranking: pd.DataFrame
    count: int
    test: Rows
    outputs: np.ndarray
    against_all: Mapping[int, Difference]
    is_of_earlier_release: bool = False


def run_page(
    scored: ScoredRanking,
    settings: Settings,
    curve: pd.DataFrame,
    scores: HeldOutScores,
    selection: Choice,
    swaps: Swaps | None,
    effects: Sequence[Effect],
) -> str:
    """The HTML page of a run. `curve` is indexed by the feature count."""
    metadata, ranking, count = scored.metadata, scored.ranking, scored.count
    target, names = metadata.target, ranking["feature"].tolist()
    predicted = (target, scored.outputs, scored.test)
    forced = set(metadata.always_keep)
    fates = ["kept: forced" if name in forced else "kept" for name in names[:count]]
    fates += [f"dropped: {reason}" for reason in ranking["reason"][count:]]
    return TEMPLATES.get_template("run.html").render(
        metadata=metadata,
        settings=settings,
        scores=scores,
        selection=selection,
        count=count,
        total=len(ranking),
        loss=scored.against_all.get(count),
        chooser=_chooser(scored, settings, curve, scores),
        picture=picture(metadata, scored.test, names, SIGNAL_EXAMPLES),
        kept=_kept_rows(ranking, count),
        swaps=swaps,
        false_discovery_rate=ENGINE.evidence.false_discovery_rate,
        effects=[_with_spread(effect) for effect in effects[:MOST_EFFECTS]],
        n_effects=len(effects),
        dropped=ranking[count : count + MOST_DROPPED_ROWS].to_dict("records"),
        reasons=ranking["reason"][count:].value_counts().to_dict(),
        index=search_index(metadata, names, fates, ranking["redundant_with"].tolist()),
        confusion=predictions.confusion(*predicted) if target.classes else None,
        rare_classes=predictions.rare_classes(*predicted) if target.classes else [],
        residuals=None if target.classes else predictions.residuals(*predicted),
    )


def _kept_rows(ranking: pd.DataFrame, count: int) -> list[dict[str, Any]]:
    """The first kept features, each with the dropped ones that it `rebuilds`. What was not measured is None."""
    rebuilds = defaultdict(list)
    for name, stand_ins in zip(ranking["feature"], ranking["redundant_with"], strict=True):
        for stand_in in stand_ins:
            rebuilds[stand_in].append(name)
    # Formats 1 and 2 lack some of these columns.
    kept = ranking[: min(count, MOST_KEPT_ROWS)].reindex(columns=["feature", "rank", "cost", "q_value", "stability"])
    rows = kept.astype(object).where(kept.notna(), None).to_dict("records")
    return [row | {"rebuilds": rebuilds[row["feature"]]} for row in rows]


def _with_spread(effect: Effect) -> dict[str, Any]:
    """The effect with its `mean` prediction, and how far its points `reach` from that."""
    values = np.array([point.prediction for point in effect.points])
    mean = float(np.average(values, weights=[point.share for point in effect.points]))
    return effect.model_dump() | {"mean": mean, "reach": float(np.abs(values - mean).max())}


def _chooser(scored: ScoredRanking, settings: Settings, curve: pd.DataFrame, scores: HeldOutScores) -> dict[str, Any]:
    """The data of the control for the count. Position k - 1 of a list is for k features."""
    ranking, test, target = scored.ranking, scored.test, scored.metadata.target
    # The validation rows may lack a class, and so a ROC AUC.
    metric = scores.metric if f"val_{scores.metric}" in curve else target.task.metric
    class_shares = np.bincount(test.y, test.weight) / test.weight.sum() if target.classes else np.ones(1)
    tested = []
    for count, score in curve[f"test_{scores.metric}"].dropna().items():
        gap = scored.against_all.get(count)
        against_all = {"value": gap.value, "margin": gap.margin, "isNoise": gap.is_noise} if gap else None
        tested.append({"count": count, "score": score, "againstAll": against_all})
    return {
        "chosen": scored.count,
        "forced": len(scored.metadata.always_keep),
        "metric": metric,
        "stops": counts.stops(
            len(ranking), [point["count"] for point in tested] + [len(scored.metadata.always_keep) or 1]
        ),
        "validation": rounded(ranking[f"val_{metric}"]),
        "margins": rounded(
            counts.validation_margins(ranking, metric, class_shares[class_shares > 0], len(test) // 2 + 1)
        ),
        "costs": rounded(curve["cost"], 10) if "cost" in curve else None,
        "tested": tested,
        "interval": scores.intervals[scores.metric],
        "formulas": counts.formulas(ranking["feature"].tolist()),
        "retraining": counts.retraining(settings, is_of_earlier_release=scored.is_of_earlier_release),
    }
