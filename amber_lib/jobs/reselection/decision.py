"""Which of the three candidates serves, or why the new data is refused."""

import math
from dataclasses import dataclass
from typing import Literal

from amber_lib.jobs.reselection import refusals
from amber_lib.jobs.reselection.candidates import Candidate
from amber_lib.jobs.reselection.outcome import IN_SERVICE, NEW, RETRAINED
from amber_lib.jobs.reselection.review import Review
from amber_lib.jobs.reselection.store import Version


@dataclass(frozen=True)
class Decision:
    """`winner` names the candidate that serves afterwards."""

    action: Literal["published", "kept", "refused"]
    winner: str
    reason: str


def decide_first(new: Candidate, *, force: bool) -> Decision:
    """For a store that has no version yet."""
    refusal = refusals.at_chance(NEW, new)
    if refusal and not force:
        return Decision("refused", IN_SERVICE, refusal)
    return Decision("published", NEW, _forced(refusal) if refusal else "it is the first selection")


def decide(review: Review, *, force: bool) -> Decision:
    """With `force`, one of the two fresh models is published, whatever the data and whatever was rolled back."""
    refusal = refusals.bad_data(review)
    if force:
        winner, reason = _new_columns(review, RETRAINED) or (RETRAINED, _refresh_reason(review) or "--force was given")
        return Decision("published", winner, _forced(refusal) if refusal else reason)
    if refusal:
        return Decision("refused", IN_SERVICE, refusal)

    refresh = None if review.why_columns_must_go else _refresh_reason(review)
    change = _new_columns(review, RETRAINED if refresh else IN_SERVICE)
    kept_because = _kept_reason(review)
    if change:
        withdrawn = _withdrawn_selection(review)
        if withdrawn is None:
            # The stored model may vouch for the data while the settings demand a selection that knows nothing.
            if refusal := refusals.at_chance(NEW, review.candidates[NEW]):
                return Decision("refused", IN_SERVICE, refusal)
            return Decision("published", *change)
        kept_because = _rolled_back(change[1], withdrawn)
        if review.gone or review.empty:
            return Decision("refused", IN_SERVICE, kept_because)
    if refresh and (not change or refusals.is_sound(review, review.candidates[RETRAINED])):
        withdrawn = _withdrawn_model(review)
        if withdrawn is None:
            return Decision("published", RETRAINED, f"{refresh}; {kept_because}" if change else refresh)
        kept_because = _rolled_back(refresh, withdrawn)
    return Decision("kept", IN_SERVICE, kept_because)


def _refresh_reason(review: Review) -> str | None:
    """Why the retrained model should replace the stored one. That costs the user nothing, so a lead is enough."""
    if review.why_model_must_go:
        return f"the same columns are retrained, since {review.why_model_must_go}"
    if review.candidates[RETRAINED].gain_over(review.candidates[IN_SERVICE]).is_ahead:
        return "the same columns do better with a retrained model"
    return None


def _new_columns(review: Review, incumbent: str) -> tuple[str, str] | None:
    """The new selection and the reason, if it earns a change of columns from the `incumbent` candidate."""
    if review.why_columns_must_go:
        return NEW, review.why_columns_must_go
    if not review.came and not review.went:
        return None
    gain = review.candidates[NEW].gain_over(review.candidates[incumbent])
    if gain.is_better_beyond_noise:
        return NEW, "the new one is better beyond noise"
    # The training rows show the drift, so the held-out rows need only agree.
    if gain.is_ahead and any(review.drift[column].correlation for column in review.came):
        return NEW, "the new one is better, and brings a column whose correlation with the target has changed"
    cost, served_cost = review.cost_of(review.new.selected), review.cost_of(review.features)
    if not math.isclose(cost, served_cost):
        is_worth_it = cost < served_cost and gain.is_shown_as_good
        return (NEW, "the new one is as good and cheaper") if is_worth_it else None
    has_cause = review.settings_changed or any(review.drift[column].drifted for column in (*review.came, *review.went))
    if has_cause and len(review.new.selected) < len(review.features) and gain.is_shown_as_good:
        return NEW, "the new one is as good and smaller"
    return None


def _kept_reason(review: Review) -> str:
    if not review.came and not review.went:
        return "the new data gives the same features, and retraining gains nothing"
    return "the new selection is not shown to be worth a change of columns, and retraining gains nothing"


def _withdrawn_selection(review: Review) -> Version | None:
    """The rolled-back version that the new selection would bring back, also with a column more or less."""
    current, came = review.current, set(review.came)
    accepted = [version for version in current.history if version.version not in current.rolled_back]
    accepted_sets = [set(review.renamed(version.columns)) for version in accepted]
    for number in reversed(current.rolled_back):
        columns = set(review.renamed(current.history[number - 1].columns))
        if columns in accepted_sets:
            continue
        brought = columns.difference(*accepted_sets)
        shared = came & brought
        if columns == set(review.new.columns) or (shared and 2 * len(shared) >= min(len(came), len(brought))):
            return current.history[number - 1]
    return None


def _withdrawn_model(review: Review) -> Version | None:
    """The rolled-back model of the served columns that retraining would only repeat, as the data has not moved on."""
    current = review.current
    for number in reversed(current.rolled_back):
        version = current.history[number - 1]
        if number > current.version and review.same_task and set(version.columns) == set(current.columns):
            gain = review.candidates[RETRAINED].gain_over(review.score_version(version))
            return None if gain.is_better_beyond_noise else version
    return None


def _rolled_back(reason: str, version: Version) -> str:
    return f"{reason}, but that would bring back version {version.version}, which was rolled back and needs --force"


def _forced(refusal: str) -> str:
    return f"--force was given, although {refusal}"
