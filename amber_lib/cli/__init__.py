"""The `amber` command. Each subcommand imports what it needs, so that help and mistakes answer at once."""

import dataclasses
import os
import socket
import sys
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click

from amber_lib import __version__
from amber_lib.cli.options import (
    GROUP,
    Commands,
    force_option,
    from_option,
    methods_option,
    options_of,
    out_folder,
    overwrite_option,
    parse,
    parse_run,
    run_options,
    store_option,
    with_config,
    with_defaults,
)
from amber_lib.cli.steps import show_outcome, step
from amber_lib.errors import AmberError, without_secrets
from amber_lib.settings import Reading, Settings, Tracking


@click.group(cls=Commands, context_settings=GROUP)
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
@from_option
def run(**values: Any) -> None:
    """Select features, train a final model and test it.

    DATA is a Parquet file, folder or quoted glob, a CSV or TSV file (also gzipped), a workbook,
    a .npy or .npz file, or RadioML's pickle.
    DATA and --out may be gs:// or s3:// addresses.

    \b
    amber run data.csv --target churn
    amber run sensors.parquet --target fault --keep 10% --group-column machine
    amber run --from run --keep 3 --out three
    """
    _run_job("run", values)


@main.command()
@run_options
@out_folder
@overwrite_option
@from_option
def select(**values: Any) -> None:
    """Rank the features and choose the best; train no final model.

    `amber run` with the same options goes on from here.
    """
    _run_job("select", values)


def _run_job(job: Literal["select", "run"], values: dict[str, Any]) -> None:
    given = values = with_config(values)
    if given["from_run"] and not given["data"]:
        from amber_lib.jobs.reuse import inherited_settings

        values = with_defaults(given, inherited_settings(given["from_run"]))
    settings, tracking = parse(Settings, values), parse(Tracking, values)

    from amber_lib.cli.display import progress_bars, show_result
    from amber_lib.jobs.reuse import own_trust
    from amber_lib.jobs.run import run
    from amber_lib.steps.request import Request

    request = Request.of(settings, trust=own_trust(given))
    options = {"overwrite": values["overwrite"], "from_run": values["from_run"]}
    with progress_bars() as bars:
        folder = run(request, tracking, values["out"], job=job, progress_factory=bars, **options)
    show_result(folder)


@main.command()
@methods_option(help="Any that `amber run --help` lists, or all.  [default: paper, which is amber,fisher,cmim,rfs,fqi]")
@partial(run_options, without=("method", "tolerance", "stop_after"))
@out_folder
@overwrite_option
def compare(**values: Any) -> None:
    """Compare methods on one split, with one kind of final model.

    They are judged at --keep features, by default a tenth. The status is 1 if a method failed; the others are kept.

    \b
    amber compare data.csv --target churn --methods amber,fisher,cmim --repeats 3
    """
    values = with_config(values)
    settings, tracking = parse(Settings, values | {"methods": values["methods"] or "paper"}), parse(Tracking, values)

    from amber_lib.cli.display import progress_bars, show_result
    from amber_lib.jobs.compare import compare
    from amber_lib.steps.request import Request

    with progress_bars() as bars:
        folder = compare(
            Request.of(settings), tracking, values["out"], overwrite=values["overwrite"], progress_factory=bars
        )
    sys.exit(0 if show_result(folder) else 1)


@main.command()
@click.argument("folder", metavar="RUN")
@click.argument("data")
@click.option("--out", required=True, metavar="FILE", help="A .parquet, .csv, .tsv or .csv.gz file.")
@click.option("--predict", is_flag=True, help="Add the final model's predictions, as the column `prediction`.")
@click.option("--probabilities", is_flag=True, help="Also add `probability_LABEL` for each class.")
@click.option(
    "--threshold", type=float, metavar="P", help="Predict the second of two classes from this probability up."
)
@click.option(
    "--carry", multiple=True, metavar="COL", help="Pass this column through, such as an identifier. Repeatable."
)
@click.option("--force", is_flag=True, help="Use DATA even if a selected column is largely missing or unknown.")
@overwrite_option
@click.option("--no-header/--header", default=None, help="Whether DATA lacks a header row.  [default: as in the run]")
@options_of(Reading, without=("no_header",))
def apply(folder: str, data: str, out: str, overwrite: bool, **values: Any) -> None:
    """Write the selected columns of new data.

    RUN is a run folder or a store. Columns are matched by name and checked against the training data.
    Each row of DATA gives one row, in order, and DATA may be larger than memory.

    \b
    amber apply run new.csv --out scored.csv --predict --probabilities --carry customer
    """
    from amber_lib.jobs.apply import apply
    from amber_lib.jobs.scorer import Scoring

    scoring = Scoring(**{field.name: values[field.name] for field in dataclasses.fields(Scoring)})
    applied = apply(folder, data, out, parse(Reading, values), scoring, overwrite=overwrite)
    for note in applied.notes:
        click.echo(f"Note: {note}", err=True)
    click.echo(f"Wrote {applied.rows:,} rows to {out}.")


@main.command()
@run_options
@store_option(required=True)
@force_option
@click.option("--dry-run", is_flag=True, help="Decide, but write nothing to the store or to MLflow.")
def reselect(**values: Any) -> None:
    """Select again, and publish the result if it earns the change.

    Unchanged data and settings end the run at once, so it suits cron. STORE/current.json says what is in service.
    The status is 3 if the new data is refused as bad.
    """
    settings, tracking, values = parse_run(values)

    from amber_lib.cli.display import progress_bars
    from amber_lib.jobs.reselection.publishing import reselect
    from amber_lib.jobs.reselection.store import Store
    from amber_lib.steps.request import Request

    store = Store(values["store"])
    with progress_bars() as bars:
        outcome = reselect(
            Request.of(settings),
            store,
            None if values["dry_run"] else tracking,
            force=values["force"],
            progress_factory=bars,
        )
    show_outcome(outcome)


@main.command()
@store_option(required=True)
def history(store: str) -> None:
    """List a store's checks, with their outcomes, scores and reasons."""
    from amber_lib.cli.display import show_history
    from amber_lib.jobs.reselection.history import history
    from amber_lib.jobs.reselection.store import Store

    show_history(history(Store(store)))


@main.command()
@store_option(required=True)
@click.option("--to", type=int, metavar="N", help="The version to put in service.  [default: the last good one before]")
@options_of(Tracking)
def rollback(store: str, to: int | None, **values: Any) -> None:
    """Put another published version back in service."""
    from amber_lib.jobs.reselection.history import roll_back
    from amber_lib.jobs.reselection.store import Store

    click.echo("\n".join(roll_back(Store(store), to, parse(Tracking, values)).lines()))


@main.command()
@options_of(Tracking, without=("artifact_location",))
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
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            raise AmberError(f"Port {port} is in use. Choose another --port.")

    from amber_lib.tracking.run_logger import connect

    click.echo(f"MLflow is starting at http://127.0.0.1:{port}/{connect(tracking).runs_page()}\nStop it with Ctrl-C.")
    # In the environment, where a process list does not show a password.
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "PYTHONWARNINGS": "ignore",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    environment = quiet | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": tracking.uri}
    server = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execve(sys.executable, [sys.executable, *server, "--uvicorn-opts", "--log-level critical"], environment)


main.add_command(step)
