"""The files at the top of a run folder, which are for people and scripts."""

import shutil
from pathlib import Path
from typing import Any

from amber_lib.artifacts.dataset import read_metadata
from amber_lib.artifacts.manifest import as_lines, atomic_write, find_manifest, read_json, require, write_json
from amber_lib.steps import STEPS

SELECTED, SUMMARY = "selected.txt", "summary.json"
COMPARISON, TRIALS = "comparison.parquet", "trials"


def write_summary(folder: Path) -> dict[str, Any]:
    """Describe the finished steps, of which the ranking must be one."""
    manifests = {step.name: manifest for step in STEPS.values() if (manifest := find_manifest(folder / step.output))}
    metadata = read_metadata(folder / "dataset")
    selection = read_json(folder / "ranking" / "selection.json")
    features = list(metadata.encoding.features)
    summary = {
        "selected": selection["selected"],
        "n_features": len(selection["selected"]),
        "n_features_total": len(features),
        "task": metadata.target.task_name,
        "rows": metadata.rows,
        "excluded": metadata.excluded,
        "constant": [features[i] for i in metadata.encoding.constant()],
        "cross_validated": selection["cross_validated"],
        "notes": metadata.notes + selection["notes"],
        "mlflow_run_id": manifests["ingest"].mlflow_run_id,
        "device": manifests["eliminate"].device,
        "seconds": {name: manifest.seconds for name, manifest in manifests.items()},
    }
    if "evaluate" in manifests:
        scores = read_json(folder / "report" / "scores.json")
        metric = scores["metric"]
        summary |= {
            "metric": metric,
            "test_score": scores["selected"][metric],
            "test_score_interval": scores["intervals"][metric],
            "test_score_all_features": scores["all_features"][metric],
            "test_scores": scores["selected"],
            "at_chance": scores["at_chance"],
        }
    with atomic_write(folder / SELECTED) as draft:
        draft.write_text(as_lines(selection["selected"]), encoding="utf-8")
    write_json(folder / SUMMARY, summary)
    return summary


def headline(report: Path) -> dict[str, float]:
    """The test scores under names of their own, since a table of runs shows only a metric's highest step."""
    scores = read_json(report / "scores.json")
    values = {
        f"{model}_test_{name}": value for model in ("selected", "all_features") for name, value in scores[model].items()
    }
    name = f"selected_test_{scores['metric']}"
    values[f"{name}_low"], values[f"{name}_high"] = scores["intervals"][scores["metric"]]
    return values


def write_comparison(folder: Path) -> None:
    """The two files at the top of a comparison's folder."""
    with atomic_write(folder / COMPARISON) as draft:
        shutil.copy(folder / "report" / COMPARISON, draft)
    run_id = require(folder / "dataset", "ingest").mlflow_run_id
    write_json(folder / SUMMARY, read_json(folder / "report" / "comparison.json") | {"mlflow_run_id": run_id})
