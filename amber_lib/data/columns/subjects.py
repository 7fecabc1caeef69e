"""Finds repeated subjects: an identifier that many rows share, with one label for each of its values.

A model that is tested on other rows of the subjects that it learned from only has to recognise them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from amber_lib.data.columns import cells
from amber_lib.data.columns.identifiers import ID_NAME, is_consecutive
from amber_lib.data.columns.roles import TEST, RowRoles, Subjects
from amber_lib.data.columns.sample import COLUMNS_AT_ONCE, Sample
from amber_lib.data.columns.table import ColumnNames, Table
from amber_lib.data.columns.target import MAX_INFERRED_CLASSES
from amber_lib.data.splits.repeats import row_hashes
from amber_lib.errors import AmberError
from amber_lib.settings import Selecting

SUBJECT_NAME = re.compile(ID_NAME.pattern + r"|(?i:subject|patient|participant|person|donor|animal|customer|user)$")
MIN_SUBJECTS, MIN_NAMED_SUBJECTS = 10, 6
MAX_SUBJECT_SHARE, MIN_FILLED_SHARE = 0.25, 0.8  # of the rows
# Two rows of a subject with different labels: the fewest that chance must predict, and the share that may occur.
LEAST_EXPECTED, MOST_SHARE_OF_EXPECTED = 15, 0.02
SEPARATOR, MAX_STEM_PARTS, STEM_SAMPLE = r"[-_./:# ]", 3, 2000


@dataclass(frozen=True)
class _Labels:
    """The `rows` whose labels may be read, each one's label as a number, and whether those could be classes."""

    rows: np.ndarray
    number: np.ndarray
    may_be_classes: bool

    @classmethod
    def of(cls, roles: RowRoles, missing: list[str]) -> _Labels:
        usable = cells.is_filled(roles.label, missing)
        if roles.split is not None:
            usable &= roles.split != TEST
        number, distinct = pd.factorize(roles.label[usable])
        some = pd.to_numeric(pd.Series(distinct[: MAX_INFERRED_CLASSES + 1]).astype("str"), errors="coerce")
        is_quantity = some.notna().all() and (len(some) > MAX_INFERRED_CLASSES or (some % 1 != 0).any())
        return cls(np.flatnonzero(usable), number, not is_quantity)

    @property
    def chance_of_differing(self) -> float:
        """For the labels of two random rows."""
        return float(1 - np.square(np.bincount(self.number) / len(self.number)).sum())


def is_subject_name(name: str) -> bool:
    """Whether a column is named like an identifier of rows or of subjects."""
    return bool(SUBJECT_NAME.search(name))


def find_subjects(
    table: Table, sample: Sample, ignored: list[pd.Series], roles: RowRoles, settings: Selecting
) -> Subjects | None:
    """The coarsest identifier within which the label is constant, if the user has given no groups.

    `ignored` are those ignored columns that have a subject's name.
    """
    if roles.group is not None or settings.independent_rows:
        return None
    labels = _Labels.of(roles, settings.missing)
    if len(labels.rows) < LEAST_EXPECTED:
        return None
    in_groups = [name for columns in settings.feature_groups.values() for name in columns]
    features = [*settings.always_keep, *settings.categorical, *in_groups]
    found = [
        subjects
        for subjects in (*_candidates(table, sample, labels), *_ignored_candidates(ignored))
        if _has_one_label_each(subjects, labels) and not any(map(ColumnNames([subjects.column]).get, features))
    ]
    found = [subjects for subjects in found if not _are_copies(subjects, table)]
    return min(found, key=lambda subjects: (not is_subject_name(subjects.column), subjects.count), default=None)


def _candidates(table: Table, sample: Sample, labels: _Labels) -> Iterator[Subjects]:
    """Each category and its stems, and the whole numbers that may identify subjects."""
    numbers = set(_possible_numbers(sample, labels))
    for j, column in enumerate(table.columns):
        if column.is_category and len(column.levels) >= MIN_NAMED_SUBJECTS:
            yield from _with_stems(column.name, np.nan_to_num(table.column(j), nan=-1).astype(int), column.levels)
        elif sample.is_whole[j] and (j in numbers or is_subject_name(column.name)):
            subject, values = pd.factorize(table.column(j), sort=True)
            if is_subject_name(column.name):
                yield Subjects(column.name, subject)
            elif _order_means_nothing(subject[labels.rows], labels):
                # Scattered numbers may be a property of each subject, such as an income.
                yield Subjects(column.name, subject, stays_a_feature=not is_consecutive(np.ptp(values), len(values)))


def _ignored_candidates(ignored: list[pd.Series]) -> Iterator[Subjects]:
    for series in ignored:
        try:
            codes, texts = cells.distinct_texts(series)
        except AmberError:  # lists or records
            continue
        level_of_text, levels = pd.factorize(texts.str.lower().mask(texts == ""), sort=True)
        yield from _with_stems(str(series.name), level_of_text[codes], levels)


def _with_stems(name: str, level: np.ndarray, levels: pd.Index) -> Iterator[Subjects]:
    """The levels as subjects, and then their first part, first two parts, ...: the 309 of 309_1."""
    yield Subjects(name, level)
    for n_parts in range(1, MAX_STEM_PARTS + 1):
        pattern = rf"^((?:.+?{SEPARATOR}){{{n_parts - 1}}}.+?){SEPARATOR}.+$"
        some = levels[:STEM_SAMPLE]
        if not len(some) or not some.str.match(pattern).all():
            return
        if 1 < some.str.replace(pattern, r"\1", regex=True).nunique() < len(some):
            stem_of_level, stems = pd.factorize(levels.str.replace(pattern, r"\1", regex=True))
            yield Subjects(name, np.append(stem_of_level, -1)[level], stems=stems)


def _possible_numbers(sample: Sample, labels: _Labels) -> Iterator[int]:
    """The columns of whole numbers in whose sampled rows equal values nearly always have one label."""
    is_possible = sample.is_whole & (sample.n_distinct >= MIN_SUBJECTS) & (sample.commonest_share <= MAX_SUBJECT_SHARE)
    columns = np.flatnonzero(is_possible)
    _, rows, labelled = np.intersect1d(sample.chosen, labels.rows, assume_unique=True, return_indices=True)
    for start in range(0, len(columns) if len(rows) else 0, COLUMNS_AT_ONCE):
        part = columns[start : start + COLUMNS_AT_ONCE]
        is_constant = _is_label_constant(sample.table.take(rows, part).T, labels.number[labelled], labels)
        yield from part[is_constant].tolist()


def _is_label_constant(values: np.ndarray, label: np.ndarray, labels: _Labels) -> np.ndarray:
    """For each row of `values`, shape (columns, rows): whether the rows with one value have one `label`."""
    # Shuffled, so that a file that is sorted by label does not keep a value's equal labels together.
    shuffled = np.random.default_rng(0).permutation(len(label))
    values, label = values[:, shuffled], label[shuffled]
    order = values.argsort(kind="stable")
    is_pair = np.diff(np.take_along_axis(values, order, 1)) == 0
    n_differing = (is_pair & (np.diff(label[order]) != 0)).sum(1)
    expected = is_pair.sum(1) * labels.chance_of_differing
    return (expected >= LEAST_EXPECTED) & (n_differing <= MOST_SHARE_OF_EXPECTED * expected)


def _has_one_label_each(subjects: Subjects, labels: _Labels) -> bool:
    subject = subjects.number[labels.rows]
    subject, label = subject[subject >= 0], labels.number[subject >= 0]
    sizes = np.bincount(subject)
    n_subjects = np.count_nonzero(sizes)
    if n_subjects < (MIN_NAMED_SUBJECTS if is_subject_name(subjects.column) else MIN_SUBJECTS):
        return False
    if len(subject) < MIN_FILLED_SHARE * len(labels.rows) or sizes.max() > MAX_SUBJECT_SHARE * len(subject):
        return False
    if labels.may_be_classes and n_subjects <= labels.number.max() + 1:  # the classes under other names
        return False
    return bool(_is_label_constant(subject[None], label, labels)[0])


def _order_means_nothing(subject: np.ndarray, labels: _Labels) -> bool:
    """Whether neighbouring numbers differ in their label about as often as any two. An age with a limit does not."""
    first_rows = np.unique(subject, return_index=True)[1]
    if len(first_rows) < 2 * (labels.number.max() + 1):
        return False
    return bool((np.diff(labels.number[first_rows]) != 0).mean() >= 0.5 * labels.chance_of_differing)


def _are_copies(subjects: Subjects, table: Table) -> bool:
    """Whether the rows of a subject are mostly one record over again. Such rows stay together anyway."""
    hashes = row_hashes(table, np.arange(len(table.columns)))[subjects.number >= 0]
    n_records = len(pd.DataFrame({"subject": subjects.number[subjects.number >= 0], "hash": hashes}).drop_duplicates())
    return n_records - subjects.count < 0.1 * (len(hashes) - subjects.count)
