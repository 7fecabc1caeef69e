"""What the page's search knows about each column of the table."""

from collections.abc import Sequence
from typing import Any

from amber_lib.data.dataset import DatasetMetadata


def search_index(
    metadata: DatasetMetadata, features: Sequence[str], fates: Sequence[str], stand_ins: Sequence[Sequence[str]] = ()
) -> dict[str, Any]:
    """The `features` with their `fates` and any `stand_ins`, the columns within groups, and the columns left out.

    Repeated texts and names are given by their numbers, which keeps a wide table's page small.
    """
    place = {name: number for number, name in enumerate(features)}
    texts = {text: number for number, text in enumerate(dict.fromkeys(fates))}
    members = metadata.encoding.feature_of_column().items()
    left_out = {name: f"left out: {why}" for name, why in metadata.excluded.items()}
    return {
        "features": list(features),
        "texts": list(texts),
        "fates": [texts[text] for text in fates],
        "standIns": [[place[name] for name in names] for names in stand_ins],
        "members": [[column, place[feature]] for column, feature in members if column != feature],
        "others": list((left_out | {metadata.target.name: "the target"}).items()),
    }
