"""Looks over the columns before the split: which numbers are codes, and which columns must not be features."""

from dataclasses import dataclass, replace

import numpy as np

from amber_lib.data.columns import apart, order
from amber_lib.data.columns.identifiers import identifiers, is_measurement
from amber_lib.data.columns.leaks import leaks
from amber_lib.data.columns.roles import TEST, LabelledRows
from amber_lib.data.columns.sample import Sample
from amber_lib.data.columns.table import Table
from amber_lib.errors import quote_names

GROUP_COLUMN = "the group column"
MAX_CODE_NOTES = 5


@dataclass(frozen=True)
class Screened:
    """What screening made of a table.

    Attributes:
        table: With codes for missing as missing values, and whole numbers that act as codes as categories.
        suspects: The columns to leave out, each with the reason.
        missing_codes: The codes for missing that were found, by column.
        notes: Sentences for the user.
    """

    table: Table
    suspects: dict[str, str]
    missing_codes: dict[str, list[float]]
    notes: list[str]


def screen(table: Table, sample: Sample, labelled: LabelledRows, *, values_only: bool) -> Screened:
    """Screen a table, given a `sample` of its rows. The labels of given test rows are not read.

    With `values_only`, as for a tensor, every number stays what it is.
    """
    codes = {} if values_only else apart.find_missing_codes(sample)
    table = apart.with_missing_codes(table, codes)
    readable = np.ones(len(labelled.y), bool) if labelled.split is None else labelled.split != TEST
    rows, y = labelled.index[readable], labelled.y[readable]

    suspects = {name: why for name, why in identifiers(table).items() if not is_measurement(table, name, rows, y)}
    suspects |= leaks(table, rows, y)
    notes = _missing_code_notes(codes)
    if subjects := labelled.subjects:
        notes.append(subjects.note)
        if subjects.column in table.position and not subjects.stays_a_feature:
            suspects[subjects.column] = GROUP_COLUMN

    if not values_only:
        _, sampled, at = np.intersect1d(sample.chosen, rows, assume_unique=True, return_indices=True)
        group = at if labelled.group is None else labelled.group_numbers()[readable][at]
        sample = replace(sample, table=apart.with_missing_codes(sample.table, codes))
        candidates = np.array([column.name not in suspects for column in table.columns])
        found = order.columns_of_codes(sample, candidates, sampled, y[at], group)
        table = order.with_codes(table, found)
        if names := [table.columns[j].name for j, has_order in found.items() if not has_order]:
            notes.append(f"The whole numbers of {quote_names(names)} act as codes, so they are read as categories.")
    return Screened(table, suspects, codes, notes)


def _missing_code_notes(codes: dict[str, list[float]]) -> list[str]:
    """A sentence for each set of codes, with the columns that have it."""
    columns_of: dict[str, list[str]] = {}
    for name, values in codes.items():
        columns_of.setdefault(apart.as_text(values), []).append(name)
    notes = [
        f"{values} stands apart in {quote_names(names)}, and is read as a missing value."
        for values, names in columns_of.items()
    ]
    if len(notes) > MAX_CODE_NOTES:
        others = [name for names in list(columns_of.values())[MAX_CODE_NOTES:] for name in names]
        return [*notes[:MAX_CODE_NOTES], f"Other codes for missing were found in {quote_names(others)}."]
    return notes
