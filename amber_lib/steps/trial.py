"""One method with one seed, as a comparison runs it: rank, then train and test a final model at each count."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib.artifacts.dataset import read_dataset
from amber_lib.artifacts.manifest import Output, require, write_json
from amber_lib.artifacts.row_files import read_rows
from amber_lib.metrics.scoring import all_scores
from amber_lib.models.final import check_final_model, final_model
from amber_lib.models.trust import Trust
from amber_lib.progress import Progress, no_progress, split_progress
from amber_lib.selection.runner import SelectionRunner
from amber_lib.settings.names import WITH_RANKER
from amber_lib.steps.counts import compared_counts
from amber_lib.steps.device import on_its_device
from amber_lib.steps.evaluate import whole_curve
from amber_lib.steps.ingest import read_settings

logger = logging.getLogger(__name__)
Known = dict[tuple[int, bytes], np.ndarray]  # test outputs by seed and inputs: methods often agree, and always on all


@on_its_device
def trial(dataset: Path, name: str, out: Path, *, known: Known | None = None, progress: Progress = no_progress) -> None:
    """`name` is a method and a seed, as in `cmim.0`. A failure is written down, so that the other trials go on."""
    output = Output(out, "trial", require(dataset, "ingest").run, overwrite=True)
    method, _, seed = name.partition(".")
    result: dict[str, object] = {"method": method, "seed": int(seed)}
    try:
        result |= _run(dataset, method, int(seed), output, {} if known is None else known, progress)
    except Exception as error:
        logger.debug("%s failed", name, exc_info=True)
        result["error"] = f"{type(error).__name__}: {error}"[:500]
    write_json(output.file("trial.json"), result)
    output.finish()


def _run(dataset: Path, method: str, seed: int, output: Output, known: Known, progress: Progress) -> dict[str, object]:
    data, settings = read_dataset(dataset), read_settings(dataset)
    encoding, task = data.metadata.encoding, data.metadata.target.task
    chosen, counts = compared_counts(settings, data.metadata)
    reports = (report for _, report in split_progress(progress, range(len(counts) + 1)))
    own = {"method": method, "seed": seed, "repeats": 1, "keep": chosen, "stop_after": None}
    settings = settings.model_copy(update=own | ({} if method in WITH_RANKER else {"ranker": None}))
    check_final_model(data, settings, Trust.of())
    ranked = read_dataset(dataset, bounded=False) if settings.has_finished_ranker else data
    selection, seconds = SelectionRunner(ranked, settings, Trust.of()).timed_select(next(reports))

    order = encoding.feature_numbers(selection.ranking["feature"])
    (test,) = read_rows(dataset / "test.parquet")  # only now, when nothing is left to choose
    scores = {}
    for count, report in zip(counts, reports, strict=True):
        inputs = encoding.inputs_of(order[:count])
        key = seed, inputs.tobytes()
        if key not in known:
            known[key] = test.map_batches(final_model(data, settings, Trust.of(), inputs, count).model.predict, inputs)
        scores[count] = all_scores(task, known[key], test)
        if count == chosen:
            pd.DataFrame(known[key]).rename(columns=str).to_parquet(output.file("outputs.parquet"))
        report(1)
    selection.ranking.to_parquet(output.file("ranking.parquet"), index=False)
    whole_curve(selection.ranking, scores).reset_index().to_parquet(output.file("curve.parquet"), index=False)
    return {"seconds": seconds, "notes": selection.notes}
