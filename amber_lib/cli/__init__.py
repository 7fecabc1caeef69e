"""The `amber` command. Each subcommand imports what it needs, so that help and mistakes answer at once."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from amber_lib import __version__
from amber_lib.cli.options import options_of, parse, run_options, with_config
from amber_lib.errors import AmberError, without_secrets
from amber_lib.settings import Reading, Settings, Tracking
from amber_lib.steps import STEPS, Step

out_folder = click.option("--out", metavar="DIR", help="The run folder.  [default: amber-runs/TABLE-HASH]")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier result at --out.")


class Commands(click.Group):
    """Ends a user's mistake with a short message and status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (AmberError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="amber")
def main() -> None:
    """Find the few columns of a table that predict as well as all of them.

    \b
    Start with:  amber run data.csv --target churn
    """


@main.command()
@run_options
@out_folder
@overwrite_option
def run(**values: Any) -> None:
    """Select features, train a final model and test it.

    DATA is a Parquet file, folder or quoted glob, a CSV or TSV file (also gzipped), or a workbook.

    \b
    amber run data.csv --target churn
    amber run sensors.parquet --target fault --keep 10% --group-column machine
    """
    _run_until("evaluate", values)


@main.command()
@run_options
@out_folder
@overwrite_option
def select(**values: Any) -> None:
    """Rank the features and choose the best; train no final model.

    `amber run` with the same options goes on from here.
    """
    _run_until("eliminate", values)


def _run_until(last: str, values: dict[str, Any]) -> None:
    values = with_config(values)
    settings, tracking = parse(Settings, values), parse(Tracking, values)
    out = None if values["out"] is None else Path(values["out"])

    from amber_lib.cli.display import progress_bars, show_result
    from amber_lib.run import run

    with progress_bars() as watch:
        folder = run(settings, tracking, out, until=last, overwrite=values["overwrite"], watch=watch)
    show_result(folder)


@main.command()
@click.argument("folder", metavar="RUN", type=Path)
@click.argument("data")
@click.option("--out", required=True, type=Path, metavar="FILE", help="A .parquet, .csv, .tsv or .csv.gz file.")
@click.option("--predict", is_flag=True, help="Add the final model's predictions, as the column `prediction`.")
@overwrite_option
@click.option("--no-header/--header", default=None, help="Whether DATA lacks a header row.  [default: as in the run]")
@options_of(Reading, without=("no_header",))
def apply(folder: Path, data: str, out: Path, predict: bool, overwrite: bool, **values: Any) -> None:
    """Write the selected columns of new data.

    RUN is a run folder. Columns are matched by name, and DATA may be larger than memory.
    """
    from amber_lib.apply import apply

    rows = apply(folder, data, out, parse(Reading, values), predict=predict, overwrite=overwrite)
    click.echo(f"Wrote {rows:,} rows to {out}.")


@main.command()
@options_of(Tracking, without=("experiment",))
@click.option("--port", default=5000, show_default=True, type=click.IntRange(1, 65535), help="The port on 127.0.0.1.")
def ui(port: int, **values: Any) -> None:
    """Show the runs and their curves in MLflow."""
    tracking = parse(Tracking, values)
    if tracking.uri.startswith(("http://", "https://")):
        raise AmberError(
            f"{without_secrets(tracking.uri)} is a server with its own UI. Open that address in a browser."
        )
    if tracking.uri.startswith("sqlite:///") and not Path(tracking.uri.removeprefix("sqlite:///")).exists():
        raise AmberError(f"There are no runs in {tracking.uri}. Start `amber ui` in the folder where you ran AMBER.")
    click.echo(f"MLflow is starting at http://127.0.0.1:{port}. Stop it with Ctrl-C.")
    # In the environment, where a process list does not show a password.
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    environment = quiet | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": tracking.uri}
    server = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execve(sys.executable, [sys.executable, *server, "--uvicorn-opts", "--log-level warning"], environment)


@main.group(cls=Commands, context_settings={"token_normalize_func": lambda name: name.replace("_", "-")})
def step() -> None:
    """Run one step, as a container does.

    Each step reads the directories of earlier steps and writes its own. The settings are given to ingest.
    """


def _add_step(this: Step) -> None:
    def command(**values: Any) -> None:
        values = values if this.inputs else with_config(values)
        inputs = [values[name] for name in this.inputs] or [parse(Settings, values)]

        from amber_lib.cli.display import progress_bars
        from amber_lib.run import run_step

        with progress_bars() as watch:
            run_step(this, inputs, values["out"], parse(Tracking, values), overwrite=values["overwrite"], watch=watch)
        click.echo(f"Wrote {values['out']}.")

    directories = {name: f"The {name} directory to read." for name in this.inputs} | {
        "out": f"The {this.output} directory to write."
    }
    decorated = overwrite_option(options_of(Tracking)(command) if this.inputs else run_options(command))
    for name, text in reversed(directories.items()):
        decorated = click.option(f"--{name}", required=True, type=Path, metavar="DIR", help=text)(decorated)
    step.command(this.name.replace("_", "-"), help=f"{this.label}.")(decorated)


for _step in STEPS.values():
    _add_step(_step)
