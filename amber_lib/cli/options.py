"""Command-line options made from the settings' fields, and settings made from their values."""

import errno
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import click

from amber_lib import storage
from amber_lib.cli.process import reduce_gc_overhead
from amber_lib.errors import AmberError, did_you_mean
from amber_lib.settings import Settings, Tracking, Validated
from amber_lib.settings.values import read_yaml

Command = TypeVar("Command", bound=Callable[..., Any])
FIRST = (
    "target",
    "keep",
    "ignore",
    "always_keep",
    "task",
    "split_column",
    "group_column",
    "time_column",
    "weight_column",
)

LOCATIONS = ("data", "ranker", "final_model", "out", "store", "work")  # the values that may be a gs:// address
ONLY_FLAGS = {"overwrite", "force", "dry_run"}  # they are about one command, so a config file cannot set them

GO_ON = "The same command, without any --overwrite, goes on from the work that was saved."
GROUP = {"help_option_names": ["-h", "--help"], "max_content_width": 110}

out_folder = click.option("--out", metavar="DIR", help="The run folder.  [default: amber-runs/TABLE-HASH]")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier result at --out.")
store_option = partial(
    click.option, "--store", metavar="DIR", help="The folder or gs:// prefix of the published selections."
)


class Commands(click.Group):
    """Ends a user's mistake with a short message and status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        reduce_gc_overhead()
        try:
            return super().invoke(ctx)
        except (AmberError, OSError) as error:
            full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            click.echo(
                f"Error: {error}" + f"\nFree some space there or in {tempfile.gettempdir()}. {GO_ON}" * full, err=True
            )
            ctx.exit(2)
        except MemoryError:
            click.echo(f"Error: there is not enough memory. Give the run more, or a smaller table. {GO_ON}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo(f"\nStopped. {GO_ON}", err=True)
            ctx.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


methods_option = partial(click.option, "--methods", metavar="A,B|all")


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def options_of(model: type[Validated], without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """An option for each described field. One that is not given arrives as None, so that a config file can set it."""

    def decorate(command: Command) -> Command:
        names = [name for name in dict.fromkeys([*FIRST, *model.model_fields]) if name in model.model_fields]
        for name in reversed(names):
            field = model.model_fields[name]
            if field.description is None or name in without:
                continue
            shown = not field.is_required() and field.default not in (None, [], {}) and field.annotation is not bool
            kind = {"is_flag": True} if field.annotation is bool else {"multiple": field.default == []}
            text = field.description + f"  [default: {field.default}]" * shown
            command = click.option(flag(name), default=None, metavar=field.title, help=text, **kind)(command)
        return command

    return decorate


def run_options(command: Command, without: tuple[str, ...] = ()) -> Command:
    """All that describes a run."""
    config = click.option("--config", metavar="FILE", help="YAML with any of these settings. Flags win.")
    return click.argument("data", required=False, metavar="DATA")(
        options_of(Settings, without)(config(options_of(Tracking)(command)))
    )


Model = TypeVar("Model", bound=Validated)


def parse(model: type[Model], values: Mapping[str, Any]) -> Model:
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
        if name in LOCATIONS or (name == "target" and text.endswith(".npy")):
            storage.is_remote(text)
        elif name == "feature_groups":
            storage.local_path(text, flag(name))


def _check_tracking(tracking: Tracking) -> None:
    """MLflow takes seconds to load, so it is asked only about schemes other than the usual ones."""
    server, artifacts = storage.scheme_of(tracking.uri), storage.scheme_of(tracking.artifact_location or "")
    if server not in ("", "sqlite", "http", "https") or artifacts not in ("", "gs"):
        from amber_lib.tracking.tracker import check_schemes

        check_schemes(tracking)


def parse_run(values: Mapping[str, Any]) -> tuple[Settings, Tracking, dict[str, Any]]:
    """From the values of `run_options`. All the values come back too, with the config file's."""
    merged = with_config(values)
    return parse(Settings, merged), parse(Tracking, merged), merged


def with_config(values: Mapping[str, Any]) -> dict[str, Any]:
    """The command's values, with the config file's where no flag was given."""
    merged = dict(values)
    if path := merged.pop("config"):
        for key, value in read_yaml(storage.local_path(path, "--config")).items():
            name = key.replace("-", "_")
            if name not in merged or name in ONLY_FLAGS:
                raise AmberError(
                    f"{path} sets {key!r}, which is not a setting. {did_you_mean(name, merged.keys() - ONLY_FLAGS)}"
                )
            if merged[name] in (None, ()) and value not in ("", "null", "~"):
                merged[name] = value
    return merged
