"""A comparison of methods in one folder: one ingest, a trial for each method and seed, and their report."""

from amber_lib.jobs.run import claim_folder, ingest_into
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Tracking
from amber_lib.steps import conclude, run_directories, trial
from amber_lib.steps.executor import Executor
from amber_lib.steps.request import Request
from amber_lib.steps.step import Share
from amber_lib.storage import Location


def compare(
    request: Request,
    tracking: Tracking,
    out: Location | None = None,
    *,
    overwrite: bool = False,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Location:
    """Run the comparison, and return where its folder is. Trials that it holds are not repeated, unless they failed."""
    executor = Executor(tracking, request, progress_factory)
    with claim_folder(request, out, overwrite=overwrite) as workspace, executor.logger.running():
        folder, mirror = workspace.folder, workspace.mirror
        ingest_into(workspace, executor, tracking, overwrite=overwrite)
        dataset = folder.dataset
        names = trial.trial_names(dataset)
        for name in names:
            directory = folder.trial(name)
            has_failed = directory.manifest is not None and not directory.is_damaged and bool(directory.trial.error)
            executor.execute(
                trial.STEP, [dataset], directory, mirror=mirror, resume=not has_failed, share=Share(trial=name)
            )
        executor.execute(
            conclude.STEP,
            [dataset],
            folder.comparison,
            mirror=mirror,
            share=Share(gathered=[folder.trial(name).path for name in names]),
            after_writing=lambda: folder.write_summary(run_directories()),
        )
    return workspace.location
