"""Why new data is too bad to publish from. Each function returns the reason, or None."""

from amber_lib.data.columns.leaks import REASONS
from amber_lib.data.columns.roles import IGNORED
from amber_lib.errors import quote_names
from amber_lib.jobs.reselection import leaks
from amber_lib.jobs.reselection.candidates import Candidate
from amber_lib.jobs.reselection.outcome import IN_SERVICE, NEW, RETRAINED
from amber_lib.jobs.reselection.review import Review
from amber_lib.metrics.task import format_number

# How far a score may fall: a share of the recorded lead over chance, and a number of standard errors.
CLEARLY_BELOW = (0.1, 3)
NOT_MADE_UP = (0.03, 2)  # stricter, since a lost column is a known cause
MODEL_NAMES = {IN_SERVICE: "the stored model", RETRAINED: "the served columns retrained", NEW: "the new selection"}


def bad_data(review: Review) -> str | None:
    """The first reason to refuse the data of a store that has a version in service."""
    name = max(review.candidates, key=lambda name: review.candidates[name].skill.value)
    best = review.candidates[name]
    return (
        _changed_task(review)
        or _leak(review)
        or _lost_columns(review, name, best)
        or at_chance(name, best)
        or _below_record(review, name, best)
    )


def at_chance(name: str, candidate: Candidate) -> str | None:
    """The reason, if the candidate called `name` cannot be told from a constant answer."""
    if not candidate.skill.at_chance:
        return None
    return (
        f"the best candidate is at chance: {MODEL_NAMES[name]} scores {candidate.skill} on {len(candidate.rows):,} "
        f"held-out rows, which cannot be told from a constant answer's {format_number(candidate.skill.chance)}"
    )


def is_sound(review: Review, candidate: Candidate) -> bool:
    """Whether a candidate is neither at chance nor clearly below the record."""
    return not candidate.skill.at_chance and not candidate.skill.is_below(review.recorded, *CLEARLY_BELOW)


def _changed_task(review: Review) -> str | None:
    if review.same_task or review.new.settings.task:
        return None
    before, now = review.served.target.task_name, review.new.target.task_name
    return f"the target now looks like one for {now}, and the version in service is for {before}; set --task"


def _lost_columns(review: Review, name: str, best: Candidate) -> str | None:
    lost = [column for column in (*review.gone, *review.empty, *review.unreadable) if not _is_ruled_out(review, column)]
    if not lost or not best.skill.is_below(review.recorded, *NOT_MADE_UP):
        return None
    lost = list(dict.fromkeys(lost))
    state = "gone" if lost == review.gone else "empty" if lost == review.empty else "gone, empty or unreadable"
    subject = f"column {lost[0]!r} is" if len(lost) == 1 else f"columns {quote_names(lost)} are"
    return f"the served {subject} {state}, and nothing makes up for that: {_against_record(review, name, best)}"


def _below_record(review: Review, name: str, best: Candidate) -> str | None:
    given_up = any(_is_ruled_out(review, column) for column in review.unreadable)  # the user accepts the loss
    if given_up or not best.skill.is_below(review.recorded, *CLEARLY_BELOW):
        return None
    return f"the best candidate is clearly below the record: {_against_record(review, name, best)}"


def _against_record(review: Review, name: str, best: Candidate) -> str:
    recorded = format_number(review.recorded.value)
    return f"{MODEL_NAMES[name]} scores {best.skill}, and version {review.current.version} scored {recorded} when new"


def _is_ruled_out(review: Review, column: str) -> bool:
    return review.new.metadata.excluded.get(column) == IGNORED


def _leak(review: Review) -> str | None:
    """Only a column that is new or has drifted is suspected: the others were there when the user took the version."""
    new = review.new
    known = review.renamed(list(review.served.metadata.excluded))
    for column, why in new.metadata.excluded.items():
        if why in REASONS and column not in known:
            return _gives_away(column, f"it is {why}")
    wanted = new.encoding.subset(new.metadata.always_keep).kinds
    for column in new.columns:
        drift = review.drift[column]
        if column in wanted or not (drift.is_new or drift.drifted):
            continue
        label = leaks.class_filled_for(new.data, column)
        if label is not None and not _was_filled_for_one_class(review, column):
            return _gives_away(column, f"it is filled only for the class {new.target.classes[label]!r}")
        if column in review.came:
            alone = leaks.score_alone(new.data, new.held_out, column)
            if alone >= leaks.NEARLY_PERFECT and _is_too_good(review, alone, is_new=drift.is_new):
                score = "a balanced accuracy" if new.target.classes else "an R²"
                return _gives_away(column, f"alone it reaches {score} of {format_number(alone)}")
    return None


def _was_filled_for_one_class(review: Review, column: str) -> bool:
    earlier = list(review.served.encoding.kinds)
    name = dict(zip(review.renamed(earlier), earlier, strict=True)).get(column)
    return (
        name is not None and column in review.columns and leaks.class_filled_for(review.served.data, name) is not None
    )


def _is_too_good(review: Review, alone: float, *, is_new: bool) -> bool:
    """Whether the new selection explains what the served columns never could. `alone` is the suspect's own score."""
    new = review.candidates[NEW]
    rivals = [candidate for name, candidate in review.candidates.items() if name != NEW]
    if not rivals or review.empty:
        return review.recorded.is_below(new.skill, 0, NOT_MADE_UP[1])
    name = "balanced_accuracy" if review.new.target.classes else "r2"
    if is_new and all(alone > rival.scores[name] and new.gain_over(rival).is_ahead for rival in rivals):
        return True
    # If the served columns have stopped working, an old column that takes over is drift.
    suspect = is_new or any(is_sound(review, rival) for rival in rivals)
    return suspect and all(new.gain_over(rival).is_better_beyond_noise for rival in rivals)


def _gives_away(column: str, how: str) -> str:
    return f"the column {column!r} gives the answer away: {how}; --ignore leaves it out, and --always-keep allows it"
