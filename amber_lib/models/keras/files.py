"""Opens .keras files. One may name code, and only that of Keras and of trusted modules is loaded."""

from pathlib import Path

from amber_lib.errors import AmberError
from amber_lib.models.backend import keras
from amber_lib.models.keras.network import PRETRAINED, TRAINED_BY_AMBER, Network
from amber_lib.models.mlp.dense import Dense
from amber_lib.models.trust import VARIABLE, Trust


def load_net(path: Path, trust: Trust) -> Dense | Network:
    """Open a network that AMBER saved. The Keras model's name tells a wrapped model from a plain dense one."""
    model = load_keras(path, trust)
    return Network.of(model) if model.name in (TRAINED_BY_AMBER, PRETRAINED) else Dense(model.get_weights())


def load_keras(path: Path, trust: Trust) -> keras.Model:
    """Open any .keras file in safe mode, with the custom layers of the trusted modules."""
    try:
        return keras.saving.load_model(path, trust.custom_objects(), compile=False, safe_mode=True)
    except Exception as error:  # Keras raises whatever its zip, JSON or HDF5 reader or a layer does
        raise AmberError(
            f"Cannot open {path}: {str(error).strip()[:300]}\nIt may be cut off. If it has layers of your own, name "
            f"their module in {VARIABLE}. A Lambda layer with a lambda is never loaded."
        ) from error
