"""Takes the table out of a zip archive or a compressed file."""

import lzma
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

import pyarrow as pa

from amber_lib.data.readers.formats import is_unreadable
from amber_lib.errors import AmberError, quote_names

FORMATS = ("zip", "gzip", "bz2", "xz", "zstd", "lz4")
STREAMED = (".gz", ".bz2", ".zst", ".lz4")  # Arrow decompresses a file with such an ending as it reads it
DOCUMENTATION = r"(?i)(readme|licen[cs]e)(\.\w+)?|.*\.(md|names)"


@contextmanager
def unpacked(path: Path, packing: str) -> Iterator[Path]:
    """A temporary copy of the file inside `path`, under its own name. `packing` is one of `FORMATS`."""
    with tempfile.TemporaryDirectory() as scratch:
        with ExitStack() as opened:
            if packing == "zip":
                archive = opened.enter_context(zipfile.ZipFile(path))
                member = _only_table(archive)
                name, content = PurePosixPath(member.filename).name, archive.open(member)
            else:
                name = path.stem
                content = lzma.open(path) if packing == "xz" else pa.input_stream(path, compression=packing)  # noqa: SIM115
            inner = Path(scratch, name)
            shutil.copyfileobj(opened.enter_context(content), opened.enter_context(inner.open("wb")))
        yield inner


def _only_table(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """The one member that may be a table. Hidden files, macOS's additions and documents beside it do not count."""
    if "[Content_Types].xml" in archive.namelist():
        raise AmberError("it is an Office document under another name. If it is a workbook, end its name in .xlsx")
    files = [member for member in archive.infolist() if not member.is_dir() and not _is_hidden(member.filename)]
    tables = [member for member in files if not _is_document(member.filename)] or files
    if not tables:
        raise AmberError("it is an empty zip archive")
    if len(tables) > 1:
        names = quote_names([member.filename for member in tables])
        raise AmberError(f"it holds several files: {names}. Unpack it, and give the one with the table")
    if tables[0].flag_bits & 1:
        raise AmberError("it is protected by a password. Unpack it first")
    if tables[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        raise AmberError("it is compressed by a method that Python lacks, such as Deflate64. Unpack it first")
    return tables[0]


def _is_hidden(name: str) -> bool:
    return name.startswith("__MACOSX/") or PurePosixPath(name).name.startswith(".")


def _is_document(name: str) -> bool:
    return is_unreadable(name) or bool(re.fullmatch(DOCUMENTATION, PurePosixPath(name).name))
