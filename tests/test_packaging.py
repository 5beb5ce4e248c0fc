import tomllib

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
