"""An Airflow DAG of the same steps. Each task runs `amber step` in the image, so Airflow needs no AMBER."""

import pprint
from pathlib import Path
from typing import Any

from amber_lib.errors import AmberError
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import REFUSED_STATUS, UNCHANGED_STATUS, steps_of
from amber_lib.storage.local import atomic_write
from pipelines.cluster import KEY_FOLDER, Cluster, Placement

# A run's id may hold any text, so its folder and its MLflow tag use a safe spelling of it.
RUN = "{{ dag.dag_id }}-{{ run_id | urlencode | replace('%', '_') | replace('/', '_') }}"
# What the `restricted` Pod Security level asks for. The image's own user is not root.
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}

DAG = '''"""AMBER on Kubernetes. Written by `python -m pipelines airflow`; write it again to change it."""

from datetime import UTC, datetime, timedelta

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG, chain

try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # early releases of Airflow 3
    from airflow.exceptions import AirflowFailException

TASKS = {tasks}


class AmberStep(KubernetesPodOperator):
    """A pod that is not tried again when it refuses the new data, since the answer would be the same."""

    def cleanup(self, pod, remote_pod, *args, **kwargs):
        try:
            super().cleanup(pod, remote_pod, *args, **kwargs)  # raises if the pod failed
        except Exception as error:
            for container in (remote_pod.status and remote_pod.status.container_statuses) or []:
                ended = container.state and container.state.terminated
                if container.name == self.base_container_name and ended and ended.exit_code == {refused}:
                    raise AirflowFailException(ended.message or "AMBER refused the new data.") from error
            raise


with DAG(
    {name!r}, schedule={cron!r}, start_date=datetime(2025, 1, 1, tzinfo=UTC), catchup=False, max_active_runs=1
) as dag:
    *steps, fail = (AmberStep(retry_delay=timedelta(seconds=30), **task) for task in TASKS)
    chain(*steps)
    steps >> fail
'''


def dag_source(
    name: str,
    cron: str,
    settings: Settings,
    tracking: Tracking,
    cluster: Cluster,
    work: str,
    store: str | None,
    pod_settings: dict[str, str | None],
) -> str:
    """The Python source of the DAG, which is a re-selection if it has a `store`.

    Each of its runs keeps the steps' directories in a folder below `work`.
    """
    log = [f"--tracking-uri={tracking.uri}", f"--experiment={tracking.experiment}"]
    if tracking.artifact_location:
        log.append(f"--artifact-location={tracking.artifact_location}")
    log = [_literal(word) for word in log]

    def task(step: str, words: list[str]) -> dict[str, Any]:
        return _task(step, [*words, *log], cluster, cluster.placement(step, settings), pod_settings)

    folder, steps, tasks = f"{_literal(work.rstrip('/'))}/{RUN}", steps_of("reselect" if store else "run"), []
    for step in steps:
        words = [f"--{kind.NAME}={folder}/{kind.NAME}" for kind in step.inputs]
        words += [f"--out={folder}/{step.output.NAME}", "--overwrite"]
        options = {}
        if not step.inputs:
            words += [f"--settings={settings.as_json()}", f"--pipeline-run={RUN}"]
            if store:
                words.append(_literal(f"--store={store}"))
            options["skip_on_exit_code"] = UNCHANGED_STATUS
        tasks.append(task(step.name, words) | options)
    if store:
        words = [f"--{step.output.NAME}={folder}/{step.output.NAME}" for step in steps]
        tasks.append(task("publish", words))
    # It catches what a step cannot report itself, such as being killed for its memory.
    fail = task("fail", [f"--pipeline-run={RUN}"])
    tasks.append(fail | {"retries": 0, "trigger_rule": "one_failed"})
    listed = pprint.pformat(tasks, width=120, sort_dicts=False)
    return DAG.format(name=name, cron=cron, tasks=listed, refused=REFUSED_STATUS)


def write_dag(path: Path, source: str) -> None:
    """Write the DAG's file. Only one that AMBER wrote is replaced."""
    if path.exists() and not path.read_bytes().startswith(DAG.partition("\n")[0].encode()):
        raise AmberError(f"{path} is not a DAG that AMBER wrote. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as draft:  # Airflow may read it at any moment
        draft.write_text(source, encoding="utf-8")


def _task(
    step: str, words: list[str], cluster: Cluster, placement: Placement, pod_settings: dict[str, str | None]
) -> dict[str, Any]:
    return {
        "task_id": step,
        "retries": cluster.retries,
        "image": cluster.image,
        "cmds": ["amber", "step", step],
        "arguments": words,
        "pod_template_dict": {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": _pod_spec(cluster, placement)},
        "startup_timeout_seconds": 1200,  # a GPU node may have to start first
        "termination_message_policy": "FallbackToLogsOnError",  # a failed task's error then holds the step's last lines
        **{key: value for key, value in pod_settings.items() if value},
    }


def _pod_spec(cluster: Cluster, placement: Placement) -> dict[str, Any]:
    variables: list[dict[str, Any]] = [
        {"name": name, "value": value} for name, value in cluster.variables(placement).items()
    ]
    for key, name in cluster.s3_variables.items():
        variables.append({"name": name, "valueFrom": {"secretKeyRef": {"name": cluster.s3_secret, "key": key}}})
    volumes, mounts = _volumes(cluster)
    container = {
        "name": "base",
        "resources": {
            "requests": {"cpu": cluster.cpu, "memory": cluster.memory, "ephemeral-storage": cluster.disk},
            "limits": {"memory": cluster.memory} | ({cluster.gpu_type: "1"} if placement.gpu else {}),
        },
        "env": variables,
        "envFrom": [{"secretRef": {"name": cluster.secret, "optional": True}}],
        "volumeMounts": mounts,
        "securityContext": RESTRICTED,
    }
    return {
        "containers": [container],
        "volumes": volumes,
        "nodeSelector": placement.node_labels,
        "tolerations": [cluster.gpu_toleration] if placement.gpu else [],
    }


def _volumes(cluster: Cluster) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The pod's volumes, and the container's mounts of them."""
    volumes: list[dict[str, Any]] = []
    mounts: list[dict[str, Any]] = []
    if cluster.gcp_secret:
        volumes.append({"name": "google", "secret": {"secretName": cluster.gcp_secret}})
        mounts.append({"name": "google", "mountPath": KEY_FOLDER, "readOnly": True})
    for number, (claim, path) in enumerate(cluster.mounts.items()):
        volumes.append({"name": f"volume-{number}", "persistentVolumeClaim": {"claimName": claim}})
        mounts.append({"name": f"volume-{number}", "mountPath": path})
    return volumes, mounts


def _literal(text: str) -> str:
    """Text that Jinja and then Kubernetes leave as it is."""
    return text.replace("$", "$$").replace("{", "{{ '{' }}")
