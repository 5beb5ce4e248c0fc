import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

from tests.support.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    ("system", "machine", "newest"),
    [
        ("darwin", "x86_64", "48.0.1"),
        ("win32", "x86", "48.0.1"),
        ("darwin", "arm64", "49.0.0"),
        ("linux", "x86_64", "49.0.0"),
        ("win32", "AMD64", "49.0.0"),
    ],
)
def test_each_platform_gets_the_newest_cryptography_that_has_a_wheel(system, machine, newest):
    platform = {"sys_platform": system, "platform_machine": machine}
    versions = ["48.0.1", "49.0.0"]
    for each in map(Requirement, PROJECT["dependencies"]):
        if each.name == "cryptography" and (each.marker is None or each.marker.evaluate(platform)):
            versions = list(each.specifier.filter(versions))
    assert versions[-1] == newest


@pytest.mark.wheel
def test_the_wheel_has_every_file_and_runs_outside_the_checkout(tmp_path):
    def run(*command):
        environment = {**os.environ, "PYTHONPATH": "", "TIPOFF_HOME": str(tmp_path / "home")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=1200)

    packages, source = ("peer", "bootstrap", "tipoff"), tmp_path / "source"
    for name in packages:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {it.relative_to(source).as_posix() for it in source.rglob("*") if it.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", source)
    [wheel] = tmp_path.glob("tipoff-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert files <= set(archive.namelist())

    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--quiet", wheel)
    report = json.loads(run("venv/bin/tipoff", "cluster", "--peers", "8", "--json"))
    assert (report["searchers"], report["satisfied"]) == (8, 1)
