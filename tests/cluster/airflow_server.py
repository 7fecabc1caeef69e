"""Airflow's scheduler and API server, on loopback."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.servers import answers, free_port, started, wait_for


class Airflow:
    """`dags` is the folder that it reads."""

    def __init__(self, home, kubeconfig):
        self.port, self.dags, self._home = free_port(), home / "dags", home
        self.address = f"http://127.0.0.1:{self.port}"
        self.program = Path(os.environ["AIRFLOW_PYTHON"]).with_name("airflow")
        cluster = {"conn_type": "kubernetes", "extra": {"in_cluster": False, "kube_config_path": str(kubeconfig)}}
        self.environment = {
            "PATH": str(self.program.parent),
            "HOME": str(home),
            "AIRFLOW_HOME": str(home),
            "AIRFLOW_CONN_KUBERNETES_DEFAULT": json.dumps(cluster),
            "AIRFLOW__API__BASE_URL": self.address,
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",  # the default asks DNS
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__PARALLELISM": "1",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
        }

    def command(self, words):
        done = subprocess.run([self.program, *words.split()], env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def switch_on(self, dag):
        """Read the DAG's file, and return the id of the run that the scheduler then starts for its last due date."""
        self.command("dags reserialize")
        self._call("PATCH", f"dags/{dag}", {"is_paused": False})
        (run,) = wait_for(lambda: self._call("GET", f"dags/{dag}/dagRuns")["dag_runs"], f"a scheduled run of {dag}")
        return run["dag_run_id"]

    def trigger(self, dag, run):
        self._call("POST", f"dags/{dag}/dagRuns", {"dag_run_id": run, "logical_date": None})
        return run

    def result(self, dag, run):
        """The run's final state, and for each task its state and how often it was tried."""

        def final_state():
            state = self._call("GET", f"dags/{dag}/dagRuns/{run}")["state"]
            return state if state in ("success", "failed") else None

        state = wait_for(final_state, f"the end of {dag}'s run {run}", seconds=900)
        tasks = self._call("GET", f"dags/{dag}/dagRuns/{run}/taskInstances")["task_instances"]
        return state, {task["task_id"]: (task["state"], task["try_number"]) for task in tasks}

    def log(self, dag, run, task="*"):
        files = sorted(self._home.glob(f"logs/dag_id={dag}/run_id={run}/task_id={task}/*.log"))
        return "".join(path.read_text() for path in files)

    def _call(self, method, path, body=None):
        token = requests.get(f"{self.address}/auth/token", timeout=60).json()["access_token"]
        headers = {"Authorization": f"Bearer {token}"}
        reply = requests.request(method, f"{self.address}/api/v2/{path}", json=body, headers=headers, timeout=60)
        assert reply.ok, reply.text
        return reply.json()


@contextmanager
def airflow_server(home, kubeconfig):
    airflow = Airflow(home, kubeconfig)
    airflow.command("db migrate")
    server = [airflow.program, "api-server", "--host=127.0.0.1", f"--port={airflow.port}", "--workers=1"]
    scheduler = [airflow.program, "scheduler", "--skip-serve-logs"]  # that server would listen on every address
    health = f"{airflow.address}/api/v2/monitor/health"
    with (
        started(server, home / "api-server.log", lambda: answers(health), airflow.environment),
        started(scheduler, home / "scheduler.log", environment=airflow.environment),
    ):
        yield airflow
