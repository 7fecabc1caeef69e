"""The image, running the compiled YAML's own command lines."""

import json
import os
import ssl
import subprocess
import uuid
from pathlib import Path

import mlflow
import pytest
import yaml

from pipelines.__main__ import main
from tests.support import ROOT, amber, history, simple_table

STEPS = ("ingest", "train-ranker", "eliminate", "train-final", "evaluate")


def buildah(*words):
    done = subprocess.run(["buildah", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]
    return done.stdout.strip()


@pytest.fixture
def container():
    name = f"amber-test-{uuid.uuid4().hex[:8]}"
    arguments = {"BASE": os.environ["AMBER_BASE"], "EXTRAS": os.environ.get("AMBER_EXTRAS", "pipelines")}
    # The build trusts what this machine trusts, as it must behind a proxy.
    trust = ["--volume", f"{ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"]
    buildah(
        "build",
        "--isolation=chroot",
        *trust,
        *(f"--build-arg={k}={v}" for k, v in arguments.items()),
        "--tag",
        name,
        ROOT,
    )
    yield (made := buildah("from", name))
    buildah("rm", made)
    buildah("rmi", name)


def artifacts(definitions):
    return {
        name: {"artifacts": [{"name": name, "uri": f"/shared/{name}", "type": definition["artifactType"]}]}
        for name, definition in definitions.get("artifacts", {}).items()
    }


@pytest.mark.image
def test_the_five_steps_run_inside_the_image(container, bucket, tracking_server, tmp_path):
    bucket.blob("t.parquet").upload_from_string(simple_table().to_parquet())
    amber("compile --image amber:1 --out out", command=main)
    pipeline = next(yaml.safe_load_all(Path("out/selection.yaml").read_text()))
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o777)
    variables = [f"--env={name}={os.environ[name]}" for name in ("STORAGE_EMULATOR_HOST", "NO_GCE_CHECK")]
    inside = ["run", "--isolation=chroot", f"--volume={shared}:/shared", *variables, container, "--"]
    assert buildah(*inside, "id", "-u") == "1000"
    assert buildah(*inside, "python", "-c", "import boto3, lightgbm; print('loaded')") == "loaded"
    assert "/usr/local/nvidia/lib64" in buildah(*inside, "printenv", "LD_LIBRARY_PATH").split(":")

    for step in STEPS:
        inputs, outputs = (pipeline["components"][f"comp-{step}"][f"{side}Definitions"] for side in ("input", "output"))
        parameters = {"tracking_uri": tracking_server, "experiment": "image"}
        parameters |= (
            {}
            if step != "ingest"
            else {"settings": json.dumps({"data": f"{bucket.uri}/t.parquet", "target": "y", "keep": 2})}
        )
        written = {"artifacts": artifacts(outputs), "outputFile": f"/shared/{step}.json"}
        call = json.dumps(
            {"inputs": {"parameterValues": parameters, "artifacts": artifacts(inputs)}, "outputs": written}
        )
        spec = pipeline["deploymentSpec"]["executors"][f"exec-{step}"]["container"]
        buildah(*inside, *spec["command"], *(call if word == "{{$}}" else word for word in spec["args"]))

    assert set(json.loads((shared / "ranking/selection.json").read_text())["selected"]) == {"x0", "x1"}
    assert "Choose the count" in (shared / "page").read_text()
    client = mlflow.MlflowClient(tracking_server)
    (run,) = client.search_runs(client.get_experiment_by_name("image").experiment_id)
    assert run.info.status == "FINISHED"
    assert len(history(client, run.info.run_id, "val_accuracy")) == 6
