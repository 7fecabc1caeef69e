"""The compiled pipelines, their local runs, and the requests for a cluster."""

import json
import re
from functools import partial
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from kfp import compiler, dsl
from kfp.components import load_component_from_file

import components.joins
import components.steps
from amber_lib.jobs.reselection.store import Store
from amber_lib.settings import Settings
from pipelines.__main__ import main
from pipelines.api import check_cron
from tests.kubeflow_schemas import INSTALLED
from tests.stand_ins import Kubeflow, standing_in
from tests.support import ROOT, amber, drifting_table, free_port, history, simple_table, summary

pipelines = partial(amber, command=main)
ON_CLUSTER = "gs://data/t.parquet --target y --image amber:1 --tracking-uri https://mlflow.example.org"


def compiled(words="", name="selection"):
    """By step: the container, the Kubernetes settings, and the task."""
    pipelines(f"compile --image amber:1 --out out {words}")
    spec, platform = yaml.safe_load_all(Path(f"out/{name}.yaml").read_text())
    dags = [spec["root"]["dag"], *(component["dag"] for component in spec["components"].values() if "dag" in component)]
    tasks = {name: task for dag in dags for name, task in dag["tasks"].items()}
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    return {
        name.removeprefix("exec-"): (executor["container"], pods[name], tasks[name.removeprefix("exec-")])
        for name, executor in spec["deploymentSpec"]["executors"].items()
    }


@pytest.mark.parametrize("name", ["selection", "reselection"])
@pytest.mark.slow
def test_training_steps_ask_for_a_gpu_and_steps_are_retried_and_never_cached(name, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "hunter2")
    steps = compiled("--always-gpu --node-selector pool=a100 --toleration gpu=yes --gcp-secret key --memory 3Gi", name)
    training = {"train-ranker", "eliminate", "merge-rankings", "train-final"}
    assert set(steps) >= training | {"ingest", "end-run", "evaluate" if name == "selection" else "publish"}
    for step, (container, pod, task) in steps.items():
        assert container["image"] == "amber:1"
        assert "pip install" not in json.dumps(container)
        assert not task["cachingOptions"].get("enableCache")
        if not step.startswith("fail-if-refused"):
            assert task["retryPolicy"]["maxRetryCount"] == 2
            assert int(task["retryPolicy"]["backoffMaxDuration"].removesuffix("s")) == 30 * 24 * 3600
        assert container["resources"]["resourceMemoryLimit"] in ("3Gi", "1Gi")
        assert pod["secretAsEnv"][0]["optional"]
        assert pod["secretAsVolume"][0]["secretName"] == "key"
        assert ("accelerator" in container["resources"]) == ("tolerations" in pod) == (step in training)
        assert ({"name": "AMBER_REQUIRE_GPU", "value": "1"} in container["env"]) == (step in training)
    container, pod, _ = steps["eliminate"]
    assert (
        container["resources"]["accelerator"].items()
        >= {"resourceType": "nvidia.com/gpu", "resourceCount": "1"}.items()
    )
    assert pod["nodeSelector"]["labels"] == {"pool": "a100"}
    assert pod["tolerations"] == [{"key": "gpu", "operator": "Equal", "value": "yes", "effect": "NoSchedule"}]
    text = Path(f"out/{name}.yaml").read_text()
    assert "hunter2" not in text
    assert not next(yaml.safe_load_all(text))["root"]["inputDefinitions"]["parameters"]["tracking_uri"].get(
        "isOptional"
    )


@pytest.mark.slow
def test_by_default_no_step_asks_for_a_gpu_or_waits_for_a_gpu_node():
    assert not re.search("accelerator|tolerations|REQUIRE_GPU|a100", json.dumps(compiled("--node-selector pool=a100")))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("secret", "keys"),
    [
        ("mine", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]),
        ("mlpipeline-minio-artifact", ["accesskey", "secretkey"]),
    ],
)
def test_every_pod_gets_the_s3_server_its_secret_and_the_volumes(secret, keys):
    steps = compiled(f"--s3-endpoint http://s3:9000 --s3-region eu --s3-secret {secret} --volume a:/a --volume b:/b/c")
    for container, pod, _ in steps.values():
        variables = {variable["name"]: variable["value"] for variable in container["env"]}
        assert variables == {
            "AWS_ENDPOINT_URL_S3": "http://s3:9000",
            "AWS_DEFAULT_REGION": "eu",
            "AMBER_VOLUMES": "/a:/b/c",
        }
        assert pod["secretAsEnv"][1]["secretName"] == secret
        assert [(key["secretKey"], key["envVar"]) for key in pod["secretAsEnv"][1]["keyToEnv"]] == [
            (keys[0], "AWS_ACCESS_KEY_ID"),
            (keys[1], "AWS_SECRET_ACCESS_KEY"),
        ]
        assert [(mount["constant"], mount["mountPath"]) for mount in pod["pvcMount"]] == [("a", "/a"), ("b", "/b/c")]


@pytest.mark.slow
def test_without_the_kubernetes_part_a_pipeline_is_one_document():
    words = "compile --image amber:1 --out out --no-kubernetes --always-gpu --gpu-type NVIDIA_L4"
    pipelines(words)
    for path in Path("out").glob("*.yaml"):
        assert "NVIDIA_L4" in json.dumps(yaml.safe_load(path.read_text()))  # as Vertex AI's loader reads it
    assert "--s3-secret is in the part" in pipelines(f"{words} --s3-secret keys", status=2).output


@pytest.mark.slow
def test_the_outcomes_of_ingest_and_publish_go_to_tasks_that_are_never_retried():
    steps = compiled("--retry-policy Always", "reselection")
    checks = [task for name, (_, _, task) in steps.items() if name.startswith("fail-if-refused")]
    assert not any("retryPolicy" in task for task in checks)
    after_publish, after_ingest = (task["inputs"]["artifacts"]["outcome"] for task in checks)
    assert after_publish == {"taskOutputArtifact": {"producerTask": "publish", "outputArtifactKey": "outcome"}}
    assert after_ingest == {"componentInputArtifact": "pipelinechannel--ingest-outcome"}


@pytest.mark.slow
def test_components_work_in_somebody_elses_pipeline():
    compiled()
    load = {path.stem: load_component_from_file(str(path)) for path in Path("out/components").iterdir()}

    @dsl.pipeline
    def theirs(uri: str):
        dataset = load["ingest"](settings="{}", tracking_uri=uri).outputs["dataset"]
        ranker = load["train_ranker"](dataset=dataset, tracking_uri=uri).outputs["ranker"]
        load["eliminate"](dataset=dataset, ranker=ranker, tracking_uri=uri)

    compiler.Compiler().compile(theirs, "theirs.yaml")
    assert len(theirs.pipeline_spec.root.dag.tasks) == 3
    assert {output.type for output in load["evaluate"].component_spec.outputs.values()} >= {
        "system.Metrics@0.0.1",
        "system.HTML@0.0.1",
    }


@pytest.mark.slow
def test_the_components_alone_give_the_commands_result_and_survive_an_outage(finished, store, monkeypatch):
    folder, data, _ = finished
    names = ("dataset", "ranker", "ranking", "model", "report", "page")
    dataset, ranker, ranking, model, report, page = (dsl.Artifact(uri=str(Path(name).resolve())) for name in names)
    settings = json.dumps({"data": str(data), "target": "churn", "split_column": "split", "keep": 4})
    assert components.steps.ingest(settings, store, dataset, dsl.Artifact(uri="outcome"), on_cluster=False)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    down, metrics = f"http://127.0.0.1:{free_port()}", dsl.Metrics()
    components.steps.train_ranker(dataset, down, ranker)
    components.steps.eliminate(dataset, ranker, down, ranking)
    components.steps.train_final(dataset, ranking, down, model)
    components.steps.evaluate(dataset, ranking, model, down, report, metrics, page)
    assert metrics.metadata["selected_test_accuracy"] == summary(folder)["test_score"]
    assert "Choose the count" in Path(page.path).read_text()
    components.joins.save(dataset, ranker, ranking, model, report, store, out="run")
    assert len(history(mlflow.MlflowClient(store), summary("run")["mlflow_run_id"], "val_accuracy")) == 7


@pytest.mark.parametrize("uri", ["sqlite:///mlflow.db", "file:///tmp/mlruns", "mlruns", ""])
def test_a_pod_refuses_a_store_that_would_die_with_it(uri, capsys):
    with pytest.raises(SystemExit):
        components.steps.ingest('{"data": "t.csv", "target": "y"}', uri, dsl.Dataset(uri="dataset"), dsl.Artifact())
    assert "must be an MLflow server" in capsys.readouterr().err


@given(st.text() | st.sampled_from(["python3", "{{$.x}}", "$(HOME)", "{% x %}", "{#", '\\{"']))
def test_settings_survive_every_runner(name):
    settings = Settings.parse({"data": "t", "target": name, "keep": 1.0, "feature_groups": {name: ["a"]}})
    assert not re.search(r"python3|\$|\{[{%#]", settings.as_json())
    assert Settings.from_json(settings.as_json()) == settings


def test_local_run_on_a_bucket_and_a_server_equals_amber_run(bucket, tracking_server):
    bucket.blob("t.parquet").upload_from_string(simple_table().rename(columns={"y": "python3"}).to_parquet())
    options = f"{bucket.uri}/t.parquet --target python3 --keep 2 --repeats 2 --counts all"
    log = f"--tracking-uri {tracking_server} --experiment piped --artifact-location {bucket.uri}/mlflow"
    printed = pipelines(f"local {options} {log} --out piped").output
    amber(f"run {options} --out plain")
    assert (printed.count("eliminate ..."), printed.count("train-final ...")) == (2, 6)

    files = [{path.relative_to(folder) for path in Path(folder).rglob("*")} for folder in ("piped", "plain")]
    assert files[0] == files[1]
    for name in files[0]:
        if name.suffix == ".parquet":
            pd.testing.assert_frame_equal(pd.read_parquet("piped" / name), pd.read_parquet("plain" / name))
    assert summary("piped")["selected"] == summary("plain")["selected"]

    client = mlflow.MlflowClient(tracking_server)
    (run,) = client.search_runs(client.get_experiment_by_name("piped").experiment_id)
    assert (run.info.run_id, run.info.status) == (summary("piped")["mlflow_run_id"], "FINISHED")
    assert len(history(client, run.info.run_id, "val_accuracy")) == 6
    assert list(history(client, run.info.run_id, "test_accuracy")) == [1, 2, 3, 4, 5, 6]
    assert {"report.html", "MLmodel"} <= {Path(blob.name).name for blob in bucket.list_blobs(prefix="mlflow/")}


@pytest.mark.slow
def test_a_pod_that_dies_fails_the_run(store, monkeypatch):
    simple_table().to_csv("t.csv", index=False)
    monkeypatch.setenv("KERAS_BACKEND", "none-such")
    assert "The pipeline failed" in pipelines("local t.csv --target y --experiment dying", status=2).output
    client = mlflow.MlflowClient(store)
    assert [run.info.status for run in client.search_runs(client.get_experiment_by_name("dying").experiment_id)] == [
        "FAILED"
    ]


@pytest.mark.long
def test_local_reselection_publishes_skips_and_refuses(bucket):
    bucket.blob("t.parquet").upload_from_string(drifting_table(600).to_parquet())
    words = f"local {bucket.uri}/t.parquet --target y --keep 2 --store {bucket.uri}/store"
    assert pipelines(words).stdout.strip()
    again = pipelines(words)
    assert again.stdout.strip()
    assert "train-ranker" not in again.stderr
    served = Store(f"{bucket.uri}/store").read()[0]
    assert set(served.selected) == {"x0", "x1"}

    bucket.blob("t.parquet").upload_from_string(drifting_table(600)[:30].to_parquet())
    refused = pipelines(words, status=3)
    assert refused.stdout.strip()
    assert refused.stderr.split()[::2] == ["ingest", "fail-if-refused-2", "end-run"]
    assert Store(f"{bucket.uri}/store").read()[0] == served


@pytest.fixture
def kubeflow(monkeypatch):
    monkeypatch.setenv("KFP_TOKEN", "open-sesame")
    with standing_in(server := Kubeflow()) as server.host:
        yield server


def test_submit(kubeflow):
    printed = pipelines(
        f"submit {ON_CLUSTER} --host {kubeflow.host} --keep 10% --service-account amber --out gs://runs/1"
    ).output
    (run,) = kubeflow.kept["runs"]
    parameters = run["runtime_config"]["parameters"]
    assert run["run_id"] in printed
    assert (run["service_account"], parameters["out"]) == ("amber", "gs://runs/1")
    assert Settings.from_json(parameters["settings"]).keep == 0.1
    assert kubeflow.tokens == {"Bearer open-sesame"}
    assert "open-sesame" not in printed + json.dumps(run)


@pytest.mark.parametrize(
    ("words", "with_gpu"),
    [
        ("", ""),
        ("--method amber-paper", "eliminate merge-rankings"),
        ("--final-model mlp-512", "train-final"),
        ("--methods all", "trial"),
    ],
)
def test_the_settings_of_a_submitted_run_decide_which_pods_get_a_gpu(kubeflow, words, with_gpu):
    pipelines(f"submit {ON_CLUSTER} --host {kubeflow.host} {words}")
    executors = kubeflow.kept["runs"][0]["pipeline_spec"]["pipeline_spec"]["deploymentSpec"]["executors"]
    asking = [name for name, executor in executors.items() if "accelerator" in executor["container"]["resources"]]
    assert sorted(asking) == [f"exec-{name}" for name in with_gpu.split()]


def test_the_manuals_weekly_schedule(kubeflow):
    (config,) = re.findall(r"<<END\n(.*?)END", (ROOT / "docs/deployment.md").read_text("utf-8"), re.DOTALL)
    Path("weekly.yaml").write_text(config)
    pipelines(f"submit --config weekly.yaml --host {kubeflow.host}")
    pipelines(f"schedule --config weekly.yaml --host {kubeflow.host} --cron", "0 3 * * 1")
    for (sent,) in (kubeflow.kept["runs"], kubeflow.kept["recurringruns"]):
        assert sent["runtime_config"]["parameters"]["store"] == "s3://mlpipeline/amber/store"
        assert "http://seaweedfs.kubeflow:9000" in json.dumps(sent["pipeline_spec"]["pipeline_spec"])
        assert "accesskey" in json.dumps(sent["pipeline_spec"]["platform_spec"])


def test_a_store_may_lie_in_a_volume(kubeflow):
    pipelines(f"submit {ON_CLUSTER} --host {kubeflow.host} --volume ml:/mnt/ml --store /mnt/ml/store")
    assert kubeflow.kept["runs"][0]["runtime_config"]["parameters"]["store"] == "/mnt/ml/store"


def test_only_a_new_server_takes_a_retry_policy(kubeflow):
    words = f"submit {ON_CLUSTER} --host {kubeflow.host} --retry-policy Always"
    assert "answered 400" in pipelines(words, status=2).output
    kubeflow.release = INSTALLED
    pipelines(words)
    assert len(kubeflow.kept["runs"]) == 1


def test_only_a_single_reselection_can_be_forced(kubeflow):
    words = f"{ON_CLUSTER} --host {kubeflow.host} --store gs://data/store"
    pipelines(f"submit {words}")
    pipelines(f"submit {words} --force")
    assert [run["runtime_config"]["parameters"]["force"] for run in kubeflow.kept["runs"]] == [False, True]
    for command in ("schedule", "airflow"):
        assert "No such option" in pipelines(f"{command} --force", status=2).output
    Path("forced.yaml").write_text("force: true")
    assert "not a setting" in pipelines(f"submit {words} --config forced.yaml", status=2).output


def test_a_schedule_that_cannot_be_disabled_is_named_and_the_next_command_disables_both(kubeflow):
    words = f"schedule {ON_CLUSTER} --host {kubeflow.host} --methods fisher --cron"
    pipelines(words, "0 3 * * 1")
    kubeflow.stuck = {first := kubeflow.kept["recurringruns"][0]["recurring_run_id"]}
    assert f"could not disable {first}" in pipelines(words, "0 4 * * 1", status=2).output
    kubeflow.stuck = set()
    pipelines(words, "0 4 * * 1")
    assert [run["status"] for run in kubeflow.kept["recurringruns"]] == ["DISABLED", "DISABLED", "ENABLED"]


def test_schedule_disables_its_namesake_on_any_page(kubeflow):
    words = f"schedule {ON_CLUSTER} --host {kubeflow.host} --store gs://data/store --cron"
    kubeflow.kept["recurringruns"] += [{"recurring_run_id": str(i), "display_name": f"other-{i}"} for i in range(7)]
    assert "Created" in pipelines(words, "0 3 * * 1").output
    assert "Replaced" in pipelines(words, "0 4 * * 1").output
    printed = pipelines(words, "30 4 * * 7").output
    *others, first, second, ours = kubeflow.kept["recurringruns"]
    assert [run.get("status") for run in others] == [None] * 7
    assert [run["status"] for run in (first, second, ours)] == ["DISABLED", "DISABLED", "ENABLED"]
    assert [run["recurring_run_id"] in printed for run in (first, second, ours)] == [False, True, True]
    assert ours["trigger"] == {"cron_schedule": {"cron": "0 30 4 * * 0"}}
    assert (ours["mode"], int(ours["max_concurrency"]), ours["no_catchup"]) == ("ENABLE", 1, True)
    assert ours["pipeline_spec"]["pipeline_spec"]["pipelineInfo"]["name"] == "amber-reselection"
    for cron in ("0 0 3 * * 1", "61 * * * *", "0 3 L * *", "0 3 * * 1#2"):
        assert "for --cron" in pipelines(words, cron, status=2).output
    assert kubeflow.kept["recurringruns"][-1] == ours


@pytest.mark.parametrize(("given", "sent"), [("5-7", "0,5,6"), ("MON-FRI", "mon-fri"), ("*/2", "*/2")])
def test_weekdays(given, sent):
    assert check_cron(f"*/15 1,2 * jan {given}") == ["*/15", "1,2", "*", "jan", sent]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--tracking-uri sqlite:///mlflow.db", "would die with the pod"),
        ("--tracking-uri https://me:hunter2@mlflow.example.org", "holds a password"),
        ("--tracking-uri https://me:hunter2/x@mlflow.example.org", "holds a password"),
        ("--artifact-location sftp://me:hunter2@files.example.org/mlflow", "holds a password"),
        ("--store here", "would die with its pod"),
        ("--volume ml:/mnt/ml --store /mnt/ml2/store", "would die with its pod"),
        ("--volume ml:/mnt/ml --out /mnt/ml/../run", "would die with its pod"),
        ("--volume ml", "for --volume"),
        ("--volume a:/mnt --volume b:/mnt", "a path of its own"),
        ("--s3-endpoint https://me:hunter2@s3.example.org", "for --s3-endpoint"),
        ("--cpu-only --always-gpu", "either --cpu-only or --always-gpu"),
        ("--cpu-only --device gpu", "Leave one of them out"),
        ("--node-selector nolabel", "for --node-selector"),
        ("--memory lots", "for --memory"),
        ("--force", "--force is for a re-selection"),
        ("--out abfs://runs/1", "scheme 'abfs'"),
    ],
)
def test_refusals_send_nothing(kubeflow, words, message):
    printed = pipelines(f"submit {ON_CLUSTER} --host {kubeflow.host} {words}", status=2).output
    assert message in printed
    assert "hunter2" not in printed
    assert not kubeflow.tokens


@pytest.mark.slow
def test_an_unreachable_cluster():
    assert (
        "Cannot reach Kubeflow"
        in pipelines(f"submit {ON_CLUSTER} --host http://127.0.0.1:{free_port()}", status=2).output
    )
