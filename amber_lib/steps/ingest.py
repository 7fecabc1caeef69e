"""Step 1: read the table, split it, and normalise it with statistics from the training rows."""

import hashlib
import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib import __version__
from amber_lib.artifacts.dataset import DESCRIPTION
from amber_lib.artifacts.manifest import Output, read_json, write_json
from amber_lib.artifacts.row_files import write_rows
from amber_lib.data.columns.roles import role_columns, row_roles
from amber_lib.data.columns.table import Names, parse_table
from amber_lib.data.dataset import model_copy_name
from amber_lib.data.prepare import left_out, prepare
from amber_lib.data.readers import arrays
from amber_lib.data.readers.files import read_table
from amber_lib.data.readers.sources import find_files, fingerprint
from amber_lib.data.readers.spill import Frame
from amber_lib.data.splits.stable import stable_sides
from amber_lib.errors import AmberError
from amber_lib.progress import Progress, no_progress
from amber_lib.settings import Reading, Settings
from amber_lib.settings.values import is_model_file

SOURCE, SERVED = "source.json", "served.parquet"


def ingest(
    settings: Settings,
    out: Path,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    data_hash: str | None = None,
) -> None:
    """Write normalised train, validation and test Parquet, with the encoding and the settings."""
    data_hash = data_hash or fingerprint(settings.data)
    output = Output(out, "ingest", run_key(settings, data_hash), overwrite)
    frame = read_table(settings.data, settings)
    frame, settings = _completed(frame, settings)
    progress(0.3)
    names = list(frame.columns)
    columns = role_columns(names, settings)
    excluded = left_out(names, settings, columns)
    roles = row_roles(frame, columns, settings)
    table = parse_table(frame[[name for name in names if name not in excluded]], settings)
    split_key = None
    if settings.plan and roles.side is None and roles.time is None:
        side, split_key = stable_sides(frame, table, columns.get("group column"), settings.plan.split_key)
        roles = replace(roles, side=side)
    known = Names(names)
    served = frame[list(filter(None, map(known.get, settings.plan.served_columns if settings.plan else [])))]
    del frame
    dataset, test = prepare(table, roles, settings, excluded)
    progress(0.5)

    metadata = dataset.metadata
    metadata.split_key = split_key
    if settings.plan and split_key and settings.plan.split_key.columns not in ([], split_key.columns):
        metadata.notes.append(
            "The columns that split the rows changed, so the selection in service may have seen held-out rows."
        )
    del metadata.excluded[columns["target"]]
    for name, rows in (("train", dataset.train), ("validation", dataset.validation), ("test", test)):
        write_rows(output.file(f"{name}.parquet"), rows, metadata.encoding, from_disk=table.on_disk)
    if served.shape[1]:
        _write_cells(output.file(SERVED), served, test.index)
    for role, source in _model_files(settings).items():
        with find_files(source)[0].local() as path:
            shutil.copyfile(path, output.file(model_copy_name(role)))
    write_json(output.file(DESCRIPTION), metadata.model_dump())
    write_json(output.file(SOURCE), {"settings": settings.model_dump(), "fingerprint": data_hash, "columns": names})
    output.finish()


def _write_cells(path: Path, frame: Frame, rows: np.ndarray) -> None:
    """Some rows, as they were read."""
    columns = {name: series.iloc[rows] for name, series in frame.items()}
    texts = {name: series.astype("str") for name, series in columns.items() if series.dtype == object}
    pd.DataFrame(columns | texts).to_parquet(path, index=False)


def run_key(settings: Settings, data_hash: str) -> str:
    """Equal for two runs that would give the same result."""
    others = [*_model_files(settings).values(), *[settings.target] * _is_label_file(settings)]
    content = [__version__, data_hash, *map(fingerprint, others), settings.model_dump(exclude={"data"})]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _model_files(settings: Settings) -> dict[str, str]:
    named = {"ranker": settings.ranker, "final model": settings.final_model}
    return {role: source for role, source in named.items() if source and is_model_file(source)}


def _is_label_file(settings: Settings) -> bool:
    return settings.target.endswith(".npy")


def _completed(frame: Frame, settings: Settings) -> tuple[Frame, Settings]:
    """With the labels of an array that has none, and the settings that the file implies where the user gave none."""
    hints = dict(frame.attrs.get(arrays.HINTS, {}))
    if _is_label_file(settings):
        labels = read_table(settings.target, Reading())
        if labels.shape != (len(frame), 1):
            raise AmberError(
                f"{settings.target} has shape {labels.shape}. Give one label for each of {len(frame):,} rows."
            )
        frame = frame.assign(**{settings.target: labels[labels.columns[0]]})
    roles = role_columns(list(frame.columns), settings)
    hints["ignore"] = settings.ignore + [name for name in hints.get("ignore", []) if name not in roles.values()]
    given = {name: value for name, value in settings if value is not None and name != "ignore"}
    completed = settings.model_copy(update=hints | given)
    # Beside further columns, an array's are just columns.
    width = frame.shape[1] - len(left_out(list(frame.columns), completed, role_columns(list(frame.columns), completed)))
    if width != math.prod(completed.input_shape or [width]) and completed.group_axis is None:
        completed = completed.model_copy(update={"input_shape": settings.input_shape})
    return frame, completed


def read_settings(dataset: Path) -> Settings:
    return Settings.parse(read_json(dataset / SOURCE)["settings"])
