"""A store's past: listing its checks, and putting an earlier version back in service."""

from amber_lib.errors import AmberError
from amber_lib.jobs.reselection.outcome import Check, Outcome, changes
from amber_lib.jobs.reselection.registry import move_alias
from amber_lib.jobs.reselection.store import Store
from amber_lib.settings import Tracking
from amber_lib.tracking.run_logger import connect


def history(store: Store) -> list[Check]:
    """Every check, oldest first. A version that has no record, as in a store of format 1, appears without scores."""
    current, _ = store.read()
    checks = list(store.checks())[::-1]
    if current is None and not checks:
        raise AmberError(f"{store.location} has no published selection. Check the --store.")
    recorded = {check.version for check in checks if check.action == "published"}
    unrecorded, before = [], list[str]()
    for version in current.history if current else []:
        if version.version not in recorded:
            came, went = changes(before, version.selected)
            fields = {"version": version.version, "reason": version.reason, "came": came, "went": went}
            unrecorded.append(Check.model_validate(fields | {"action": "published", "time": version.published}))
        before = version.selected
    return sorted([*unrecorded, *checks], key=lambda check: check.time)


def roll_back(store: Store, to: int | None, tracking: Tracking) -> Outcome:
    """Put another version in service: `to`, or else the last earlier one that was not itself rolled back."""
    current, revision = store.read()
    if current is None:
        raise AmberError(f"{store.location} has no published selection. Check the --store.")
    number = max(set(range(current.version)) - set(current.rolled_back)) if to is None else to
    if not 1 <= number <= len(current.history):
        raise AmberError(f"There is no version {number}: the store has 1 to {len(current.history)}.")
    version = current.history[number - 1]
    connect(tracking)
    if not store.replace(current.returning_to(version), revision):
        raise AmberError("The store changed in the meantime, so nothing was rolled back. Try again.")
    came, went = changes(current.selected, version.selected)
    reason = f"published {version.published}"
    outcome = Outcome(action="rolled back", version=number, before=current.version, reason=reason, came=came, went=went)
    store.record(outcome)
    move_alias(store, tracking)
    return outcome
