"""The selected columns of new data, with predictions if wanted, written batch by batch."""

import io
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from amber_lib import storage
from amber_lib.artifacts import find_manifest, read_json, replacing, require
from amber_lib.data import files
from amber_lib.data.dataset import read_description
from amber_lib.data.sources import PARQUET, find_files
from amber_lib.data.table import Table
from amber_lib.errors import AmberError
from amber_lib.mirror import mirrored
from amber_lib.predictor import Predictor, Schema
from amber_lib.reselection.store import Store
from amber_lib.settings import Reading
from amber_lib.steps.ingest import SOURCE, read_settings

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMULA = r"(?s)^\s*[=@]|^\s*[+-](?![\d.,]+([eE][+-]?\d+)?\s*$|[\s+-]*$)"
CODE = r"\s*(0\d+|\d{16,})\s*"  # would change as a float


def apply(run: str, data: str, out: str, reading: Reading, *, predict: bool = False, overwrite: bool = False) -> int:
    """Write `out`, whole or not at all, and return the number of rows. `run` is a run folder or a store."""
    store = Store(run)
    current, _ = store.read()
    with (
        mirrored(store.address(current.folder) if current else run) as mirror,
        tempfile.TemporaryDirectory() as scratch,
    ):
        if not storage.is_remote(out):
            return _apply(mirror.path, data, Path(out), reading, predict, overwrite)
        if any(stored.uri == out for stored in storage.listing(out, most=1)) and (out == data or not overwrite):
            raise AmberError(f"{out} exists. Choose another --out or, unless it is the data, add --overwrite.")
        rows = _apply(mirror.path, data, draft := Path(scratch, Path(out).name), reading, predict, overwrite)
        storage.upload(draft, out)
        return rows


def _apply(run: Path, data: str, out: Path, reading: Reading, predict: bool, overwrite: bool) -> int:
    key = require(run / "dataset", "ingest").run
    require(run / "ranking", "eliminate", key)
    _check_output(out, data, overwrite)
    description = read_description(run / "dataset")
    encoding = description.encoding.only(read_json(run / "ranking" / "selection.json")["selected"])
    schema = Schema(target=description.target, encoding=encoding, spelling=description.spelling)
    if predict and find_manifest(run / "model") is None:
        raise AmberError(f"{run} has no final model to predict with. Make one with `amber run`.")

    if "no_header" not in reading.model_fields_set:
        reading = reading.model_copy(update={"no_header": read_settings(run / "dataset").no_header})
    batches = files.read_batches(data, reading)
    if reading.no_header and not find_files(data)[0].is_parquet:
        batches = _named_as(batches, read_json(run / "dataset" / SOURCE)["columns"], description.target.name)
    first = next(batches)
    schema.pick(first)  # a missing column is refused before TensorFlow loads
    predictor = Predictor(run / "model") if predict and require(run / "model", "train_final", key) else None
    typed = out.suffix.lower() in PARQUET
    frames = _results(chain([first], batches), schema, reading, predictor, typed)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft:
        return _write_parquet(frames, draft) if typed else _write_text(frames, draft)


def _check_output(out: Path, data: str, overwrite: bool) -> None:
    if out.suffix.lower() not in PARQUET and _separator(out) is None:
        raise AmberError(f"Cannot tell the format of {out}. End its name in .parquet, .csv, .tsv or .csv.gz.")
    if out.exists() and (
        out.is_dir() or any(not file.stored and out.samefile(file.address) for file in find_files(data))
    ):
        raise AmberError(f"{out} is a folder, or the data itself. Choose another --out.")
    if out.exists() and not overwrite:
        raise AmberError(f"{out} exists. Choose another --out, or replace it with --overwrite.")


def _separator(path: Path) -> str | None:
    return SEPARATORS.get(Path(path.name.removesuffix(".gz")).suffix.lower())


def _named_as(batches: Iterator[pd.DataFrame], columns: list[str], target: str) -> Iterator[pd.DataFrame]:
    """A file without a header has the columns of the run's table, or all but the target."""
    for batch in batches:
        names = columns if batch.shape[1] == len(columns) else [name for name in columns if name != target]
        if batch.shape[1] != len(names):
            raise AmberError(
                f"The data has {batch.shape[1]} columns and no header, and the run's table had {len(columns)}. "
                "Give the same columns, with or without the target; or a header row, with --header."
            )
        yield batch.set_axis(names, axis=1)


def _results(
    batches: Iterable[pd.DataFrame], schema: Schema, reading: Reading, predictor: Predictor | None, typed: bool
) -> Iterator[pd.DataFrame]:
    spelling, as_text = schema.spelling, None
    for batch in batches:
        frame = schema.pick(batch)
        table = schema.parse(frame, reading, spelling)
        spelling = table.spelling
        text = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.StringDtype)]
        if as_text is None:
            as_text = {name for name in text if not typed or frame[name].str.fullmatch(CODE).any()}
        for name in text:
            frame[name] = frame[name].str.strip() if name in as_text else _typed(table, name, frame[name])
        if predictor:
            name = "prediction"
            while name in frame.columns:
                name += "_"
            frame = frame.join(pd.Series(predictor.predict_table(table), frame.index, name=name))
        yield frame


def _typed(table: Table, name: str, text: pd.Series) -> pd.Series | np.ndarray:
    kind, values = table.columns[table.position[name]].kind, table.column(table.position[name])
    if kind == "date":
        return pd.Series(pd.to_datetime(np.round(values * 1e6), unit="us").as_unit("us"), text.index)
    return values if kind == "number" else text.str.strip()


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> int:
    tables = (pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata() for frame in frames)
    first, rows = next(tables), 0
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except pa.ArrowException as error:
                raise AmberError(f"The data's files differ in a column's type: {error}. Write a .csv file.") from error
            rows += len(table)
    return rows


def _write_text(frames: Iterator[pd.DataFrame], path: Path) -> int:
    rows = 0
    with io.TextIOWrapper(pa.output_stream(path), "utf-8", newline="") as file:
        for frame in frames:
            for name, dtype in frame.dtypes.items():
                if dtype.kind == "O":
                    frame[name] = _as_text(frame[name].astype("str"))
            header = rows == 0 and _as_text(pd.Series(frame.columns, dtype="str")).tolist()
            frame.to_csv(file, sep=_separator(path), header=header, index=False)
            rows += len(frame)
    return rows


def _as_text(cells: pd.Series) -> pd.Series:
    """A spreadsheet would run `=1+1`, but shows `'=1+1` as text."""
    suspects = cells[cells.str.contains(r"^\s*[=@+-]")]
    formulas = suspects.index[[bool(re.match(FORMULA, cell)) for cell in suspects]]
    return cells.mask(cells.index.isin(formulas), "'" + cells) if len(formulas) else cells
