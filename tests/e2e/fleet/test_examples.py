import asyncio
import json
import re
import subprocess
import sys

import pytest

import tipoff
from examples.stage import Mirrors
from tests.support.paths import ROOT

API = (ROOT / "docs" / "api.md").read_text()
*EXAMPLES, PLUG_INS = re.findall(r"```python\n(.*?)```", API, re.DOTALL)


def python(*arguments, status=0, cwd=None):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=cwd)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.mark.parametrize("number", range(3))
async def test_each_example_in_the_manual_finds_the_working_mirror(fleet, number, monkeypatch):
    assert len(EXAMPLES) == 3
    async with Mirrors(6, 1) as mirrors:
        await fleet.start(urls=mirrors.urls)
        await fleet.run("first", lambda mirror: mirror["url"] in mirrors.working)
        monkeypatch.setenv("TIPOFF_INVITE", fleet.invite)
        monkeypatch.setenv("no_proxy", "*")
        printed = await asyncio.to_thread(python, "-c", EXAMPLES[number])
        assert {printed.split()[0]} == mirrors.working


def test_the_plug_ins_in_the_manual_run_as_their_first_line_says(tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_INS)
    command = PLUG_INS.splitlines()[0].removeprefix("# mine.py: ").split()
    printed = python("-P", "-m", *command, "--peers", "20", "--runs", "1", cwd=tmp_path)
    assert "mine:InOrder" in printed


@pytest.mark.parametrize("name", ["peer.py", "bootstrap.py", "peer/__init__.py"])
@pytest.mark.parametrize("start", [("-m", "tipoff", "status"), ("-c", "import tipoff")])
def test_a_file_that_shadows_one_of_our_packages_is_named_and_never_run(tmp_path, name, start):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("open('ran', 'w').close()")
    [line] = python(*start, status=1, cwd=tmp_path).splitlines()
    assert str(tmp_path / name) in line
    assert not (tmp_path / "ran").exists()


def test_every_public_name_exists_and_is_in_the_manual():
    for name in tipoff.__all__:
        assert getattr(tipoff, name)
        assert re.search(rf"[`.]{name}\b", API), name


def test_importing_the_package_loads_nothing_heavy():
    check = "import sys, tipoff; print({'aiohttp', 'numpy', 'asyncio'} & set(sys.modules))"
    assert python("-c", check).strip() == "set()"


def fleet_example(*options):
    printed = python(ROOT / "examples" / "fleet.py", "--json", *options)
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.slow
def test_the_fleet_example_serves_every_runner_with_liars_present():
    rows = fleet_example("--runners=12", "--liars=1")
    assert [row["scene"] for row in rows] == ["staggered", "favourite dead", "at-once"]
    assert all(row["served"] == 12 for row in rows)
    # The first find of each wave is luck, so only the sum is steady enough to check.
    assert sum(row["mean_probes"] for row in rows) < 0.6 * sum(row["alone"] for row in rows)


@pytest.mark.slow
def test_300_staggered_runners_average_under_3_probes():
    before, after = fleet_example("--only=staggered", "--liars=0")
    assert before["served"] == after["served"] == 300
    assert before["mean_probes"] < 3
    assert after["mean_probes"] < after["alone"] / 4
