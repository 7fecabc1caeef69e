"""What each feature costs, and whether a budget can buy anything."""

import numpy as np

from amber_lib.data.columns.table import ColumnNames
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.errors import AmberError, quote_names
from amber_lib.settings import Selecting


def feature_costs(settings: Selecting, metadata: DatasetMetadata) -> np.ndarray:
    """Each feature's price. A group costs its own price and those of its columns; a column left out costs nothing."""
    features, feature_of = metadata.encoding.features, metadata.encoding.feature_of_column()
    costs = dict.fromkeys(features, 0.0)
    if settings.costs:
        names = ColumnNames(
            [*features, *feature_of, *metadata.excluded, *settings.feature_groups, metadata.target.name]
        )
        for given, price in settings.costs.items():
            name = names.find(given, "in the costs")
            if (feature := name if name in features else feature_of.get(name)) is not None:
                costs[feature] += price
    return np.array(list(costs.values()))


def fits(cost: float | np.ndarray, budget: float) -> np.ndarray:
    """Whether a total cost is within the budget, although 0.1 + 0.2 exceeds 0.3."""
    return np.asarray(cost <= budget * (1 + 1e-9))


def check_costs(settings: Selecting, metadata: DatasetMetadata) -> None:
    """Refuse an unknown name, and a budget that buys nothing or not what is always kept."""
    costs, encoding, budget = feature_costs(settings, metadata), metadata.encoding, settings.budget
    if budget is None:
        return
    if metadata.always_keep:
        if not fits(demanded := costs[encoding.feature_numbers(metadata.always_keep)].sum(), budget):
            raise AmberError(
                f"What is always kept ({quote_names(metadata.always_keep)}) costs {demanded:,.12g}, "
                f"and the budget is {budget:,.12g}. Raise the budget."
            )
    elif not fits(cheapest := np.delete(costs, encoding.constant_features()).min(), budget):
        raise AmberError(f"A budget of {budget:,.12g} buys nothing: the cheapest feature costs {cheapest:,.12g}.")
