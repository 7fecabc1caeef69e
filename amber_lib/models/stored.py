"""Opens saved models. A file may name code, and only that of Keras, scikit-learn and trusted modules is loaded."""

from dataclasses import replace
from pathlib import Path

from amber_lib.errors import AmberError, quote_names
from amber_lib.models.backend import keras
from amber_lib.models.blend import Blend, Mixture
from amber_lib.models.estimator import Estimator, Interface
from amber_lib.models.keras.network import PRETRAINED, TRAINED_BY_AMBER, Network
from amber_lib.models.mlp.dense import Dense
from amber_lib.models.net import Model
from amber_lib.models.trees import Trees
from amber_lib.models.trust import VARIABLE, Trust

# Plain data that scikit-learn's common estimators hold, and skops does not trust by itself.
ESTIMATOR_PARTS = (
    "functools.partial",  # skops checks its function and its arguments too
    "numpy.dtype",
    "sklearn._loss.",
    "sklearn.calibration._",
    "sklearn.ensemble._hist_gradient_boosting.",
    "sklearn.metrics._dist_metrics.",
    "sklearn.model_selection._split.",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
)


def load(directory: Path, stem: str, n_outputs: int, trust: Trust) -> Model:
    """Open the final model whose files in `directory` are called `stem`, of whichever kind it is."""
    estimator_file = directory / f"{stem}{Estimator.suffix}"
    if estimator_file.exists():
        estimator, interface_file = (
            _load_estimator(estimator_file, n_outputs, trust),
            directory / f"{stem}{Interface.suffix}",
        )
        if interface_file.exists():
            return replace(estimator, interface=Interface.model_validate_json(interface_file.read_bytes()))
        return estimator
    network, blend_file = load_net(directory / f"{stem}{Network.suffix}", trust), directory / f"{stem}{Blend.suffix}"
    if isinstance(network, Network) or not blend_file.exists():
        return network
    mixture = Mixture.model_validate_json(blend_file.read_bytes())
    trees = Trees.load(directory / f"{stem}{Trees.suffix}", n_outputs) if mixture.trees else None
    return Blend(network, trees, mixture)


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


def _load_estimator(path: Path, n_outputs: int, trust: Trust) -> Estimator:
    """Open a .skops file, unless it names a type that is neither a usual part of an estimator nor trusted."""
    import skops.io

    try:
        named = skops.io.get_untrusted_types(file=path)
        untrusted = [name for name in named if not name.startswith(ESTIMATOR_PARTS) and not trust.allows(name)]
        if not untrusted:
            return Estimator(skops.io.load(path, trusted=named), n_outputs)
    except Exception as error:  # as with Keras
        raise AmberError(f"Cannot open {path}, which may be cut off: {error}") from error
    modules = ",".join(sorted({name.partition(".")[0] for name in untrusted}))
    raise AmberError(f"{path} needs the code of {quote_names(untrusted)}. If you trust it, set {VARIABLE}={modules}.")
