"""`--from RUN`: which steps of an earlier run the present settings leave unchanged."""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.mirror import open_mirror
from amber_lib.artifacts.ranking import RankingDirectory
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.errors import AmberError
from amber_lib.models.trust import Trust
from amber_lib.settings import Settings
from amber_lib.settings.names import ORDER_DEPENDS_ON_COUNT
from amber_lib.settings.values import MODEL_SETTINGS, is_object, module_of
from amber_lib.steps import steps_of
from amber_lib.steps.objects import modules_of
from amber_lib.steps.request import Request
from amber_lib.storage import Location, is_remote

logger = logging.getLogger(__name__)


@contextmanager
def reusable_steps(
    from_run: Location | None, request: Request, out: Location | None
) -> Iterator[dict[str, StepDirectory]]:
    """The directories of `from_run` that the request can take over, by step. They last as long as the block."""
    if from_run is None:
        yield {}
        return
    with ExitStack() as stack:
        folder = RunFolder(stack.enter_context(open_mirror(from_run)).path)
        _require_run(folder.dataset, from_run)
        reusable = _unchanged_steps(folder, request)
        if not reusable:
            logger.warning("Nothing is taken over from %s: its data, split, columns or release differ.", from_run)
        if out is not None and not is_remote(out) and Path(out).resolve() == folder.path.resolve():
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # the run is about to replace them
            for name, directory in reusable.items():
                reusable[name] = type(directory)(shutil.copytree(directory.path, scratch / name))
        yield reusable


def inherited_settings(from_run: Location) -> dict[str, Any]:
    """The settings that the user gave to an earlier run."""
    with open_mirror(f"{str(from_run).rstrip('/')}/{DatasetDirectory.NAME}", only_records=True) as mirror:
        dataset = DatasetDirectory(mirror.path)
        _require_run(dataset, from_run)
        given = dataset.source.given or dataset.settings.model_dump(exclude_defaults=True)
    return {name: value for name, value in given.items() if name not in ("plan", "methods")}


def own_trust(given: Mapping[str, Any]) -> Trust:
    """Trust in the modules that the user names now or gives objects of, and not in those of inherited settings."""
    modules: list[str] = []
    for model in (given.get(name) for name in MODEL_SETTINGS):
        if is_object(model):
            modules += modules_of(model)
        elif module := module_of(model):
            modules.append(module)
    return Trust.of(modules)


def _unchanged_steps(folder: RunFolder, request: Request) -> dict[str, StepDirectory]:
    keys, earlier, ranking_step = request.step_keys(), folder.dataset.settings, RankingDirectory.STEP
    if _only_cuts_the_ranking(request.settings):
        # The earlier ranking serves, whatever count it was made for.
        as_before = request.with_settings(keep=earlier.keep, tolerance=earlier.tolerance).step_keys()
        if folder.ranking.has_result(as_before[ranking_step]):
            keys |= {step.name: as_before[step.name] for step in steps_of("select")}
    has_ranking = folder.ranking.has_result(keys[ranking_step])
    reusable: dict[str, StepDirectory] = {}
    for step in steps_of("run"):
        directory = folder.directory(step.output)
        if not directory.has_result(keys[step.name]) or not all(kind.STEP in reusable for kind in step.inputs):
            continue
        # A ranker that was made for another count may have seen the rows that a new elimination would measure on.
        if has_ranking or not directory.require().adapted:
            reusable[step.name] = directory
    return reusable


def _only_cuts_the_ranking(settings: Settings) -> bool:
    """Whether the count is given, and has no say in the order of the features."""
    return settings.keep != "auto" and settings.budget is None and settings.method not in ORDER_DEPENDS_ON_COUNT


def _require_run(dataset: DatasetDirectory, from_run: Location) -> None:
    if dataset.manifest is None:
        raise AmberError(f"{from_run} is not a run folder, so nothing can be taken over from it. Check --from.")
