"""The feature counts at which final models are trained."""

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.ranking import RankingDirectory
from amber_lib.selection.count import fixed_count, wanted_count

LEAST_RATIO = 1.25  # between two default counts; nearer ones would tell the same
DEFAULT_COUNTS = 5  # with the chosen one and all features
ONE_POD_CELLS = 2_000_000
COMPARED_SHARES = (0.025, 0.05, 0.1, 0.2, 0.4)


def compared_counts(dataset: DatasetDirectory) -> tuple[int, list[int]]:
    """The count that a comparison is judged at, and all that it tests. Every method gets the same."""
    settings, total = dataset.settings, len(dataset.metadata.encoding.features)
    chosen = max(len(dataset.metadata.always_keep), fixed_count(settings.keep, total))
    asked = [wanted_count(share, total) for share in COMPARED_SHARES] if settings.counts is None else settings.counts
    return chosen, counts_around(asked, chosen, total)


def final_counts(dataset: DatasetDirectory, ranking: RankingDirectory) -> list[int]:
    """The counts at which a run trains a final model, in rising order."""
    total = len(dataset.metadata.encoding.features)
    return counts_around(dataset.settings.counts, len(ranking.choice.selected), total)


def n_final_pods(dataset: DatasetDirectory, ranking: RankingDirectory) -> int:
    """One for each count; but a small table's default models are all trained before a second pod has started."""
    metadata = dataset.metadata
    is_small = metadata.rows["train"] * len(metadata.encoding.inputs) <= ONE_POD_CELLS
    counts = final_counts(dataset, ranking)
    return 1 if is_small and dataset.settings.final_model is None and len(counts) <= DEFAULT_COUNTS else len(counts)


def counts_around(asked: list[int] | str | None, chosen: int, total: int) -> list[int]:
    """The `chosen` count, the `total`, and those that were `asked` for: a list, "all", or None for up to three."""
    if isinstance(asked, str):
        return list(range(1, total + 1))
    if asked is None:
        # Small counts first, since they tell more and train faster.
        nearby = [2 * chosen, chosen // 2, chosen // 4, round((2 * chosen * total) ** 0.5), (chosen + total) // 2]
        counts = [chosen, total]
        for count in nearby:
            if 0 < count < total and all(max(count / other, other / count) >= LEAST_RATIO for other in counts):
                counts.append(count)
        asked = counts[:DEFAULT_COUNTS]
    return sorted({chosen, total, *(min(count, total) for count in asked)})
