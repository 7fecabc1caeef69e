"""Real servers on loopback, each ended with all its children."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# `make test-cluster` installs them there.
PROGRAMS = Path(os.environ.get("AMBER_TEST_PROGRAMS") or Path(__file__).parent.parent / ".venv" / "cluster" / "bin")


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def free_port():
    return free_ports(1)[0]


def answers(url):
    try:
        urllib.request.urlopen(url, timeout=2).close()
    except OSError:
        return False
    return True


def wait_for(condition, what, seconds=180):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} seconds for {what}."
        time.sleep(0.3)
    return value


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def started(command, log, is_ready=lambda: True, environment=None):
    """Run the command in the folder of its `log` file, for as long as the block lasts."""
    with log.open("w") as out:
        process = subprocess.Popen(
            list(map(str, command)), cwd=log.parent, env=environment, stdout=out, stderr=out, start_new_session=True
        )

    def is_up():
        assert process.poll() is None, log.read_text()[-5000:]
        return is_ready()

    try:
        wait_for(is_up, f"the server of {log}")
        yield process
    finally:
        kill(process)


@contextmanager
def seaweedfs(home):
    """The address of an S3 server that takes this process's keys. The key `reader` has the same secret."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    users = {os.environ["AWS_ACCESS_KEY_ID"]: ["Admin"], "reader": ["Read", "List"]}
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
        for key, actions in users.items()
    ]
    (home / "users.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = (
        "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.config=users.json -s3.port.iceberg=0 "
        "-master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=2000 "  # each bucket takes seven volumes
        "-filer.localSocket=filer.sock -s3.localSocket=s3.sock"
    )
    address = f"http://127.0.0.1:{ports['s3.port']}"

    def stores_objects():
        client = boto3.Session().client("s3", endpoint_url=address)
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="ready")
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket="ready", Key="ready", Body=b"ready")

    command = [PROGRAMS / "weed", *flags.split(), *(f"-{name}={port}" for name, port in ports.items())]
    with started(command, home / "weed.log", lambda: answers(f"{address}/status") and stores_objects()):
        yield address
