"""AMBER as a scikit-learn feature selector."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from amber_lib.data.columns import cells
from amber_lib.data.columns.keys import ColumnKeys
from amber_lib.data.columns.roles import (
    IGNORED,
    TRAIN,
    RowRoles,
    checked_weights,
    excluded_columns,
    read_times,
    screening_note,
)
from amber_lib.data.columns.sample import Sample
from amber_lib.data.columns.subjects import find_subjects, is_subject_name
from amber_lib.data.columns.table import ColumnNames, Table, check_unique, parse_matrix, parse_table
from amber_lib.data.dataset import Dataset, DatasetMetadata
from amber_lib.data.prepare import prepare
from amber_lib.data.readers import frames
from amber_lib.data.readers.limits import check_size
from amber_lib.errors import AmberError
from amber_lib.models.trust import Trust
from amber_lib.selection.result import Selection
from amber_lib.settings import Selecting

PARAMETER_OF_SETTING = {"keep": "n_features_to_select", "seed": "random_state"}
Key = str | int  # a column's name or position


class AmberSelector(SelectorMixin, BaseEstimator):
    """Select features by backward elimination, with a neural ranker for relevance and an autoencoder for redundancy.

    X may be a pandas, polars or Arrow table with missing values, text and dates, an array, or a sparse matrix. It needs
    no scaling.

    Parameters
    ----------
    n_features_to_select : int, float or "auto", default="auto"
        A count, a share of the features, or the fewest that predict as well as the best count.
    method : str, default="amber"
        The fast engine; the paper's "amber-paper", "amber-relevance" or "amber-retrain"; or another method, such as
        "cmim". `amber_lib.settings.METHODS` lists them.
    task : {"classification", "regression"}, default=None
        Inferred from y by default.
    tolerance : float, default=None
        With "auto", accept validation scores this far below the best count's.
        By default, about half a point of ROC AUC, or one of R².
    costs : dict of name or position to float, default=None
        The price of a feature or a group; the rest cost nothing. Elimination then weighs loss against money.
    budget : float, default=None
        Keep the best set that costs at most this. A given `n_features_to_select` is then the most to keep.
    repeats : int, default=1
        How many seeds to rank with. Their rankings are merged.
    ignore, always_keep : list of names or positions, default=None
        Columns that are never, or always, selected. The latter count towards `n_features_to_select`.
    feature_groups : dict of str to list of names or positions, default=None
        Columns that stay or leave together. A group counts as one feature.
    categorical : list of names or positions, default=None
        Columns to read as categories, whatever they hold.
    missing : list of numbers or str, default=None
        Values that mean missing in every column and in y. A code such as -999 is usually found without it.
    independent_rows : bool, default=False
        Do not take an identifier that repeats, with one label for each of its values, for the `groups`.
    time_column : name or position, default=None
        A column of dates or numbers. The latest rows by it are the validation rows, and it is never selected.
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
    evidence : bool, default=False
        Also test the kept features, and resample the rows for their stability where no folds do. It takes longer.
    device : {"auto", "cpu", "gpu"}, default="auto"
        Where to train. "auto" takes a GPU if one is visible.
    decimal : {"point", "comma"}, default=None
        The decimal mark of numbers held as text, where it is ambiguous.
    date_order : {"dmy", "mdy"}, default=None
        The order of day and month in dates held as text, where it is ambiguous.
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
        A row per feature, best first, with its scores and the reason why it was dropped. `q_value` needs `evidence`.
        So does `stability`, unless folds chose the count, as they do on a small table. They are NaN otherwise.
    confirmed_ : list of str or None
        With `evidence`, the kept features that add to the others, at a false discovery rate of 10%.
    swaps_ : Swaps or None
        With `evidence`, the dropped features that could take each kept one's place, and what that would lose.
    excluded_ : dict
        The columns that were left out, such as identifiers, each with its reason.
    cost_ : float
        The total price of the selected features.
    at_chance_ : bool
        Whether no count beats a constant answer on the validation rows. `fit` then warns.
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
    >>> selector = AmberSelector(n_features_to_select=2).fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['x3', 'x7']
    >>> selector.with_count(5).transform(X).shape
    (1000, 5)
    """

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        *,
        method: str = "amber",
        task: str | None = None,
        tolerance: float | None = None,
        costs: Mapping[Key, float] | None = None,
        budget: float | None = None,
        repeats: int = 1,
        ignore: Sequence[Key] | None = None,
        always_keep: Sequence[Key] | None = None,
        feature_groups: Mapping[str, Sequence[Key]] | None = None,
        categorical: Sequence[Key] | None = None,
        missing: Sequence[float | str] | None = None,
        independent_rows: bool = False,
        time_column: Key | None = None,
        step: int | None = None,
        score_rows: int | None = None,
        ranker: Any = None,
        input_shape: Sequence[int] | None = None,
        group_axis: int | None = None,
        overfit_epochs: int | None = None,
        autoencoder: str = "dense",
        stop_after: int | None = None,
        evidence: bool = False,
        device: str = "auto",
        decimal: str | None = None,
        date_order: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.method = method
        self.task = task
        self.tolerance = tolerance
        self.costs = costs
        self.budget = budget
        self.repeats = repeats
        self.ignore = ignore
        self.always_keep = always_keep
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.independent_rows = independent_rows
        self.time_column = time_column
        self.step = step
        self.score_rows = score_rows
        self.ranker = ranker
        self.input_shape = input_shape
        self.group_axis = group_axis
        self.overfit_epochs = overfit_epochs
        self.autoencoder = autoencoder
        self.stop_after = stop_after
        self.evidence = evidence
        self.device = device
        self.decimal = decimal
        self.date_order = date_order
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, time: Any = None) -> Self:
        """Rank all features and choose how many to keep. The arguments are paired by position, not by index.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n_samples, n_features)
            An array may have further axes, which are flattened and give the input shape.
        y : array-like of shape (n_samples,)
            Labels or numbers. Rows without one are left out.
        groups : array-like of shape (n_samples,), default=None
            Rows with one value here stay together in every random validation split.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of 0 or more.
        time : array-like of shape (n_samples,), default=None
            Dates or numbers, to validate on the latest rows. Use this or `time_column`.
        """
        tensor_shape = X.shape[1:] if _is_tensor(X) else None
        X = self._validate_X(X, y)
        names = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])]))
        keys = ColumnKeys(names, list(X.columns) if isinstance(X, pd.DataFrame) else [])
        settings = self._settings(keys, tensor_shape)

        column_of_role = {}
        if self.time_column is not None:
            if time is not None:
                raise AmberError("Give either time_column or the time argument of fit, not both.")
            name = ColumnNames(names).find(str(keys.name(self.time_column)), "the time column")
            column_of_role["time column"], time = name, _column_at(X, names.index(name)).rename(name)
        excluded = excluded_columns(names, settings, column_of_role)
        table = _parse_features(X, names, excluded, settings)
        sample, roles = Sample.of(table), _row_roles(X, y, groups, sample_weight, time, settings)
        ignored = [name for name, why in excluded.items() if why == IGNORED and is_subject_name(name)]
        identifiers = [_column_at(X, names.index(name)).rename(name) for name in ignored]
        roles = roles.with_subjects(find_subjects(table, sample, identifiers, roles, settings))
        dataset, _ = prepare(table, sample, roles, settings, excluded)

        selection, self.device_ = _select(dataset, settings, evidence=self.evidence)
        metadata = dataset.metadata
        self.ranking_ = _column_ranks(names, selection, metadata)
        self.excluded_, self.task_ = metadata.excluded, metadata.target.task_name
        self.at_chance_ = selection.at_chance
        self._set_selection(selection)

        notes = metadata.notes + selection.notes
        if selection.at_chance:
            notes.append("The validation score is at chance: no count can be told from a constant answer.")
        if left_out := screening_note(self.excluded_):
            notes.insert(0, left_out)
        for note in notes:
            warnings.warn(note, UserWarning, stacklevel=2)
        return self

    def with_count(self, n_features_to_select: int | float) -> Self:
        """A fitted copy that keeps another count, or share, of the same ranking. Nothing is trained again.

        The reasons in its `features_` rest on what `fit` examined. So a feature that a new fit would find to be
        redundant may be called weak, or without signal. The stability holds for any count, but the q-values and the
        swaps need a new fit.
        """
        check_is_fitted(self, "support_")
        if not hasattr(self, "_selection"):
            raise AmberError("This selector was fitted by a release without with_count. Fit it again.")
        selection = self._selection.with_count(n_features_to_select)
        # A shallow copy, since a parameter may be a large model. An early stop or a budget would set the count.
        other = copy.copy(self).set_params(n_features_to_select=n_features_to_select, stop_after=None, budget=None)
        other.ranking_, other.excluded_ = self.ranking_.copy(), dict(self.excluded_)
        other._sklearn_output_config = dict(self._output_config())
        other._set_selection(selection)
        for note in selection.notes:
            if note not in self._selection.notes:
                warnings.warn(note, UserWarning, stacklevel=2)
        return other

    def transform(self, X: Any) -> Any:
        """The selected columns of X, unscaled and in their order in X.

        As usual in scikit-learn the result is an array, or a sparse matrix for a sparse X. It holds objects if a
        selected column has text or dates, with NaN for a missing value. After `set_output(transform="pandas")` or
        `"polars"` it is such a table, in which the columns keep their names and types.
        """
        if not frames.is_table(X):
            return super().transform(_flattened(X))
        check_is_fitted(self, "support_")
        X = frames.collect(X)
        frame = frames.as_pandas(X)
        container = self._output_config().get("transform", sklearn.get_config()["transform_output"])
        if container == "default" and all(map(_is_plain_number, set(frame.dtypes))):
            return super().transform(frame)

        validate_data(self, frame, reset=False, skip_check_array=True)
        selected = frame.iloc[:, self.support_]
        if container == "default":
            is_numeric = all(dtype.kind in "biuf" for dtype in selected.dtypes)
            return selected.to_numpy(np.float64 if is_numeric else object, na_value=np.nan)
        if container == "polars" and frame is not X:
            return pa.table(X).select(list(selected.columns))  # through pandas, a Date or an Enum would change its type
        return selected

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A selector that an earlier release pickled lacks the later parameters.
        later = dict.fromkeys(("time_column", "categorical", "missing", "costs", "budget")) | {
            "independent_rows": False,
            "evidence": False,
        }
        super().__setstate__(later | state)

    def _output_config(self) -> dict[str, str]:
        """What `set_output` was told. scikit-learn has no public way to ask."""
        return getattr(self, "_sklearn_output_config", {})

    def _set_selection(self, selection: Selection) -> None:
        """Set the fitted attributes that depend on the count. The selection holds no rows of the data."""
        self._selection = selection
        self.n_features_, self.cost_ = selection.count, selection.cost
        self.support_ = self.ranking_ <= selection.count
        self.curve_, self.features_ = selection.curve.copy(), selection.ranking.copy()
        self.confirmed_, self.swaps_ = selection.confirmed, selection.swaps

    def _validate_X(self, X: Any, y: Any) -> Any:
        """Record the names and the number of X's columns, and return it as a DataFrame, numeric array or CSR matrix."""
        X = frames.as_pandas(X) if frames.is_table(X) else _flattened(X)
        if len(getattr(X, "shape", ())) == 2:
            check_size(*X.shape)
        if isinstance(X, pd.DataFrame):
            check_unique(X.columns)
        validate_data(self, X, y, skip_check_array=True)
        if isinstance(X, pd.DataFrame):
            return X
        X = check_array(
            X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_min_samples=2, estimator=self
        )
        return X if X.dtype.kind in "biuf" else pd.DataFrame(X).infer_objects()

    def _settings(self, keys: ColumnKeys, tensor_shape: Sequence[int] | None) -> Selecting:
        """The parameters as validated settings, with column names in place of positions."""
        values = self.get_params(deep=False)
        del values["time_column"], values["evidence"]
        values["keep"] = values.pop("n_features_to_select")
        seed = values.pop("random_state")
        values["seed"] = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31 - 1)
        if self.input_shape is None:
            values["input_shape"] = tensor_shape
        values |= {name: keys.names(values[name]) for name in ("ignore", "always_keep", "categorical")}
        costs = {} if self.costs is None else self.costs
        values["costs"] = {keys.name(key): price for key, price in costs.items()} if hasattr(costs, "items") else costs
        groups = self.feature_groups or {}
        if isinstance(groups, Mapping):
            groups = {group: keys.names(columns) for group, columns in groups.items()}
        values["feature_groups"] = groups
        return Selecting.parse(values, PARAMETER_OF_SETTING)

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


def _flattened(X: Any) -> Any:
    """An array of tensors as a matrix with one row for each. Anything else is returned as it is."""
    return X.reshape(len(X), -1) if _is_tensor(X) else X


def _is_plain_number(dtype: Any) -> bool:
    """Whether a column of this type holds NumPy numbers, dense or sparse."""
    return isinstance(dtype, np.dtype | pd.SparseDtype) and dtype.kind in "biuf"


def _column_at(X: Any, j: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, j]
    return pd.Series(X[:, [j]].toarray()[:, 0] if sparse.issparse(X) else X[:, j])


def _parse_features(X: Any, names: list[str], excluded: dict[str, str], settings: Selecting) -> Table:
    """The columns of X that are not `excluded`. A numeric matrix is used as it is, with no copy if none is."""
    used = [j for j, name in enumerate(names) if name not in excluded]
    if isinstance(X, pd.DataFrame):
        return parse_table(X.set_axis(names, axis=1).iloc[:, used], settings)
    return parse_matrix(X[:, used] if excluded else X, [names[j] for j in used], settings)


def _row_roles(X: Any, y: Any, groups: Any, weight: Any, time: Any, settings: Selecting) -> RowRoles:
    """The checked arguments of `fit`. No row is a test row: the caller tests the selection."""
    if sparse.issparse(y):
        raise AmberError("y must be dense, with one label a row.")
    y, groups, weight, time = map(_from_any_library, (y, groups, weight, time))
    label = y.reset_index(drop=True) if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
    label = label.rename(label.name or "y")
    if groups is not None:
        groups = np.asarray(groups).ravel()
    if weight is not None:
        weight = np.full(len(label), weight) if np.isscalar(weight) else weight
        weight = checked_weights(column_or_1d(weight, dtype=np.float64, input_name="sample_weight"), "sample_weight")
    if time is not None and np.ndim(time) != 1:
        raise AmberError("time must have one date or number a row. To name a column of X, use time_column.")
    check_consistent_length(X, label, groups, weight, time)
    if time is not None:
        time = pd.Series(time)
        time = time.rename(time.name or "time")
        time = read_times(time, settings, cells.is_filled(label, settings.missing), f"The time column {time.name!r}")
    return RowRoles(label, split=np.full(len(label), TRAIN), group=groups, time=time, weight=weight)


def _from_any_library(values: Any) -> Any:
    """A polars or Arrow column or table as its pandas counterpart. Anything else is returned as it is."""
    if frames.is_table(values):
        return frames.as_pandas(values)
    return frames.as_series(values) if frames.is_arrow_column(values) else values


def _select(dataset: Dataset, settings: Selecting, *, evidence: bool) -> tuple[Selection, str]:
    """Train the rankers and eliminate. Returns the selection, and the name of the device that was used."""
    # These load TensorFlow, which `transform` does without.
    from amber_lib.models import backend
    from amber_lib.selection.runner import SelectionRunner

    with backend.on_device(settings.device):
        runner = SelectionRunner(dataset.encoded_once(), settings, Trust.of(settings.code_modules()))
        rankers = [runner.train_ranker(repeat) for repeat in range(settings.repeats)]
        return runner.select(rankers, evidence=evidence), backend.device_name()


def _column_ranks(names: list[str], selection: Selection, metadata: DatasetMetadata) -> np.ndarray:
    """The rank of each column, from 1. The columns of a feature share its rank, and excluded ones come last."""
    ranked = [metadata.encoding.features[feature] for feature in selection.ranking["feature"]]
    ranked += [[name] for name in names if name in metadata.excluded]
    rank_of = {column: rank for rank, columns in enumerate(ranked, 1) for column in columns}
    return np.array([rank_of[name] for name in names])
