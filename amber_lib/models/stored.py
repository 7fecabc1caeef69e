"""Opens saved models. A file may name code, and only that of Keras, scikit-learn and trusted modules is loaded."""

from pathlib import Path

from amber_lib.errors import AmberError, quote_names
from amber_lib.models.backend import keras
from amber_lib.models.dense import Dense
from amber_lib.models.estimator import Estimator
from amber_lib.models.net import Model
from amber_lib.models.network import GIVEN, OURS, Network
from amber_lib.models.trust import VARIABLE, Trust

# Plain data that scikit-learn's common estimators hold, and skops does not trust by itself.
ESTIMATOR_PARTS = (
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
)


def load(directory: Path, stem: str, n_outputs: int, trust: Trust) -> Model:
    """The final model called `stem`, of any kind."""
    path = directory / f"{stem}.skops"
    return _load_estimator(path, n_outputs, trust) if path.exists() else load_net(directory / f"{stem}.keras", trust)


def load_net(path: Path, trust: Trust) -> Dense | Network:
    model = load_keras(path, trust)
    return Network.of(model) if model.name in (OURS, GIVEN) else Dense(model.get_weights())


def load_keras(path: Path, trust: Trust) -> keras.Model:
    try:
        return keras.saving.load_model(path, trust.custom_objects(), compile=False, safe_mode=True)
    except Exception as error:  # Keras raises whatever its zip, JSON or HDF5 reader or a layer does
        raise AmberError(
            f"Cannot open {path}: {str(error).strip()[:300]}\nIt may be cut off. If it has layers of your own, name "
            f"their module in {VARIABLE}. A Lambda layer with a lambda is never loaded."
        ) from error


def _load_estimator(path: Path, n_outputs: int, trust: Trust) -> Estimator:
    import skops.io

    try:
        named = skops.io.get_untrusted_types(file=path)
        foreign = [name for name in named if not name.startswith(ESTIMATOR_PARTS) and not trust.allows(name)]
        if not foreign:
            return Estimator(skops.io.load(path, trusted=named), n_outputs)
    except Exception as error:  # as with Keras
        raise AmberError(f"Cannot open {path}, which may be cut off: {error}") from error
    modules = ",".join(sorted({name.partition(".")[0] for name in foreign}))
    raise AmberError(f"{path} needs the code of {quote_names(foreign)}. If you trust it, set {VARIABLE}={modules}.")
