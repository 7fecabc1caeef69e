"""A comparison of methods in one folder: one ingest, a trial for each method and seed, and their report."""

from pathlib import Path

from amber_lib.artifacts.dataset import read_metadata
from amber_lib.artifacts.manifest import read_json, require
from amber_lib.artifacts.summary import TRIALS, write_comparison
from amber_lib.jobs.run import ingested_folder, is_done
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Settings, Tracking
from amber_lib.settings.names import CLASSIFICATION_ONLY, METHOD_SETS
from amber_lib.steps.ingest import read_settings
from amber_lib.storage.mirror import Location


def compare(
    settings: Settings,
    tracking: Tracking,
    out: Location | None = None,
    *,
    overwrite: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Location:
    """Return the folder. Trials that it already holds are not repeated, unless they failed."""
    with (
        ingested_folder(settings, tracking, out, overwrite, progress_factory) as (location, mirror, run_logger),
        run_logger.running(),
    ):
        folder, dataset = mirror.path, mirror.path / "dataset"
        run_logger.log("ingest", dataset)

        from amber_lib.steps.conclude import conclude
        from amber_lib.steps.trial import Known, trial

        known: Known = {}
        directories = {name: folder / TRIALS / name for name in trial_names(dataset)}
        for name, directory in directories.items():
            if not is_done(directory, require(dataset, "ingest").run) or "error" in read_json(directory / "trial.json"):
                trial(
                    dataset,
                    name,
                    directory,
                    known=known,
                    progress=progress_factory("{}, seed {}".format(*name.split("."))),
                )
                mirror.push()
        conclude(dataset, list(directories.values()), folder / "report")
        write_comparison(folder)
        mirror.push()
        run_logger.attempt(lambda tracker: tracker.log_comparison(folder / "report"))
    return location


def trial_names(dataset: Path) -> list[str]:
    """Such as `cmim.0`. A named set of methods leaves out those that do not fit the task."""
    settings, task = read_settings(dataset), read_metadata(dataset).target.task_name
    methods = settings.chosen_methods()
    if isinstance(settings.methods, str):
        methods = [
            name
            for name in METHOD_SETS[settings.methods]
            if task == "classification" or name not in CLASSIFICATION_ONLY
        ]
    return [f"{method}.{settings.seed + repeat}" for method in methods for repeat in range(settings.repeats)]
