"""From a parsed table to screened, split and encoded rows. The selector and the ingest step share this."""

from amber_lib.data.columns.costs import check_costs
from amber_lib.data.columns.features import FeatureSet, check_count, group_into_features
from amber_lib.data.columns.roles import RowRoles, labelled_rows
from amber_lib.data.columns.sample import Sample
from amber_lib.data.columns.screening import Screened, screen
from amber_lib.data.columns.shape import needs_one_input_per_column
from amber_lib.data.columns.table import Table
from amber_lib.data.columns.target import Target
from amber_lib.data.dataset import Dataset, DatasetMetadata
from amber_lib.data.encoding import BOUND, NO_BOUND, Encoding, FittingRows, fit_encoding
from amber_lib.data.encoding.level_effects import OwnEffects
from amber_lib.data.rows import Rows
from amber_lib.data.splits.partition import Partition, partition_rows
from amber_lib.errors import AmberError, UnusableData, quote_names
from amber_lib.settings import Selecting
from amber_lib.settings.names import CLASSIFICATION_ONLY, CMIM_INPUTS


def prepare(
    table: Table, sample: Sample, roles: RowRoles, settings: Selecting, excluded: dict[str, str]
) -> tuple[Dataset, Rows]:
    """The training data and the test rows of a table.

    Args:
        table: The columns that may be features.
        sample: A sample of its rows.
        roles: Each row's label, and any split, group, time and weight.
        settings: What to select, and how.
        excluded: The columns that were left out of `table`, each with the reason.
    """
    labelled = labelled_rows(table, roles, settings)
    screened = screen(table, sample, labelled, values_only=needs_one_input_per_column(settings))
    table = screened.table
    features = group_into_features(table, settings, screened.suspects, excluded)
    partition = partition_rows(table, features.positions, labelled, settings.seed)

    training = partition.fitting[~partition.is_validation]
    target, y = labelled.target.standardised(labelled.y, training)
    fitting = partition.fitting_rows(labelled, y)
    encoding, own_effects = _encode(screened, features, fitting, settings)
    metadata = DatasetMetadata(
        target=target,
        encoding=encoding,
        spelling=table.spelling,
        excluded=features.excluded,
        always_keep=features.always_keep,
        given_validation=partition.given_validation,
        rows={"train": len(y) - len(partition.test), "test": len(partition.test)},
        notes=labelled.notes + screened.notes + _notes(table, features, partition),
    )
    check_settings(settings, metadata)

    source = encoding.source(table, NO_BOUND if settings.ranker_is_keras_model else BOUND, own_effects.values)
    train, validation, test = partition.rows(source, labelled, y)
    return Dataset(metadata, train, validation, levels=own_effects.levels), test


def check_settings(settings: Selecting, metadata: DatasetMetadata) -> None:
    """Refuse a feature count, costs or a method that does not suit this dataset."""
    check_count(settings, metadata.always_keep)
    check_costs(settings, metadata)
    _check_methods(settings.chosen_methods(), metadata.target, len(metadata.encoding.inputs))


def _check_methods(methods: list[str], target: Target, n_inputs: int) -> None:
    if target.task_name == "regression" and (unfit := [name for name in methods if name in CLASSIFICATION_ONLY]):
        raise AmberError(
            f"The method {quote_names(unfit)} needs classes, and {target.name!r} is a regression target."
            " Choose another."
        )
    if "cmim" in methods and n_inputs > CMIM_INPUTS:
        raise AmberError(
            f"The method 'cmim' takes up to {CMIM_INPUTS:,} inputs, and there are {n_inputs:,}. Choose another."
        )


def _encode(
    screened: Screened, features: FeatureSet, rows: FittingRows, settings: Selecting
) -> tuple[Encoding, OwnEffects]:
    """Fit the encoding, and record in it the codes for missing and how the inputs fold into a tensor."""
    encoding, own_effects = fit_encoding(
        screened.table, features.columns, rows, values_only=features.one_input_per_column
    )
    encoding.missing_codes = {name: codes for name, codes in screened.missing_codes.items() if name in encoding.kinds}
    if len(encoding.constant_features()) == len(features.columns):
        raise UnusableData("There is no usable feature: every column is constant or empty in the training rows.")
    encoding.shape = settings.input_shape
    if settings.input_shape and settings.group_axis is not None:
        encoding.group_axis = settings.group_axis % len(settings.input_shape)
    return encoding, own_effects


def _notes(table: Table, features: FeatureSet, partition: Partition) -> list[str]:
    """What the user should know about the cells that were passed over, and about a leaky split."""
    notes = []
    if with_text := [table.columns[j] for j in features.positions if table.columns[j].unreadable]:
        names, example = quote_names([column.name for column in with_text]), with_text[0].unreadable[0]
        notes.append(f"Text among the numbers or dates of {names}, such as {example!r}, was read as a missing value.")
    if overlap := partition.n_overlapping_test_rows():
        notes.append(
            f"Test rows that repeat a training row or share its group: {overlap:,}. They flatter the test score."
        )
    return notes
