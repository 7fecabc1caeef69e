"""Fits an encoding to the training rows."""

from collections.abc import Mapping

from amber_lib.data.columns.table import Table
from amber_lib.data.encoding.base import FittingRows, Input
from amber_lib.data.encoding.encoders import ENCODERS, MissingEncoder, ValueEncoder, level_counts, reference_level
from amber_lib.data.encoding.level_effects import LevelEffectEncoder, OwnEffects
from amber_lib.data.encoding.record import Encoding
from amber_lib.data.encoding.standardising import fit_statistics


def fit_encoding(
    table: Table, features: Mapping[str, list[str]], rows: FittingRows, *, values_only: bool = False
) -> tuple[Encoding, OwnEffects]:
    """Choose and standardise the inputs of `features`, which maps names to columns.

    With `values_only`, each column has just one input, as a tensor needs.

    Returns the encoding, and what keeps the labels of `rows` out of their own inputs.
    """
    positions = sorted(table.position[column] for columns in features.values() for column in columns)
    inputs: list[Input] = []
    for encoder in [ValueEncoder] if values_only else ENCODERS.values():
        if suited := [j for j in positions if table.columns[j].kind in encoder.kinds]:
            inputs += encoder.fit(table, suited, rows)
    own_effects = OwnEffects.of(table, inputs, rows)
    overrides, training = own_effects.values, rows.training
    shares = fit_statistics(table, inputs, training, overrides).tolist()
    missing_shares = {
        item.column: share
        for item, share in zip(inputs, shares, strict=True)
        if share and item.shows == ValueEncoder.shows
    }
    if missing_shares and not values_only:
        flags = [Input(column=name, shows=MissingEncoder.shows) for name in missing_shares]
        fit_statistics(table, flags, training, overrides)
        inputs += flags

    columns = {table.columns[j].name: j for j in positions}
    references = {
        name: reference_level(table, j, training) for name, j in columns.items() if table.columns[j].is_category
    }
    effects = {item.column: item.learned("effects") for item in inputs if item.shows == LevelEffectEncoder.shows}
    encoding = Encoding(
        features=dict(features),
        kinds={name: table.columns[j].kind for name, j in columns.items()},
        inputs=sorted(inputs, key=lambda item: columns[item.column]),
        rows=len(training),
        reference_levels={name: level for name, level in references.items() if level is not None},
        unflagged_gaps=missing_shares if values_only else {},
        level_shares={
            name: _level_shares(table, columns[name], rows, list(known))
            for name, known in effects.items()
            if name in references
        },
    )
    return encoding, own_effects


def _level_shares(table: Table, j: int, rows: FittingRows, known: list[str]) -> dict[str, float]:
    """The share of new rows that each `known` level should have. Some will have unseen ones, as validation rows do."""
    counts, in_training = level_counts(table, j, rows.index), level_counts(table, j, rows.training)
    in_validation = counts - in_training
    unseen_share = in_validation[in_training == 0].sum() / max(in_validation.sum(), 1)
    shares = counts[table.columns[j].levels.get_indexer(known)] / len(rows.index) * (1 - unseen_share)
    return dict(zip(known, shares.tolist(), strict=True))
