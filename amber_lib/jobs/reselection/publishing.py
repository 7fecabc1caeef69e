"""A re-selection from start to end. Where `tracking` is None it is a dry run, which logs and stores nothing."""

import tempfile
from collections.abc import Sequence

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.mirror import open_mirror
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.errors import AmberError, UnusableData
from amber_lib.jobs.reselection.outcome import Outcome
from amber_lib.jobs.reselection.registry import log_outcome, move_alias
from amber_lib.jobs.reselection.store import Current, Store
from amber_lib.jobs.run import save_run
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Plan, Settings, SplitKey, Tracking
from amber_lib.steps import ingest, steps_of
from amber_lib.steps.executor import Executor
from amber_lib.steps.request import Request
from amber_lib.storage import Location

LEAST_SHARE_OF_ROWS = 0.5


def reselect(
    request: Request,
    store: Store,
    tracking: Tracking | None,
    *,
    force: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Outcome:
    """Run every step in a scratch folder, and publish, keep or refuse."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(scratch)
        outcome = begin(request, folder.dataset.path, store, tracking, force=force, progress_factory=progress_factory)
        if outcome:
            return outcome
        executor = Executor(tracking, progress_factory=progress_factory, trust=request.trust)
        with executor.logger.running(finish=False):
            for step in steps_of("reselect"):
                if step.inputs:
                    executor.execute(
                        step, [folder.directory(kind) for kind in step.inputs], folder.directory(step.output)
                    )
        progress = progress_factory("Compare and publish")
        outcome = _publish(folder, executor, tracking)
        progress(1)
    return outcome


def begin(
    request: Request,
    dataset: Location,
    store: Store,
    tracking: Tracking | None,
    *,
    force: bool,
    overwrite: bool = False,
    must_log: bool = False,
    progress_factory: ProgressFactory,
) -> Outcome | None:
    """Check the store and run the ingest step. Returns an outcome if the re-selection ends before any training."""
    settings, key, dry_run = request.settings, request.run_key, tracking is None
    current, revision = _open(store, settings, dry_run=dry_run)
    if not force and (outcome := _as_last_time(store, current, key, tracking)):
        return outcome

    plan = Plan(
        store=store.location,
        revision=revision,
        key=key,
        split_key=current.split_key if current else SplitKey(seed=settings.seed),
        served_columns=current.columns if current else [],
        force=force,
    )
    executor = Executor(tracking, request.with_settings(plan=plan, counts=settings.counts or []), progress_factory)
    try:
        with executor.logger.running(finish=False, must_log=must_log):
            executor.execute_at(ingest.STEP, [], dataset, overwrite=overwrite)
    except UnusableData as error:
        if current is None or force:
            raise
        reason = f"it cannot be learned from. {str(error).rstrip('.')}"
        return _refuse(store, current, key, reason, dry_run=dry_run, can_force=False)
    if current is None or force:
        return None

    with open_mirror(dataset, only_records=True) as mirror:
        rows, usual = _labelled_rows(DatasetDirectory(mirror.path)), _usual_rows(store, current)
    if rows >= LEAST_SHARE_OF_ROWS * usual:
        return None
    reason = f"most rows are gone: it has {rows:,} with a label, and the last sound data had {usual:,}"
    outcome = _refuse(store, current, key, reason, dry_run=dry_run, can_force=True)
    log_outcome(executor.logger, outcome)
    return outcome


def publish(directories: Sequence[Location], tracking: Tracking) -> Outcome:
    """The end of a re-selection whose steps ran on their own. `directories` are theirs, with the dataset first."""
    with tempfile.TemporaryDirectory() as scratch:
        save_run(directories, scratch)
        return _publish(RunFolder(scratch), Executor(tracking), tracking)


def _publish(folder: RunFolder, executor: Executor, tracking: Tracking | None) -> Outcome:
    from amber_lib.jobs.reselection.concluding import conclude  # loads TensorFlow, which a skipped run does without

    plan = folder.dataset.settings.plan
    if plan is None:
        raise AmberError("This dataset is not part of a re-selection. Give --store to the ingest step.")
    store = Store(plan.store)
    with executor.logger.running(finish=False):
        executor.log_folder(folder)
        outcome = conclude(folder, store, plan, tracking, executor.trust)
    log_outcome(executor.logger, outcome)
    if tracking:
        move_alias(store, tracking)
    return outcome


def _open(store: Store, settings: Settings, *, dry_run: bool) -> tuple[Current | None, str]:
    """What is in service and its revision, once the store is known to suit this re-selection."""
    current, revision = store.read()
    if current is None:
        store.check_unused()
    elif current.target.casefold() != settings.target.casefold():
        raise AmberError(
            f"{store.location} holds selections for the target {current.target!r}. Choose another --store."
        )
    if not dry_run:
        store.check_writable()
    return current, revision


def _as_last_time(store: Store, current: Current | None, key: str, tracking: Tracking | None) -> Outcome | None:
    """The outcome for data and settings that were checked already, which is a skip or the same refusal."""
    last = next(store.checks(), None)
    repeated = last is not None and last.key == key
    if last and repeated and last.action == "refused" and last.version == (current.version if current else None):
        notes = [*last.notes, f"The same data and settings were refused at {last.time}, so nothing was trained again."]
        return Outcome.model_validate(dict(last) | {"notes": notes, "dry_run": tracking is None})
    if current is None or not store.was_checked(key):
        return None
    reason = "the data and the settings are unchanged"
    outcome = Outcome(action="skipped", version=current.version, reason=reason, dry_run=tracking is None)
    if tracking:
        if not (last and repeated and last.action == "skipped"):  # an hourly schedule would bury the history
            store.record(outcome, key)
        move_alias(store, tracking)  # makes up for an outage at the last publication
    return outcome


def _refuse(store: Store, current: Current, key: str, reason: str, *, dry_run: bool, can_force: bool) -> Outcome:
    outcome = Outcome(action="refused", version=current.version, reason=reason, dry_run=dry_run, can_force=can_force)
    if not dry_run:
        store.record(outcome, key)
    return outcome


def _usual_rows(store: Store, current: Current) -> int:
    """The labelled rows of the last data that the version in service was published from or kept on."""
    for check in store.checks():
        if check.rows and check.version == current.version and check.action in ("published", "kept"):
            return check.rows
    with open_mirror(store.address(f"{current.folder}/{DatasetDirectory.NAME}"), only_records=True) as mirror:
        return _labelled_rows(DatasetDirectory(mirror.path))


def _labelled_rows(dataset: DatasetDirectory) -> int:
    return sum(dataset.metadata.rows.values())
