"""Gradient-boosted trees, by LightGBM. They find the steps and the interactions that a small network smooths over."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from amber_lib.data.rows import Rows
from amber_lib.errors import AmberError
from amber_lib.metrics.task import Task
from amber_lib.settings.engine import ENGINE
from amber_lib.threads import n_cores


@dataclass(frozen=True)
class Trees:
    """Boosted trees, which are stored as LightGBM's plain text."""

    booster: Any
    n_outputs: int
    suffix = ".trees.txt"

    @classmethod
    def load(cls, path: Path, n_outputs: int) -> Trees:
        """The trees that `save` wrote."""
        lightgbm = _library()
        try:
            return cls(lightgbm.Booster(model_str=path.read_text("utf-8")), n_outputs)
        except lightgbm.basic.LightGBMError as error:
            raise AmberError(f"Cannot open {path}, which may be cut off: {error}") from error

    @property
    def n_rounds(self) -> int:
        """The rounds of boosting that it predicts with."""
        return int(self.booster.best_iteration or self.booster.current_iteration())

    def predict(self, x: np.ndarray, n_rounds: int | None = None) -> np.ndarray:
        """Logits or the standardised target, shape (rows, n_outputs): from the first `n_rounds`, or from all."""
        if not len(x):
            return np.empty((0, self.n_outputs))
        n_threads = _n_threads(len(x) * (n_rounds or self.n_rounds))
        scores = self.booster.predict(x, num_iteration=n_rounds, raw_score=True, num_threads=n_threads)
        scores = np.reshape(scores, (len(x), -1))
        return np.hstack([-scores / 2, scores / 2]) if self.n_outputs == 2 else scores

    def save(self, path: Path) -> None:
        """Write the trees."""
        path.write_text(self.booster.model_to_string(), "utf-8")


def trees_per_round(task: Task) -> int:
    """One for each of more than two classes, and else one."""
    return task.n_outputs if task.n_outputs > 2 else 1


def rows_for_trees(task: Task, rows: Rows, n_inputs: int, work: int) -> Rows | None:
    """As many of `rows` as a round of so much `work` allows. None if that would be a sample too small to compete."""
    n_rows = work // (trees_per_round(task) * (n_inputs + ENGINE.trees.overhead_inputs))
    return rows.head(n_rows) if n_rows >= min(len(rows), work // ENGINE.trees.max_work_per_row) else None


def train_trees(
    task: Task, rows: Rows, inputs: np.ndarray, n_rounds: int, settings: dict[str, Any], stop_on: Rows | None = None
) -> Trees:
    """Boost for `n_rounds` with LightGBM's `settings`, or until the loss of the rows `stop_on` no longer falls."""
    lightgbm = _library()
    parameters = {
        **_objective(task),
        "min_data_in_leaf": int(np.clip(len(rows) // 20, 2, ENGINE.trees.leaf_rows)),
        "min_data_in_bin": 1,
        "lambda_l2": ENGINE.trees.ridge,
        # The same trees for any number of threads.
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": _n_threads(len(rows) * len(inputs)),
        "verbosity": -1,
        **settings,
    }
    data = lightgbm.Dataset(rows.x(inputs), rows.y, weight=rows.weight / rows.weight.mean())
    train = partial(lightgbm.train, parameters, data, n_rounds, keep_training_booster=True)  # spares a copy via text
    if stop_on is None:
        return Trees(train(), task.n_outputs)
    held_out = data.create_valid(stop_on.x(inputs), stop_on.y, weight=stop_on.weight)
    stop = lightgbm.early_stopping(ENGINE.trees.patience, verbose=False)
    return Trees(train([held_out], callbacks=[stop]), task.n_outputs)


def _library() -> Any:
    """LightGBM, which a model without trees does not need."""
    try:
        import lightgbm
    except OSError as error:
        raise AmberError(
            f"LightGBM cannot load: {error}\nIt needs OpenMP: `apt-get install libgomp1`, or `brew install libomp`."
        ) from error
    return lightgbm


def _objective(task: Task) -> dict[str, Any]:
    if task.name == "regression":
        return {"objective": "l2"}
    return {"objective": "binary"} if task.n_outputs == 2 else {"objective": "multiclass", "num_class": task.n_outputs}


def _n_threads(work: int) -> int:
    """Threads only slow a small table down. `work` is the rows times the inputs, or times the rounds that predict."""
    return 1 if work < ENGINE.trees.min_cells_for_threads else n_cores()
