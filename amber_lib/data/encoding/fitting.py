"""Fits an encoding to the training rows."""

from collections.abc import Mapping

import numpy as np

from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.encoders import ENCODERS, Input, MissingEncoder
from amber_lib.data.encoding.record import Encoding
from amber_lib.data.encoding.standardising import fit_statistics


def fit_encoding(
    table: Table, features: Mapping[str, list[str]], rows: np.ndarray, *, flag_missing: bool = True
) -> Encoding:
    """Choose and standardise the inputs of `features`, which maps names to columns, from these `rows` alone.

    With `flag_missing`, a number or date that has missing values gets one more input that marks them.
    """
    positions = sorted(table.position[column] for columns in features.values() for column in columns)
    inputs, reference_levels = _choose_inputs(table, positions, rows)
    shares = fit_statistics(table, inputs, rows).tolist()
    missing_shares = {item.column: share for item, share in zip(inputs, shares, strict=True) if share}
    if flag_missing and missing_shares:
        flags = [Input(column=name, shows=MissingEncoder.shows) for name in missing_shares]
        fit_statistics(table, flags, rows)
        inputs = sorted(inputs + flags, key=lambda item: table.position[item.column])
    return Encoding(
        features=dict(features),
        kinds={table.columns[j].name: table.columns[j].kind for j in positions},
        inputs=inputs,
        rows=len(rows),
        reference_levels=reference_levels,
        unflagged_gaps={} if flag_missing else missing_shares,
    )


def _choose_inputs(table: Table, positions: list[int], rows: np.ndarray) -> tuple[list[Input], dict[str, str]]:
    """The inputs that the encoders of each column's kind give it, and the reference levels by column."""
    inputs, reference_levels = [], {}
    for j in positions:
        column = table.columns[j]
        for encoder in ENCODERS.values():
            if column.kind in encoder.kinds:
                fitted = encoder.fit(table, j, rows)
                inputs += fitted.inputs
                if fitted.reference_level is not None:
                    reference_levels[column.name] = fitted.reference_level
    return inputs, reference_levels
