"""Tells a file's format from the ending of its name or from its first bytes, and names those that cannot be read."""

import re
from pathlib import PurePath
from typing import NamedTuple

from amber_lib.data.readers.sources import PARQUET
from amber_lib.errors import AmberError

HEAD_BYTES = 4096
TEXT = "text"


class Marks(NamedTuple):
    """What shows a format: the endings of a name, separated by spaces, and a pattern of the first bytes."""

    suffixes: str
    start: bytes | None = None


READABLE = {
    "Parquet": Marks(" ".join(PARQUET), rb"PAR1\x15"),
    "Feather": Marks(".feather .ftr .arrow .arrows .ipc", rb"ARROW1\0"),
    "ORC": Marks(".orc"),
    "workbook": Marks(".xlsx .xlsm .xlsb .xls .ods"),
    "NumPy": Marks(".npy .npz"),
    "pickle": Marks(".pkl .pickle", rb"\x80[\x02-\x05]|\(dp\d+\n|}q[\0\x01]"),
    "JSON": Marks(".json .jsonl .ndjson", rb'\s*(\[\s*)?{\s*"[^"\n]*"\s*:'),
    "ARFF": Marks(".arff", rb"(?i)(\s*%[^\n]*\n)*\s*@relation\s"),
    "LIBSVM": Marks(".libsvm .svm .svmlight", rb"(#[^\n]*\n)*[-+]?[\d.]+( qid:\d+)?( \d+:[-+\d.e]+){3}"),
    "Stata": Marks(".dta", rb"<stata_dta>"),
    "SAS": Marks(".sas7bdat"),
    "SAS transport": Marks(".xpt .xport", rb"HEADER RECORD\*{7}LIBRARY"),
    "zip": Marks(".zip", rb"PK\x03\x04"),
    "gzip": Marks(".gz .gzip", rb"\x1f\x8b\x08"),
    "bz2": Marks(".bz2"),
    "xz": Marks(".xz"),
    "zstd": Marks(".zst"),
    "lz4": Marks(".lz4"),
}
UNREADABLE_TABLES = {
    "an SPSS file": Marks(".sav .zsav .por", rb"\$FL[23]@"),
    "an R data file": Marks(".rds .rdata .rda", rb"RD[XA][23]\n|X\n\0\0\0"),
    "a MATLAB file": Marks(".mat", rb"MATLAB \d\.\d MAT-file"),
    "an HDF5 file": Marks(".h5 .hdf5 .hdf .h5ad", rb"\x89HDF"),
    "a NetCDF file": Marks(".nc", rb"CDF[\x01\x02\x05]"),
    "an SQLite database": Marks(".sqlite .sqlite3", rb"SQLite format 3\0"),
    "a DuckDB database": Marks(".duckdb", rb"(?s).{8}DUCK.\0"),
    "a database file": Marks(".db .mdb .accdb .dbf"),
    "an Avro file": Marks(".avro", rb"Obj\x01"),
    "a Feather file of version 1": Marks("", rb"FEA1\0"),
    "a SAS transport file of version 8, or from PROC CPORT": Marks("", rb"HEADER RECORD\*{7}LIBV8|\*\*COMPRESSED\*\*"),
    "a joblib pickle": Marks(".joblib"),
    "a TFRecord file": Marks(".tfrecord .tfrecords"),
    "an Apple Numbers file": Marks(".numbers"),
    "a PDF document": Marks(".pdf", rb"%PDF-"),
    "a Word document": Marks(".docx .doc .odt .rtf"),
    "a PowerPoint presentation": Marks(".pptx .ppt"),
    "an HTML page": Marks(".html .htm", rb"(?i)\s*<(!doctype html|html[\s>])"),
    "an XML file": Marks(".xml", rb"\s*<\?xml "),
    "a PNG image": Marks(".png", rb"\x89PNG"),
    "a JPEG image": Marks(".jpg .jpeg", rb"\xff\xd8\xff"),
    "an image": Marks(".gif .bmp .tif .tiff .webp .svg .heic", rb"GIF8[79]a|II\*\0|MM\0\*"),
}
UNREADABLE_ARCHIVES = {
    "a 7z archive": Marks(".7z", rb"7z\xbc\xaf"),
    "a RAR archive": Marks(".rar", rb"Rar!\x1a"),
    "a tar archive": Marks(".tar .tgz", rb"(?s).{257}ustar(\0| {2}\0)"),
}
UNREADABLE = UNREADABLE_TABLES | UNREADABLE_ARCHIVES


def format_of(name: str, head: bytes) -> str:
    """A key of `READABLE`, or else `TEXT`, for a file with this name and these first bytes. Others are refused."""
    if found := _by_start(UNREADABLE, head) or _by_suffix(UNREADABLE, name):
        fix = "Unpack it first" if found in UNREADABLE_ARCHIVES else "Save the table as Parquet or CSV"
        raise AmberError(f"it is {found}, which AMBER does not read. {fix}")
    return _by_suffix(READABLE, name) or _by_start(READABLE, head) or TEXT


def is_unreadable(name: str) -> bool:
    """Whether the name ends as that of a format which cannot be read."""
    return _by_suffix(UNREADABLE, name) is not None


def _by_suffix(formats: dict[str, Marks], name: str) -> str | None:
    suffix = PurePath(name).suffix.lower()
    return next((found for found, marks in formats.items() if suffix in marks.suffixes.split()), None)


def _by_start(formats: dict[str, Marks], head: bytes) -> str | None:
    return next((found for found, marks in formats.items() if marks.start and re.match(marks.start, head)), None)
