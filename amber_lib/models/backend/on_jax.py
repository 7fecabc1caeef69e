"""The backend functions for JAX. `on_tensorflow` describes them."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
import keras

FIXED_SHAPES = True


def compiled(function: Callable[..., Any], *, dynamic_shapes: bool = True) -> Callable[..., Any]:
    @functools.cache
    def jitted(**constants: Any) -> Any:
        return jax.jit(functools.partial(function, **constants))

    return functools.wraps(function)(lambda *arrays, **constants: jitted(**constants)(*arrays))


def vjp(function: Callable[[Any], Any], at: Any) -> tuple[Any, Callable[[Any], Any]]:
    value, pull_back = jax.vjp(function, at)
    return value, lambda gradient: pull_back(gradient)[0]


def gather(tensor: Any, positions: Any, axis: int = 0) -> Any:
    return jax.numpy.take(tensor, positions, axis=axis, mode="clip")


def devices(kind: str) -> list[Any]:
    return list(jax.devices(kind)) if kind in ("cpu", jax.default_backend()) else []


def gpu_name() -> str:
    return str(jax.devices()[0].device_kind)


def data_parallel(among: list[Any]) -> AbstractContextManager[Any]:
    scope: AbstractContextManager[Any] = keras.distribution.DataParallel(devices=among).scope()
    return scope
