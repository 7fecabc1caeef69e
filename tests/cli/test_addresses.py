"""An address of an unknown scheme is refused by name wherever one is taken, and never becomes a local folder."""

import json
import shlex
from pathlib import Path

import pytest

from amber_lib import AmberSelector, storage
from amber_lib.cli import main
from amber_lib.cli.options import parse
from amber_lib.errors import AmberError
from amber_lib.settings import Tracking
from pipelines.__main__ import main as pipelines
from tests.support import amber, free_port, simple_table

RUN = "t.csv --target y"
CLUSTER = "--target y --image amber:1 --tracking-uri https://mlflow.example.org"
SUBMIT = f"pipelines submit --host {{host}} {CLUSTER}"
AIRFLOW = f"pipelines airflow --cron '0 3 * * 1' {CLUSTER}"
STEP_INPUTS = "--dataset {run}/dataset --ranking {run}/ranking"
PLACES = [
    "amber run {} --target y",
    *(f"amber {command} {RUN} --out {{}}" for command in ("run", "select", "compare", "step ingest")),
    *(f"amber run {RUN} {option}" for option in ("--config {}", "--feature-groups {}", "--config out.yaml")),
    *(f"amber run {RUN} {option} {{}}.keras" for option in ("--ranker", "--final-model")),
    "amber run t.csv --target {}.npy",
    f"amber reselect {RUN} --store {{}}",
    "amber reselect {} --target y --store store",
    "amber rollback --store {}",
    "amber apply {} {data} --out new.csv",
    "amber apply {run} {} --out new.csv",
    "amber apply {run} {data} --out {}.csv",
    f"amber step ingest {RUN} --out dataset --store {{}}",
    "amber step ingest --out dataset --settings {settings}",
    "amber step train-ranker --dataset {} --out ranker",
    "amber step train-ranker --dataset {run}/dataset --out {}",
    "amber step eliminate --dataset {run}/dataset --ranker {} --out ranking",
    f"amber step evaluate {STEP_INPUTS} --model {{}} --out report",
    f"amber step publish {STEP_INPUTS} --ranker {{run}}/ranker --model {{}}",
    "pipelines compile --image amber:1 --out {}",
    "pipelines local {} --target y",
    *(f"pipelines local {RUN} {option} {{}}" for option in ("--out", "--store")),
    f"{SUBMIT} {{}}",
    *(f"{SUBMIT} gs://data/t {option}" for option in ("--out {}", "--store {}", "--ranker {}.keras")),
    f"pipelines schedule --host {{host}} --cron '0 3 * * 1' {CLUSTER} gs://data/t --store {{}}",
    f"{AIRFLOW} {{}} --work gs://work --out dag.py",
    f"{AIRFLOW} gs://data/t --work {{}} --out dag.py",
    f"{AIRFLOW} gs://data/t --work gs://work --out {{}}",
]


def refused(place, address, **names):
    """What the command prints as it exits with status 2. It must leave the folder as it was."""
    simple_table().to_csv("t.csv", index=False)
    Path("out.yaml").write_text(f"out: {address}")
    names |= {"host": f"http://127.0.0.1:{free_port()}", "settings": json.dumps({"data": address, "target": "y"})}
    program, *words = (word.format(address, **names) for word in shlex.split(place))
    printed = amber("", *words, status=2, command={"amber": main, "pipelines": pipelines}[program]).output
    assert sorted(path.name for path in Path().iterdir()) == ["out.yaml", "t.csv"]
    return printed


@pytest.mark.parametrize("place", PLACES)
def test_an_unknown_scheme_is_refused_wherever_an_address_is_taken(place, finished):
    for address in ("abfs://bucket/x", "nosuch:/bucket/x", "abfs://me:hunter2/a@bucket/x"):
        printed = refused(place, address, run=finished[0], data=finished[1])
        assert f"has the scheme '{address.partition(':')[0]}'" in printed
        assert "hunter2" not in printed


@pytest.mark.parametrize(
    "place",
    [
        f"amber run {RUN} --tracking-uri {{}}",
        f"amber run {RUN} --artifact-location {{}}",
        f"amber reselect {RUN} --store store --artifact-location {{}}",
        "amber ui --tracking-uri {}",
        f"{SUBMIT} gs://data/t --artifact-location {{}}",
        f"{SUBMIT} gs://data/t --host {{}}",
    ],
)
@pytest.mark.parametrize("scheme", ["nosuch", "my_store", "sqlite3"])
def test_a_server_of_an_unknown_scheme_is_refused(place, scheme):
    printed = refused(place, f"{scheme}://me:hunter2@place/x")
    assert f"has the scheme '{scheme}'" in printed
    assert "hunter2" not in printed


@pytest.mark.parametrize(
    ("uri", "artifacts"),
    [
        ("postgresql+psycopg2://me:secret@db/mlflow", "s3://bucket/mlflow"),
        ("databricks", "dbfs:/mlflow"),
        ("databricks://profile", "mlflow-artifacts:/amber"),
        ("file:///srv/mlruns", "file:///srv/artifacts"),
        ("mlruns", "wasbs://box@account/mlflow"),
    ],
)
def test_whatever_mlflow_knows_is_taken(uri, artifacts):
    tracking = parse(Tracking, {"tracking_uri": uri, "artifact_location": artifacts})
    assert (tracking.uri, tracking.artifact_location) == (uri, artifacts)


@pytest.mark.parametrize(
    "address",
    ["https://host/x?key=hunter2", "file:///tmp/x", "GS://bucket/x", "c://x", "hdfs:", "zip::s3://x", "minio://b/x"],
)
def test_other_spellings_are_refused(address):
    with pytest.raises(AmberError, match="has the scheme") as error:
        storage.is_remote(address)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "address",
    ["gs:/bucket/x", "gs://", "gs://me:hunter2@bucket/x", "s3:", Path("s3://b/x"), "s3://me:hunter2/a@bucket/x"],
)
def test_a_malformed_bucket_address_is_refused(address):
    with pytest.raises(AmberError, match="not an address of the form") as error:
        storage.is_remote(address)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("path", ["run", "C:/data/t.csv", "t 12:30.csv", "runs/s3://x", "./s3:/x", "/s3:/x", "a:b/c"])
def test_a_path_with_a_colon_is_local(path):
    assert not storage.is_remote(path)


def test_an_option_for_a_local_file_refuses_a_bucket_too():
    assert "--out takes only a local path" in refused("pipelines compile --image amber:1 --out {}", "gs://bucket/x")
    assert "--config takes only a local path" in refused(f"amber run {RUN} --config {{}}", "gs://bucket/x")


@pytest.mark.parametrize(("name", "suffix"), [("ranker", "keras"), ("ranker", "h5"), ("feature_groups", "yaml")])
def test_the_selector_refuses_an_address_without_showing_its_password(name, suffix):
    table = simple_table()
    with pytest.raises(AmberError, match="s3://") as error:
        AmberSelector(**{name: f"s3://me:hunter2@bucket/x.{suffix}"}).fit(table.drop(columns="y"), table.y)
    assert "hunter2" not in str(error.value)
