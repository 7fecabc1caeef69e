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
    "words", ["", "--cpu-only --retries 0", "--node-selector pool=a100 --toleration gpu=yes --gcp-secret key"]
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
