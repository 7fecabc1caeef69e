"""Command-line options made from the settings' fields, and settings made from their values."""

import errno
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import click

from amber_lib import storage
from amber_lib.cli.process import tune_process
from amber_lib.cli.sections import SectionedCommand
from amber_lib.errors import AmberError
from amber_lib.settings import Settings, Tracking, Validated
from amber_lib.settings.values import is_label_file, read_config

LOCATIONS = (
    "data",
    "ranker",
    "final_model",
    "out",
    "store",
    "work",
    "from_run",
)  # the values that may be a bucket's address
ONLY_FLAGS = {
    "overwrite",
    "force",
    "dry_run",
    "from_run",
}  # they are about one command, so a config file cannot set them

GO_ON = "The same command, without any --overwrite, goes on from the work that was saved."
GROUP = {"help_option_names": ["-h", "--help"], "max_content_width": 110}

out_folder = click.option("--out", metavar="DIR", help="The run folder.  [default: amber-runs/TABLE-HASH]")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier result at --out.")
force_option = click.option(
    "--force", is_flag=True, help="Publish even if the data would be refused or the selection was rolled back."
)
from_option = click.option(
    "--from",
    "from_run",
    metavar="RUN",
    help="Take over the steps of this run folder that the settings leave unchanged. "
    "Without DATA, its settings are the defaults.",
)
store_option = partial(
    click.option, "--store", metavar="DIR", help="The folder, or gs:// or s3:// prefix, of the published selections."
)


class Commands(click.Group):
    """Ends a user's mistake with a short message and status 2."""

    command_class = SectionedCommand

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand, and turn the errors that a user can mend into a message and a status."""
        tune_process()
        try:
            return super().invoke(ctx)
        except (AmberError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                click.echo(f"Free some space there or in {tempfile.gettempdir()}. {GO_ON}", err=True)
            ctx.exit(2)
        except MemoryError:
            click.echo(f"Error: there is not enough memory. Give the run more, or a smaller table. {GO_ON}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo(f"\nStopped. {GO_ON}", err=True)
            ctx.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The subcommands in the order of their definition."""
        return list(self.commands)


methods_option = partial(click.option, "--methods", metavar="A,B|all")


def flag(field: str) -> str:
    """The option of a setting, such as `--always-keep` for `always_keep`."""
    return "--" + field.replace("_", "-")


def options_of[Command: Callable[..., Any]](
    model: type[Validated], without: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """An option for each described field. One that is not given arrives as None, so that a config file can set it."""

    def decorate(command: Command) -> Command:
        for name, field in reversed(model.model_fields.items()):
            if field.description is None or name in without:
                continue
            kind = {"is_flag": True} if field.annotation is bool else {"multiple": field.default == []}
            text = field.description
            if not field.is_required() and field.default not in (None, [], {}) and field.annotation is not bool:
                text += f"  [default: {field.default}]"
            command = click.option(flag(name), default=None, metavar=field.title, help=text, **kind)(command)
        return command

    return decorate


def run_options[Command: Callable[..., Any]](command: Command, without: tuple[str, ...] = ()) -> Command:
    """Add DATA, and an option for every setting of a run and of its tracking."""
    config = click.option("--config", metavar="FILE", help="YAML with any of these settings. Flags win.")
    return click.argument("data", required=False, metavar="DATA")(
        options_of(Settings, without)(config(options_of(Tracking)(command)))
    )


def parse[Model: Validated](model: type[Model], values: Mapping[str, Any]) -> Model:
    """The model, from those of `values` that are its fields and were given."""
    given = {name: value for name, value in values.items() if name in model.model_fields and value not in (None, ())}
    _check_locations(values)
    parsed = model.parse(given, {name: "DATA" if name == "data" else flag(name) for name in model.model_fields})
    if isinstance(parsed, Tracking):
        _check_tracking(parsed)
    return parsed


def _check_locations(values: Mapping[str, Any]) -> None:
    """Refuse an unknown scheme before any work, and before a pipeline is sent to a cluster."""
    texts = {name: value for name, value in values.items() if isinstance(value, str)}
    for name, text in texts.items():
        if name in LOCATIONS or (name == "target" and is_label_file(text)):
            storage.is_remote(text)
        elif name in ("feature_groups", "costs"):
            storage.local_path(text, flag(name))


def _check_tracking(tracking: Tracking) -> None:
    """MLflow takes seconds to load, so it is asked only about schemes other than the usual ones."""
    server, artifacts = storage.scheme_of(tracking.uri), storage.scheme_of(tracking.artifact_location or "")
    if server not in ("", "sqlite", "http", "https") or artifacts not in ("", *storage.BUCKET_SCHEMES):
        from amber_lib.tracking.client import check_schemes

        check_schemes(tracking)


def parse_run(values: Mapping[str, Any]) -> tuple[Settings, Tracking, dict[str, Any]]:
    """The settings and the tracking that `run_options` gave; and all the values, with those of the config file."""
    merged = with_config(values)
    return parse(Settings, merged), parse(Tracking, merged), merged


def with_config(values: Mapping[str, Any]) -> dict[str, Any]:
    """The command's values, with the config file's where no flag was given."""
    given = dict(values)
    path = given.pop("config")
    return with_defaults(given, read_config(path, given.keys() - ONLY_FLAGS) if path else {})


def with_defaults(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The command's values, with `defaults` for those that were not given."""
    return {name: defaults.get(name, value) if value in (None, ()) else value for name, value in values.items()}
