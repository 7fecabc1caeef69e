"""Independent pieces of work side by side. NumPy, Arrow, TensorFlow and LightGBM all compute without Python's lock."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache

import joblib
from threadpoolctl import ThreadpoolController

MAX_THREADS = 4  # more would mostly wait for Python's lock, and each holds its own copy of some rows
NAME = "amber-worker"


def n_cores() -> int:
    """The cores that the caller may use: a container's share of them, or OMP_NUM_THREADS as in scikit-learn."""
    if _is_worker():
        return 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(wanted)) if wanted.isdecimal() else int(joblib.cpu_count())


def side_by_side[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, allowed: bool = True, large: bool = False
) -> list[Result]:
    """`function` of each item, in threads if that is `allowed`. The results do not depend on their number.

    Fewer work at once where each holds a copy of a `large` table.
    """
    if not allowed:
        return [function(item) for item in items]
    with one_blas_thread():
        if n_cores() == 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(min(n_cores(), 2 if large else MAX_THREADS), NAME) as pool:
            return list(pool.map(function, items))


def in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, allowed: bool = True
) -> Iterator[Result]:
    """Like `map`, with threads that work a few items ahead if that is `allowed`. The caller draws the items."""
    if not allowed or n_cores() == 1:
        yield from map(function, items)
        return
    n_threads = min(n_cores(), MAX_THREADS)
    with ThreadPoolExecutor(n_threads, NAME) as pool:
        yield from pool.map(function, items, buffersize=n_threads + 1)


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The items, none of which may be None. A thread makes the next one while the caller works on the last."""
    if n_cores() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, NAME) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's idle threads spin, and would take the cores from other work between its turns."""
    # The limit is the whole process's, and is set already around the workers.
    with nullcontext() if _is_worker() else _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    """Found once, since that searches every loaded library."""
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own

    return ThreadpoolController().select(user_api="blas")


def _is_worker() -> bool:
    return threading.current_thread().name.startswith(NAME)
