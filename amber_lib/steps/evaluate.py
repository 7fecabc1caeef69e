"""Step 5: score the final models. No other step opens the test rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib import scoring
from amber_lib.artifacts import Output, read_json, require, write_json
from amber_lib.data.dataset import read_description, read_rows, read_targets
from amber_lib.models import dense
from amber_lib.progress import Progress, silent
from amber_lib.steps.train_final import model_file, read_order


def evaluate(
    dataset: Path, ranking: Path, model: Path, out: Path, *, overwrite: bool = False, progress: Progress = silent
) -> None:
    """Write the curve, with test scores at the counts that have a model, and the headline scores."""
    run = require(dataset, "ingest").run
    require(ranking, "eliminate", run)
    require(model, "train_final", run)
    output = Output(out, "evaluate", run, overwrite)
    description = read_description(dataset)
    task, owner = description.target.task, description.encoding.owner()
    order = read_order(ranking, list(description.encoding.features))
    chosen = len(read_json(ranking / "selection.json")["selected"])
    (test,) = read_rows(dataset / "test.parquet")

    counts, scores = pd.read_parquet(model / "history.parquet")["n_features"].unique().tolist(), {}
    for done, count in enumerate(counts, 1):
        x = test.x(np.flatnonzero(np.isin(owner, order[:count])))
        outputs = dense.predict(dense.load(model / model_file(count, chosen)), x)
        scores[count] = scoring.all_scores(task, outputs, test)
        if count == chosen:
            intervals = scoring.intervals(task, outputs, test, np.random.default_rng(0))
        progress(done / len(counts))
    guess = scoring.constant_outputs(task, *read_targets(dataset / "train.parquet"), len(test))
    constant = scoring.all_scores(task, guess, test)

    validation = pd.read_parquet(ranking / "ranking.parquet").set_index("rank").filter(regex="^val_")
    curve = validation.join(pd.DataFrame(scores).T.add_prefix("test_")).rename_axis("n_features")
    curve.reset_index().to_parquet(output.file("curve.parquet"), index=False)
    headline = {"selected": scores[chosen], "all_features": scores[len(order)], "constant": constant}
    write_json(
        output.file("scores.json"),
        {
            "metric": task.metric,
            **headline,
            "intervals": intervals,
            "at_chance": scoring.at_chance(intervals, constant),
        },
    )
    output.finish()
