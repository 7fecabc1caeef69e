"""Where the final model is right and wrong on the test rows. Every figure uses the rows' weights."""

from typing import Any

import numpy as np

from amber_lib.data.columns.target import Target
from amber_lib.data.rows import Rows, evenly_spaced
from amber_lib.metrics.task import Classification

MOST_CLASSES, MOST_RARE_CLASSES, MOST_POINTS = 20, 3, 600
RARE = 0.5  # of the share that each class would have if all were equal
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
CALIBRATION_BINS = 10


def confusion(target: Target, outputs: np.ndarray, test: Rows) -> dict[str, Any]:
    """The confusion matrix in `cells`: weights by the actual class in `rows` and the predicted one in `columns`.

    The rarest of many classes are pooled. Their mix-ups get a column of their own, so the diagonal stays the accuracy.
    """
    classes, predicted = target.classes, outputs.argmax(-1)
    shown = np.sort(np.argsort(-np.bincount(test.y, minlength=len(classes)), kind="stable")[:MOST_CLASSES])
    rows = columns = [str(classes[label]) for label in shown]
    if len(classes) > len(shown):
        rows = [*rows, f"{len(classes) - len(shown)} more"]
        columns = [*rows, "wrong among those"]
    place = np.full(len(classes), len(shown))
    place[shown] = np.arange(len(shown))
    is_mix_up = (place[test.y] == place[predicted]) & (test.y != predicted)
    cells = np.zeros((len(rows), len(columns)))
    np.add.at(cells, (place[test.y], place[predicted] + is_mix_up), test.weight)
    return {"rows": rows, "columns": columns, "cells": (cells / cells.sum()).tolist()}


def rare_classes(target: Target, outputs: np.ndarray, test: Rows) -> list[dict[str, Any]]:
    """Precision and recall by threshold, and calibration: of the rarer of two classes, or of a few rare among more."""
    task = target.task
    assert isinstance(task, Classification)
    shares = np.bincount(test.y, test.weight, task.n_outputs) / test.weight.sum()
    present = [label for label in np.argsort(shares, kind="stable") if shares[label] > 0]
    rare = present[:1] if task.n_outputs == 2 else [label for label in present if shares[label] < RARE / task.n_outputs]
    probabilities, found = task.probabilities(outputs), []
    for label in rare[:MOST_RARE_CLASSES]:
        probability, is_it = probabilities[:, label], test.y == label
        found.append(
            {
                "name": str(target.classes[label]),
                "share": float(shares[label]),
                "rows": int(is_it.sum()),
                "table": _by_threshold(probability, is_it, test.weight, np.array(THRESHOLDS)),
                "curve": _by_threshold(probability, is_it, test.weight, np.arange(1, 100) / 100),
                "calibration": _calibration(probability, is_it, test.weight),
            }
        )
    return found


def residuals(target: Target, outputs: np.ndarray, test: Rows) -> list[list[float]]:
    """The predicted and the actual value of some rows, in the target's units."""
    some = evenly_spaced(np.arange(len(test)), MOST_POINTS)
    pairs = zip(target.decode(outputs[some]), target.decode(test.y[some, None]), strict=True)
    return [[float(f"{value:.6g}") for value in pair] for pair in pairs]


def _by_threshold(
    probability: np.ndarray, is_it: np.ndarray, weight: np.ndarray, thresholds: np.ndarray
) -> list[dict[str, float]]:
    """A threshold that flags no row has no precision, and is left out."""
    points = []
    for threshold in thresholds:
        is_flagged = probability >= threshold
        if flagged := weight @ is_flagged:
            found = weight @ (is_flagged & is_it)
            shares = {
                "flagged": flagged / weight.sum(),
                "precision": found / flagged,
                "recall": found / (weight @ is_it),
            }
            points.append({name: round(float(x), 4) for name, x in {"threshold": threshold, **shares}.items()})
    return points


def _calibration(probability: np.ndarray, is_it: np.ndarray, weight: np.ndarray) -> list[dict[str, float]]:
    """The mean probability and the class's actual share, in bins with about as many rows each."""
    edges = np.quantile(probability, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    bin_of_row = edges.searchsorted(probability)
    masks = [bin_of_row == number for number in np.unique(bin_of_row)]
    return [
        {
            "predicted": round(float(np.average(probability[mask], weights=weight[mask])), 4),
            "actual": round(float(np.average(is_it[mask], weights=weight[mask])), 4),
            "rows": int(mask.sum()),
        }
        for mask in masks
    ]
