"""The record of a finished step. It is written last, so a directory without one is unfinished."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from amber_lib.artifacts.files import read_json, write_json
from amber_lib.errors import AmberError

FORMAT = 3  # formats 1 and 2 have the same files, without the fields and the kinds of model that came later
MANIFEST = "manifest.json"
UNFINISHED = "unfinished"  # marks a directory as AMBER's while it has no manifest
CHECKPOINT = "checkpoint.npz"
LOCK = ".amber-lock"


class Manifest(BaseModel):
    """What wrote a directory, and which files it holds.

    Attributes:
        run: A hash of the data and all the settings. It is the same for every step of a run.
        key: A hash of this step's inputs and its own settings. Two steps with one key give the same result.
        adapted: Whether `--from` made it out of a result that had another key.
        part: Such as `2/3`, if the directory holds only one pod's share of the step.
        token: A random name by which the MLflow run is found, if a kill came before its id was saved.
        mlflow_run_id: Set in the dataset's manifest only.
    """

    format: int = FORMAT
    step: str
    run: str
    key: str | None = None
    adapted: bool = False
    part: str | None = None
    seconds: float = 0.0
    device: str | None = None
    files: list[Annotated[str, Field(pattern=r"^\w[\w.-]*$")]] = []
    sizes: dict[str, int] = {}
    token: str | None = Field(default=None, pattern=r"^\w+$")
    mlflow_run_id: str | None = None

    def damaged_files(self, directory: Path) -> list[Path]:
        """The files that are missing, or have changed in size."""
        damaged = []
        for name in self.files:
            path = directory / name
            if not path.is_file() or (name in self.sizes and path.stat().st_size != self.sizes[name]):
                damaged.append(path)
        return damaged

    def save(self, directory: Path) -> None:
        """Write it as the directory's manifest."""
        write_json(directory / MANIFEST, self.model_dump())


def find_manifest(directory: Path) -> Manifest | None:
    """The manifest, if the directory is a finished step. A format newer than this release's is refused."""
    path = directory / MANIFEST
    content = read_json(path) if path.is_file() else None
    if not isinstance(content, dict) or not {"format", "step", "run"} <= content.keys():
        return None
    if content["format"] not in range(1, FORMAT + 1):
        raise AmberError(
            f"{directory} has format {content['format']}, and this AMBER reads up to {FORMAT}. Upgrade AMBER."
        )
    return Manifest.model_validate(content)
