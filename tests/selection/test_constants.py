"""The table of constants in docs/method.md is the record in `settings/engine.py`.

After a change to the record, `python -m tests.selection.test_constants` prints the new rows.
"""

import ast
import inspect
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

from amber_lib.settings.engine import ENGINE

ROOT = Path(__file__).parents[2]


def meanings(record):
    """The string under each field of a dataclass, by the field's name."""
    body = ast.parse(inspect.getsource(type(record))).body[0].body
    return {
        field.target.id: text.value.value
        for field, text in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def constants():
    for topic in fields(ENGINE):
        record = getattr(ENGINE, topic.name)
        meaning = meanings(record)
        for field in fields(record):
            yield topic.name, field.name, getattr(record, field.name), meaning[field.name]


def table_rows():
    rows = []
    for topic, name, value, meaning in constants():
        shown = "; ".join(f"{number:,}" for number in (value if isinstance(value, tuple) else [value]))
        rows.append(f"| `{topic}.{name}` | {shown} | {meaning.removesuffix('.')} |")
    return rows


def test_the_docs_list_every_constant_with_its_value_and_meaning():
    section = (ROOT / "docs" / "method.md").read_text("utf-8").partition("\n## Constants\n")[2]
    assert [line for line in section.splitlines() if line.startswith("| `")] == table_rows()


def test_the_code_reads_every_constant():
    files = [file for folder in ("selection", "models") for file in (ROOT / "amber_lib" / folder).rglob("*.py")]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert [name for _, name, _, _ in constants() if name not in attributes] == []


if __name__ == "__main__":
    print("\n".join(table_rows()))
