"""NumPy files and RadioML's pickle, as tables. A row's tensor becomes columns such as `x_0_17`."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.readers.limits import check_size
from amber_lib.errors import AmberError, quote_names
from amber_lib.settings.memory import MEMORY

SPLIT_NAMES = ("train", "val", "valid", "validation", "test")
HINTS = "amber"  # the key in a frame's `attrs` of the settings that its file implies
ONLY_RADIOML = "Only RadioML's arrays are read from a pickle. Save any other table as Parquet or CSV"
NUMPY_CONSTRUCTORS = ("_reconstruct", "_frombuffer", "ndarray", "dtype")  # the names in a pickle of arrays


def column_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """The columns of a tensor of this shape, in row-major order: `x_0_0`, `x_0_1`, ... A scalar is just `x`."""
    return ["_".join([name, *map(str, index)]) for index in np.ndindex(shape)]


def read_numpy(path: Path) -> Iterator[pd.DataFrame]:
    """Batches of rows from a `.npy` or `.npz` file. Their `attrs[HINTS]` may give an input shape and a split column."""
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        arrays = {"x": content} if isinstance(content, np.ndarray) else dict(content)
    except (ValueError, EOFError) as error:
        raise AmberError(f"it is cut off, or holds Python objects and not numbers or text ({error})") from error
    if isinstance(content, np.ndarray) and content.dtype.names:
        arrays = {name: content[name] for name in content.dtype.names}
    elif isinstance(content, np.ndarray) and content.ndim == 2:
        check_size(0, content.shape[1])
        arrays = {f"c{j + 1}": column for j, column in enumerate(content.T)}
    arrays, hints = _join_splits({name: array for name, array in arrays.items() if array.ndim})
    yield from _batches(arrays, hints)


def _join_splits(arrays: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Join arrays named as Keras does (x_train, y_train, x_test, y_test) into x, y and split, with a hint of the last.

    Arrays with other names are returned as they are, with no hint.
    """
    by_split: dict[str, dict[str, np.ndarray]] = {}
    for name, array in arrays.items():
        stem, _, split_name = name.rpartition("_")
        by_split.setdefault(split_name.lower() if stem else "", {})[stem] = array
    parts = list(by_split.values())
    if len(parts) < 2 or not set(by_split) <= set(SPLIT_NAMES) or any(part.keys() != parts[0].keys() for part in parts):
        return arrays, {}
    try:
        joined = {stem: np.concatenate([part[stem] for part in parts]) for stem in parts[0]}
    except ValueError as error:
        raise AmberError(f"its splits differ in shape ({error})") from error
    split = np.repeat(list(by_split), [len(next(iter(part.values()))) for part in parts])
    return joined | {"split": split}, {"split_column": "split"}


def _batches(arrays: Mapping[str, np.ndarray], hints: dict[str, Any]) -> Iterator[pd.DataFrame]:
    """The arrays side by side, in batches of rows. A single tensor adds its shape to the `hints`."""
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) != 1:
        raise AmberError(f"its arrays must all have one entry per row, and their lengths are {lengths}")
    arrays = {name: _real_rows(array) for name, array in arrays.items()}
    tensor_shapes = [array.shape[1:] for array in arrays.values() if array.ndim > 1]
    if len(tensor_shapes) == 1 and len(tensor_shapes[0]) > 1:
        hints = hints | {"input_shape": list(tensor_shapes[0])}
    check_size(0, sum(array[:1].size for array in arrays.values()))

    names = [column for name, array in arrays.items() for column in column_names(name, array.shape[1:])]
    rows_at_once = max(1, MEMORY.batch // max(len(names), 1))
    for start in range(0, max(lengths.values()), rows_at_once):
        parts = (np.array(array[start : start + rows_at_once]) for array in arrays.values())
        blocks = [_in_pandas_type(part).reshape(len(part), -1) for part in parts]
        if len({block.dtype for block in blocks}) == 1:
            blocks = [np.hstack(blocks)]  # pandas is much faster with one block
        frame = pd.concat(map(pd.DataFrame, blocks), axis=1).set_axis(names, axis=1)
        frame.attrs[HINTS] = hints
        yield frame


def _real_rows(array: np.ndarray) -> np.ndarray:
    """The array with complex numbers as two channels, and flat if it has one value a row, as labels often do."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], 1)
    return array.reshape(-1) if array.size == len(array) else array


def _in_pandas_type(array: np.ndarray) -> np.ndarray:
    """The array with bytes as text, float16 as float32, and numbers in this machine's byte order."""
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8")
    return array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False)


def read_radioml(path: Path, snr: list[int] | None) -> Iterator[pd.DataFrame]:
    """Batches of rows from a pickled dictionary that maps (modulation, SNR) to an array of shape (rows, 2, samples).

    `snr` lists the signal-to-noise ratios to read, or is None for all.
    """
    try:
        with path.open("rb") as file:
            content = _SafeUnpickler(file, encoding="latin1").load()
        ratios = sorted({ratio for _, ratio in content})
        chosen = {key: content[key].to_array() for key in sorted(content) if snr is None or key[1] in snr}
    except AmberError:
        raise
    except (EOFError, pickle.UnpicklingError) as error:
        raise AmberError(f"it is a pickle that is cut off or damaged ({error})") from error
    except Exception as error:  # a pickle of something else can raise nearly anything
        raise AmberError(
            f"it is a pickle, but not a dictionary from (modulation, SNR) to arrays. {ONLY_RADIOML}"
        ) from error
    if snr and (missing := [ratio for ratio in snr if ratio not in ratios]):
        raise AmberError(f"it has no signals at {quote_names(missing)} dB. Choose --snr from {quote_names(ratios, 30)}")
    for (modulation, ratio), signals in chosen.items():
        name = modulation.decode("latin1") if isinstance(modulation, bytes) else str(modulation)
        arrays = {"x": signals, "modulation": np.full(len(signals), name), "snr": np.full(len(signals), ratio)}
        yield from _batches(arrays, {"ignore": ["snr"]})


@dataclass
class _PickledObject:
    """Stands in for a NumPy array or dtype while a pickle is read. It only records its arguments and its state."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def to_array(self) -> np.ndarray:
        """The array that was pickled. Only numbers are taken, since an array of objects could hold anything."""
        if self.state is None:  # pickle's protocol 5
            content, pickled_dtype, shape, order = self.arguments[:4]
        else:
            _, shape, pickled_dtype, is_fortran, content = self.state
            order = "F" if is_fortran else "C"
        dtype = np.dtype(pickled_dtype.arguments[0]).newbyteorder(pickled_dtype.state[1])
        if dtype.kind not in "iuf":
            raise AmberError(f"it holds arrays of {dtype}, and not of numbers")
        return np.frombuffer(_as_bytes(content), dtype).reshape(shape, order=order)


def _as_bytes(content: Any) -> Any:
    """The bytes that an old pickle holds as Latin-1 text."""
    return content.encode("latin1") if isinstance(content, str) else content


def _pickled_scalar(pickled_dtype: _PickledObject, content: Any) -> Any:
    return _PickledObject((content, pickled_dtype, (), "C")).to_array().item()


class _SafeUnpickler(pickle.Unpickler):
    """Reads a pickle of NumPy arrays. It imports nothing and calls nothing that the file names."""

    def find_class(self, module: str, name: str) -> Any:
        is_numpy = module.partition(".")[0] == "numpy"
        if is_numpy and name in NUMPY_CONSTRUCTORS:
            return lambda *arguments: _PickledObject(arguments)
        if is_numpy and name == "scalar":
            return lambda *arguments: _pickled_scalar(*arguments)  # wrapped, since a pickle can set attributes on it
        if (module, name) == ("_codecs", "encode"):
            return lambda text, *_: _as_bytes(text)
        raise AmberError(f"it is a pickle that would run {module}.{name}. {ONLY_RADIOML}")
