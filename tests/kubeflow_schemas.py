"""Parses a compiled pipeline as a Kubeflow server of a given release does: an unknown field is an error."""

import ast
from functools import cache
from importlib import metadata
from pathlib import Path

from google.protobuf import descriptor_pool, duration_pb2, json_format, message_factory, struct_pb2
from google.rpc import status_pb2

OLDEST = "2.15.0"
INSTALLED = metadata.version("kfp-pipeline-spec")
RELEASES = (OLDEST, "2.17.3", INSTALLED)  # the Makefile puts all but the installed one in FOLDER
FOLDER = Path(__file__).parent.parent / ".venv" / "kubeflow"
MODULES = {
    "kfp-pipeline-spec": "kfp/pipeline_spec/pipeline_spec_pb2.py",
    "kfp-kubernetes": "kfp/kubernetes/kubernetes_executor_config_pb2.py",
}


def parse_pipeline(release, pipeline, platform=None):
    """Return the `PipelineSpec`, or raise `ParseError`. The arguments are the two documents of the YAML."""
    spec = _parse(release, "ml_pipelines.PipelineSpec", pipeline)
    # The outer schemas leave these parts free, and the server parses them when it makes the workflow.
    _parse(release, "ml_pipelines.PipelineDeploymentConfig", pipeline["deploymentSpec"])
    if platform:
        _parse(release, "ml_pipelines.PlatformSpec", platform)
        for pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
            _parse(release, "kfp_kubernetes.KubernetesExecutorConfig", pod)
    if spec.schema_version != "2.1.0":
        raise json_format.ParseError(f"The schema version is {spec.schema_version}, and a server takes only 2.1.0.")
    return spec


def _parse(release, message, content):
    kind = message_factory.GetMessageClass(_schemas(release).FindMessageTypeByName(message))
    return json_format.ParseDict(content, kind(), ignore_unknown_fields=False)


@cache
def _schemas(release):
    """A pool for each release, since importing its modules would clash with the installed ones."""
    pool = descriptor_pool.DescriptorPool()
    for file in (*status_pb2.DESCRIPTOR.dependencies, *(m.DESCRIPTOR for m in (status_pb2, duration_pb2, struct_pb2))):
        pool.AddSerializedFile(file.serialized_pb)
    for package, module in MODULES.items():
        path = metadata.distribution(package).locate_file(module) if release == INSTALLED else FOLDER / release / module
        if not path.is_file():
            raise FileNotFoundError(f"Kubeflow {release}'s schema is not installed. `make test` installs it.")
        # A generated module holds its whole schema as its longest bytes literal.
        constants = (node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant))
        pool.AddSerializedFile(max((value for value in constants if isinstance(value, bytes)), key=len))
    return pool
