"""The feature counts at which final models are trained."""

from pathlib import Path

from amber_lib.artifacts import read_json
from amber_lib.data.dataset import read_description
from amber_lib.steps.ingest import read_settings


def final_counts(dataset: Path, ranking: Path) -> list[int]:
    chosen = len(read_json(ranking / "selection.json")["selected"])
    return counts_around(read_settings(dataset).counts, chosen, len(read_description(dataset).encoding.features))


def counts_around(asked: list[int] | str | None, chosen: int, total: int) -> list[int]:
    if isinstance(asked, str):
        return list(range(1, total + 1))
    if asked is None:
        near = [2 * chosen, chosen // 2, round((2 * chosen * total) ** 0.5), (chosen + total) // 2, chosen // 4]
        asked = [count for count in dict.fromkeys(near) if 0 < count < total and count != chosen][:3]
    return sorted({chosen, total, *(min(count, total) for count in asked)})
