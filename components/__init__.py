"""One thin Kubeflow component per step.

Kubeflow copies a function's source into the YAML, so each imports what it needs in its body, and no module here may
use `from __future__ import annotations`.
"""

from types import SimpleNamespace

from kfp import dsl

from components import comparison, joins, steps

FUNCTIONS = (
    steps.ingest,
    steps.train_ranker,
    steps.eliminate,
    steps.train_final,
    steps.evaluate,
    joins.share_repeats,
    joins.merge_rankings,
    joins.gather_models,
    joins.save,
    joins.publish,
    joins.fail_if_refused,
    joins.end_run,
    comparison.share_trials,
    comparison.trial,
    comparison.conclude,
)


def load(image: str) -> SimpleNamespace:
    """The components by name, to run in `image`."""
    component = dsl.component(base_image=image, install_kfp_package=False)
    return SimpleNamespace(**{function.__name__: component(function) for function in FUNCTIONS})
