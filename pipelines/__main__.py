"""`python -m pipelines`."""

import sys
from typing import Any

import click

from amber_lib.cli.options import (
    GROUP,
    Commands,
    flag,
    methods_option,
    options_of,
    out_folder,
    overwrite_option,
    parse,
    parse_run,
    run_options,
    store_option,
)
from amber_lib.data.readers.sources import table_name
from amber_lib.errors import AmberError
from amber_lib.jobs.pods import check_for_cluster
from amber_lib.settings import Settings
from amber_lib.steps import REFUSED_STATUS
from amber_lib.storage import local_path
from pipelines import api
from pipelines.cluster import Cluster
from pipelines.kubeflow import KUBERNETES_OPTIONS, Pipelines

comparing = methods_option(help="Compare these methods, as `amber compare` does.")
force_option = click.option("--force", is_flag=True, help="With --store, publish what would be refused.")
name_option = click.option("--name", metavar="NAME", help="What the cluster calls it.  [default: amber-TABLE-TARGET]")
kubeflow_options = options_of(Cluster, without=("disk",))  # a Kubeflow pipeline has no field for it
cron_option = click.option("--cron", required=True, metavar="'M H D M W'", help="When to run, in five fields and UTC.")


@click.group(cls=Commands, context_settings=GROUP)
def main() -> None:
    """Run AMBER as a pipeline on Kubeflow or Airflow. With --store, a pipeline is a re-selection."""


@main.command("compile")
@kubeflow_options
@click.option("--out", required=True, metavar="DIR", help="Where to write the YAML.")
@click.option("--no-kubernetes", is_flag=True, help="Write one YAML document, as Vertex AI's loader needs.")
def compile_(out: str, no_kubernetes: bool, **values: Any) -> None:
    """Write the YAML of the pipelines and of each component."""
    cluster = parse(Cluster, values)
    if no_kubernetes and (given := sorted(cluster.model_fields_set & KUBERNETES_OPTIONS)):
        raise AmberError(f"{flag(given[0])} is in the part that --no-kubernetes leaves out. Give only one of them.")
    for path in Pipelines(cluster, for_kubernetes=not no_kubernetes).compile(local_path(out, "--out")):
        click.echo(f"Wrote {path}.")
    if not (cluster.always_gpu or cluster.cpu_only):
        click.echo("No step asks for a GPU, which suits the default models. For others, compile with --always-gpu.")


@main.command()
@run_options
@out_folder
@overwrite_option
@store_option()
@force_option
@comparing
@click.option("--verbose", is_flag=True, help="Show the runner's and the steps' logs.")
def local(**values: Any) -> None:
    """Run the pipeline on this machine, with the options of `amber run`.

    The status is 3 if a re-selection refuses the new data, and 1 if a compared method failed.
    """
    from amber_lib.cli.display import show_result
    from amber_lib.steps.request import Request
    from pipelines import local

    settings, tracking, values = parse_run(values)
    if _store(values):
        outcome = local.reselect(Request.of(settings), tracking, values["store"], values["force"], values["verbose"])
        click.echo("\n".join(outcome.lines))
        if outcome.action == "refused":
            sys.exit(REFUSED_STATUS)
        return
    folder = local.select(Request.of(settings), tracking, values["out"], values["overwrite"], values["verbose"])
    if not show_result(folder):
        sys.exit(1)


@main.command()
@run_options
@click.option("--out", metavar="URI", help="The run folder, in a bucket or a volume.  [default: none]")
@store_option()
@force_option
@comparing
@kubeflow_options
@options_of(api.Server)
@name_option
def submit(**values: Any) -> None:
    """Start a run on Kubeflow."""
    click.echo(f"Started run {api.submit(*_request(values))}.")


@main.command()
@run_options
@cron_option
@store_option()
@comparing
@kubeflow_options
@options_of(api.Server)
@name_option
def schedule(cron: str, **values: Any) -> None:
    """Run on Kubeflow on a schedule. A schedule of the same name is replaced."""
    created, replaced = api.schedule(*_request(values), cron)
    if replaced:
        click.echo(f"Replaced the schedule; it is now {created}.")
        click.echo(f"Disabled {', '.join(replaced)}. A run in progress goes on.")
    else:
        click.echo(f"Created the schedule {created}.")


@main.command()
@run_options
@cron_option
@click.option("--work", required=True, metavar="URI", help="A place in a bucket or a volume for the steps' output.")
@click.option("--out", required=True, metavar="FILE", help="The DAG file to write.")
@store_option()
@options_of(Cluster, without=("retry_policy", "run_as_non_root"))
@options_of(api.Server, without=("host",))
@name_option
def airflow(cron: str, **values: Any) -> None:
    """Write an Airflow DAG that runs the steps as Kubernetes pods."""
    from pipelines.airflow import dag_source, write_dag

    path = local_path(values["out"], "--out")
    settings, tracking, values = parse_run(values)
    cron, name, cluster = " ".join(api.check_cron(cron)), table_name(_name(settings, values)), parse(Cluster, values)
    check_for_cluster(tracking, values["work"], values["store"], volumes=cluster.mounts.values())
    pods = {"namespace": values["namespace"], "service_account_name": values["service_account"]}
    write_dag(path, dag_source(name, cron, settings, tracking, cluster, values["work"], values["store"], pods))
    click.echo(f"Wrote {values['out']}.")


def _request(values: dict[str, Any]) -> tuple[api.Server, Any, str, dict[str, Any]]:
    settings, tracking, values = parse_run(values)
    store, out, cluster = _store(values), values.get("out"), parse(Cluster, values)
    check_for_cluster(tracking, store, out, volumes=cluster.mounts.values())
    parameters = {
        "settings": settings.as_json(),
        "tracking_uri": tracking.uri,
        "experiment": tracking.experiment,
        "artifact_location": tracking.artifact_location or "",
    } | ({"store": store, "force": values.get("force", False)} if store else {"out": out or ""})
    return parse(api.Server, values), Pipelines(cluster, settings).for_run(store), _name(settings, values), parameters


def _store(values: dict[str, Any]) -> str | None:
    if values["store"] and values.get("out"):
        raise AmberError("A re-selection keeps its run folders in the --store. Leave out --out.")
    if values["store"] and values["methods"]:
        raise AmberError("A comparison publishes nothing. Give either --methods or --store.")
    if values.get("force") and not values["store"]:
        raise AmberError("--force is for a re-selection. Give a --store, or leave it out.")
    return values["store"]


def _name(settings: Settings, values: dict[str, Any]) -> str:
    return values["name"] or f"amber-{table_name(settings.data)}-{table_name(settings.target)}"


if __name__ == "__main__":
    main(prog_name="python -m pipelines")
