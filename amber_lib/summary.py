"""The files at the top of a run folder, which are for people and scripts."""

import shutil
from pathlib import Path
from typing import Any

from amber_lib.artifacts import as_lines, find_manifest, read_json, replacing, require, write_json
from amber_lib.data.dataset import read_description
from amber_lib.steps import STEPS

SELECTED, SUMMARY = "selected.txt", "summary.json"
COMPARISON, TRIALS = "comparison.parquet", "trials"


def write_summary(folder: Path) -> dict[str, Any]:
    """Describe the finished steps, of which the ranking must be one."""
    manifests = {step.name: manifest for step in STEPS.values() if (manifest := find_manifest(folder / step.output))}
    description = read_description(folder / "dataset")
    selection = read_json(folder / "ranking" / "selection.json")
    features = list(description.encoding.features)
    summary = {
        "selected": selection["selected"],
        "n_features": len(selection["selected"]),
        "n_features_total": len(features),
        "task": description.target.task_name,
        "rows": description.rows,
        "excluded": description.excluded,
        "constant": [features[i] for i in description.encoding.constant()],
        "cross_validated": selection["cross_validated"],
        "notes": description.notes + selection["notes"],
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
    with replacing(folder / SELECTED) as draft:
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
    with replacing(folder / COMPARISON) as draft:
        shutil.copy(folder / "report" / COMPARISON, draft)
    run_id = require(folder / "dataset", "ingest").mlflow_run_id
    write_json(folder / SUMMARY, read_json(folder / "report" / "comparison.json") | {"mlflow_run_id": run_id})
