"""The feature counts at which final models are trained."""

from pathlib import Path

from amber_lib.artifacts.dataset import read_metadata
from amber_lib.artifacts.manifest import read_json
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.selection.count import fixed_count, wanted_count
from amber_lib.settings import Settings
from amber_lib.steps.ingest import read_settings

APART = 1.25  # nearer counts would tell the same
COMPARED_SHARES = (0.025, 0.05, 0.1, 0.2, 0.4)


def compared_counts(settings: Settings, metadata: DatasetMetadata) -> tuple[int, list[int]]:
    """The count that a comparison is judged at, and all that it tests. Every method gets the same."""
    total = len(metadata.encoding.features)
    chosen = max(len(metadata.always_keep), fixed_count(settings.keep, total))
    asked = [wanted_count(share, total) for share in COMPARED_SHARES] if settings.counts is None else settings.counts
    return chosen, counts_around(asked, chosen, total)


def final_counts(dataset: Path, ranking: Path) -> list[int]:
    chosen = len(read_json(ranking / "selection.json")["selected"])
    return counts_around(read_settings(dataset).counts, chosen, len(read_metadata(dataset).encoding.features))


def counts_around(asked: list[int] | str | None, chosen: int, total: int) -> list[int]:
    if isinstance(asked, str):
        return list(range(1, total + 1))
    if asked is None:
        # Small counts first, since they tell more and train faster.
        near = [2 * chosen, chosen // 2, chosen // 4, round((2 * chosen * total) ** 0.5), (chosen + total) // 2]
        counts = [chosen, total]
        for count in near:
            if 0 < count < total and all(max(count / other, other / count) >= APART for other in counts):
                counts.append(count)
        asked = counts[:5]
    return sorted({chosen, total, *(min(count, total) for count in asked)})
