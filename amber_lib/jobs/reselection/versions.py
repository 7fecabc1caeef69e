"""Makes a version's run folder out of the folder of a re-selection."""

import secrets
from pathlib import Path

import numpy as np
import pandas as pd

from amber_lib.artifacts.manifest import Output, read_json, require, write_json
from amber_lib.jobs.reselection.candidates import Selection
from amber_lib.models.net import Model, Trained
from amber_lib.predictor import MODEL, SCHEMA
from amber_lib.steps.parts import HISTORY
from amber_lib.steps.train_final import model_stem, write_schema

RETRAINED_NOTE = (
    "These are the features of the version before, with a retrained model. They head the new data's ranking, which "
    "has no validation scores for the counts whose features that changed."
)


def serve_retrained(new: Selection, features: list[str], trained: Trained[Model]) -> None:
    """Rewrite the folder so that it selects `features` and holds their model. It gets an MLflow run of its own."""
    _rewrite_ranking(new.folder / "ranking", features)
    _rewrite_model(new, features, trained)
    manifest = require(new.folder / "dataset", "ingest")
    manifest.model_copy(update={"mlflow_run_id": None, "token": secrets.token_hex(16)}).save(new.folder / "dataset")


def _rewrite_ranking(directory: Path, features: list[str]) -> None:
    manifest, selection = require(directory, "eliminate"), read_json(directory / "selection.json")
    ranking = pd.read_parquet(directory / "ranking.parquet")
    by_count = [name for name in ranking.columns if name.startswith("val_") or name == "standard_error"]
    first = pd.Index(ranking["feature"]).get_indexer(features)
    order = np.concatenate([first, np.setdiff1d(ranking.index, first)])
    moved = ranking.iloc[order].reset_index(drop=True).assign(rank=ranking["rank"])
    # The best k features are the same as before just where none of them comes from further down.
    moved[by_count] = ranking[by_count].where(pd.Series(np.maximum.accumulate(order) == ranking.index), axis=0)

    kept, is_kept = set(features), moved.index < len(features)
    stand_ins = [[name for name in names if name in kept] for names in moved["redundant_with"]]
    moved["redundant_with"] = [[] if stays else names for stays, names in zip(is_kept, stand_ins, strict=True)]
    without_cause = (moved["reason"] == "redundant") & (moved["redundant_with"].map(len) == 0)
    moved.loc[without_cause | (moved["reason"] == "selected"), "reason"] = "weak"
    moved.loc[is_kept, "reason"] = "selected"

    output = Output(directory, manifest.step, manifest.run, overwrite=True)
    moved.to_parquet(output.file("ranking.parquet"), index=False)
    notes = [*selection["notes"], RETRAINED_NOTE]
    write_json(output.file("selection.json"), selection | {"selected": features, "notes": notes})
    output.finish(manifest.seconds, manifest.device)


def _rewrite_model(new: Selection, features: list[str], trained: Trained[Model]) -> None:
    """Of the new selection's models only that on all features stays, since it does not depend on the ranking."""
    directory, total, suffix = new.folder / "model", len(new.encoding.features), trained.model.suffix
    manifest, history = require(directory, "train_final"), pd.read_parquet(directory / HISTORY)
    on_all_features = (directory / f"{model_stem(total, len(new.selected))}{suffix}").read_bytes()

    output = Output(directory, manifest.step, manifest.run, overwrite=True)
    trained.model.save(output.file(f"{MODEL}{suffix}"))
    histories = [trained.history.assign(n_features=len(features))]
    if len(features) < total:
        output.file(f"{model_stem(total, len(features))}{suffix}").write_bytes(on_all_features)
        histories.append(history[history["n_features"] == total])
    pd.concat(histories).to_parquet(output.file(HISTORY), index=False)
    write_schema(output.file(SCHEMA), new.metadata, features)
    output.finish(manifest.seconds, manifest.device)
