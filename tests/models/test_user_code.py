"""An edited module is never answered with its old code."""

import os
import py_compile
import sys
import zipfile
from pathlib import Path

import pytest

from amber_lib import AmberError
from amber_lib.models import user_code
from amber_lib.models.user_code import import_module, source_fingerprint

FILES = {
    "my_helper.py": "WIDTH = 1",
    "my_plain.py": "from my_helper import WIDTH\ndef build(): return WIDTH",
    "my_second.py": "from my_helper import WIDTH\ndef build(): return WIDTH",
    "my_lazy.py": "def build():\n    import my_helper\n    return my_helper.WIDTH",
    "my_dynamic.py": "import importlib\ndef build(): return importlib.import_module('my_helper').WIDTH",
    "my_package/__init__.py": "from .models import build",
    "my_package/models.py": "from . import sizes\ndef build(): return sizes.WIDTH",
    "my_package/sizes.py": "WIDTH = 1",
    "my_folder/inner/models.py": "def build(): return 1",
}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def edit(name):
    """Turn 1 into 2, and leave a .pyc of the old source that Python would trust."""
    py_compile.compile(name, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = os.stat(name)
    write(name, Path(name).read_text().replace("1", "2"))
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


def forget_modules():
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def files(monkeypatch):
    forget_modules()  # other tests leave some
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    monkeypatch.setattr(user_code, "_imported_as", {})
    for name, text in FILES.items():
        write(name, text)
    yield
    forget_modules()


@pytest.mark.parametrize(
    ("module", "edited"),
    [
        ("my_plain", "my_helper.py"),
        ("my_lazy", "my_helper.py"),
        ("my_dynamic", "my_helper.py"),
        ("my_package", "my_package/sizes.py"),
        ("my_package.models", "my_package/sizes.py"),
        ("my_folder.inner.models", "my_folder/inner/models.py"),
    ],
)
def test_an_edit_changes_the_fingerprint_and_the_imported_code(module, edited):
    path, environment, before = list(sys.path), dict(os.environ), source_fingerprint(module)
    assert not [name for name in sys.modules if name.startswith("my_")]
    first = import_module(module)
    assert first.build() == 1
    assert import_module(module) is first
    assert source_fingerprint(module) == before
    edit(edited)
    assert source_fingerprint(module) != before
    assert import_module(module).build() == 2
    assert (sys.path, dict(os.environ)) == (path, environment)


def test_an_unrelated_edit_or_another_folder_changes_no_fingerprint(monkeypatch):
    before, first = source_fingerprint("my_plain"), import_module("my_plain")
    edit("my_package/sizes.py")
    assert import_module("my_plain") is first
    for name in ("my_plain.py", "my_helper.py"):
        write(f"elsewhere/{name}", FILES[name])
    monkeypatch.chdir("elsewhere")
    assert source_fingerprint("my_plain") == before
    assert Path(import_module("my_plain").__file__).parent.name == "elsewhere"


def test_each_module_that_shares_an_edited_helper_sees_the_edit():
    assert [import_module(name).build() for name in ("my_plain", "my_second")] == [1, 1]
    edit("my_helper.py")
    assert [import_module(name).build() for name in ("my_plain", "my_second")] == [2, 2]


def test_a_module_that_the_user_imported_is_loaded_again_only_if_it_may_have_changed(monkeypatch):
    monkeypatch.syspath_prepend(os.getcwd())
    assert __import__("my_plain").build() == 1
    edit("my_helper.py")
    assert import_module("my_plain").build() == 2
    if sys.platform == "linux":
        from tests import stand_ins

        assert import_module("tests.stand_ins") is stand_ins


@pytest.mark.parametrize("folder", ["site-packages", "vendored"])
def test_an_installed_package_counts_by_its_version(monkeypatch, folder):
    write(f"{folder}/my_installed/__init__.py", "raise RuntimeError")
    write(f"{folder}/other_name-1.dist-info/RECORD", "my_installed/__init__.py,,")
    write("my_user.py", "import my_installed.models")
    monkeypatch.syspath_prepend(Path(folder).resolve())
    seen = set()
    for version in ("1.0", "1.1"):
        write(f"{folder}/other_name-1.dist-info/METADATA", f"Name: other-name\nVersion: {version}")
        seen |= {source_fingerprint("my_installed.models"), source_fingerprint("my_user")}
    assert len(seen) == 4


def test_a_module_in_an_archive_is_imported_and_has_a_fingerprint(monkeypatch):
    absent = source_fingerprint("my_zipped")
    with zipfile.ZipFile("models.zip", "w") as archive:
        archive.writestr("my_zipped.py", "def build(): return 1")
    monkeypatch.syspath_prepend(Path("models.zip").resolve())
    assert source_fingerprint("my_zipped") != absent
    assert import_module("my_zipped").build() == 1


def test_a_function_of_a_notebook_counts_by_its_code(monkeypatch):
    notebook, seen = type(sys)("__main__"), []
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    for width in (1, 1, 2):
        exec(f"def build(): return {width}", vars(notebook))
        seen.append(source_fingerprint("__main__"))
        assert import_module("__main__") is notebook
    assert seen[0] == seen[1] != seen[2]


@pytest.mark.parametrize("name", ["my_broken", "my_absent", "my_plain.absent"])
def test_a_broken_or_absent_module_has_a_fingerprint_and_fails_on_import(name):
    write("my_broken.py", "def build(:")
    assert source_fingerprint(name)
    with pytest.raises(AmberError, match=f"Cannot import '{name}'"):
        import_module(name)
