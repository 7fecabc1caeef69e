"""A re-selection from start to end. Where `tracking` is None it is a dry run, which logs and stores nothing."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from amber_lib.artifacts.dataset import read_metadata
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.readers.sources import fingerprint
from amber_lib.errors import AmberError, UnusableData
from amber_lib.jobs.reselection.outcome import Outcome
from amber_lib.jobs.reselection.registry import move_alias
from amber_lib.jobs.reselection.store import Current, Store
from amber_lib.jobs.run import run_ingest, run_step, save_run
from amber_lib.models.trust import trusting
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Plan, Settings, SplitKey, Tracking
from amber_lib.steps import PUBLISH, STEPS
from amber_lib.steps.ingest import read_settings, run_key
from amber_lib.storage.mirror import Location, open_mirror
from amber_lib.tracking.run_logger import RunLogger

LEAST_SHARE_OF_ROWS = 0.5


def reselect(
    settings: Settings,
    store: Store,
    tracking: Tracking | None,
    *,
    force: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Outcome:
    """Run every step in a scratch folder, and publish, keep or refuse."""
    with tempfile.TemporaryDirectory() as scratch, trusting(settings.code_modules()):
        folder = Path(scratch)
        if outcome := begin(
            settings,
            folder / "dataset",
            store,
            tracking,
            force=force,
            overwrite=False,
            progress_factory=progress_factory,
        ):
            return outcome
        for step in STEPS.values():
            if step.inputs and step.output in PUBLISH.inputs:
                run_step(
                    step.name,
                    [folder / name for name in step.inputs],
                    folder / step.output,
                    tracking,
                    progress_factory=progress_factory,
                )
        progress = progress_factory(PUBLISH.label)
        outcome = _publish(folder, tracking)
        progress(1)
    return outcome


def begin(
    settings: Settings,
    dataset: Location,
    store: Store,
    tracking: Tracking | None,
    *,
    force: bool,
    overwrite: bool,
    progress_factory: ProgressFactory,
) -> Outcome | None:
    """Check the store and run the ingest step. Returns an outcome if the re-selection ends before any training."""
    current, revision = _open(store, settings, dry_run=tracking is None)
    data_hash = fingerprint(settings.data)
    key = run_key(settings, data_hash)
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
    planned = settings.model_copy(update={"plan": plan, "counts": settings.counts or []})
    try:
        run_ingest(
            planned, dataset, tracking, overwrite=overwrite, progress_factory=progress_factory, data_hash=data_hash
        )
    except UnusableData as error:
        if current is None or force:
            raise
        reason = f"it cannot be learned from. {str(error).rstrip('.')}"
        return _refuse(store, current, key, reason, dry_run=tracking is None, can_force=False)
    if current is None or force:
        return None

    with open_mirror(dataset) as mirror:
        rows, usual = _labelled_rows(read_metadata(mirror.path)), _usual_rows(store, current)
        if rows >= LEAST_SHARE_OF_ROWS * usual:
            return None
        reason = f"most rows are gone: it has {rows:,} with a label, and the last sound data had {usual:,}"
        outcome = _refuse(store, current, key, reason, dry_run=tracking is None, can_force=True)
        _log(RunLogger(tracking, mirror.path, starting=False), outcome)
    return outcome


def publish(directories: Mapping[str, Location], tracking: Tracking) -> Outcome:
    """The last step of a re-selection whose other steps ran on their own."""
    with tempfile.TemporaryDirectory() as folder:
        save_run(directories, folder)
        return _publish(Path(folder), tracking)


def _publish(folder: Path, tracking: Tracking | None) -> Outcome:
    from amber_lib.jobs.reselection.concluding import conclude  # loads TensorFlow, which a skipped run does without

    plan = read_settings(folder / "dataset").plan
    if plan is None:
        raise AmberError("This dataset is not part of a re-selection. Give --store to the ingest step.")
    store, run_logger = Store(plan.store), RunLogger(tracking, folder / "dataset", starting=False)
    with run_logger.running(last=False):
        run_logger.log_folder(folder)
        outcome = conclude(folder, store, plan, tracking)
    _log(run_logger, outcome)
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
    with open_mirror(store.address(f"{current.folder}/dataset")) as mirror:
        return _labelled_rows(read_metadata(mirror.path))


def _labelled_rows(metadata: DatasetMetadata) -> int:
    return sum(metadata.rows.values())


def _log(run_logger: RunLogger, outcome: Outcome) -> None:
    """Log the outcome, and end the MLflow run."""
    run_logger.attempt(lambda tracker: tracker.log_outcome(outcome.model_dump(), outcome.metrics()))
    run_logger.attempt(lambda tracker: tracker.close("FAILED" if outcome.action == "refused" else "FINISHED"))
