"""What every step's directory has in common: checking it, writing it and removing it."""

import secrets
import shutil
import time
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from amber_lib.artifacts.manifest import CHECKPOINT, LOCK, MANIFEST, UNFINISHED, Manifest, find_manifest
from amber_lib.errors import AmberError


class StepDirectory:
    """The output of a step. A subclass reads and writes the files of one kind.

    To write one, call `start`, write to the paths that `new_file` gives, and call `finish`.
    """

    NAME: ClassVar[str] = ""  # its name in a run folder
    STEP: ClassVar[str] = ""  # the step that writes it; empty for any
    UNCHECKED_FILES: ClassVar[tuple[str, ...]] = ()  # those that `require` leaves to their reader

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    @property
    def manifest(self) -> Manifest | None:
        """None while the directory is unfinished, or not AMBER's."""
        return find_manifest(self.path)

    @property
    def is_ours(self) -> bool:
        """Whether a step wrote it, or began to."""
        return self.manifest is not None or (self.path / UNFINISHED).is_file()

    @property
    def is_damaged(self) -> bool:
        """Whether a file that its manifest lists is missing or cut off."""
        manifest = self.manifest
        return manifest is not None and bool(manifest.damaged_files(self.path))

    def require(self, run: str | None = None, *, allow_part: bool = False) -> Manifest:
        """The manifest. Raises an AmberError unless the directory is finished, undamaged, and of `run` if given."""
        manifest, step = self.manifest, self.STEP or "expected"
        if manifest is None or self.STEP not in ("", manifest.step) or (manifest.part and not allow_part):
            raise AmberError(f"{self.path} is not a finished output of the {step} step. Run that first.")
        if run not in (None, manifest.run):
            raise AmberError(
                f"{self.path} comes from other data or settings than the dataset. Run the {manifest.step} step again."
            )
        for path in manifest.damaged_files(self.path):
            if path.name not in self.UNCHECKED_FILES:
                raise AmberError(
                    f"{path} is missing or cut off. Run the {manifest.step} step, or the whole run, again."
                )
        return manifest

    def has_result(self, key: str, run: str | None = None) -> bool:
        """Whether it holds the whole, undamaged result of a step with this key, and of `run` if that is given."""
        manifest = self.manifest
        if manifest is None or manifest.key != key or manifest.part or run not in (None, manifest.run):
            return False
        return not self.is_damaged

    def check_writable(self, run: str, *, overwrite: bool) -> None:
        """Refuse a directory that holds anything but this step of this run or, with `overwrite`, of an earlier one."""
        manifest = self.manifest
        if manifest is not None and self.STEP in ("", manifest.step):
            if manifest.run != run and not overwrite:
                raise another_run(self.path)
        elif self.path.exists() and not (self.path / UNFINISHED).is_file() and not is_empty(self.path):
            raise other_files(self.path)

    def start(self, manifest: Manifest) -> None:
        """Begin a step that will have this manifest. Its clock starts, and nothing is written yet."""
        self._pending = manifest.model_copy(update={"files": [], "sizes": {}})
        self._start_time = time.perf_counter()

    def new_file(self, name: str) -> Path:
        """Where to write `name`. The directory's earlier result is kept until the first call."""
        if not self._pending.files:
            self._discard()
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / UNFINISHED).touch()
        self._pending.files.append(name)
        return self.path / name

    def add_seconds(self, seconds: float) -> None:
        """Count work that other pods did for this step."""
        self._pending.seconds += seconds

    def copy_files(self, source: StepDirectory, *, without: tuple[str, ...] = ()) -> None:
        """Take the files of another directory as new files of this one."""
        for name in source.require(allow_part=True).files:
            if name not in without and name not in self._pending.files:
                shutil.copyfile(source.path / name, self.new_file(name))

    def finish(self, device: str | None = None) -> None:
        """Write the manifest, which marks the step as finished."""
        manifest = self._pending
        manifest.device, manifest.token = device, secrets.token_hex(16)
        manifest.sizes = {name: (self.path / name).stat().st_size for name in manifest.files}
        manifest.seconds = round(manifest.seconds + time.perf_counter() - self._start_time, 2)
        self._save(manifest)

    def become_copy_of(self, source: StepDirectory) -> None:
        """Replace the result here with a finished directory's files and manifest."""
        manifest = source.require()
        self.start(manifest)
        self.copy_files(source)
        self._save(manifest)

    def remove(self) -> None:
        """Delete the step's files, and the directory if nothing of the user's is in it."""
        self._discard()
        if (self.path / UNFINISHED).is_file():
            (self.path / CHECKPOINT).unlink(missing_ok=True)
        if self.path.is_dir() and [path.name for path in self.path.iterdir()] == [UNFINISHED]:
            (self.path / UNFINISHED).unlink()
            self.path.rmdir()

    def _save(self, manifest: Manifest) -> None:
        manifest.save(self.path)
        (self.path / UNFINISHED).unlink()

    def _discard(self) -> None:
        """Delete a finished step's files, and forget the records read from them. Files that the user added stay."""
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)
        if manifest := self.manifest:
            (self.path / UNFINISHED).touch()
            for name in (MANIFEST, *manifest.files):
                (self.path / name).unlink(missing_ok=True)


def is_empty(folder: Path) -> bool:
    """Whether it is a folder with no file at any depth, other than a lock."""
    return folder.is_dir() and not any(path.is_file() and path.name != LOCK for path in folder.rglob("*"))


def another_run(path: Path) -> AmberError:
    """The refusal of an output that holds an earlier result."""
    return AmberError(f"{path} holds another run. Choose another --out, or replace it with --overwrite.")


def other_files(path: Path) -> AmberError:
    """The refusal of an output that holds the user's own files."""
    return AmberError(f"{path} holds other files, which AMBER never overwrites. Choose another --out.")
