"""`amber step`: one step, as a container runs it."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from amber_lib.cli.options import (
    Command,
    Commands,
    options_of,
    overwrite_option,
    parse,
    parse_run,
    run_options,
    store_option,
)
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import PUBLISH, REFUSED_STATUS, STEPS, UNCHANGED_STATUS, Step

if TYPE_CHECKING:
    from amber_lib.jobs.reselection.outcome import Outcome

pipeline_run = click.option(
    "--pipeline-run", metavar="ID", help="Names the pipeline's run, so that `fail` finds it in MLflow."
)


force_option = click.option(
    "--force", is_flag=True, help="Publish even if the data would be refused or the selection was rolled back."
)


def show_outcome(outcome: "Outcome") -> None:
    """Print what a re-selection did, and exit if it refused the data."""
    click.echo("\n".join(outcome.lines()))
    if outcome.action == "refused":
        sys.exit(REFUSED_STATUS)


def directories(*names: str, out: str | None = None) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        texts = {name: f"The {name} directory to read." for name in names}
        for name, text in reversed((texts | ({"out": f"The {out} directory to write."} if out else {})).items()):
            command = click.option(f"--{name}", required=True, metavar="DIR", help=text)(command)
        return command

    return decorate


@click.group(cls=Commands, context_settings={"token_normalize_func": lambda name: name.replace("_", "-")})
def step() -> None:
    """Run one step, as a container does.

    Each step reads the directories of earlier steps and writes its own; any may be a gs:// prefix.
    The settings are given to ingest.
    """


@step.command()
@directories(out="dataset")
@run_options
@click.option("--settings", metavar="JSON", help="All the settings at once, in place of DATA and the flags.")
@store_option()
@force_option
@pipeline_run
@overwrite_option
def ingest(**values: Any) -> None:
    """Read and normalise the table.

    With --store it begins a re-selection, and exits with status 99 if the data and the settings are unchanged,
    and with status 3 if the data is refused.
    """
    if values["settings"]:
        settings, tracking = Settings.from_json(values["settings"]), parse(Tracking, values)
    else:
        settings, tracking, values = parse_run(values)

    from amber_lib.cli.display import progress_bars
    from amber_lib.jobs.pods import begin

    with progress_bars() as progress_factory:
        outcome = begin(
            settings,
            values["out"],
            tracking,
            values["store"],
            force=values["force"],
            overwrite=values["overwrite"],
            progress_factory=progress_factory,
        )
    if outcome:
        show_outcome(outcome)
        sys.exit(UNCHANGED_STATUS)
    click.echo(f"Wrote {values['out']}.")


def _add(this: Step) -> None:
    @step.command(this.name.replace("_", "-"), help=f"{this.label}.")
    @directories(*this.inputs, out=this.output)
    @options_of(Tracking)
    @overwrite_option
    def command(out: str, overwrite: bool, **values: Any) -> None:
        from amber_lib.cli.display import progress_bars
        from amber_lib.jobs.run import run_step

        inputs = [values[name] for name in this.inputs]
        with progress_bars() as progress_factory:
            run_step(
                this.name, inputs, out, parse(Tracking, values), overwrite=overwrite, progress_factory=progress_factory
            )
        click.echo(f"Wrote {out}.")


for _step in list(STEPS.values())[1:]:
    _add(_step)


@step.command()
@directories(*PUBLISH.inputs)
@options_of(Tracking)
def publish(**values: Any) -> None:
    """End a re-selection: compare, and publish if it is earned. The status is 3 if the data is refused."""
    from amber_lib.jobs.reselection.publishing import publish

    show_outcome(publish({name: values[name] for name in PUBLISH.inputs}, parse(Tracking, values)))


@step.command()
@options_of(Tracking)
@pipeline_run
def fail(**values: Any) -> None:
    """Mark a pipeline's MLflow run as failed, and exit with status 1."""
    from amber_lib.tracking.run_logger import connect

    connect(parse(Tracking, values)).close_pipeline("FAILED")
    sys.exit(1)
