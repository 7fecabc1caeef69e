"""Makes the run folder of a retrained version out of the folder of a re-selection."""

import numpy as np
import pandas as pd

from amber_lib.artifacts.ranking import RankingDirectory
from amber_lib.data.new_data.reader import Schema
from amber_lib.jobs.reselection.candidates import TrainedRun
from amber_lib.models.net import Model, Trained
from amber_lib.selection.evidence.stability import stability
from amber_lib.selection.result import resampled_places

RETRAINED_NOTE = (
    "These are the features of the version before, with a retrained model. They were moved to the top of the new "
    "data's ranking, so the counts whose features that changed have no validation scores, and no feature has a q-value."
)


def serve_retrained(new: TrainedRun, features: list[str], trained: Trained[Model]) -> None:
    """Rewrite the folder so that it selects `features` and holds their model. It gets an MLflow run of its own."""
    _rewrite_ranking(new.folder.ranking, features)
    _rewrite_model(new, features, trained)
    new.folder.dataset.set_mlflow_run(None)


def _rewrite_ranking(directory: RankingDirectory, features: list[str]) -> None:
    manifest, choice, ranking = directory.require(), directory.choice, directory.read_table()
    by_count = [name for name in ranking.columns if name.startswith("val_") or name == "standard_error"]
    first = pd.Index(ranking["feature"]).get_indexer(features)
    order = np.concatenate([first, np.setdiff1d(ranking.index, first)])
    moved = ranking.iloc[order].reset_index(drop=True).assign(rank=ranking["rank"])
    # The best k features are the same as before just where none of them comes from further down.
    moved[by_count] = ranking[by_count].where(pd.Series(np.maximum.accumulate(order) == ranking.index), axis=0)
    places = resampled_places(directory.read_selection().details)
    moved = moved.assign(q_value=np.nan, stability=stability(places, len(features))[order])

    kept, is_kept = set(features), moved.index < len(features)
    stand_ins = [[name for name in names if name in kept] for names in moved["redundant_with"]]
    moved["redundant_with"] = [[] if stays else names for stays, names in zip(is_kept, stand_ins, strict=True)]
    lost_stand_ins = (moved["reason"] == "redundant") & (moved["redundant_with"].map(len) == 0)
    moved.loc[lost_stand_ins | (moved["reason"] == "selected"), "reason"] = "weak"
    moved.loc[is_kept, "reason"] = "selected"

    directory.start(manifest.model_copy(update={"key": None}))  # no step would give this result
    directory.write_table(
        moved,
        choice.model_copy(
            update={
                "selected": features,
                "confirmed": None,
                "cost": float(moved["cost"][is_kept].sum()),
                "notes": [*choice.notes, RETRAINED_NOTE],
            }
        ),
    )
    directory.finish(manifest.device)


def _rewrite_model(new: TrainedRun, features: list[str], trained: Trained[Model]) -> None:
    """Of the new selection's models only that on all features stays, since it does not depend on the ranking."""
    directory, total = new.folder.model, len(new.encoding.features)
    manifest, history = directory.require(), directory.read_history()
    on_all_features = directory.read_model(
        None if total == len(new.selected) else total, new.target.task.n_outputs, new.trust
    )

    directory.start(manifest.model_copy(update={"key": None}))
    directory.write_model(None, trained.model)
    histories = [trained.history.assign(n_features=len(features))]
    if len(features) < total:
        directory.write_model(total, on_all_features)
        histories.append(history[history["n_features"] == total])
    directory.write_history(histories)
    directory.write_schema(Schema.of(new.metadata, features))
    directory.finish(manifest.device)
