"""Step 1: read the table, split it, and normalise it with statistics from the training rows."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from amber_lib import __version__
from amber_lib.artifacts import Output, read_json, write_json
from amber_lib.data.dataset import DESCRIPTION, write_rows
from amber_lib.data.files import read_table
from amber_lib.data.prepare import left_out, prepare
from amber_lib.data.roles import role_columns, row_roles
from amber_lib.data.sources import fingerprint
from amber_lib.data.stable_split import stable_sides
from amber_lib.data.table import parse_table
from amber_lib.progress import Progress, silent
from amber_lib.settings import Settings

SOURCE = "source.json"


def ingest(settings: Settings, out: Path, *, overwrite: bool = False, progress: Progress = silent) -> None:
    """Write normalised train, validation and test Parquet, with the encoding and the settings."""
    data_hash = fingerprint(settings.data)
    output = Output(out, "ingest", run_key(settings, data_hash), overwrite)
    frame = read_table(settings.data, settings)
    progress(0.3)
    names = list(frame.columns)
    columns = role_columns(names, settings)
    excluded = left_out(names, settings, columns)
    roles = row_roles(frame, columns, settings)
    table = parse_table(frame.drop(columns=list(excluded)), settings)
    split_key = None
    if settings.plan and roles.side is None and roles.time is None:
        side, split_key = stable_sides(frame, table, columns.get("group column"), settings.plan.split_key)
        roles = replace(roles, side=side)
    del frame
    dataset, test = prepare(table, roles, settings, excluded)
    progress(0.5)

    description = dataset.description
    description.split_key = split_key
    if settings.plan and split_key and settings.plan.split_key.columns not in ([], split_key.columns):
        description.notes.append(
            "The columns that split the rows changed, so the selection in service may have seen held-out rows."
        )
    del description.excluded[columns["target"]]
    for name, rows in (("train", dataset.train), ("validation", dataset.validation), ("test", test)):
        write_rows(output.file(f"{name}.parquet"), rows, description.encoding)
    write_json(output.file(DESCRIPTION), description.model_dump())
    write_json(output.file(SOURCE), {"settings": settings.model_dump(), "fingerprint": data_hash, "columns": names})
    output.finish()


def run_key(settings: Settings, data_hash: str) -> str:
    """Equal for two runs that would give the same result."""
    content = [__version__, data_hash, settings.model_dump(exclude={"data"})]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def read_settings(dataset: Path) -> Settings:
    return Settings.parse(read_json(dataset / SOURCE)["settings"])
