"""Loopback servers for what cannot run here: the parts of Cloud Storage that the emulator lacks, and Kubeflow's API."""

import http.client
import json
import re
import socket
import threading
import uuid
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import kfp_server_api
import requests
from google.protobuf import json_format

from tests.kubeflow_schemas import OLDEST, parse_pipeline

PAGE = 3


@contextmanager
def standing_in(answer, tls=None):
    """Serve `answer(method, url, headers, body)`, which returns a status, headers, and bytes or JSON."""
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # boto3 waits for its "100 Continue"

        def handle_any(self):
            self.close_connection = True
            body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
            if len(body) < length:  # the sender is gone
                return
            if self.headers.get("Transfer-Encoding") == "chunked":  # as `requests` sends an empty file
                assert self.rfile.read(5) == b"0\r\n\r\n"
                del self.headers["Transfer-Encoding"]
            with lock:
                status, headers, content = answer(self.command, self.path, dict(self.headers), body)
            if not isinstance(content, bytes):
                headers, content = {"Content-Type": "application/json"}, json.dumps(content).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(content)} | headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


def forwarded(address, method, url, headers, body, host=None):
    """The answer of the server at `address` to the same request, perhaps under the name of another `host`."""
    if "X-Amz-Date" not in headers:  # S3's signature covers the host
        headers = headers | {"Host": host or urlsplit(address).netloc}
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)
    with closing(connection):
        connection.request(method, url, body, {name: value for name, value in headers.items() if name != "Expect"})
        reply = connection.getresponse()
        kept = {name.title(): value for name, value in reply.getheaders() if name.lower() != "transfer-encoding"}
        return reply.status, kept, reply.read()


def cut_off(address, method, url, headers, body):
    """Send the server at `address` a request with only half of its body, and wait until it has given up on it."""
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)
    with closing(connection):
        connection.request(method, url, body[: len(body) // 2], headers)
        connection.sock.shutdown(socket.SHUT_WR)
        while connection.sock.recv(4096):
            pass


def strict_storage(emulator):
    """In front of the emulator: pages listings, obeys `ifGenerationMatch`, and refuses two buckets.

    A listing has no hashes for the objects below `encrypted/`, as for those with a customer-managed key.
    Those below `encoded/` are served with `Content-Encoding: gzip`.
    """

    def answer(method, url, headers, body):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        if status := {"forbidden": 403, "unknown-user": 401}.get(re.search(r"/b/([^/]*)|$", path)[1]):
            return status, {}, {"error": {"code": status, "message": "Caller does not have access"}}
        if method == "POST" and "ifGenerationMatch" in query:
            name = quote(json.loads(re.search(rb"\{.*?\}", body)[0])["name"], safe="")
            found = requests.get(f"{emulator}{path.removeprefix('/upload')}/{name}", timeout=30)
            if int(found.json()["generation"] if found.ok else 0) != int(query["ifGenerationMatch"]):
                return 412, {}, {"error": {"code": 412, "message": "Precondition failed"}}
        reply = requests.request(method, emulator + url, headers=headers, data=body, timeout=30)
        if method == "GET" and path.endswith("/o") and reply.ok and "delimiter" not in query:
            items, start = (
                sorted(reply.json().get("items", []), key=lambda item: item["name"]),
                int(query.get("pageToken", 0)),
            )
            for item in items:
                if item["name"].startswith("encrypted/"):
                    del item["md5Hash"], item["crc32c"]
            more = {"nextPageToken": str(start + PAGE)} if start + PAGE < len(items) else {}
            return 200, {}, {"items": items[start : start + PAGE], **more}
        kept = {name: value for name, value in reply.headers.items() if name.lower() != "content-length"}
        if query.get("alt") == "media" and "/o/encoded%2F" in path:
            kept["Content-Encoding"] = "gzip"
        return reply.status_code, kept, reply.content

    return answer


def check_against(value, kind):
    """Check JSON against the models that Kubeflow generates from its API description."""
    if plain := {"str": str, "bool": bool, "int": int, "datetime": str, "object": object}.get(kind):
        assert isinstance(value, plain), f"{value!r} is not a {kind}"
    elif inner := re.fullmatch(r"list\[(.*)\]|dict[\[(]str, (.*)[\])]", kind):
        for item in value if inner[1] else value.values():
            check_against(item, inner[1] or inner[2])
    elif allowed := getattr(model := getattr(kfp_server_api, kind), "allowable_values", None):
        assert value in allowed
    else:
        kinds = {key: model.openapi_types[name] for name, key in model.attribute_map.items()}
        for key, item in value.items():
            check_against(item, kinds[key])


class Kubeflow:
    """Keeps what it is sent, and answers 400 to a request that the API description or the pipeline does not allow.

    It reads a pipeline with the schema of `release`, and cannot disable the schedules in `stuck`.
    """

    def __init__(self):
        self.release, self.stuck = OLDEST, set()
        self.kept, self.tokens = {"experiments": [], "runs": [], "recurringruns": []}, set()

    def __call__(self, method, url, headers, body):
        self.tokens.add(headers.get("authorization"))
        query = dict(parse_qsl(urlsplit(url).query))
        resource, _, wanted = urlsplit(url).path.removeprefix("/apis/v2beta1/").partition("/")
        if resource == "healthz":
            return 200, {}, {"multi_user": False}
        kind, key, plural = {
            "experiments": ("V2beta1Experiment", "experiment_id", "experiments"),
            "runs": ("V2beta1Run", "run_id", "runs"),
            "recurringruns": ("V2beta1RecurringRun", "recurring_run_id", "recurringRuns"),
        }[resource]
        kept = self.kept[resource]
        if method == "GET":
            start = int(query.get("page_token") or 0)
            token = str(start + PAGE) if start + PAGE < len(kept) else ""
            return 200, {}, {plural: kept[start : start + PAGE], "next_page_token": token}
        if method == "DELETE":
            kept[:] = [item for item in kept if item[key] != wanted]
            return 200, {}, {}
        if wanted.endswith(":disable"):
            (item,) = (item for item in kept if item[key] == wanted.removesuffix(":disable"))
            if item[key] in self.stuck:
                return 500, {}, {"message": "Failed to disable the recurring run"}
            item.update(mode="DISABLE", status="DISABLED")
            return 200, {}, {}
        try:
            check_against(item := json.loads(body), kind)
            if resource != "experiments":
                self._check_pipeline(item)
            if resource == "recurringruns":
                assert 1 <= int(item["max_concurrency"]) <= 10
                item["status"] = {"ENABLE": "ENABLED", "DISABLE": "DISABLED"}[item["mode"]]
        except (AssertionError, KeyError, json_format.ParseError) as error:
            return 400, {}, {"message": repr(error)}
        kept.append(item | {key: str(uuid.uuid4())})
        return 200, {}, kept[-1]

    def _check_pipeline(self, item):
        assert item["experiment_id"] in [experiment["experiment_id"] for experiment in self.kept["experiments"]]
        pipeline, given = item["pipeline_spec"]["pipeline_spec"], item["runtime_config"]["parameters"]
        parse_pipeline(self.release, pipeline, item["pipeline_spec"]["platform_spec"])
        inputs = pipeline["root"]["inputDefinitions"]["parameters"]
        assert {name for name in inputs if not inputs[name].get("isOptional")} <= set(given) <= set(inputs)
        for name, value in given.items():
            assert isinstance(value, {"STRING": str, "BOOLEAN": bool}[inputs[name]["parameterType"]]), name
