"""etcd, the Kubernetes API server and the scheduler, on loopback."""

import json
import secrets
from contextlib import ExitStack, contextmanager, suppress

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.servers import PROGRAMS, free_ports, started

NAMESPACE = "ml"


class Api:
    """The API server, as its administrator uses it."""

    def __init__(self, home, port):
        self.address, self.token = f"https://127.0.0.1:{port}", secrets.token_hex(16)
        self.certificate, self.key = home / "apiserver.crt", home / "apiserver.key"  # the server makes them

    def request(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        return requests.request(
            method, self.address + path, json=body, headers=headers, verify=str(self.certificate), timeout=60
        )

    def __call__(self, method, path, body=None):
        """The answer to a request that must succeed."""
        reply = self.request(method, path, body)
        assert reply.ok, reply.text
        return reply.json()

    def create(self, thing):
        """Create an object. A field that the server does not know is an error."""
        return self("POST", f"{collection(thing['kind'], thing['apiVersion'])}?fieldValidation=Strict", thing)

    def is_ready(self):
        with suppress(OSError):
            return self.request("GET", "/readyz").ok

    def write_kubeconfig(self, path, token):
        cluster = {"server": self.address, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        return path


def collection(kind, version="v1"):
    """The path of the objects of one kind."""
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    scope = "" if kind in ("Namespace", "Node", "PersistentVolume") else f"/namespaces/{NAMESPACE}"
    return f"{root}{scope}/{kind.lower()}s"


def manifest(kind, name, metadata=(), **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **dict(metadata)}, **fields}


@contextmanager
def control_plane(home):
    """An `Api`, with one namespace that admits only pods of the `restricted` level."""
    etcd_port, peer_port, port = free_ports(3)
    api, etcd, peer = Api(home, port), f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    (home / "tokens.csv").write_text(f"{api.token},admin,admin,system:masters\n")
    (home / "accounts.key").write_bytes(_new_key())
    etcd_flags = (
        f"--listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peer} "
        f"--initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
    )
    server_flags = (
        f"--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} "
        "--endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens.csv --authorization-mode=RBAC "
        f"--service-account-issuer={api.address} --service-account-key-file=accounts.key "
        "--service-account-signing-key-file=accounts.key --kubelet-preferred-address-types=InternalIP "
        "--disable-admission-plugins=TaintNodesByCondition"  # no controller would take those taints off
    )
    scheduler_flags = "--kubeconfig=admin.json --secure-port=0 --leader-elect=false"
    with ExitStack() as stack:

        def start(program, flags, is_ready=lambda: True):
            stack.enter_context(started([PROGRAMS / program, *flags.split()], home / f"{program}.log", is_ready, {}))

        start("etcd", etcd_flags)
        start("kube-apiserver", server_flags, api.is_ready)
        api.write_kubeconfig(home / "admin.json", api.token)
        start("kube-scheduler", scheduler_flags)
        api.create(manifest("Namespace", NAMESPACE, {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}))
        api.create(manifest("ServiceAccount", "default"))
        yield api


def _new_key():
    return rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
