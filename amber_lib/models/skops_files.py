"""The inside of a .skops file: the modules that it names, and its migration from an earlier scikit-learn.

scikit-learn 1.10 gave its decision trees categorical splits, and cannot open the trees of earlier releases. Those have
numeric splits alone, so nothing is lost in saying so. It also removed two linear models; their successors predict alike
from the same coefficients.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF

SCHEMA = "schema.json"
EARLIER_TREE_ARGUMENTS = 3  # without each feature's number of categories
NOT_CATEGORICAL, LEAF, NUMERIC_SPLIT = -1, -1, 0  # scikit-learn's codes
NONE = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null", "is_json": True}
SUCCESSORS = {"PassiveAggressiveClassifier": "SGDClassifier", "PassiveAggressiveRegressor": "SGDRegressor"}

type Node = dict[str, Any]


def migrated(path: Path) -> bytes:
    """The content of a .skops file, as the installed scikit-learn can open it."""
    with zipfile.ZipFile(path) as archive:
        schema = json.loads(archive.read(SCHEMA))
        nodes = list(_schema_nodes(schema))
        owners = [node for node in nodes if _holds_an_earlier_tree(node)]
        removed = [node for node in nodes if _is_a_removed_model(node)]
        if not owners and not removed:
            return path.read_bytes()
        files = {name: archive.read(name) for name in archive.namelist()}

    for node in removed:
        node["__module__"] = "sklearn.linear_model._stochastic_gradient"
        node["__class__"] = SUCCESSORS[node["__class__"]]
    for owner in owners:
        _add_numeric_splits(owner["content"]["tree_"], files)
        owner["content"]["is_categorical_"] = NONE
        key_types = owner["key_types"]["content"]
        key_types.append(key_types[0])

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in (files | {SCHEMA: json.dumps(schema).encode()}).items():
            archive.writestr(name, data)
    return content.getvalue()


def modules_named(path: Path) -> set[str]:
    """The modules of the objects in a .skops file."""
    with zipfile.ZipFile(path) as archive:
        nodes = _schema_nodes(json.loads(archive.read(SCHEMA)))
    return {node["__module__"] for node in nodes if isinstance(node.get("__module__"), str)}


def _schema_nodes(part: Any) -> Iterator[Node]:
    """Every mapping in a .skops file's schema, at any depth."""
    if isinstance(part, dict):
        yield part
        part = list(part.values())
    if isinstance(part, list):
        for child in part:
            yield from _schema_nodes(child)


def _is_a_removed_model(node: Node) -> bool:
    return node.get("__module__") == "sklearn.linear_model._passive_aggressive"


def _holds_an_earlier_tree(node: Node) -> bool:
    """Whether this is the attributes of a decision tree from before scikit-learn 1.10."""
    if node.get("__loader__") != "DictNode":
        return False
    tree = node["content"].get("tree_", {})
    return tree.get("__loader__") == "TreeNode" and len(tree["__reduce__"]["args"]["content"]) == EARLIER_TREE_ARGUMENTS


def _add_numeric_splits(tree: Node, files: dict[str, bytes]) -> None:
    """Change the tree and its files in place."""
    nodes_file = tree["content"]["content"]["nodes"]["file"]
    earlier = np.load(io.BytesIO(files[nodes_file]))
    nodes = np.zeros(len(earlier), NODE_DTYPE)
    for field in earlier.dtype.names:
        nodes[field] = earlier[field]
    nodes["split_kind"] = np.where(nodes["left_child"] == TREE_LEAF, LEAF, NUMERIC_SPLIT)
    files[nodes_file] = _as_npy(nodes)

    arguments = tree["__reduce__"]["args"]["content"]
    n_features, categories_file = int(arguments[0]["content"]), f"categories-{nodes_file}"
    files[categories_file] = _as_npy(np.full(n_features, NOT_CATEGORICAL, np.intp))
    array = {"__class__": "ndarray", "__module__": "numpy", "__loader__": "NdArrayNode", "type": "numpy"}
    arguments.append(array | {"file": categories_file})


def _as_npy(array: np.ndarray) -> bytes:
    np.save(content := io.BytesIO(), array)
    return content.getvalue()
