"""The one way in which any step is checked, run, stored and logged."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from amber_lib.artifacts.checkpoint import Checkpoint
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.manifest import Manifest
from amber_lib.artifacts.mirror import Mirror, open_mirror
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.errors import AmberError
from amber_lib.models.trust import Trust
from amber_lib.progress import ProgressFactory, no_progress_factory
from amber_lib.settings import Settings, Tracking
from amber_lib.settings.values import is_object_description
from amber_lib.steps import steps_of
from amber_lib.steps.request import Request
from amber_lib.steps.step import WHOLE, Share, Step, StepContext
from amber_lib.storage import Location
from amber_lib.tracking.run_logger import RunLogger


class Executor:
    """Executes steps of one run, and logs them to its one MLflow run. Without `tracking`, nothing is logged.

    With the user's `request`, it can run the ingest step, and MLflow must answer before any training. Without one,
    as in a later pod, the settings are the dataset's, and an MLflow outage is only a warning.
    """

    def __init__(
        self,
        tracking: Tracking | None,
        request: Request | None = None,
        progress_factory: ProgressFactory = no_progress_factory,
        trust: Trust | None = None,
    ) -> None:
        self._request, self._progress_factory = request, progress_factory
        self.trust = trust or (request.trust if request else Trust.of())
        self.logger = RunLogger(tracking, self.trust)
        self._cache: dict[Any, Any] = {}

    def execute(
        self,
        step: Step,
        inputs: Sequence[StepDirectory],
        out: StepDirectory,
        *,
        mirror: Mirror | None = None,
        overwrite: bool = True,
        resume: bool = False,
        earlier: StepDirectory | None = None,
        share: Share = WHOLE,
        checkpoints: Location | None = None,
        after_writing: Callable[[], None] | None = None,
    ) -> None:
        """Make `out` hold the step's result, push the `mirror` that it lies in, and log it.

        Args:
            overwrite: Whether `out` may hold another run's result.
            resume: Do no work if `out` holds this result already.
            earlier: Another run's result, to take over in place of running the step.
            checkpoints: The directory for the step's checkpoint. By default it is `out`.
            after_writing: Called as soon as `out` has a new result.
        """
        run, key = self._check_inputs(step, inputs, share)
        dataset = inputs[0] if inputs else out
        assert isinstance(dataset, DatasetDirectory)
        checkpoint = Checkpoint(checkpoints or out.path, key) if step.keeps_checkpoint else None
        is_done = resume and out.has_result(key, run)
        if not is_done:
            out.check_writable(run, overwrite=overwrite)
        if inputs and share.part is None:
            self._open_mlflow(dataset)

        if not is_done:
            manifest = Manifest(step=step.name, run=run, key=key, part=share.part)
            if earlier:
                manifest.adapted = earlier.require().adapted or earlier.require().key != key
            self._compute(step, inputs, out, manifest, share, checkpoint, earlier)
            if after_writing:
                after_writing()

        if not inputs:
            self._open_mlflow(dataset)  # only now, so that bad input leaves no run in MLflow
        if mirror:
            mirror.push()
        if checkpoint:
            checkpoint.clear()
        if share.part is None:
            self.log(step, out)

    def execute_at(self, step: Step, inputs: Sequence[Location], out: Location, **options: Any) -> None:
        """`execute` for directories that lie apart, each on a disk or in a bucket."""
        with ExitStack() as stack:
            mirrors = [stack.enter_context(open_mirror(location)) for location in inputs]
            directories = [kind(mirror.path) for kind, mirror in zip(step.inputs, mirrors, strict=True)]
            mirror = stack.enter_context(open_mirror(out, only_records=True))  # an earlier result is only replaced
            if not mirror.path.is_file():
                stack.enter_context(mirror.exclusive())
            options["checkpoints"] = options.get("checkpoints") or out
            self.execute(step, directories, step.output(mirror.path), mirror=mirror, **options)

    def log(self, step: Step, out: StepDirectory) -> None:
        """Log a finished step, unless the MLflow run has it already."""
        if step.log:
            self.logger.log_step(out, step.log, once=bool(step.jobs))

    def log_folder(self, folder: RunFolder) -> None:
        """Log whatever finished steps of the folder its MLflow run still lacks."""
        self._open_mlflow(folder.dataset)
        for step in steps_of("run"):
            if folder.has(step.output):
                self.log(step, folder.directory(step.output))

    def _open_mlflow(self, dataset: DatasetDirectory) -> None:
        if not self.logger.is_opened:
            progress = self._progress_factory("Open MLflow") if self._request and self.logger.is_enabled else None
            self.logger.open(dataset, required=self._request is not None)
            if progress:
                progress(1)

    def _check_inputs(self, step: Step, inputs: Sequence[StepDirectory], share: Share) -> tuple[str, str]:
        """The run's key and the step's, once the inputs are known to be finished and of one run."""
        if not inputs:
            assert self._request is not None
            return self._request.run_key, step.key(self._request.settings, self._request.input_keys)
        dataset = inputs[0]
        assert isinstance(dataset, DatasetDirectory)
        run = dataset.require().run
        manifests = [directory.require(run, allow_part=share.part is not None) for directory in inputs]
        # A directory of release 0.2 has no key of its own.
        return run, step.key(dataset.settings, [manifest.key or manifest.run for manifest in manifests])

    def _compute(
        self,
        step: Step,
        inputs: Sequence[StepDirectory],
        out: StepDirectory,
        manifest: Manifest,
        share: Share,
        checkpoint: Checkpoint | None,
        earlier: StepDirectory | None,
    ) -> None:
        label = step.label
        if earlier:
            label = f"Take over the {out.NAME}"
        elif share.trial:
            label = "{}, seed {}".format(*share.trial.split("."))
        progress, settings = self._progress_factory(label), self._settings(inputs)
        context = StepContext(inputs, settings, self.trust, progress, share, self._request, checkpoint, self._cache)
        if earlier:
            out.start(manifest)
            step.take_over(context, out, earlier)
            out.finish(earlier.require().device)
        else:
            _check_objects(step, settings)
            with _on_device(settings.device) if step.trains else nullcontext() as device:
                out.start(manifest)  # only now, so that loading TensorFlow does not count as the step's time
                step.run(context, out)
            out.finish(device)
        progress(1)

    def _settings(self, inputs: Sequence[StepDirectory]) -> Settings:
        if inputs and isinstance(inputs[0], DatasetDirectory):
            return inputs[0].settings.model_copy(update=self._request.objects if self._request else {})
        assert self._request is not None
        return self._request.live_settings


def _check_objects(step: Step, settings: Settings) -> None:
    for name in step.settings:
        if is_object_description(getattr(settings, name)):
            raise AmberError(f"The {name} of this run was a Python object, which is not stored. Name a model again.")


@contextmanager
def _on_device(wanted: str) -> Iterator[str]:
    """Train on the device that the settings ask for, and give its name."""
    from amber_lib.models import backend  # loads TensorFlow

    # A pipeline sets this variable in each pod that asks for a GPU, which must not be paid for and left unused.
    if wanted == "auto" and os.environ.get("AMBER_REQUIRE_GPU") == "1" and not backend.has_gpu():
        raise AmberError(
            f"This pod asked for a GPU, and {backend.NAME} sees none. Check the node's driver, LD_LIBRARY_PATH "
            "and that the image has AMBER's `gpu` extra; or ask for none with --cpu-only."
        )
    with backend.on_device(wanted):
        yield backend.device_name()
