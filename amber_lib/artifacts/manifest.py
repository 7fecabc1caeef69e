"""A step's directory. Its manifest is written last, so a directory without one is unfinished."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from amber_lib.errors import AmberError

FORMAT = 2  # format 1 has the same files, without the fields and the kinds of model that came later
MANIFEST = "manifest.json"
UNFINISHED = "unfinished"  # marks a directory as ours while it has no manifest
CHECKPOINT = "checkpoint.npz"
LOCK = ".amber-lock"
DRAFTS = "." + "[0-9]" * 19 + ".*"  # what a killed `replacing` leaves


class Manifest(BaseModel):
    """`run` is a hash of the data and the settings, and is the same for every step of a run.

    A directory that holds only one pod's share of a step has a `part`, such as `2/3`.
    """

    format: int = FORMAT
    step: str
    run: str
    part: str | None = None
    seconds: float = 0.0
    device: str | None = None
    files: list[Annotated[str, Field(pattern=r"^\w[\w.-]*$")]] = []
    sizes: dict[str, int] = {}
    token: str | None = Field(
        default=None, pattern=r"^\w+$"
    )  # finds the MLflow run if a kill came before its id was saved
    mlflow_run_id: str | None = None

    def damaged(self, directory: Path) -> list[Path]:
        """The files that are missing, or have changed in size."""
        sizes = {name: path.stat().st_size if (path := directory / name).is_file() else None for name in self.files}
        return [directory / name for name, size in sizes.items() if size is None or size != self.sizes.get(name, size)]

    def save(self, directory: Path) -> None:
        write_json(directory / MANIFEST, self.model_dump())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise AmberError(
            f"Cannot read {path}: {error}. If it is damaged, delete its directory and run again."
        ) from error


def write_json(path: Path, content: object) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def as_lines(names: list[str]) -> str:
    return "".join(" ".join(name.splitlines()) + "\n" for name in names)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only if the block succeeds."""
    draft = path.with_name(f".{time.time_ns()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def find_manifest(directory: Path) -> Manifest | None:
    """The manifest, if the directory is a finished step."""
    path = directory / MANIFEST
    content = read_json(path) if path.is_file() else None
    if not isinstance(content, dict) or not {"format", "step", "run"} <= content.keys():
        return None
    if content["format"] not in range(1, FORMAT + 1):
        raise AmberError(
            f"{directory} has format {content['format']}, and this AMBER reads up to {FORMAT}. Upgrade AMBER."
        )
    return Manifest.model_validate(content)


def require(directory: Path, step: str | None, run: str | None = None, *, whole: bool = True) -> Manifest:
    """The manifest of an input directory, which must be the finished output of `step`, or of any."""
    manifest = find_manifest(directory)
    if manifest is None or step not in (None, manifest.step) or (whole and manifest.part):
        raise AmberError(f"{directory} is not a finished output of the {step or 'expected'} step. Run that first.")
    if run not in (None, manifest.run):
        raise AmberError(f"{directory} comes from other data or settings than the dataset. Run the {step} step again.")
    # The test rows are left to the step that reads them.
    if damaged := [path for path in manifest.damaged(directory) if path.name != "test.parquet"]:
        raise AmberError(f"{damaged[0]} is missing or cut off. Run the {manifest.step} step, or the whole run, again.")
    return manifest


def check_writable(directory: Path, step: str, run: str, overwrite: bool) -> None:
    """Refuse a directory that holds anything but this step of this run or, with `overwrite`, of an earlier one."""
    manifest = find_manifest(directory)
    if manifest is not None and manifest.step == step:
        if manifest.run != run and not overwrite:
            raise AmberError(f"{directory} holds another run. Choose another --out, or replace it with --overwrite.")
    elif directory.exists() and not (directory / UNFINISHED).is_file() and not is_empty(directory):
        raise AmberError(f"{directory} holds other files, which AMBER never overwrites. Choose another --out.")


def is_empty(directory: Path) -> bool:
    return directory.is_dir() and not any(path.is_file() and path.name != LOCK for path in directory.rglob("*"))


def discard(directory: Path) -> None:
    """Delete a finished step's files. Any that the user added stay."""
    if manifest := find_manifest(directory):
        (directory / UNFINISHED).touch()
        for path in list(directory.iterdir()):
            if path.name in (MANIFEST, *manifest.files):
                path.unlink()


def remove(directory: Path) -> None:
    """Discard a step, and its directory if nothing of the user's is in it."""
    discard(directory)
    if (directory / UNFINISHED).is_file():
        (directory / CHECKPOINT).unlink(missing_ok=True)
    if directory.is_dir() and [path.name for path in directory.iterdir()] == [UNFINISHED]:
        (directory / UNFINISHED).unlink()
        directory.rmdir()


class Output:
    """The directory that a step is about to write. Its clock starts here, before the work."""

    def __init__(self, directory: Path, step: str, run: str, overwrite: bool, part: str | None = None) -> None:
        check_writable(directory, step, run, overwrite)
        self._directory, self._start = directory, time.perf_counter()
        self._manifest = Manifest(step=step, run=run, part=part)

    def file(self, name: str) -> Path:
        """Where to write `name`. What was there before is kept until the first call."""
        if not self._manifest.files:
            discard(self._directory)
            self._directory.mkdir(parents=True, exist_ok=True)
            (self._directory / UNFINISHED).touch()
        self._manifest.files.append(name)
        return self._directory / name

    def finish(self, earlier_seconds: float = 0.0, device: str | None = None) -> None:
        self._manifest.device, self._manifest.token = device, secrets.token_hex(16)
        self._manifest.sizes = {name: (self._directory / name).stat().st_size for name in self._manifest.files}
        self._manifest.seconds = round(earlier_seconds + time.perf_counter() - self._start, 2)
        self.finish_as(self._manifest)

    def finish_as(self, manifest: Manifest) -> None:
        manifest.save(self._directory)
        (self._directory / UNFINISHED).unlink()
