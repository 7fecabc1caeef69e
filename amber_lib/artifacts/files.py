"""The small text files of a run."""

import json
from pathlib import Path
from typing import Any

from amber_lib.errors import AmberError
from amber_lib.storage.local import atomic_write


def read_json(path: Path) -> Any:
    """The file's content. A missing or damaged file is an AmberError."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise AmberError(
            f"Cannot read {path}: {error}. If it is damaged, delete its directory and run again."
        ) from error


def write_json(path: Path, content: object) -> None:
    """Write the file whole or not at all."""
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def write_text(path: Path, text: str) -> None:
    """Write the file in UTF-8, whole or not at all."""
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")


def as_lines(names: list[str]) -> str:
    """One name a line. A line break within a name becomes a space."""
    return "".join(" ".join(name.splitlines()) + "\n" for name in names)
