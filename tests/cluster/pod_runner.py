"""Stands in for the nodes' kubelets: runs each bound pod's command as a process, and reports its status and log."""

import base64
import os
import re
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from tests.cluster.control_plane import collection, manifest
from tests.servers import kill
from tests.stand_ins import standing_in
from tests.support import ROOT

# What the image would give a pod, and what keeps its clients on loopback. All else comes from the pod's spec.
IMAGE = {"PATH": str(Path(sys.executable).parent), "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
ON_LOOPBACK = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "NO_GCE_CHECK": "true",
}
# They change how sums are rounded, and a test compares a pod's results with this process's.
ARITHMETIC = {name: value for name, value in os.environ.items() if name.startswith(("OPENBLAS_", "OMP_", "TF_NUM_"))}
GPU = "nvidia.com/gpu"


class Pod:
    """One pod's process, with a new, empty folder as its disk."""

    def __init__(self, api, pod, folder):
        self._api, self._log = api, folder / "log"
        self.name, self.node, labels = pod["metadata"]["name"], pod["spec"]["nodeName"], pod["metadata"]["labels"]
        self.dag, self.task, self.status = labels["dag_id"], labels["task_id"], None
        (self.container,) = pod["spec"]["containers"]
        variables = self._variables()
        words = [_expanded(word, variables) for word in (*self.container["command"], *self.container["args"])]
        environment = IMAGE | ON_LOOPBACK | ARITHMETIC | {"HOME": str(folder), "TMPDIR": str(folder)}
        folder.mkdir()
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                words, cwd=folder, env=environment | variables, stdout=log, stderr=log, start_new_session=True
            )
        self._report("Running", {"running": {"startedAt": _now()}})

    @property
    def log(self):
        return self._log.read_text()

    def report_if_ended(self):
        if self.status is None and (code := self.process.poll()) is not None:
            self.status = 128 - code if code < 0 else code
            ended = {"exitCode": self.status, "reason": "Error" if code else "Completed", "finishedAt": _now()}
            if code and self.container["terminationMessagePolicy"] == "FallbackToLogsOnError":
                ended["message"] = self.log[-2048:]
            self._report("Failed" if code else "Succeeded", {"terminated": ended})

    def _report(self, phase, state):
        container = {"name": self.container["name"], "image": self.container["image"], "imageID": "", "state": state}
        status = {"phase": phase, "containerStatuses": [container | {"ready": phase == "Running", "restartCount": 0}]}
        self._api("PATCH", f"{collection('Pod')}/{self.name}/status", {"status": status})

    def _variables(self):
        variables = {}
        for source in self.container.get("envFrom", []):
            variables |= self._secret(source["secretRef"])
        for variable in self.container.get("env", []):
            reference = variable.get("valueFrom", {}).get("secretKeyRef")
            variables[variable["name"]] = self._secret(reference)[reference["key"]] if reference else variable["value"]
        return variables

    def _secret(self, reference):
        reply = self._api.request("GET", f"{collection('Secret')}/{reference['name']}")
        assert reply.ok or reference.get("optional"), reply.text
        return {key: base64.b64decode(value).decode() for key, value in reply.json().get("data", {}).items()}


class PodRunner:
    """`pods` are all that it has started, in order."""

    def __init__(self, api, home):
        self._api, self._home, self.pods = api, home, []

    def start_and_report(self):
        for pod in self._api("GET", collection("Pod"))["items"]:
            if pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                self.pods.append(Pod(self._api, pod, self._home / pod["metadata"]["name"]))
        for pod in self.pods:
            pod.report_if_ended()

    def answer_for_log(self, method, url, headers, body):
        """The API server asks for /containerLogs/NAMESPACE/POD/CONTAINER. The lines come once the pod has ended."""
        (pod,) = (pod for pod in self.pods if pod.name == urlsplit(url).path.split("/")[3])
        pod.process.wait()
        return 200, {}, "".join(f"{_now()} {line}\n" for line in pod.log.splitlines()).encode()


@contextmanager
def running_pods(api, home):
    """A `PodRunner` for two nodes: `cpu`, and `gpu`, which is tainted and far larger, so the scheduler prefers it."""
    runner, stop, tls = PodRunner(api, home), threading.Event(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(api.certificate, api.key)

    def keep_running():
        while not stop.wait(0.2):
            runner.start_and_report()

    with standing_in(runner.answer_for_log, tls) as address, ThreadPoolExecutor(1) as pool:
        port, taint = urlsplit(address).port, {"key": GPU, "value": "present", "effect": "NoSchedule"}
        api.create(_node("cpu", port, {"cpu": "4", "memory": "16Gi"}, []))
        api.create(_node("gpu", port, {"cpu": "64", "memory": "256Gi", GPU: "1"}, [taint]))
        running = pool.submit(keep_running)
        try:
            yield runner
        finally:
            stop.set()
            running.exception()
            for pod in runner.pods:
                if pod.status is None:
                    kill(pod.process)
            running.result()


def _node(name, port, resources, taints):
    resources |= {"pods": "20", "ephemeral-storage": "100Gi"}
    status = {
        "capacity": resources,
        "allocatable": resources,
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    }
    return manifest("Node", name, {"labels": {"pool": name}}, spec={"taints": taints}, status=status)


def _expanded(word, variables):
    """As Kubernetes does: `$(NAME)` is a variable of the pod, and `$$` is one dollar sign."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", word)


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
