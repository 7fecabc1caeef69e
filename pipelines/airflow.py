"""An Airflow DAG of the same steps. Each task runs `amber step` in the image, so Airflow needs no AMBER."""

import pprint
from pathlib import Path
from typing import Any

from amber_lib.errors import AmberError
from amber_lib.settings import Settings, Tracking
from amber_lib.steps import REFUSED_STATUS, UNCHANGED_STATUS, steps_of
from amber_lib.storage.local import atomic_write
from pipelines.cluster import KEY_FILE, KEY_FOLDER, REQUIRE_GPU, Cluster

# A run's id may hold any text, so its folder and its MLflow tag use a safe spelling of it.
RUN = "{{ dag.dag_id }}-{{ run_id | urlencode | replace('%', '_') | replace('/', '_') }}"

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
        tasks.append(_task(step.name, [*words, *log], cluster, pod_settings, trains=step.trains) | options)
    if store:
        words = [f"--{step.output.NAME}={folder}/{step.output.NAME}" for step in steps]
        tasks.append(_task("publish", [*words, *log], cluster, pod_settings))
    # It catches what a step cannot report itself, such as being killed for its memory.
    fail = _task("fail", [f"--pipeline-run={RUN}", *log], cluster, pod_settings)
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
    step: str, words: list[str], cluster: Cluster, pod_settings: dict[str, str | None], *, trains: bool = False
) -> dict[str, Any]:
    container: dict[str, Any] = {
        "name": "base",
        "resources": {"requests": {"cpu": cluster.cpu, "memory": cluster.memory}, "limits": {"memory": cluster.memory}},
        "envFrom": [{"secretRef": {"name": cluster.secret, "optional": True}}],
    }
    spec: dict[str, Any] = {"containers": [container]}
    if cluster.gcp_secret:
        spec["volumes"] = [{"name": "google", "secret": {"secretName": cluster.gcp_secret}}]
        container["volumeMounts"] = [{"name": "google", "mountPath": KEY_FOLDER, "readOnly": True}]
        container["env"] = [{"name": "GOOGLE_APPLICATION_CREDENTIALS", "value": KEY_FILE}]
    if trains:
        spec["nodeSelector"] = cluster.node_labels
        if not cluster.cpu_only:
            container["resources"]["limits"][cluster.gpu_type] = "1"
            container.setdefault("env", []).append({"name": REQUIRE_GPU, "value": "1"})
            spec["tolerations"] = [cluster.gpu_toleration]
    return {
        "task_id": step,
        "retries": cluster.retries,
        "image": cluster.image,
        "cmds": ["amber", "step", step],
        "arguments": words,
        "pod_template_dict": {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": spec},
        "startup_timeout_seconds": 1200,  # a GPU node may have to start first
        "termination_message_policy": "FallbackToLogsOnError",  # a failed task's error then holds the step's last lines
        **{key: value for key, value in pod_settings.items() if value},
    }


def _literal(text: str) -> str:
    """Text that Jinja and then Kubernetes leave as it is."""
    return text.replace("$", "$$").replace("{", "{{ '{' }}")
