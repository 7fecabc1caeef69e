"""The end of a re-selection: score the candidates, decide, and write the result to the store."""

import secrets
from contextlib import ExitStack

from amber_lib.artifacts.report import PAGE
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.errors import AmberError
from amber_lib.jobs.reselection import registry
from amber_lib.jobs.reselection.candidates import Candidate, TrainedRun
from amber_lib.jobs.reselection.changes import REPORT, version_page
from amber_lib.jobs.reselection.decision import Decision, decide, decide_first
from amber_lib.jobs.reselection.outcome import NEW, RETRAINED, Outcome, changes
from amber_lib.jobs.reselection.review import Review
from amber_lib.jobs.reselection.store import VERSIONS, Current, Store, Version, now
from amber_lib.jobs.reselection.versions import serve_retrained
from amber_lib.jobs.run import save_run
from amber_lib.models.trust import Trust
from amber_lib.settings import Plan, Tracking
from amber_lib.steps import steps_of
from amber_lib.steps.executor import Executor


def conclude(folder: RunFolder, store: Store, plan: Plan, tracking: Tracking | None, trust: Trust) -> Outcome:
    """Decide, and store the result. `folder` has the steps up to the model. Without `tracking` it is a dry run."""
    current, revision = store.read()
    if revision != plan.revision:
        return _overtaken(store, tracking)
    new = TrainedRun(folder, trust)
    with ExitStack() as stack:
        review = Review(new, store, current, stack) if current else None
        candidates = review.candidates if review else {NEW: new.own_model()}
        decision = decide(review, force=plan.force) if review else decide_first(candidates[NEW], force=plan.force)
        outcome = _outcome(decision, new, review, candidates, dry_run=tracking is None)
        if tracking is None:
            return outcome
        if outcome.action == "published" and not _store_version(outcome, new, review, store, plan, tracking):
            return _overtaken(store, tracking)
    if outcome.action != "refused":
        store.mark_checked(plan.key)
    store.record(outcome, plan.key, sum(new.metadata.rows.values()))
    return outcome


def _outcome(
    decision: Decision, new: TrainedRun, review: Review | None, candidates: dict[str, Candidate], *, dry_run: bool
) -> Outcome:
    before = version = review.current.version if review else None
    came, went = changes(review.renamed(review.current.selected) if review else [], new.selected)
    if decision.action == "published":
        version = len(review.current.history) + 1 if review else 1
        if decision.winner == RETRAINED:
            came, went = [], []
    # Where the target itself is broken, every column seems to have drifted.
    drift = review.drift if review and decision.action != "refused" else {}
    return Outcome(
        action=decision.action,
        version=version,
        before=before,
        reason=decision.reason,
        came=[] if decision.action == "refused" else came,
        went=[] if decision.action == "refused" else went,
        scores={name: candidate.scores for name, candidate in candidates.items()},
        winner=decision.winner,
        drifted=[column for column in drift if drift[column].drifted],
        notes=new.metadata.notes,
        dry_run=dry_run,
    )


def _store_version(
    outcome: Outcome, new: TrainedRun, review: Review | None, store: Store, plan: Plan, tracking: Tracking
) -> bool:
    """Write the winner's run folder and put it in service. Returns False if another run got there first."""
    page, selected = version_page(outcome, new, review), new.selected
    trained = review.candidates[RETRAINED].trained if review and outcome.winner == RETRAINED else None
    if review and trained and review.features != selected:  # their order stays too: it is that of apply's columns
        selected = review.features
        serve_retrained(new, selected, trained)
    executor = Executor(registry.for_a_version(tracking), trust=new.trust)
    with executor.logger.running(finish=False):
        executor.log_folder(new.folder)
        executor.logger.attempt(lambda tracker: tracker.log_text(page, PAGE))
    registry.log_outcome(executor.logger, outcome)

    current = review.current if review else None
    history = current.history if current else []
    version = Version(
        version=len(history) + 1,
        selected=selected,
        columns=list(new.encoding.subset(selected).kinds),
        folder=f"{VERSIONS}/{len(history) + 1:04}-{secrets.token_hex(4)}",  # two publishers never share a folder
        published=now(),
        reason=outcome.reason,
    )
    save_run([new.folder.directory(step.output).path for step in steps_of("reselect")], store.address(version.folder))
    store.write(f"{version.folder}/{REPORT}", page.encode())
    updated = Current(
        **dict(version),
        target=new.target.name,
        model_name=current.model_name if current else registry.model_name(store),
        split_key=new.metadata.split_key or plan.split_key,
        history=[*history, version],
        rolled_back=current.rolled_back if current else [],
    )
    return store.replace(updated, plan.revision)


def _overtaken(store: Store, tracking: Tracking | None) -> Outcome:
    """The other's data may be newer, so this run yields. The next one compares afresh."""
    current, _ = store.read()
    if current is None:
        raise AmberError(f"{store.location} was emptied during the run. Run again.")
    reason = "the store changed during this run, so nothing more was published"
    outcome = Outcome(action="kept", version=current.version, reason=reason, dry_run=tracking is None)
    if tracking:
        store.record(outcome)
    return outcome
