"""A selection or a whole run in one folder."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from amber_lib.artifacts.comparison import TrialDirectory
from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.mirror import Mirror, open_mirror
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.data.readers.sources import table_name
from amber_lib.jobs.reuse import reusable_steps
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Tracking
from amber_lib.steps import all_steps, ingest, run_directories, steps_of
from amber_lib.steps.executor import Executor
from amber_lib.steps.request import Request
from amber_lib.steps.step import Job
from amber_lib.storage import Location
from amber_lib.tracking.run_logger import connect


@dataclass(frozen=True)
class Workspace:
    """A run folder that this run holds alone. `folder` is at `location`, or is the `mirror`'s copy of it."""

    location: Location
    mirror: Mirror
    folder: RunFolder

    def update_summary(self) -> None:
        """Write the files at the top of the folder, and store them."""
        self.folder.write_summary(run_directories())
        self.mirror.push()


@contextmanager
def claim_folder(request: Request, out: Location | None, *, overwrite: bool) -> Iterator[Workspace]:
    """Lock the run's folder, by default `amber-runs/TABLE-HASH`, unless it holds other files or another run."""
    location = out or Path("amber-runs", f"{table_name(request.settings.data)}-{request.run_key[:8]}")
    with open_mirror(location) as mirror:
        folder = RunFolder(mirror.path)
        folder.check_writable(request.run_key, run_directories(), overwrite=overwrite)
        with mirror.exclusive():
            folder.check_writable(request.run_key, run_directories(), overwrite=overwrite)  # one may have just ended
            yield Workspace(location, mirror, folder)


def check_folder(request: Request, out: Location) -> None:
    """Refuse now a folder that `save_run` would refuse at the end."""
    with open_mirror(out, only_records=True) as mirror:
        RunFolder(mirror.path).check_writable(request.run_key, run_directories(), overwrite=False)


def run(
    request: Request,
    tracking: Tracking,
    out: Location | None = None,
    *,
    job: Job = "run",
    overwrite: bool = False,
    from_run: Location | None = None,
    progress_factory: ProgressFactory = no_progress_factory,
) -> Location:
    """Run the job's steps, and return where the run folder is.

    Steps that the folder already holds are not repeated, unless `overwrite` is set. Those that the run folder
    `from_run` holds for these settings are taken over.
    """
    executor = Executor(tracking, request, progress_factory)
    with (
        reusable_steps(from_run, request, out) as earlier,
        claim_folder(request, out, overwrite=overwrite) as workspace,
        executor.logger.running(),
    ):
        folder = workspace.folder
        ingest_into(workspace, executor, tracking, overwrite=overwrite, earlier=earlier.get(ingest.STEP.name))
        for step in steps_of(job):
            if step.inputs:
                executor.execute(
                    step,
                    [folder.directory(kind) for kind in step.inputs],
                    folder.directory(step.output),
                    mirror=workspace.mirror,
                    resume=True,
                    earlier=earlier.get(step.name),
                    checkpoints=f"{str(workspace.location).rstrip('/')}/{step.output.NAME}",
                    after_writing=lambda: folder.write_summary(run_directories()),
                )
        workspace.update_summary()
    return workspace.location


def ingest_into(
    workspace: Workspace,
    executor: Executor,
    tracking: Tracking,
    *,
    overwrite: bool,
    earlier: StepDirectory | None = None,
) -> None:
    """Make the folder hold this run's dataset, and nothing of an earlier run."""
    folder = workspace.folder
    if overwrite and folder.dataset.manifest:
        connect(tracking)  # neither a bad address nor bad input may cost the earlier run
    executor.execute(
        ingest.STEP,
        [],
        folder.dataset,
        mirror=workspace.mirror,
        resume=not overwrite,
        earlier=earlier,
        after_writing=lambda: folder.discard_results(run_directories()),
    )


def save_run(locations: Sequence[Location], out: Location, *, overwrite: bool = False) -> None:
    """Make a run folder of finished step directories that lie apart. The dataset comes first."""
    with ExitStack() as stack:
        sources = [open_directory(stack.enter_context(open_mirror(location)).path) for location in locations]
        run_key, mirror = sources[0].require().run, stack.enter_context(open_mirror(out, only_records=True))
        folder = RunFolder(mirror.path)
        folder.check_writable(run_key, run_directories(), overwrite=overwrite)
        for source in sources:
            source.require(run_key)
        folder.discard_results(run_directories())
        for source in sources:
            if isinstance(source, TrialDirectory):
                folder.trial(f"{source.trial.method}.{source.trial.seed}").become_copy_of(source)
            else:
                folder.directory(type(source)).become_copy_of(source)
        Workspace(out, mirror, folder).update_summary()


def open_directory(path: Path) -> StepDirectory:
    """A finished step's directory, as the kind that its manifest names."""
    name = StepDirectory(path).require().step
    return all_steps()[name].output(path)
