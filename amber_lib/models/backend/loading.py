"""Imports Keras with its backend chosen and TensorFlow's start-up notices silenced."""

import importlib
import importlib.util
import os
from typing import Any


def load_keras() -> Any:
    """Import and return `keras`. A user who sets TF_CPP_MIN_LOG_LEVEL below 3 sees TensorFlow's notices."""
    if importlib.util.find_spec("tensorflow") is None:  # the environment of an MLflow model that JAX trained
        os.environ.setdefault("KERAS_BACKEND", "jax")
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return importlib.import_module("keras")
    # While it loads, TensorFlow writes notices to the process's stderr whatever its log level.
    with open(os.dup(2), "wb") as stderr, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            return importlib.import_module("keras")
        finally:
            os.dup2(stderr.fileno(), 2)
