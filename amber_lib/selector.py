"""AMBER as a scikit-learn feature selector."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from amber_lib.data.columns.table import Column, Table, check_unique, parse_table
from amber_lib.data.prepare import TRAIN, RowRoles, checked_weights, left_out, prepare
from amber_lib.data.readers.limits import check_size
from amber_lib.errors import AmberError, quote_names
from amber_lib.models.trust import Trust
from amber_lib.settings import Selecting

SPELLED = {"keep": "n_features_to_select", "seed": "random_state"}
Key = str | int  # a column's name or position


class AmberSelector(SelectorMixin, BaseEstimator):
    """Select features by backward elimination, with a neural ranker for relevance and an autoencoder for redundancy.

    X may be a DataFrame with gaps, text and dates, an array, or a sparse matrix. It needs no scaling.

    Parameters
    ----------
    n_features_to_select : int, float or "auto", default="auto"
        A count, a share of the features, or the fewest whose validation loss is as good as the best count's.
    method : str, default="amber"
        The fast engine; the paper's "amber-paper", "amber-relevance" or "amber-retrain"; or another method, such as
        "cmim". `amber_lib.settings.METHODS` lists them.
    task : {"classification", "regression"}, default=None
        Inferred from y by default.
    tolerance : float, default=None
        With "auto", accept validation scores this far below the best count's. By default the loss may be 1.5% higher.
    repeats : int, default=1
        How many seeds to rank with. Their rankings are merged.
    ignore, always_keep : list of names or positions, default=None
        Columns that are never, or always, selected. The latter count towards `n_features_to_select`.
    feature_groups : dict of str to list of names or positions, default=None
        Columns that stay or leave together. A group counts as one feature.
    step, score_rows : int, default=None
        The features removed, and the rows scored, in a round: 7 to 25% and 2,048; in the paper's methods, 1 and all.
    ranker : str, function or keras.Model, default=None
        A built-in name such as "cnn", "module:function", a .keras file, a function from the input shape and the number
        of outputs to a Keras model, or a model. One that is trained already gets the raw columns and is not changed.
    input_shape : tuple of int, default=None
        How the columns fold into a tensor. An X with more than two axes gives its own.
    group_axis : int, default=None
        Remove whole slices along this axis of that tensor.
    overfit_epochs : int, default=None
        Train the ranker for so many epochs, with no early stop.
    autoencoder : {"dense", "conv", "lstm"}, default="dense"
        The hidden layer of the autoencoder of "amber-paper" and "amber-retrain".
    stop_after : int, default=None
        Stop when so many removals in a row stay below the best validation score, and keep the best count.
    device : {"auto", "cpu", "gpu"}, default="auto"
        Where to train. "auto" takes a GPU if one is visible.
    decimal : {"point", "comma"}, default=None
        The decimal mark of numbers held as text, where they leave it open.
    date_order : {"dmy", "mdy"}, default=None
        The order of day and month in dates held as text, where they leave it open.
    random_state : int, RandomState or None, default=0
        Seeds the validation split and the training.

    Attributes
    ----------
    support_ : ndarray of shape (n_features_in_,)
        True for the selected columns.
    ranking_ : ndarray of shape (n_features_in_,)
        A full order, where 1 is best. The columns of a group share a rank, and those left out come last.
    n_features_ : int
        How many features were selected.
    curve_ : DataFrame
        A row per feature count: `n_features`, then `val_accuracy` or `val_r2` and the other validation scores.
    features_ : DataFrame
        A row per feature, best first, with its scores and the reason why it was dropped.
    excluded_ : dict
        The columns that were left out, such as identifiers, each with its reason.
    task_ : str
        The task, as given or inferred.
    device_ : str
        The device that was used, such as "CPU".

    Examples
    --------
    >>> import numpy as np
    >>> from amber_lib import AmberSelector
    >>> X = np.random.default_rng(0).normal(size=(1000, 20))
    >>> y = X[:, 3] * X[:, 7] > 0
    >>> AmberSelector(n_features_to_select=2).fit(X, y).get_feature_names_out().tolist()
    ['x3', 'x7']
    """

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        *,
        method: str = "amber",
        task: str | None = None,
        tolerance: float | None = None,
        repeats: int = 1,
        ignore: Sequence[Key] | None = None,
        always_keep: Sequence[Key] | None = None,
        feature_groups: Mapping[str, Sequence[Key]] | None = None,
        step: int | None = None,
        score_rows: int | None = None,
        ranker: Any = None,
        input_shape: Sequence[int] | None = None,
        group_axis: int | None = None,
        overfit_epochs: int | None = None,
        autoencoder: str = "dense",
        stop_after: int | None = None,
        device: str = "auto",
        decimal: str | None = None,
        date_order: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.method = method
        self.task = task
        self.tolerance = tolerance
        self.repeats = repeats
        self.ignore = ignore
        self.always_keep = always_keep
        self.feature_groups = feature_groups
        self.step = step
        self.score_rows = score_rows
        self.ranker = ranker
        self.input_shape = input_shape
        self.group_axis = group_axis
        self.overfit_epochs = overfit_epochs
        self.autoencoder = autoencoder
        self.stop_after = stop_after
        self.device = device
        self.decimal = decimal
        self.date_order = date_order
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rank all features and choose how many to keep. All arguments are paired by position.

        Rows with one value of `groups` stay on one side of every validation split.
        """
        shape = X.shape[1:] if _is_tensor(X) else None
        X = self._checked(_flat(X), y)
        is_frame = isinstance(X, pd.DataFrame)
        named = is_frame and hasattr(self, "feature_names_in_")
        names = list(X.columns) if named else [f"x{j}" for j in range(X.shape[1])]
        settings = self._settings(names, shape)
        excluded = left_out(names, settings, {})
        used = [j for j, name in enumerate(names) if name not in excluded]
        if is_frame:
            table = parse_table(X.set_axis(names, axis=1).iloc[:, used], settings)
        else:
            table = Table([Column(names[j]) for j in used], X[:, used] if excluded else X)
        dataset, _ = prepare(table, _row_roles(X, y, groups, sample_weight), settings, excluded)

        from amber_lib.models import backend
        from amber_lib.selection.runner import SelectionRunner  # loads TensorFlow, which `transform` does without

        with backend.on_device(settings.device):
            selector = SelectionRunner(dataset, settings, Trust.of(settings.code_modules()))
            selection = selector.select([selector.train_ranker(repeat) for repeat in range(settings.repeats)])
            self.device_ = backend.device_name()
        metadata = dataset.metadata
        ranked = [metadata.encoding.features[feature] for feature in selection.ranking["feature"]]
        ranked += [[name] for name in names if name in metadata.excluded]
        rank_of = {column: rank for rank, columns in enumerate(ranked, 1) for column in columns}
        self.ranking_ = np.array([rank_of[name] for name in names])
        self.support_ = self.ranking_ <= selection.count
        self.n_features_ = selection.count
        self.curve_, self.features_ = selection.curve, selection.ranking
        self.excluded_, self.task_ = metadata.excluded, metadata.target.task_name

        found = [f"{name} ({why})" for name, why in self.excluded_.items() if name not in excluded]
        notes = [f"Left out {quote_names(found)}. Use always_keep to keep one."] * bool(found)
        for note in notes + metadata.notes + selection.notes:
            warnings.warn(note, UserWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> Any:
        """The selected columns of X, as they are."""
        try:
            return super().transform(_flat(X))
        except np.exceptions.DTypePromotionError:  # scikit-learn finds no array type for dates beside numbers
            return super().transform(X.astype(object))

    def _checked(self, X: Any, y: Any) -> Any:
        """X as a DataFrame, or as a numeric array or CSR matrix."""
        if len(getattr(X, "shape", ())) == 2:
            check_size(*X.shape)
        if isinstance(X, pd.DataFrame):
            check_unique(X.columns)
        validate_data(self, X, y, skip_check_array=True)
        if not isinstance(X, pd.DataFrame):
            X = check_array(
                X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_min_samples=2, estimator=self
            )
            if X.dtype.kind not in "biuf":
                X = pd.DataFrame(X).infer_objects()
        return X

    def _settings(self, names: list[str], shape: Sequence[int] | None) -> Selecting:
        def named(keys: Any) -> list[Any]:
            keys = [] if keys is None else [keys] if np.isscalar(keys) else list(keys)
            if outside := [key for key in keys if isinstance(key, int | np.integer) and abs(key + 0.5) > len(names)]:
                raise AmberError(f"X has {len(names)} columns, and none at position {quote_names(outside)}.")
            return [names[key] if isinstance(key, int | np.integer) else key for key in keys]

        values = self.get_params(deep=False)
        values["input_shape"] = shape if self.input_shape is None else self.input_shape
        seed = values.pop("random_state")
        values["seed"] = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31 - 1)
        values["keep"] = values.pop("n_features_to_select")
        values["ignore"], values["always_keep"] = named(self.ignore), named(self.always_keep)
        groups = self.feature_groups or {}
        values["feature_groups"] = {k: named(v) for k, v in groups.items()} if isinstance(groups, Mapping) else groups
        return Selecting.parse(values, SPELLED)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _is_tensor(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim > 2


def _flat(X: Any) -> Any:
    return X.reshape(len(X), -1) if _is_tensor(X) else X


def _row_roles(X: Any, y: Any, groups: Any, weight: Any) -> RowRoles:
    if sparse.issparse(y):
        raise AmberError("y must be dense, with one label a row.")
    label = y.reset_index(drop=True) if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
    if groups is not None:
        groups = np.asarray(groups).ravel()
    if weight is not None:
        weight = np.full(len(label), weight) if np.isscalar(weight) else weight
        weight = checked_weights(column_or_1d(weight, dtype=np.float64, input_name="sample_weight"), "sample_weight")
    check_consistent_length(X, label, groups, weight)
    return RowRoles(label.rename(label.name or "y"), np.full(len(label), TRAIN), groups, weight=weight)
