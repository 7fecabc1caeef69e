"""What a step declares, and what it is given to work with."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from amber_lib import __version__
from amber_lib.artifacts.checkpoint import Checkpoint
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.directory import StepDirectory
from amber_lib.models.trust import Trust
from amber_lib.models.user_code import source_fingerprint
from amber_lib.progress import Progress
from amber_lib.settings import Settings
from amber_lib.settings.values import module_of

if TYPE_CHECKING:
    from amber_lib.steps.request import Request
    from amber_lib.tracking.tracker import Tracker

Job = Literal["select", "reselect", "run"]


@dataclass(frozen=True)
class Share:
    """What sets one execution of a step apart, where several run side by side.

    Attributes:
        part: Such as `2/3`: do only that share of the step's repeats or counts.
        trial: Such as `cmim.0`: the method and the seed of a comparison's trial.
        gathered: The directories that such executions wrote, for the one that puts them together.
    """

    part: str | None = None
    trial: str | None = None
    gathered: Sequence[Path] = ()


WHOLE = Share()


@dataclass(frozen=True)
class StepContext:
    """The inputs of one execution of a step. They have been checked.

    Attributes:
        request: The user's own request. None in a pod or `amber step`, where only the ingest step has one.
        cache: Lasts as long as the job, for what its steps can spare each other.
    """

    inputs: Sequence[StepDirectory]
    settings: Settings
    trust: Trust
    progress: Progress
    share: Share
    request: Request | None = None
    checkpoint: Checkpoint | None = None
    cache: dict[Any, Any] = field(default_factory=dict)

    def input[Directory: StepDirectory](self, kind: type[Directory]) -> Directory:
        """The input directory of this kind."""
        return next(directory for directory in self.inputs if isinstance(directory, kind))

    @property
    def dataset(self) -> DatasetDirectory:
        """The dataset, which is the first input of every step but ingest."""
        return self.input(DatasetDirectory)


def copy_result(context: StepContext, out: StepDirectory, earlier: StepDirectory) -> None:
    """Take over an earlier run's result as it is."""
    out.copy_files(earlier)


@dataclass(frozen=True)
class Step:
    """One step: directories in, a directory out. Its name is its output's `STEP`.

    Attributes:
        label: What it does, for a progress bar and for `--help`.
        run: Writes the files of the output directory, which is its second argument. Heavy imports go in its body.
        settings: The settings that it reads, beyond those that shaped its inputs.
        derived_settings: Any further values that decide its result.
        log: Logs a finished output to MLflow.
        take_over: Makes the output from that of another run, for `--from`.
        jobs: The jobs that run it once. A comparison runs its own steps.
        trains: Whether it trains models, and so runs on the `--device` and may ask a cluster for a GPU.
        keeps_checkpoint: Whether it is given a checkpoint, with which to go on after a kill.
    """

    label: str
    inputs: tuple[type[StepDirectory], ...]
    output: type[StepDirectory]
    run: Callable[[StepContext, Any], None]
    settings: tuple[str, ...] = ()
    derived_settings: Callable[[Settings], object] | None = None
    log: Callable[[Tracker, Any], None] | None = None
    take_over: Callable[[StepContext, Any, Any], None] = copy_result
    jobs: tuple[Job, ...] = ("run",)
    trains: bool = False
    keeps_checkpoint: bool = False

    @property
    def name(self) -> str:
        """Such as `train_ranker`."""
        return self.output.STEP

    def key(self, settings: Settings, input_keys: Sequence[str]) -> str:
        """A hash that is equal for two executions with the same result.

        It covers the release, the inputs' keys, the step's own settings, and the source of any module that they name.
        """
        own = settings.model_dump(include=set(self.settings))
        sources = [source_fingerprint(module) for module in map(module_of, own.values()) if module and self.trains]
        derived = self.derived_settings(settings) if self.derived_settings else None
        return digest([__version__, self.name, list(input_keys), own, sorted(sources), derived])


def digest(content: object) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
