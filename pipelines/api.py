"""Runs and schedules on a Kubeflow Pipelines server."""

import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import kfp
import kfp_server_api
import urllib3
from cronsim import CronSim, CronSimError

from amber_lib.errors import AmberError, without_secrets
from amber_lib.settings import Validated, option
from amber_lib.storage import printable, scheme_of

CRON_FIELD = r"[\d*/,-]*([a-z]{3}([,-][a-z]{3})*)?"


class Server(Validated):
    """Where Kubeflow is, and as whom its pods run."""

    host: str | None = option(None, "URL", "The Kubeflow Pipelines API.  [default: through your kubeconfig]")
    namespace: str | None = option(None, "NAME", "Your namespace, on a cluster with several users.")
    service_account: str | None = option(None, "NAME", "The Kubernetes service account of the pods.")


def check_cron(cron: str) -> list[str]:
    """The five fields of an ordinary cron line, with Sunday as 0, since Kubeflow's parser refuses 7."""
    fields = cron.lower().split()
    try:
        if len(fields) != 5 or not all(re.fullmatch(CRON_FIELD, field) for field in fields):
            raise CronSimError("it must have five plain fields")
        weekdays = CronSim(cron, datetime.now()).weekdays
    except CronSimError as error:
        raise AmberError(f"Bad value {cron!r} for --cron: {error}. For 03:00 on Mondays, give '0 3 * * 1'.") from error
    if "7" in fields[4]:
        fields[4] = ",".join(map(str, sorted({int(day) % 7 for day in weekdays})))  # type: ignore[arg-type]
    return fields


def submit(server: Server, pipeline: Any, name: str, parameters: dict[str, Any]) -> str:
    """Start one run of the pipeline, and return its id."""
    with _session(server, pipeline, name, parameters) as (client, request):
        return str(client.run_pipeline(**request).run_id)


def schedule(server: Server, pipeline: Any, name: str, parameters: dict[str, Any], cron: str) -> tuple[str, list[str]]:
    """Return the schedule's id, and the ids of those that it replaced.

    The API cannot change a schedule. The new one comes first, so that a failure leaves the old one running.
    The old one is disabled, because deleting it would also delete a run that it has in progress.
    """
    six_fields = " ".join(["0", *check_cron(cron)])  # Kubeflow starts with seconds, and misreads five fields
    with _session(server, pipeline, name, parameters) as (client, request):
        earlier = _enabled_schedules(client, request["experiment_id"], name)
        created = client.create_recurring_run(
            **request, cron_expression=six_fields, max_concurrency="1", no_catchup=True
        ).recurring_run_id
        for old in earlier:
            try:
                client.disable_recurring_run(old)
            except (kfp_server_api.ApiException, urllib3.exceptions.HTTPError, TimeoutError) as error:
                raise AmberError(
                    f"Created the schedule {created}, but could not disable {old}, so both will run. "
                    "Give the same command again, or disable it in Kubeflow."
                ) from error
    return created, earlier


def _enabled_schedules(client: kfp.Client, experiment_id: str, name: str) -> list[str]:
    found: list[Any] = []
    token = ""
    while True:
        page = client.list_recurring_runs(token, 100, experiment_id=experiment_id)
        found += page.recurring_runs or []
        if not (token := page.next_page_token):
            return [run.recurring_run_id for run in found if run.display_name == name and run.status != "DISABLED"]


@contextmanager
def _session(
    server: Server, pipeline: Any, name: str, parameters: dict[str, Any]
) -> Iterator[tuple[kfp.Client, dict[str, Any]]]:
    """A client, and what a request for a run and one for a schedule share."""
    if (scheme := scheme_of(server.host or "")) not in ("", "http", "https"):
        raise AmberError(f"{printable(server.host)} has the scheme {scheme!r}, but --host takes http or https.")
    where = without_secrets(server.host or "the cluster of your kubeconfig")
    try:
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore", category=FutureWarning):
            kfp.compiler.Compiler().compile(pipeline, package := str(Path(scratch, "pipeline.yaml")))
            client = kfp.Client(server.host, existing_token=os.environ.get("KFP_TOKEN"))
            experiment = client.create_experiment(parameters["experiment"], namespace=server.namespace)
            yield (
                client,
                {
                    "experiment_id": experiment.experiment_id,
                    "job_name": name,
                    "pipeline_package_path": package,
                    "params": parameters,
                    "enable_caching": False,
                    "service_account": server.service_account,
                },
            )
    except kfp_server_api.ApiException as error:
        hint = " Set KFP_TOKEN, and check --namespace." if error.status in (401, 403) else ""
        raise AmberError(f"Kubeflow at {where} answered {error.status}: {str(error.body)[:300]}{hint}") from error
    except (urllib3.exceptions.HTTPError, TimeoutError) as error:
        raise AmberError(f"Cannot reach Kubeflow at {where}. Check --host.") from error
