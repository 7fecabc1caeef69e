"""`amber step`: one step, as a container runs it. The subcommands are made from what the steps declare."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from amber_lib.cli.options import (
    Commands,
    force_option,
    options_of,
    overwrite_option,
    parse,
    parse_run,
    run_options,
    store_option,
)
from amber_lib.cli.sections import SectionedCommand
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import REFUSED_STATUS, UNCHANGED_STATUS, steps_of

if TYPE_CHECKING:
    from amber_lib.jobs.reselection.outcome import Outcome
    from amber_lib.steps.step import Step

pipeline_run = click.option(
    "--pipeline-run", metavar="ID", help="Names the pipeline's run, so that `fail` finds it in MLflow."
)


class StepCommands(Commands):
    """Makes its subcommands only when they are wanted, since the steps import pandas."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The subcommands' names, in the order in which they run."""
        return list(self._subcommands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """The subcommand of this name, if there is one."""
        return self._subcommands().get(cmd_name)

    def _subcommands(self) -> dict[str, click.Command]:
        commands = [ingest, *(_step_command(step) for step in steps_of("run") if step.inputs), _publish_command(), fail]
        return {str(command.name): command for command in commands}


@click.group(cls=StepCommands, context_settings={"token_normalize_func": lambda name: name.replace("_", "-")})
def step() -> None:
    """Run one step, as a container does.

    Each step reads the directories of earlier steps and writes its own; any may be a gs:// or s3:// prefix.
    The settings are given to ingest.
    """


def show_outcome(outcome: Outcome) -> None:
    """Print what a re-selection did, and exit if it refused the data."""
    click.echo("\n".join(outcome.lines()))
    if outcome.action == "refused":
        sys.exit(REFUSED_STATUS)


def _directory_options[Command: Callable[..., Any]](
    inputs: Sequence[str], out: str | None = None
) -> Callable[[Command], Command]:
    """An option for each directory that is read, and `--out` for the one that is written."""
    texts = {name: f"The {name} directory to read." for name in inputs}
    if out:
        texts["out"] = f"The {out} directory to write."

    def decorate(command: Command) -> Command:
        for name, text in reversed(texts.items()):
            command = click.option(f"--{name}", required=True, metavar="DIR", help=text)(command)
        return command

    return decorate


@click.command(cls=SectionedCommand)
@_directory_options([], out="dataset")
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
    from amber_lib.steps.request import Request

    options = {"force": values["force"], "overwrite": values["overwrite"]}
    with progress_bars() as bars:
        outcome = begin(
            Request.of(settings), values["out"], tracking, values["store"], progress_factory=bars, **options
        )
    if outcome:
        show_outcome(outcome)
        sys.exit(UNCHANGED_STATUS)
    click.echo(f"Wrote {values['out']}.")


def _step_command(this: Step) -> click.Command:
    names = [kind.NAME for kind in this.inputs]

    @click.command(this.name.replace("_", "-"), help=f"{this.label}.")
    @_directory_options(names, out=this.output.NAME)
    @options_of(Tracking)
    @overwrite_option
    def command(out: str, overwrite: bool, **values: Any) -> None:
        from amber_lib.cli.display import progress_bars
        from amber_lib.jobs.pods import run_step

        inputs, tracking, is_last = (
            [values[name] for name in names],
            parse(Tracking, values),
            this == steps_of("run")[-1],
        )
        with progress_bars() as bars:
            run_step(this.name, inputs, out, tracking, finish=is_last, overwrite=overwrite, progress_factory=bars)
        click.echo(f"Wrote {out}.")

    return command


def _publish_command() -> click.Command:
    names = [step.output.NAME for step in steps_of("reselect")]

    @click.command()
    @_directory_options(names)
    @options_of(Tracking)
    def publish(**values: Any) -> None:
        """End a re-selection: compare, and publish if it is earned. The status is 3 if the data is refused."""
        from amber_lib.jobs.reselection.publishing import publish

        show_outcome(publish([values[name] for name in names], parse(Tracking, values)))

    return publish


@click.command()
@options_of(Tracking)
@pipeline_run
def fail(**values: Any) -> None:
    """Mark a pipeline's MLflow run as failed, and exit with status 1."""
    from amber_lib.tracking.run_logger import connect

    connect(parse(Tracking, values)).close_pipeline("FAILED")
    sys.exit(1)
