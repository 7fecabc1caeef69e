"""The package works outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, simple_table, summary


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
@pytest.mark.slow
def test_amber_run_works_once_installed(route, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "amber_lib", source / "amber_lib")
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip, offline = (sys.executable, "-m", "pip"), ("--no-deps", "--no-build-isolation", "--no-index")
    if route == "wheel":
        call(*pip, "wheel", *offline, "--wheel-dir", "dist", source)
        (package,) = Path("dist").glob("*.whl")
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
            call("git", *words.split(), cwd=source)
        package = f"git+{source.as_uri()}"
    call(*pip, "install", *offline, "--target", site, package)
    shutil.rmtree(source)

    assert {path.relative_to(site) for path in site.glob("amber_lib/**/*.*") if path.suffix != ".pyc"} == {
        path.relative_to(ROOT) for path in (ROOT / "amber_lib").rglob("*.*") if path.suffix != ".pyc"
    }
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert str(site) in call(sys.executable, "-c", "import amber_lib; print(amber_lib.__file__)", env=environment)
    simple_table().to_csv("table.csv", index=False)
    call(site / "bin" / "amber", "run", "table.csv", "--target=y", "--keep=2", "--out=run", env=environment)
    assert set(summary("run")["selected"]) == {"x0", "x1"}
