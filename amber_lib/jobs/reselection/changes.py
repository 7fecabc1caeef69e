"""A version's report: why its columns came and went, and which of them drifted."""

from dataclasses import dataclass

import pandas as pd

from amber_lib.errors import quote_names
from amber_lib.jobs.reselection.candidates import TrainedRun
from amber_lib.jobs.reselection.outcome import NEW, NOT_TEST_SCORES, Outcome
from amber_lib.jobs.reselection.review import Review
from amber_lib.jobs.reselection.store import now
from amber_lib.report.rendering import TEMPLATES

REPORT = "report/report.html"


@dataclass(frozen=True)
class ColumnChange:
    """A row of the report. `change` is came, went or stayed."""

    column: str
    change: str
    why: str
    drift: list[str]


def version_page(outcome: Outcome, new: TrainedRun, review: Review | None) -> str:
    """The page of a version that is being published. The first version has no `review`."""
    return TEMPLATES.get_template("version.html").render(
        outcome=outcome,
        metadata=new.metadata,
        data=new.settings.data,
        published=now(),
        changes=column_changes(new, review, keeps_columns=outcome.winner != NEW),
        baseline=review.baseline if review else None,
        caveat=NOT_TEST_SCORES,
    )


def column_changes(new: TrainedRun, review: Review | None, *, keeps_columns: bool) -> list[ColumnChange]:
    """A row for each column of this version or of the one before: those that came, that went, and that stayed."""
    ranking = new.folder.ranking.read_table().set_index("feature", drop=False)
    feature_of = new.encoding.feature_of_column()
    before = review.columns if review else []
    after = before if keeps_columns else new.columns
    changes = []
    for column in dict.fromkeys([*after, *before]):
        change = "stayed"
        if column not in before:
            change = "came"
        elif column not in after:
            change = "went"
        if column in feature_of:
            why = _place(ranking.loc[feature_of[column]], len(ranking), new.metadata.always_keep)
        elif column in new.metadata.excluded:
            why = f"It is left out now: {new.metadata.excluded[column]}."
        else:
            why = "The new data lacks it."
        if change == "stayed" and column not in new.columns:
            why += " It stays, since no change of columns was shown to pay."
        drift = review.drift[column].descriptions() if review and column in review.drift else []
        changes.append(ColumnChange(column, change, why, drift))
    return sorted(changes, key=lambda row: ("came", "went", "stayed").index(row.change))


def _place(row: pd.Series, total: int, always_keep: list[str]) -> str:
    """What the new data's ranking says of a feature."""
    if row["feature"] in always_keep:
        return "--always-keep asks for it."
    reason = {
        "selected": "",
        "redundant": f": {quote_names(list(row['redundant_with']))} can rebuild it",
        "weak": ": it shows signal, but adds too little",
        "no signal": ": it shows no signal",
        "constant": ": it is constant or empty",
    }[row["reason"]]
    return f"It ranks {row['rank']:,} of {total:,} on the new data{reason}."
