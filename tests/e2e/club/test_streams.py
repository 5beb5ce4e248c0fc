"""Commands started with their standard streams closed, full, or in a narrow encoding."""

import asyncio
import signal
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from peer.catalogue import Catalogue
from peer.rating import GOOD
from tests.support.waiting import eventually


def redirected(how):
    return ("sh", "-c", f'exec "$@" {how}', "sh")


@pytest.fixture
async def home(swarm):
    await swarm.start_tracker(Catalogue.of(["1", "2"], ["Amélie", "Война и мир"]))
    member = await swarm.join("member")
    await member.record({1: GOOD})
    await swarm.stop(member)
    return {"TIPOFF_HOME": str(swarm.home("member").root)}


async def test_closed_streams_are_as_good_as_empty_ones(processes, home):
    done = await asyncio.to_thread(
        processes.run, "history", "--json", env=home, prefix=redirected("<&- 2>&-")
    )
    assert "Война и мир" in done.stdout


async def test_a_title_that_the_encoding_lacks_is_escaped(processes, home):
    narrow = home | {"PYTHONIOENCODING": "cp1252"}
    done = await asyncio.to_thread(processes.run, "history", env=narrow)
    assert r"\u0412\u043e\u0439" in done.stdout


async def test_ctrl_c_at_a_question_ends_the_line(processes, home):
    search = processes.start("search", env=home, stdin=subprocess.PIPE)
    await eventually(lambda: "Good or bad?" in search.stderr)
    assert await asyncio.to_thread(search.stop, signal.SIGINT) == 130
    assert search.stderr.endswith("quit] \n")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_fails_in_one_line(processes):
    done = processes.run("--version", prefix=redirected(">/dev/full"), status=1)
    [line] = done.stderr.splitlines()
    assert "disk is full" in line


def test_the_version_is_that_of_the_package(processes):
    assert processes.run("--version").stdout == f"tipoff {version('tipoff')}\n"
