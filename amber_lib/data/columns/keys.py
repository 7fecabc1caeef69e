"""How the selector's parameters point to a column: by its name, its label or its position."""

from typing import Any

import numpy as np

from amber_lib.errors import AmberError


class ColumnKeys:
    """Finds the name of a column. `labels` are a DataFrame's, which may be whole numbers; the names are then x0, x1."""

    def __init__(self, names: list[str], labels: list[Any]) -> None:
        self._names = names
        self._position_of_label = {str(label): j for j, label in enumerate(labels) if _is_whole_number(label)}

    def name(self, key: Any) -> Any:
        """The name of the column with this label or at this position. Any other key is returned as it is."""
        n_columns, labelled = len(self._names), self._position_of_label.get(str(key))
        if not _is_whole_number(key) or not -n_columns <= key < n_columns:
            if labelled is None and _is_whole_number(key):
                raise AmberError(f"X has {n_columns} columns, and none at position {key}.")
            return key if labelled is None else self._names[labelled]
        if labelled not in (None, key % n_columns):
            raise AmberError(
                f"{key} is ambiguous: it is the label of one column of X, and the position of another. "
                f"Write {str(key)!r} for the label, or {self._names[key]!r} for the position."
            )
        return self._names[key]

    def names(self, keys: Any) -> list[Any]:
        """None, one key or several, as a list of names."""
        if keys is None:
            return []
        return [self.name(key) for key in ([keys] if np.isscalar(keys) else keys)]


def _is_whole_number(value: Any) -> bool:
    return isinstance(value, int | np.integer)
