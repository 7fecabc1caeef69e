"""Step 5: score the final models. No other step opens the test rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib.artifacts.dataset import read_metadata
from amber_lib.artifacts.manifest import Output, read_json, require, write_json
from amber_lib.artifacts.row_files import read_rows, read_targets
from amber_lib.metrics import scoring
from amber_lib.models import stored
from amber_lib.models.trust import Trust
from amber_lib.progress import Progress, no_progress
from amber_lib.report.page import Choice, run_page
from amber_lib.steps.ingest import read_settings
from amber_lib.steps.parts import HISTORY
from amber_lib.steps.train_final import model_stem, read_order


def evaluate(
    dataset: Path, ranking: Path, model: Path, out: Path, *, overwrite: bool = False, progress: Progress = no_progress
) -> None:
    """Write the curve, with test scores at the counts that have a model, the headline scores and the page."""
    run = require(dataset, "ingest").run
    require(ranking, "eliminate", run)
    require(model, "train_final", run)
    output = Output(out, "evaluate", run, overwrite)
    metadata = read_metadata(dataset)
    task = metadata.target.task
    order = read_order(ranking, metadata.encoding)
    selection = read_json(ranking / "selection.json")
    chosen = len(selection["selected"])
    (test,) = read_rows(dataset / "test.parquet")

    counts, scores = pd.read_parquet(model / HISTORY)["n_features"].unique().tolist(), {}
    for done, count in enumerate(counts, 1):
        predict = stored.load(model, model_stem(count, chosen), task.n_outputs, Trust.of()).predict
        outputs = test.map_batches(predict, metadata.encoding.inputs_of(order[:count]))
        scores[count] = scoring.all_scores(task, outputs, test)
        if count == chosen:
            choice = Choice(metadata, pd.read_parquet(ranking / "ranking.parquet"), chosen, test, outputs)
        progress(done / (len(counts) + 1))
    intervals = scoring.intervals(task, choice.outputs, test, np.random.default_rng(0))
    guess = scoring.constant_outputs(task, *read_targets(dataset / "train.parquet"), len(test))
    constant = scoring.all_scores(task, guess, test)
    headline = {
        "metric": task.metric,
        "selected": scores[chosen],
        "all_features": scores[len(order)],
        "constant": constant,
        "intervals": intervals,
        "at_chance": scoring.at_chance(intervals, constant),
    }

    curve = whole_curve(choice.ranking, scores)
    page = run_page(choice, read_settings(dataset), curve, headline, selection)
    curve.reset_index().to_parquet(output.file("curve.parquet"), index=False)
    write_json(output.file("scores.json"), headline)
    output.file("report.html").write_text(page, encoding="utf-8")
    output.finish()


def whole_curve(ranking: pd.DataFrame, test_scores: dict[int, dict[str, float]]) -> pd.DataFrame:
    """By feature count: the validation scores, and the test scores where there are some."""
    validation = ranking.set_index("rank").filter(regex="^val_")
    return validation.join(pd.DataFrame(test_scores).T.add_prefix("test_")).rename_axis("n_features")
