"""The Airflow DAG: its commands, and the file in real Airflow."""

import ast
import json
import os
import subprocess
from pathlib import Path

import jinja2
import mlflow
import pytest

from amber_lib.jobs.reselection.store import Store
from pipelines.__main__ import main
from tests.support import amber, drifting_table

TARGET = "{{ y }} $(HOME)"


def write_dag(uri, server, more=""):
    words = f"airflow {uri}/t.parquet --keep 2 --counts 2 --image amber:1 --work {uri}/work --tracking-uri {server}"
    amber(f"{words} --out dags/amber.py {more}", "--cron", "0 3 * * 1", "--target", TARGET, command=main)


def written_tasks():
    (tasks,) = (
        node.value for node in ast.parse(Path("dags/amber.py").read_text()).body if isinstance(node, ast.Assign)
    )
    return ast.literal_eval(tasks)


def commands(run_id):
    """Each task's words after `amber`, as Airflow would render them."""
    context = {"dag": {"dag_id": "amber"}, "run_id": run_id}
    return {
        task["task_id"]: task["cmds"][1:] + [jinja2.Template(word).render(context) for word in task["arguments"]]
        for task in written_tasks()
    }


@pytest.mark.long
def test_the_tasks_commands_select_reselect_skip_and_refuse(bucket, tracking_server):
    bucket.blob("t.parquet").upload_from_string(drifting_table(600).rename(columns={"y": TARGET}).to_parquet())
    client = mlflow.MlflowClient(tracking_server)
    for more, run_id in (
        ("", "manual__it's 1"),
        (f"--store {bucket.uri}/store", "scheduled__2027-01-04T03:00:00+00:00"),
    ):
        write_dag(bucket.uri, tracking_server, f"--experiment airflow {more}")
        *steps, fail = commands(run_id).values()
        for words in steps:
            amber("", *words)
    runs = client.search_runs(client.get_experiment_by_name("airflow").experiment_id, order_by=["start_time"])
    assert [run.info.status for run in runs] == ["FINISHED"] * 2
    assert runs[0].data.metrics["selected_test_accuracy"] > 0.85
    assert set(Store(f"{bucket.uri}/store").read()[0].selected) == {"x0", "x1"}
    amber("", *commands("next")["ingest"], status=99)
    amber("", *fail, status=1)
    assert client.get_run(runs[1].info.run_id).info.status == "FINISHED"

    bucket.blob("t.parquet").upload_from_string(drifting_table(600)[:30].rename(columns={"y": TARGET}).to_parquet())
    assert amber("", *commands("cut")["ingest"], status=3).output

    shuffled = drifting_table(600).assign(y=lambda table: table.y.sample(frac=1, random_state=0).to_numpy())
    bucket.blob("t.parquet").upload_from_string(shuffled.rename(columns={"y": TARGET}).to_parquet())
    *steps, publish, fail = commands("shuffled").values()
    for words in steps:
        amber("", *words)
    assert amber("", *publish, status=3).output
    amber("", *fail, status=1)
    (run,) = client.search_runs(runs[0].info.experiment_id, "tags.`amber.pipeline_run` = 'amber-shuffled'")
    assert run.info.status == "FAILED"
    assert Store(f"{bucket.uri}/store").read()[0].version == 1


@pytest.mark.parametrize(
    ("more", "training"),
    [
        ("", []),
        ("--method cmim --final-model sklearn.ensemble:RandomForestClassifier", []),
        ("--method amber-retrain", ["eliminate"]),
        ("--ranker mine:build", ["train_ranker", "eliminate"]),
        ("--final-model resnet", ["train_final"]),
        ("--ranker cnn --device cpu", []),
        ("--ranker cnn --cpu-only", []),
        ("--device gpu", ["train_ranker", "eliminate", "train_final"]),
        ("--always-gpu", ["train_ranker", "eliminate", "train_final"]),
    ],
)
def test_a_pod_asks_for_a_gpu_where_it_gains_and_must_then_see_one(more, training):
    write_dag("gs://data", "https://mlflow.example.org", more)
    containers = {task["task_id"]: task["pod_template_dict"]["spec"]["containers"][0] for task in written_tasks()}
    required = {"name": "AMBER_REQUIRE_GPU", "value": "1"}
    assert [name for name, container in containers.items() if required in container["env"]] == training
    assert [name for name in containers if "nvidia.com/gpu" in containers[name]["resources"]["limits"]] == training


def test_on_a_cpu_cluster_the_training_steps_still_choose_their_nodes_and_all_ask_for_a_disk():
    write_dag("s3://data", "https://mlflow.example.org", "--cpu-only --node-selector pool=big --disk 50Gi")
    pods = {task["task_id"]: task["pod_template_dict"]["spec"] for task in written_tasks()}
    assert [name for name in pods if pods[name]["nodeSelector"]] == ["train_ranker", "eliminate", "train_final"]
    assert {pod["containers"][0]["resources"]["requests"]["ephemeral-storage"] for pod in pods.values()} == {"50Gi"}


def test_another_file_is_not_overwritten():
    Path("mine.py").write_text("mine")
    words = "airflow t --target y --image i --work gs://w --tracking-uri https://m.example.org --out mine.py --cron"
    assert "not a DAG that AMBER wrote" in amber(words, "0 3 * * *", command=main, status=2).output


LOAD = """
import json
from pathlib import Path
from airflow.dag_processing.dagbag import DagBag
bag = DagBag("dags")
assert not bag.import_errors, bag.import_errors
(dag,) = bag.dags.values()
tasks = {}
for task in dag.tasks:
    task.render_template_fields({"dag": dag, "run_id": "manual__1"})
    pod = task.build_pod_request_obj(dry_run=True).to_dict()["spec"]
    tasks[task.task_id] = {"after": sorted(task.upstream_task_ids), "skip": list(task.skip_on_exit_code), "pod": pod}
Path("result.json").write_text(json.dumps({"schedule": dag.schedule, "tasks": tasks}))
"""


def in_airflow(script, *arguments):
    """Run `script` in Airflow's environment, and return what it writes to result.json."""
    environment = os.environ | {"AIRFLOW_HOME": str(Path.cwd()), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    command = [os.environ["AIRFLOW_PYTHON"], "-c", script, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(Path("result.json").read_text())


@pytest.mark.airflow
def test_the_dag_loads_in_airflow_and_builds_its_pods():
    write_dag(
        "gs://data",
        "https://mlflow.example.org",
        "--store gs://data/store --name amber --namespace ml --gcp-secret key --always-gpu",
    )
    dag = in_airflow(LOAD)
    tasks, order = dag["tasks"], ["ingest", "train_ranker", "eliminate", "train_final", "publish"]
    assert dag["schedule"] == "0 3 * * 1"
    assert [tasks[name]["after"] for name in order[1:]] == [[name] for name in order[:-1]]
    assert tasks["fail"]["after"] == sorted(order)
    assert tasks["ingest"]["skip"] == [99]
    for name, words in commands("manual__1").items():
        (container,) = tasks[name]["pod"]["containers"]
        assert container["command"] + container["args"] == ["amber", *words]
        assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (name in order[1:4])
        assert container["env_from"][0]["secret_ref"]["name"] == "amber-mlflow"
        assert container["volume_mounts"][0]["mount_path"] == "/var/secrets/google"
        assert ("AMBER_REQUIRE_GPU" in [variable["name"] for variable in container["env"]]) == (name in order[1:4])
        assert container["termination_message_policy"] == "FallbackToLogsOnError"


# Airflow runs the DAG with the real operator. Only its calls to Kubernetes are replaced, by pods that end as told.
RUN = """
import json, sys
from datetime import timedelta
from pathlib import Path
from unittest.mock import MagicMock
from airflow.dag_processing.dagbag import DagBag
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator as Operator
from airflow.utils.db import initdb
from kubernetes.client import models as k8s

def start(self, pod_request_obj, context):
    code, pod = codes.get(self.task_id, 0), pod_request_obj
    ended = k8s.V1ContainerState(terminated=k8s.V1ContainerStateTerminated(exit_code=code, message="Too few rows."))
    status = k8s.V1ContainerStatus(name="base", state=ended, image="", image_id="", ready=False, restart_count=0)
    pod.status = k8s.V1PodStatus(phase="Failed" if code else "Succeeded", container_statuses=[status])
    Operator.pod_manager.await_pod_completion.return_value = pod
    started.append(self.task_id)
    return pod

Operator.client, Operator.pod_manager, Operator.find_pod, Operator.await_pod_start = (MagicMock() for _ in range(4))
Operator.hook, Operator.get_or_create_pod = MagicMock(is_in_cluster=False), start
initdb()
results = []
for codes in json.loads(sys.argv[1]):
    (dag,) = DagBag("dags").dags.values()
    started, errors = [], []
    for task in dag.tasks:
        task.retry_delay = timedelta(0)
        task.on_failure_callback = [lambda context: errors.append(str(context["exception"]))]
    results.append({"state": dag.test().state, "started": started, "errors": errors})
Path("result.json").write_text(json.dumps(results))
"""


@pytest.mark.airflow
def test_airflow_retries_a_crash_but_not_a_refusal():
    write_dag("gs://data", "https://mlflow.example.org", "--store gs://data/store --name amber --namespace ml")
    codes = [{"ingest": 3}, {"publish": 3}, {"ingest": 137}, {"ingest": 99}, {}]
    runs = in_airflow(RUN, json.dumps([{"fail": 1, **told} for told in codes]))
    steps = ["ingest", "train_ranker", "eliminate", "train_final", "publish"]
    assert [(run["state"], run["started"]) for run in runs] == [
        ("failed", ["ingest", "fail"]),
        ("failed", [*steps, "fail"]),
        ("failed", ["ingest", "ingest", "ingest", "fail"]),
        ("success", ["ingest"]),
        ("success", steps),
    ]
    assert runs[0]["errors"][0] == runs[1]["errors"][0] == "Too few rows."
