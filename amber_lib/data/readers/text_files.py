"""From a file's bytes to text. The file may be compressed."""

import io
from pathlib import Path

import charset_normalizer
import pyarrow as pa

from amber_lib.errors import AmberError

# Only these are detected: a few accented letters are too little to choose among all the code pages.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
NOT_TEXT = "it holds NUL bytes, so it is no text table, nor of a format that AMBER knows. Save it as Parquet or CSV"


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    """The file's text, less any byte order mark."""
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding in ("utf_8", "utf-8") else encoding)


def detect_encoding(path: Path) -> str:
    """The text encoding, judged on the first megabyte of the file that is not plain ASCII, however late it comes."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        sample = b""
        while sample.isascii() and b"\0" not in sample and (block := stream.read(2**20)):
            # Reading on to the line's end keeps a UTF-8 character whole, but would cut a UTF-16 one in two.
            sample = block if b"\0" in block else block + stream.readline()
    match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None and b"\0" in sample:
        raise AmberError(NOT_TEXT)
    if match is None:
        raise AmberError("it is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its --encoding")
    return match.encoding
