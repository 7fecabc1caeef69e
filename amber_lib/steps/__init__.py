"""The steps. A module here that defines `STEP` is one, and the jobs, `amber step` and the Airflow DAG all find it."""

import importlib
import pkgutil
from functools import cache
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from amber_lib.artifacts.directory import StepDirectory
    from amber_lib.steps.step import Job, Step

REFUSED_STATUS = 3  # the exit status when a re-selection refuses the new data
UNCHANGED_STATUS = 99  # ingest's exit status when a re-selection has nothing to do


@cache
def all_steps() -> dict[str, Step]:
    """Every step by its name, each after the steps whose outputs it reads."""
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    steps = {module.STEP.name: module.STEP for module in modules if hasattr(module, "STEP")}
    order = TopologicalSorter({name: [kind.STEP for kind in step.inputs] for name, step in steps.items()})
    return {name: steps[name] for name in order.static_order()}


def steps_of(job: Job) -> list[Step]:
    """The steps that a job runs once each, in order."""
    return [step for step in all_steps().values() if job in step.jobs]


def run_directories() -> list[type[StepDirectory]]:
    """The kinds of directory that a whole run leaves in its folder."""
    return [step.output for step in steps_of("run")]
