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

SUFFIXES = (".npy", ".npz")
SIDES = ("train", "val", "valid", "validation", "test")
BATCH_CELLS = 16_000_000
HINTS = "amber"  # the key in a frame's `attrs` of the settings that its file implies


def column_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return ["_".join([name, *map(str, index)]) for index in np.ndindex(shape)]


def read_numpy(path: Path) -> Iterator[pd.DataFrame]:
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
    arrays, hints = _sides_joined({name: array for name, array in arrays.items() if array.ndim})
    yield from _frames(arrays, hints)


def _sides_joined(arrays: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Keras keeps a split as x_train, y_train, x_test and y_test."""
    by_side: dict[str, dict[str, np.ndarray]] = {}
    for name, array in arrays.items():
        stem, _, side = name.rpartition("_")
        by_side.setdefault(side.lower() if stem else "", {})[stem] = array
    parts = list(by_side.values())
    if len(parts) < 2 or not set(by_side) <= set(SIDES) or any(part.keys() != parts[0].keys() for part in parts):
        return arrays, {}
    try:
        joined = {stem: np.concatenate([part[stem] for part in parts]) for stem in parts[0]}
    except ValueError as error:
        raise AmberError(f"its sides differ in shape ({error})") from error
    split = np.repeat(list(by_side), [len(next(iter(part.values()))) for part in parts])
    return joined | {"split": split}, {"split_column": "split"}


def _frames(arrays: Mapping[str, np.ndarray], hints: dict[str, Any]) -> Iterator[pd.DataFrame]:
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) != 1:
        raise AmberError(f"its arrays must all have one entry per row, and their lengths are {lengths}")
    if complex_ones := [name for name, array in arrays.items() if array.dtype.kind == "c"]:
        arrays = dict(arrays) | {name: np.stack([arrays[name].real, arrays[name].imag], 1) for name in complex_ones}
    # A label often comes as a column vector.
    arrays = {name: array.reshape(-1) if array.size == len(array) else array for name, array in arrays.items()}
    tensors = [array.shape[1:] for array in arrays.values() if array.ndim > 1]
    if len(tensors) == 1 and len(tensors[0]) > 1:
        hints = hints | {"input_shape": list(tensors[0])}
    check_size(0, sum(array[:1].size for array in arrays.values()))
    names = [column for name, array in arrays.items() for column in column_names(name, array.shape[1:])]
    at_once = max(1, BATCH_CELLS // max(len(names), 1))
    for start in range(0, max(lengths.values()), at_once):
        parts = (np.array(array[start : start + at_once]) for array in arrays.values())
        blocks = [_plain(part).reshape(len(part), -1) for part in parts]
        same = len({block.dtype for block in blocks}) == 1
        frame = pd.concat(map(pd.DataFrame, [np.hstack(blocks)] if same else blocks), axis=1).set_axis(names, axis=1)
        frame.attrs[HINTS] = hints
        yield frame


def _plain(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8")
    return array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False)


def is_pickle(path: Path) -> bool:
    """RadioML's name ends in .dat, as text tables' may."""
    with path.open("rb") as file:
        return path.suffix.lower() in (".dat", ".pkl", ".pickle") and file.read(3).startswith((b"(dp", b"}q", b"\x80"))


def read_radioml(path: Path, snr: list[int] | None) -> Iterator[pd.DataFrame]:
    """A pickled dictionary from (modulation, SNR) to an array of shape (rows, 2, samples)."""
    try:
        with path.open("rb") as file:
            content = _Unpickler(file, encoding="latin1").load()
        ratios = sorted({ratio for _, ratio in content})
        chosen = {key: content[key].array() for key in sorted(content) if snr is None or key[1] in snr}
    except AmberError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise AmberError(f"it is cut off, or is not a dictionary from (modulation, SNR) to arrays ({error})") from error
    if missing := [ratio for ratio in snr or () if ratio not in ratios]:
        raise AmberError(f"it has no signals at {quote_names(missing)} dB. Choose --snr from {quote_names(ratios, 30)}")
    for (modulation, ratio), signals in chosen.items():
        name = modulation.decode("latin1") if isinstance(modulation, bytes) else str(modulation)
        about = {"modulation": np.full(len(signals), name), "snr": np.full(len(signals), ratio)}
        yield from _frames({"x": signals} | about, {"ignore": ["snr"]})


@dataclass
class _Described:
    """Stands in for a NumPy array or type in a pickle, and only notes what it is told."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> np.ndarray:
        if self.state is None:
            content, kind, shape, order = self.arguments[:4]
        else:
            _, shape, kind, fortran, content = self.state
            order = "F" if fortran else "C"
        dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
        if dtype.kind not in "iuf":
            raise AmberError(f"it holds arrays of {dtype}, and not of numbers")
        return np.frombuffer(_latin1(content), dtype).reshape(shape, order=order)


def _latin1(text: Any) -> Any:
    return text.encode("latin1") if isinstance(text, str) else text


def _scalar(kind: _Described, content: Any) -> Any:
    return _Described((content, kind, (), "C")).array().item()


class _Unpickler(pickle.Unpickler):
    """Imports nothing and calls nothing that the file names."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):
            return lambda text, *_: _latin1(text)
        if module.partition(".")[0] == "numpy" and name in (
            "_reconstruct",
            "_frombuffer",
            "ndarray",
            "dtype",
            "scalar",
        ):
            return lambda *arguments: _scalar(*arguments) if name == "scalar" else _Described(arguments)
        raise AmberError(f"it is a pickle that would run {module}.{name}. Only RadioML's arrays are read from a pickle")
