"""The files of other tools for statistics and learning: ARFF, LIBSVM, Stata and SAS."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib.data.readers import frames
from amber_lib.data.readers.limits import check_size
from amber_lib.data.readers.text_files import open_text
from amber_lib.errors import AmberError, UnusableData
from amber_lib.settings.memory import MEMORY

ABSENT_IS_ZERO = "absent is zero"  # a key in a frame's `attrs`: its file does not mention a column of zeros
ARFF_ATTRIBUTE = r"""(?i)\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*?)\s*"""
XPORT_RECORD_BYTES = 80
XPORT_ZERO = 16.0**-65  # the least IBM float, which pandas gives in place of 0


def read_arff(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """Batches of rows, dense or sparse. A nominal attribute is a category."""
    # scikit-learn's copy of liac-arff. SciPy's reader takes no strings, sparse rows or letters beyond ASCII.
    from sklearn.externals import _arff

    with open_text(path, encoding) as text, _damaged("ARFF", _arff.ArffException):
        content = _arff.load(map(_plain_arff_line, text), return_type=_arff.DENSE_GEN)
        dtypes = {name: float if kind == "NUMERIC" else "str" for name, kind in content["attributes"]}
        nominal = {name: "category" for name, kind in content["attributes"] if isinstance(kind, list)}
        while rows := list(islice(content["data"], frames.parquet_batch_rows(len(dtypes)))):
            yield pd.DataFrame(rows, columns=list(dtypes), dtype=object).astype(dtypes).astype(nominal)


def _plain_arff_line(line: str) -> str:
    """A line in the part of ARFF that liac-arff knows. Dates become strings, which are then read as any date is."""
    if line.lstrip()[:9].lower() == "@relation":
        return "@relation table"
    match = re.fullmatch(ARFF_ATTRIBUTE, line)
    if not match:
        return line
    name, kind = match.groups()
    if kind.lower().startswith("relational"):
        raise AmberError(f"its attribute {name} is relational, which AMBER does not read. Flatten it")
    if not kind.startswith("{"):
        kind = "string" if kind.lower().startswith(("date", "string")) else "numeric"
    return f"@attribute {name} {kind}"


def read_libsvm(path: Path) -> Iterator[pd.DataFrame]:
    """Batches of rows, with the column `label` and a column such as `f7` for the values written as `7:0.5`."""
    from sklearn.datasets import load_svmlight_file

    with _damaged("LIBSVM"):
        # Columns are named by the numbers as written, so that two files agree whether they count from 0 or from 1.
        x, label = load_svmlight_file(str(path), zero_based=True)
    check_size(*x.shape)
    first = 0 if (x.indices == 0).any() else 1
    names = [f"f{j}" for j in range(first, x.shape[1])]
    label = label.astype(int) if (label % 1 == 0).all() else label
    rows_at_once = max(1, MEMORY.batch // x.shape[1])
    for start in range(0, len(label), rows_at_once):
        rows = slice(start, start + rows_at_once)
        frame = pd.DataFrame(x[rows, first:].toarray(), columns=names)
        frame.insert(0, "label", label[rows])
        frame.attrs[ABSENT_IS_ZERO] = True
        yield frame


def read_stata(path: Path) -> Iterator[pd.DataFrame]:
    """One batch. A column with value labels is a category of them, in which a value without one keeps its number."""
    with _damaged("Stata"):
        frame = pd.read_stata(path)
    yield frame.assign(
        **{name: frames.text_category(series) for name, series in frame.select_dtypes("category").items()}
    )


def read_sas(path: Path, encoding: str | None) -> Iterator[pd.DataFrame]:
    """One batch from a `.sas7bdat` file, which names its own encoding."""
    with _damaged("SAS"):
        frame = pd.read_sas(path, format="sas7bdat", encoding=encoding or "infer")
    yield frame


def read_sas_transport(path: Path, encoding: str | None) -> Iterator[pd.DataFrame]:
    """One batch from a `.xpt` file."""
    with _damaged("SAS transport"):
        if path.stat().st_size % XPORT_RECORD_BYTES:  # pandas would only warn
            raise ValueError("its last record is incomplete")
        frame = pd.read_sas(path, format="xport", encoding=encoding or "latin-1")
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = np.where(numbers == XPORT_ZERO, 0, numbers)
    yield frame


@contextmanager
def _damaged(name: str, *own_errors: type[Exception]) -> Iterator[None]:
    """Explain the errors that a parser of the format `name` raises on bad content."""
    errors: tuple[type[Exception], ...] = (ValueError, LookupError, OverflowError, StopIteration, struct.error)
    try:
        yield
    except AmberError, UnicodeError:
        raise
    except errors + own_errors as error:
        reason = " ".join(str(error).split())[:200]
        raise UnusableData(f"it is cut off, or is not valid as {name} ({reason})") from error
