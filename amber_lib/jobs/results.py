"""What the Python API returns. A result holds all it needs, so it stays the same if its folder changes or goes."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from amber_lib.artifacts.models import ModelDirectory
from amber_lib.artifacts.ranking import score_curve
from amber_lib.artifacts.report import ReportDirectory
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.data.columns.table import ColumnNames
from amber_lib.data.new_data.reader import NewData
from amber_lib.data.readers.frames import as_pandas, collect, is_table
from amber_lib.data.writers import write_batches
from amber_lib.errors import AmberError
from amber_lib.jobs.scorer import Scorer, Scoring, require_model
from amber_lib.metrics.task import LABELS, format_number
from amber_lib.models.trust import Trust
from amber_lib.predictor import PREDICTION, Predictor, check_options
from amber_lib.settings import Reading

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BATCH_ROWS = 100_000


class RunResult:
    """A finished selection or run.

    Attributes:
        selected: The names of the kept features, best first.
        confirmed: Those that add to the others, at a false discovery rate of 10%. None if they were not tested.
        swaps: For each tested feature, the dropped ones that could take its place, and what that would lose.
        effects: How the final model's prediction follows each kept column.
        ranking: A DataFrame with a row for each feature, best first, as in `ranking.parquet`.
        curve: A DataFrame with a row for each feature count: `n_features`, the `val_` scores and any `test_` scores.
        summary: The content of `summary.json`.
        classes: The target's labels, in the order of `predict_proba`'s columns. None for a quantity.
        folder: Where the run folder is.

    Its methods take new data as a path, or as a pandas, polars or Arrow table, and match columns by name. As in
    `amber apply`, a column that is largely missing or unknown raises an AmberError unless `force` is true, and a
    milder shift is a warning. For a file, further keywords such as `sheet` or `decimal` say how to read it.
    """

    def __init__(self, folder: RunFolder, location: str, trust: Trust) -> None:
        self._scorer, self._trust = Scorer(folder), trust
        self.folder, self.summary = location, folder.read_summary()
        self.selected, self.ranking = list(folder.ranking.choice.selected), folder.ranking.read_table()
        self.confirmed, self.swaps = folder.ranking.choice.confirmed, folder.ranking.read_swaps()
        self.effects = folder.report.read_effects()
        self.classes = list(self._scorer.schema.target.classes) or None
        self._scores = folder.report.scores if folder.has(ReportDirectory) else None
        self.curve = (folder.report.read_curve() if self._scores else score_curve(self.ranking)).reset_index()
        model_files = require_model(folder).serving_files() if folder.has(ModelDirectory) else []
        self._model_files = {path.name: path.read_bytes() for path in model_files}
        self._predictor: Predictor | None = None

    def transform(self, data: Any, *, force: bool = False, **reading: Any) -> Any:
        """The selected columns, best first. A table keeps its kind, values and index; a path gives a DataFrame."""
        schema, options = self._scorer.schema, Reading.parse(reading)
        new_data = NewData(schema, options)
        if is_table(data):
            data = collect(data)
            selected = schema.selected_columns(as_pandas(data))
            for batch in _in_batches(selected):
                new_data.parse(batch)
            if not isinstance(data, pd.DataFrame):
                selected = _select_columns(data, list(selected.columns))
        else:
            with tempfile.TemporaryDirectory() as scratch:  # Parquet gives the text of a file its types
                path = Path(scratch, "selected.parquet")
                write_batches(self._scorer.results(self._batches(data, options), new_data, Scoring(), None), path)
                selected = pd.read_parquet(path)
        _check(new_data, force=force, stacklevel=3)
        return selected

    def predict(self, data: Any, *, threshold: float | None = None, force: bool = False, **reading: Any) -> np.ndarray:
        """A label, or a value in the target's units, for each row: an array of shape (rows,).

        With a `threshold`, the second of two classes is predicted where its probability is at least that.
        """
        return self._predict(data, Scoring(threshold=threshold, force=force), reading)[PREDICTION].to_numpy()

    def predict_proba(self, data: Any, *, force: bool = False, **reading: Any) -> np.ndarray:
        """Each class's probability for each row: an array of shape (rows, classes), in the order of `classes`."""
        return self._predict(data, Scoring(probabilities=True, force=force), reading).iloc[:, 1:].to_numpy()

    def plot(self, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a score against the number of features, and return the Matplotlib axes.

        `metric` is such as "roc_auc" or "log_loss"; by default it is the accuracy or R².
        """
        from amber_lib.report import plots

        metrics = [name.removeprefix("val_") for name in self.curve.columns if name.startswith("val_")]
        metric = metric or self._scorer.schema.target.task.metric
        if metric not in metrics:
            raise AmberError(f"This run has no curve of {metric!r}. Choose from {', '.join(metrics)}.")
        ax = ax or plots.new_axes()
        plots.draw_curve(ax, self._curve_with_errors(), metric, len(self.selected), self._intervals())
        ax.legend()
        return ax

    def __repr__(self) -> str:
        return f"<RunResult: {self._headline()} In {self.folder}>"

    def _repr_html_(self) -> str:
        from amber_lib.report import notebook

        metric = self._scorer.schema.target.task.metric
        return notebook.run_card(
            self._headline(), self.summary, self._scores, self.ranking, self._curve_with_errors(), metric, self.folder
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_predictor": None}  # it is loaded again from the files' content

    def _headline(self) -> str:
        text = f"{len(self.selected):,} of {len(self.ranking):,} features for {self._scorer.schema.target.name!r}"
        if self._scores is None:
            return f"{text}."
        metric = self._scores.metric
        score, on_all = (format_number(scores[metric]) for scores in (self._scores.selected, self._scores.all_features))
        at_chance = " That is at chance." if self._scores.at_chance else ""
        return f"{text}, with a test {LABELS[metric]} of {score} against {on_all} with all.{at_chance}"

    def _curve_with_errors(self) -> pd.DataFrame:
        return self.curve.set_index("n_features").join(self.ranking.set_index("rank")["standard_error"])

    def _intervals(self) -> dict[str, list[float]]:
        return self._scores.intervals if self._scores else {}

    def _batches(self, data: Any, reading: Reading) -> Iterator[pd.DataFrame]:
        if is_table(data):
            return _in_batches(as_pandas(data))
        return self._scorer.read(table_path(data), reading)

    def _predict(self, data: Any, scoring: Scoring, reading: dict[str, Any]) -> pd.DataFrame:
        schema, options = self._scorer.schema, Reading.parse(reading)
        check_options(schema.target, probabilities=scoring.probabilities, threshold=scoring.threshold)
        batches, predictor, new_data = self._batches(data, options), self._load_predictor(), NewData(schema, options)
        parts = []
        for batch in batches:
            table = new_data.parse(schema.selected_columns(batch))
            parts.append(predictor.predict(table, probabilities=scoring.probabilities, threshold=scoring.threshold))
        _check(new_data, force=scoring.force, stacklevel=4)
        return pd.concat(parts)

    def _load_predictor(self) -> Predictor:
        if not self._model_files:
            raise AmberError(f"{self.folder} has no final model to predict with. Make one with `amber_lib.run`.")
        if self._predictor is None:
            with tempfile.TemporaryDirectory() as scratch:
                for name, content in self._model_files.items():
                    Path(scratch, name).write_bytes(content)
                self._predictor = Predictor(ModelDirectory(scratch), self._trust)
        return self._predictor


class ComparisonResult:
    """A finished comparison of methods.

    Attributes:
        selected: Each method's features at the count that is judged, with the best method first.
        scores: A DataFrame with a row for each method, seed and tested count, as in `comparison.parquet`.
        curve: A DataFrame with a row for each method, seed and count, and every `val_` and `test_` score.
        summary: The content of `summary.json`.
        folder: Where the comparison's folder is.
    """

    def __init__(self, folder: RunFolder, location: str) -> None:
        report = folder.comparison
        report.require()
        self._comparison, self.folder, self.summary = report.summary, location, folder.read_summary()
        self.selected, self.scores, self.curve = (
            dict(report.summary.selected),
            report.read_scores(),
            report.read_curves(),
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's test score against the number of features, and return the Matplotlib axes."""
        from amber_lib.report import plots

        ax, summary = ax or plots.new_axes(), self._comparison
        plots.draw_methods(ax, self.scores, list(summary.test_score), summary.metric, summary.n_features)
        ax.legend()
        return ax

    def __repr__(self) -> str:
        summary = self._comparison
        scores = ", ".join(f"{method} {format_number(score)}" for method, score in summary.test_score.items())
        about = f"test {LABELS[summary.metric]} at {summary.n_features:,} features"
        return f"<ComparisonResult: {about}: {scores}. In {self.folder}>"

    def _repr_html_(self) -> str:
        from amber_lib.report import notebook

        return notebook.comparison_card(self._comparison, self.scores, self.folder)


def table_path(data: Any) -> str:
    """`data` as a path or an address. Anything else that is no table is refused."""
    if not isinstance(data, str | os.PathLike):
        raise AmberError(f"The data must be a path, or a pandas, polars or Arrow table, not a {type(data).__name__}.")
    return os.fspath(data)


def _select_columns(table: Any, wanted: list[str]) -> Any:
    """Columns of a polars or an Arrow table, in which they may have another letter case."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        names = ColumnNames(table.schema.names)
        return table.select([names.get(name) for name in wanted])
    names = ColumnNames(table.columns)
    return table[:, [table.columns.index(names.get(name)) for name in wanted]]  # as a name, `^a$` would be a pattern


def _in_batches(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    if frame.empty:
        raise AmberError("The data has no rows.")
    return (frame.iloc[start : start + BATCH_ROWS] for start in range(0, len(frame), BATCH_ROWS))


def _check(new_data: NewData, *, force: bool, stacklevel: int) -> None:
    for note in new_data.check(force=force, override="pass force=True"):
        warnings.warn(note, UserWarning, stacklevel=stacklevel)
