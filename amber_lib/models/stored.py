"""Opens final models. A file may name code, and only that of Keras, scikit-learn and trusted modules is loaded."""

from dataclasses import replace
from pathlib import Path

from amber_lib.errors import AmberError, quote_names
from amber_lib.models.blend import Blend
from amber_lib.models.estimator import Estimator, Interface
from amber_lib.models.net import Model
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
    """Open the final model whose files in `directory` are called `stem`. Only a Keras model loads TensorFlow."""
    if (directory / f"{stem}{Blend.suffix}").exists():
        return Blend.load(directory, stem, n_outputs)
    estimator_file, interface_file = (directory / f"{stem}{kind.suffix}" for kind in (Estimator, Interface))
    if not estimator_file.exists():
        from amber_lib.models.keras.files import load_net

        return load_net(directory / f"{stem}.keras", trust)
    estimator = _load_estimator(estimator_file, n_outputs, trust)
    if interface_file.exists():
        return replace(estimator, interface=Interface.model_validate_json(interface_file.read_bytes()))
    return estimator


def _load_estimator(path: Path, n_outputs: int, trust: Trust) -> Estimator:
    """Open a .skops file, unless it names a type that is neither a usual part of an estimator nor trusted."""
    import skops.io

    from amber_lib.models.skops_files import migrated

    try:
        content = migrated(path)
        named = skops.io.get_untrusted_types(data=content)
        untrusted = [name for name in named if not name.startswith(ESTIMATOR_PARTS) and not trust.allows(name)]
        if not untrusted:
            return Estimator(skops.io.loads(content, trusted=named), n_outputs)
    except Exception as error:  # as with Keras
        raise AmberError(f"Cannot open {path}, which may be cut off: {error}") from error
    modules = ",".join(sorted({name.partition(".")[0] for name in untrusted}))
    raise AmberError(f"{path} needs the code of {quote_names(untrusted)}. If you trust it, set {VARIABLE}={modules}.")
