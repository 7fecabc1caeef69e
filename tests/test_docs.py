"""The manual's examples run, and its lists match the code."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from amber_lib.cli import main, run
from amber_lib.cli.sections import options_by_section
from amber_lib.settings.names import METHODS
from pipelines.__main__ import main as pipelines
from tests.support import ROOT, amber, churn_table, summary

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def tables():
    churn_table(400).drop(columns="split").to_csv("churn.csv", index=False)
    churn_table(50, seed=1).to_csv("new.csv", index=False)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_examples(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line.replace("python -m pipelines", "pipelines"), comments=True)
        assert amber("", *words, command={"amber": main, "pipelines": pipelines}[program]).output
    for code in blocks(page, "python"):
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert done.stdout


def test_the_config_example():
    Path("run.yaml").write_text(blocks(ROOT / "docs" / "settings.md", "yaml")[0])
    amber("select --config run.yaml --out run")
    assert summary("run")["selected"] == ["contract"]


def option_tables():
    """The sections of `amber run --help`, as Markdown."""
    lines = []
    for title, records in options_by_section(run, click.Context(run)).items():
        if rows := [(f"`{flags}`", " ".join(text.split())) for flags, text in records if "--help" not in flags]:
            lines += [f"## {title}", "", "| Option | Meaning |", "| --- | --- |"]
            lines += ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows] + [""]
    return "\n".join(lines)


def test_every_option_and_method_is_listed():
    assert option_tables() in (ROOT / "docs" / "settings.md").read_text("utf-8")
    assert all(f"`{method}`" in (ROOT / "docs" / "method.md").read_text("utf-8") for method in METHODS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))
    ):
        linked = page.parent / name if name else page
        assert linked.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
