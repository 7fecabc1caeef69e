"""The generated DAGs under a real Airflow scheduler, with pods that a real Kubernetes admits and places."""

import os
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import requests
import yaml

from amber_lib.artifacts.manifest import CHECKPOINT
from amber_lib.jobs.reselection.history import history
from amber_lib.jobs.reselection.store import Store
from amber_lib.storage import storage_for
from pipelines.__main__ import main
from pipelines.cluster import KUBEFLOW_SECRET
from tests.cluster.airflow_server import airflow_server
from tests.cluster.control_plane import NAMESPACE, collection, control_plane, manifest
from tests.cluster.pod_runner import running_pods
from tests.servers import free_port, kill, wait_for
from tests.support import ROOT, amber, drifting_table, serving, simple_table

pytestmark = pytest.mark.cluster
TRAINING = ["train_ranker", "eliminate", "train_final"]


def shipped(name):
    """The objects of one of the manifests that the docs tell a user to apply, by kind."""
    text = (ROOT / "pipelines/manifests" / name).read_text()
    return {thing["kind"]: thing for thing in yaml.safe_load_all(text)}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as api:
        keys = {"accesskey": os.environ["AWS_ACCESS_KEY_ID"], "secretkey": os.environ["AWS_SECRET_ACCESS_KEY"]}
        api.create(manifest("Secret", KUBEFLOW_SECRET, stringData=keys))
        yield api


@pytest.fixture(scope="module")
def runner(api, tmp_path_factory):
    with running_pods(api, tmp_path_factory.mktemp("pods")) as runner:
        yield runner


@pytest.fixture(scope="module")
def airflow(api, runner, tmp_path_factory):
    """It may do only what the shipped role allows."""
    home, role = tmp_path_factory.mktemp("airflow"), api.create(shipped("airflow-role.yaml")["Role"])
    api.create(manifest("ServiceAccount", "airflow"))
    binding = {
        "apiVersion": role["apiVersion"],
        "roleRef": {"kind": "Role", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": "airflow", "namespace": NAMESPACE}],
    }
    api.create(manifest("RoleBinding", "airflow", **binding))
    token = api("POST", f"{collection('ServiceAccount')}/airflow/token", {"spec": {}})["status"]["token"]
    with airflow_server(home, api.write_kubeconfig(home / "kubeconfig.json", token)) as airflow:
        yield airflow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """MLflow with the shipped flags, but on loopback and in a scratch folder."""
    home, port = tmp_path_factory.mktemp("mlflow"), free_port()
    (container,) = shipped("mlflow.yaml")["Deployment"]["spec"]["template"]["spec"]["containers"]
    flags = dict(word.replace("/data/", f"{home}/").split("=") for word in container["args"])
    flags |= {"--host": "127.0.0.1", "--port": port}
    command = [sys.executable, "-m", *container["command"], *(f"{flag}={value}" for flag, value in flags.items())]
    with serving(command, home, port) as address:
        yield address


@pytest.fixture
def write_dag(airflow, server, s3_server, s3_bucket):
    def write(name, words):
        cluster = f"--namespace {NAMESPACE} --s3-endpoint {s3_server} --s3-secret {KUBEFLOW_SECRET} --image amber:1"
        places = f"--work {s3_bucket.uri}/work --tracking-uri {server} --experiment {name} --name {name}"
        words = f"airflow {words} {cluster} --node-selector pool=gpu {places} --out {airflow.dags / name}.py"
        amber(words, "--cron", "0 3 * * 1", command=main)

    return write


def mlflow_runs(server, experiment):
    client = mlflow.MlflowClient(server)
    return client.search_runs(client.get_experiment_by_name(experiment).experiment_id, order_by=["start_time"])


def test_the_namespace_admits_the_shipped_mlflow_server_and_no_unrestricted_pod(api):
    things = shipped("mlflow.yaml")
    for thing in things.values():
        api.create(thing)
    spec, trial = things["Deployment"]["spec"]["template"]["spec"], f"{collection('Pod')}?dryRun=All"
    api("POST", trial, manifest("Pod", "mlflow", spec=spec))
    del spec["containers"][0]["securityContext"]
    assert "violates PodSecurity" in api.request("POST", trial, manifest("Pod", "mlflow", spec=spec)).text


@pytest.mark.parametrize(("host", "status"), [("amber-mlflow:5000", 200), ("mlflow.example.org", 403)])
def test_the_shipped_mlflow_server_answers_to_its_services_name(server, host, status):
    path = "/api/2.0/mlflow/experiments/get?experiment_id=0"
    assert requests.get(server + path, headers={"Host": host}, timeout=30).status_code == status


def test_a_selection_whose_elimination_pod_is_killed(api, runner, airflow, server, write_dag, s3_bucket, tmp_path):
    (volume := tmp_path / "volume").mkdir()
    add_volume(api, "tables")
    target = "{{y}}$(AWS_ENDPOINT_URL_S3)"  # neither Airflow nor Kubernetes may fill it in
    # So many columns, one to a round, that the elimination goes on for seconds after its first checkpoint.
    simple_table(1500, 220).rename(columns={"y": target}).to_parquet(volume / "t.parquet")
    # With `--device cpu`, a pod that was given a GPU does not look for it.
    settings = f"{volume}/t.parquet --target {target} --keep 2 --counts 2 --step 1 --device cpu"
    write_dag("selection", f"{settings} --always-gpu --volume tables:{volume}")
    run, storage = airflow.switch_on("selection"), storage_for(s3_bucket.uri)

    def has_checkpoint():
        assert not any(pod.status for pod in runner.pods), runner.pods[-1].log
        return storage.glob(f"{s3_bucket.uri}/work/*/ranking/{CHECKPOINT}")

    wait_for(has_checkpoint, "a checkpoint", seconds=400)
    kill(runner.pods[-1].process)
    state, tasks = airflow.result("selection", run)
    assert state == "success", airflow.log("selection", run)[-5000:]
    assert (tasks["eliminate"], tasks["fail"][0]) == (("success", 2), "skipped")
    pods = [pod for pod in runner.pods if pod.dag == "selection"]
    assert [(pod.task, pod.node, pod.status) for pod in pods] == [
        ("ingest", "cpu", 0),
        ("train_ranker", "gpu", 0),
        ("eliminate", "gpu", 137),
        ("eliminate", "gpu", 0),
        ("train_final", "gpu", 0),
        ("evaluate", "cpu", 0),
    ]
    assert f"Going on from {s3_bucket.uri}/work/" in airflow.log("selection", run, "eliminate")

    amber(f"select {settings} --out unbroken")
    (ranking,) = storage.glob(f"{s3_bucket.uri}/work/*/ranking/ranking.parquet")
    with storage.reading(ranking.address) as path:
        pd.testing.assert_frame_equal(pd.read_parquet(path), pd.read_parquet("unbroken/ranking/ranking.parquet"))
    assert not storage.glob(f"{s3_bucket.uri}/work/*/ranking/{CHECKPOINT}")
    (logged,) = mlflow_runs(server, "selection")
    assert logged.info.status == "FINISHED"
    assert logged.data.metrics["selected_test_accuracy"] > 0.9
    assert not api("GET", collection("Pod"))["items"]
    seen = airflow.log("selection", run) + Path(airflow.dags, "selection.py").read_text() + str(pods[0].container)
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in seen


def test_a_reselection_publishes_and_a_refused_week_leaves_the_champion(runner, airflow, server, write_dag, s3_bucket):
    store, table = Store(f"{s3_bucket.uri}/store"), drifting_table(600)
    s3_bucket.put_object(Key="t.parquet", Body=table.to_parquet())
    places = f"--store {store.location} --artifact-location {s3_bucket.uri}/mlflow"
    write_dag("weekly", f"{s3_bucket.uri}/t.parquet --target y --keep 2 {places}")
    run = airflow.switch_on("weekly")
    assert airflow.result("weekly", run)[0] == "success", airflow.log("weekly", run)[-5000:]
    pods = [(pod.task, pod.node) for pod in runner.pods if pod.dag == "weekly"]
    assert pods == [(task, "cpu") for task in ("ingest", *TRAINING, "publish")]
    current, client = store.read()[0], mlflow.MlflowClient(server, server)
    champion = client.get_model_version_by_alias(current.model_name, "champion")
    assert (set(current.selected), champion.tags["amber.folder"]) == ({"x0", "x1"}, current.folder)
    assert "MLmodel" in {Path(item.key).name for item in s3_bucket.objects.filter(Prefix="mlflow/")}

    s3_bucket.put_object(Key="t.parquet", Body=table[:200].to_parquet())
    state, tasks = airflow.result("weekly", airflow.trigger("weekly", "short"))
    assert (state, tasks["ingest"], tasks["publish"][0]) == ("failed", ("failed", 1), "upstream_failed")
    assert "most rows are gone" in airflow.log("weekly", "short", "ingest")
    assert store.read()[0] == current
    assert client.get_model_version_by_alias(current.model_name, "champion").version == champion.version
    assert [check.action for check in history(store)] == ["published", "refused"]
    assert [run.info.status for run in mlflow_runs(server, "weekly")] == ["FINISHED", "FAILED"]


def add_volume(api, name):
    """A claim that is bound already, since no controller runs. The pods find its files at the path that they mount."""
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
    api.create(manifest("PersistentVolume", name, spec={"capacity": size, "hostPath": {"path": "/none"}, **modes}))
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    spec = {"volumeName": name, "resources": {"requests": size}, **modes}
    api.create(manifest("PersistentVolumeClaim", name, bound, spec=spec))
