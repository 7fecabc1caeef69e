"""A step's work, shared out over several pods and put together again."""

from collections.abc import Sequence
from pathlib import Path

from amber_lib.artifacts.directory import StepDirectory
from amber_lib.artifacts.models import ModelsDirectory
from amber_lib.errors import AmberError

MAX_PARTS = 8


def part_names(n_items: int) -> list[str]:
    """Names such as `2/3`, one for each pod. They are text, because Kubeflow turns a list's integers into floats."""
    total = min(n_items, MAX_PARTS)
    return [f"{index}/{total}" for index in range(1, total + 1)]


def items_of_part[Item](items: Sequence[Item], part: str | None) -> Sequence[Item]:
    """The consecutive items that fall to a part. Without a part, all of them."""
    index, total = map(int, (part or "1/1").split("/"))
    return items[len(items) * (index - 1) // total : len(items) * index // total]


def ordered_parts[Directory: StepDirectory](kind: type[Directory], paths: Sequence[Path], run: str) -> list[Directory]:
    """The directories of all the parts of one step, which may arrive in any order."""
    by_name = {kind(path).require(run, allow_part=True).part or "1/1": kind(path) for path in paths}
    expected = part_names(len(paths))
    if sorted(by_name) != sorted(expected):
        raise AmberError(f"The {kind.STEP} step lacks parts: it has {sorted(by_name)}. Run it again.")
    return [by_name[name] for name in expected]


def gather_models(paths: Sequence[Path], out: ModelsDirectory, run: str) -> None:
    """Make the parts of a training step into the directory that the whole step writes."""
    parts = ordered_parts(type(out), paths, run)
    manifests = [part.require(allow_part=True) for part in parts]
    out.check_writable(run, overwrite=True)
    out.start(manifests[0].model_copy(update={"part": None, "seconds": sum(part.seconds for part in manifests)}))
    out.gather(parts)
    out.finish(manifests[0].device)
