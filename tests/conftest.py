import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
os.environ["NO_GCE_CHECK"] = "true"
os.environ["STORAGE_EMULATOR_HOST"] = "http://127.0.0.1:1"
os.environ["KUBECONFIG"] = os.devnull
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.devnull
os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
os.environ["AWS_ACCESS_KEY_ID"] = "test-key"
os.environ["AWS_SECRET_ACCESS_KEY"] = "test-secret"
os.environ["AWS_ENDPOINT_URL"] = "http://127.0.0.1:1"
os.environ.pop("AWS_ENDPOINT_URL_S3", None)
os.environ.pop("AWS_PROFILE", None)
os.environ.pop("AWS_SESSION_TOKEN", None)
os.environ.pop("MLFLOW_S3_ENDPOINT_URL", None)
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core, on which these libraries' idle threads would spin
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"], "1"))

import sys
import uuid

import pytest
from hypothesis import settings

from tests.servers import seaweedfs
from tests.stand_ins import standing_in, strict_storage
from tests.support import amber, churn_table, free_port, noise_table, serving

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One SQLite store for the session, since a new one takes seconds to make."""
    return f"sqlite:///{tmp_path_factory.mktemp('store') / 'mlflow.db'}"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch, store):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)


@pytest.fixture(scope="session")
def finished(tmp_path_factory, store):
    """A whole run on a table of mixed types: its folder, the table's file and what the command printed."""
    home = tmp_path_factory.mktemp("finished")
    churn_table().to_csv(home / "churn.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        result = amber("run churn.csv --target churn --split-column split --keep 4 --out run --tracking-uri", store)
    return home / "run", home / "churn.csv", result.output


@pytest.fixture(scope="session")
def compared(tmp_path_factory, store):
    """A comparison on a table where two columns only work together, which a filter cannot see."""
    home, table = tmp_path_factory.mktemp("compared"), noise_table(1000, 12)
    table.assign(y=table.x0 * table.x1 > 0).to_parquet(home / "t.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        amber(
            "compare t.parquet --target y --methods amber,fisher,pca --keep 2 --repeats 2 --out run"
            " --experiment compared --tracking-uri",
            store,
        )
    return home / "run"


@pytest.fixture(scope="session")
def tracking_server(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("server"), free_port()
    command = f"-m mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///server.db"
    with serving([sys.executable, *command.split()], home, port) as address:
        yield address


@pytest.fixture(scope="session")
def storage_server():
    """Cloud Storage for this process and its children."""
    from gcp_storage_emulator.server import create_server

    port = free_port()
    with (
        create_server("127.0.0.1", port, in_memory=True),
        standing_in(strict_storage(f"http://127.0.0.1:{port}")) as address,
    ):
        os.environ["STORAGE_EMULATOR_HOST"] = address
        yield address


@pytest.fixture
def bucket(storage_server):
    """A new, empty bucket. `bucket.uri` is its address."""
    from google.cloud import storage

    made = storage.Client(project="test").create_bucket(f"b{uuid.uuid4().hex[:8]}")
    made.uri = f"gs://{made.name}"
    return made


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """SeaweedFS, as the S3 of this process and its children."""
    with seaweedfs(tmp_path_factory.mktemp("s3")) as address:
        os.environ["AWS_ENDPOINT_URL"] = address
        yield address


@pytest.fixture
def s3_bucket(s3_server):
    """A new, empty bucket of boto3's. `s3_bucket.uri` is its address."""
    import boto3

    made = boto3.Session().resource("s3").create_bucket(Bucket=f"b{uuid.uuid4().hex[:8]}")
    made.uri = f"s3://{made.name}"
    return made


@pytest.fixture(params=["bucket", "s3_bucket"])
def bucket_uri(request):
    """The address of a new, empty bucket of each kind."""
    return request.getfixturevalue(request.param).uri


SERVERS = {"storage_server", "tracking_server", "kubeflow", "page"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use a server or a browser."""
    for item in items:
        parameters = getattr(getattr(item, "callspec", None), "params", {}).values()
        names = {*getattr(item, "fixturenames", ()), *(value for value in parameters if isinstance(value, str))}
        if names & {*SERVERS, "bucket"}:
            item.add_marker(pytest.mark.service)
        if names & {"s3_server", "s3_bucket"}:
            item.add_marker(pytest.mark.cluster)
