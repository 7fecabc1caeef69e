"""A re-selection from start to end: plan it, run the steps, publish or not, and keep MLflow's registry in step."""

import hashlib
import logging
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from amber_lib.artifacts import require
from amber_lib.data.dataset import read_description
from amber_lib.data.sources import fingerprint, table_name
from amber_lib.errors import AmberError, TrackingError
from amber_lib.logbook import Logbook, connect
from amber_lib.mirror import Location, mirrored
from amber_lib.progress import Watch, unwatched
from amber_lib.reselection.outcome import Outcome
from amber_lib.reselection.store import Current, Store, Version
from amber_lib.run import run, run_ingest, save_run
from amber_lib.settings import Plan, Settings, SplitKey, Tracking
from amber_lib.steps import PUBLISH
from amber_lib.steps.ingest import read_settings, run_key
from amber_lib.trust import trusting

logger = logging.getLogger(__name__)


def plan(settings: Settings, store: Store, tracking: Tracking) -> Settings | Outcome:
    """The settings for the steps, or an outcome at once if the data and the settings are those of last time."""
    key = run_key(settings, fingerprint(settings.data))
    current, revision = store.read()
    if current and current.target.casefold() != settings.target.casefold():
        raise AmberError(
            f"{store.location} holds selections for the target {current.target!r}. Choose another --store."
        )
    if current and store.was_checked(key):
        _move_alias(store, tracking)  # makes up for an outage at the last publication
        return Outcome("skipped", current.version, "the data and the settings are unchanged")
    split_key = current.split_key if current else SplitKey(seed=settings.seed)
    planned = Plan(store=store.location, revision=revision, key=key, split_key=split_key)
    return settings.model_copy(update={"plan": planned, "counts": settings.counts or []})


def reselect(settings: Settings, store: Store, tracking: Tracking, watch: Watch = unwatched) -> Outcome:
    planned = plan(settings, store, tracking)
    if isinstance(planned, Outcome):
        return planned
    with tempfile.TemporaryDirectory() as folder, trusting(settings.code_modules()):
        run(planned, tracking, folder, until="train_final", watch=watch, finish=False)
        progress = watch("Compare and publish")
        outcome = _publish(Path(folder), tracking)
        progress(1)
    return outcome


def begin(
    settings: Settings,
    dataset: Location,
    store: Store,
    tracking: Tracking,
    *,
    force: bool,
    overwrite: bool,
    watch: Watch,
) -> Outcome | None:
    """The first step of a re-selection whose steps run on their own. Returns an outcome if it ends here."""
    planned = plan(settings, store, tracking)
    if isinstance(planned, Outcome):
        return planned
    run_ingest(planned, dataset, tracking, overwrite=overwrite, watch=watch)
    return None


def publish(directories: Mapping[str, Location], tracking: Tracking) -> Outcome:
    """The last step of a re-selection whose other steps ran on their own."""
    with tempfile.TemporaryDirectory() as folder:
        save_run(directories, folder)
        return _publish(Path(folder), tracking)


def _publish(folder: Path, tracking: Tracking) -> Outcome:
    planned = read_settings(folder / "dataset").plan
    if planned is None:
        raise AmberError("This dataset is not part of a re-selection. Give --store to the ingest step.")
    store, logbook = Store(planned.store), Logbook(tracking, folder / "dataset", starting=False)
    with logbook.running():
        logbook.log_folder(folder)
        outcome = _decide_and_store(folder, store, planned)
        logbook.attempt(lambda tracker: tracker.log_outcome(asdict(outcome), outcome.metrics()))
    _move_alias(store, tracking)
    return outcome


def _decide_and_store(folder: Path, store: Store, planned: Plan) -> Outcome:
    from amber_lib.reselection.decision import decide  # loads TensorFlow, which a skipped run does without

    current, revision = store.read()
    if revision != planned.revision:
        return _overtaken(store)
    decision, description = decide(folder, current), read_description(folder / "dataset")
    came, went = _changes(current.selected if current else [], decision.selected)
    if current and not decision.publish:
        store.mark_checked(planned.key)
        return Outcome("kept", current.version, decision.reason, came, went, decision.scores, description.notes)

    history = current.history if current else []
    number = len(history) + 1
    version = Version(
        version=number,
        selected=decision.selected,
        columns=decision.columns,
        folder=f"versions/{number:04}-{secrets.token_hex(4)}",  # two publishers never write to one folder
        published=datetime.now(UTC).isoformat(timespec="seconds"),
        reason=decision.reason,
    )
    save_run({name: folder / name for name in PUBLISH.inputs}, store.address(version.folder))
    updated = Current(
        **dict(version),
        target=description.target.name,
        model_name=current.model_name if current else _model_name(store),
        split_key=description.split_key or planned.split_key,
        history=[*history, version],
    )
    if not store.replace(updated, revision):
        return _overtaken(store)
    store.mark_checked(planned.key)
    return Outcome("published", number, decision.reason, came, went, decision.scores, description.notes)


def roll_back(store: Store, to: int | None, tracking: Tracking) -> Outcome:
    """Put an earlier version in service: `to`, or else the one before the current."""
    current, revision = store.read()
    if current is None:
        raise AmberError(f"{store.location} has no published selection. Check the --store.")
    number = current.version - 1 if to is None else to
    if not 1 <= number <= len(current.history):
        raise AmberError(f"There is no version {number}: the store has 1 to {len(current.history)}.")
    version = current.history[number - 1]
    connect(tracking)
    if not store.replace(current.serving(version), revision):
        raise AmberError("The store changed in the meantime, so nothing was rolled back. Try again.")
    _move_alias(store, tracking)
    return Outcome(
        "rolled back", number, f"published {version.published}", *_changes(current.selected, version.selected)
    )


def _overtaken(store: Store) -> Outcome:
    """The other's data may be newer, so this run yields. The next one compares afresh."""
    current, _ = store.read()
    if current is None:
        raise AmberError(f"{store.location} was emptied during the run. Run again.")
    return Outcome("kept", current.version, "the store changed during this run, so nothing more was published")


def _changes(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    return [name for name in after if name not in before], [name for name in before if name not in after]


def _model_name(store: Store) -> str:
    return f"amber-{table_name(store.location)}-{hashlib.sha256(store.location.encode()).hexdigest()[:6]}"


def _move_alias(store: Store, tracking: Tracking) -> None:
    """Point the registry at the version in service, and look again in case another was published meanwhile."""
    served = None
    try:
        tracker = connect(tracking)
        while (current := store.read()[0]) and current.folder != served:
            served = current.folder
            if not tracker.serve(current.model_name, served):
                with mirrored(store.address(served)) as mirror:
                    logbook = Logbook(tracking, mirror.path / "dataset", starting=True)
                    with logbook.running():
                        logbook.log_folder(mirror.path)
                    run_id = require(mirror.path / "dataset", "ingest").mlflow_run_id
                tracker.register(current.model_name, served, str(run_id))
    except TrackingError as error:
        logger.warning("%s\nThe store is up to date; the next re-selection moves the registry's alias.", error)
