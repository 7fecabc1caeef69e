"""What is compiled parses strictly with the schema of every Kubeflow release that is supported."""

from pathlib import Path

import pytest
import yaml
from google.protobuf.json_format import ParseError

import components
from pipelines.__main__ import main
from tests.kubeflow_schemas import INSTALLED, OLDEST, RELEASES, parse_pipeline
from tests.support import ROOT, amber


def compiled(words=""):
    """The documents of each YAML file, by the file's name."""
    amber(f"compile --image amber:1 --out out {words}", command=main)
    return {path.stem: list(yaml.safe_load_all(path.read_text())) for path in Path("out").rglob("*.yaml")}


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--cpu-only --retries 0",
        "--always-gpu --node-selector pool=a100 --toleration gpu=yes --gcp-secret key --s3-secret keys --volume ml:/ml",
    ],
)
@pytest.mark.slow
def test_every_release_takes_the_pipelines_and_the_components(words):
    files = compiled(words)
    pipelines = {"selection", "reselection", "comparison"}
    assert set(files) == pipelines | set(vars(components.load("amber:1")))
    for name, documents in files.items():
        assert len(documents) == (2 if name in pipelines else 1)
        for release in RELEASES:
            assert parse_pipeline(release, *documents).root.dag.tasks


@pytest.mark.slow
def test_only_the_newest_release_takes_a_retry_policy():
    documents = compiled("--retry-policy Always")["selection"]
    assert "POLICY_ALWAYS" in str(parse_pipeline(INSTALLED, *documents))
    for release in RELEASES[:-1]:
        with pytest.raises(ParseError, match='no field named "policy"'):
            parse_pipeline(release, *documents)


@pytest.mark.slow
def test_only_the_oldest_release_rejects_a_security_context():
    pipeline, platform = compiled("--run-as-non-root")["selection"]
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values()
    assert [pod["securityContext"] for pod in pods] == [{"runAsNonRoot": True}] * len(pods)
    for release in RELEASES[1:]:
        parse_pipeline(release, pipeline, platform)
    with pytest.raises(ParseError, match='no field named "securityContext"'):
        parse_pipeline(OLDEST, pipeline, platform)


@pytest.mark.slow
def test_a_driver_finds_every_input_in_the_tasks_own_block():
    """It looks at the block's inputs and tasks only. Some drivers know a loop by its display name, not by its key."""
    files, loops = compiled(), 0
    for name in ("selection", "reselection", "comparison"):
        spec = parse_pipeline(INSTALLED, *files[name])
        for block in (spec.root, *spec.components.values()):
            for key, task in block.dag.tasks.items():
                for given in (*task.inputs.parameters.values(), *task.inputs.artifacts.values()):
                    kind = given.WhichOneof("kind")
                    if kind.startswith("component_input"):
                        inputs = block.input_definitions
                        assert getattr(given, kind) in (*inputs.parameters, *inputs.artifacts)
                    elif kind.startswith("task_"):
                        assert getattr(given, kind).producer_task in block.dag.tasks
                if task.HasField("parameter_iterator"):
                    loops += 1
                    assert task.task_info.name == key
    assert loops == 5


@pytest.mark.slow
def test_the_containers_and_the_kubernetes_part_are_parsed_strictly_too():
    pipeline, platform = compiled()["selection"]
    container = pipeline["deploymentSpec"]["executors"]["exec-ingest"]["container"]
    pod = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]["exec-ingest"]
    for part in (container["resources"], pod["secretAsEnv"][0]):
        part["fromTheFuture"] = True
        with pytest.raises(ParseError, match='no field named "fromTheFuture"'):
            parse_pipeline(OLDEST, pipeline, platform)
        del part["fromTheFuture"]


def test_the_docs_state_the_oldest_release():
    assert f"Kubeflow Pipelines {OLDEST.removesuffix('.0')} or later" in (ROOT / "docs/deployment.md").read_text(
        "utf-8"
    )
