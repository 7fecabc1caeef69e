"""The Airflow DAG: its commands, and the file in real Airflow."""

import ast
import json
import os
import subprocess
from pathlib import Path

import jinja2
import mlflow
import pytest

from amber_lib.reselection.store import Store
from pipelines.__main__ import main
from tests.support import amber, drifting_table

TARGET = "{{ y }} $(HOME)"


def write_dag(uri, server, more=""):
    words = f"airflow {uri}/t.parquet --keep 2 --counts 2 --image amber:1 --work {uri}/work --tracking-uri {server}"
    amber(f"{words} --out dags/amber.py {more}", "--cron", "0 3 * * 1", "--target", TARGET, command=main)


def commands(run_id):
    """Each task's words after `amber`, as Airflow would render them."""
    (tasks,) = (
        node.value for node in ast.parse(Path("dags/amber.py").read_text()).body if isinstance(node, ast.Assign)
    )
    context = {"dag": {"dag_id": "amber"}, "run_id": run_id}
    return {
        task["task_id"]: task["cmds"][1:] + [jinja2.Template(word).render(context) for word in task["arguments"]]
        for task in ast.literal_eval(tasks)
    }


def test_the_tasks_commands_select_reselect_and_report_failure(bucket, tracking_server):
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
    assert "Skipped" in amber("", *commands("next")["ingest"], status=99).output
    amber("", *fail, status=1)
    assert client.get_run(runs[1].info.run_id).info.status == "FAILED"


def test_another_file_is_not_overwritten():
    Path("mine.py").write_text("mine")
    words = "airflow t --target y --image i --work gs://w --tracking-uri https://m.example.org --out mine.py --cron"
    assert "not a DAG that AMBER wrote" in amber(words, "0 3 * * *", command=main, status=2).output


LOAD = """
import json
from airflow.dag_processing.dagbag import DagBag
bag = DagBag("dags")
assert not bag.import_errors, bag.import_errors
(dag,) = bag.dags.values()
tasks = {}
for task in dag.tasks:
    task.render_template_fields({"dag": dag, "run_id": "manual__1"})
    pod = task.build_pod_request_obj(dry_run=True).to_dict()["spec"]
    tasks[task.task_id] = {"after": sorted(task.upstream_task_ids), "skip": list(task.skip_on_exit_code), "pod": pod}
print(json.dumps({"schedule": dag.schedule, "tasks": tasks}))
"""


@pytest.mark.airflow
def test_the_dag_loads_in_airflow_and_builds_its_pods(tmp_path):
    write_dag(
        "gs://data",
        "https://mlflow.example.org",
        "--store gs://data/store --name amber --namespace ml --gcp-secret key",
    )
    python = Path(os.environ["AIRFLOW_PYTHON"])
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    done = subprocess.run([python, "-c", LOAD], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    dag = json.loads(done.stdout.splitlines()[-1])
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
