"""docker-compose.yml on a real engine. `make test-compose` runs this."""

import json
import os
import secrets
import shutil
import subprocess

import pytest

from tests.e2e.compose import mounted
from tests.e2e.compose.page import Page, fixed_ports, online
from tests.support.paths import ROOT

pytestmark = pytest.mark.compose

PEERS = 12
SLOWEST_COMMAND = 1200
# A single run from empty logs is mostly luck, so the claim about probes is made of several.
RUNS = 10


class Compose:
    """A project and ports of its own, so that a cluster you are running is left alone."""

    def __init__(self):
        self.ports = tracker, dashboard = fixed_ports(2)
        self.page = Page(dashboard)
        self._environment = os.environ | {
            "COMPOSE_PROJECT_NAME": f"tipoff-test-{secrets.token_hex(3)}",
            "TIPOFF_TRACKER_PORT": str(tracker),
            "TIPOFF_DASHBOARD_PORT": str(dashboard),
            "TIPOFF_PACE": "0.05",
        }

    def set(self, **variables):
        self._environment |= variables

    def __call__(self, *arguments):
        return self.docker("compose", *arguments)

    def docker(self, *arguments):
        done = subprocess.run(
            ["docker", *arguments],
            cwd=ROOT,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SLOWEST_COMMAND,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def containers(self):
        return json.loads(self.docker("inspect", *self("ps", "--all", "--quiet").split()))


@pytest.fixture
def compose():
    if not shutil.which("docker"):
        pytest.skip("Docker is not installed")
    for check, reason in (("info", "no Docker engine answers"), ("compose version", "no Compose")):
        if subprocess.run(["docker", *check.split()], capture_output=True).returncode:
            pytest.skip(f"{reason}: `docker {check}` fails")
    compose = Compose()
    try:
        yield compose
        assert "Traceback" not in compose("logs")
    finally:
        compose("down", "--volumes", "--remove-orphans")


async def test_the_cluster_can_be_joined_attacked_damaged_and_restarted(compose, processes):
    page = compose.page
    compose("up", "--build", "--detach", "--wait")
    first = await page.settled(PEERS)
    assert first["result"]["satisfied"] == 1
    assert not first["liars"]
    for container in compose.containers():
        assert container["Config"]["User"] == "10001:10001"
        published = (container["HostConfig"]["PortBindings"] or {}).values()
        assert all(it["HostIp"] == "127.0.0.1" for port in published for it in port)

    invite = compose("logs", "dashboard").partition("tipoff join ")[2].split()[0]
    processes.join("host", invite)
    assert processes.json("status", "--home", "host")["route"] == "relay"
    liked = {trial["title"] for trial in first["recent"] if trial["good"]}
    assert liked & {tip["title"] for tip in processes.json("suggest", "--home", "host")}
    assert json.loads(compose("run", "--rm", "-T", "guest", "suggest", "--json"))
    await page.when(lambda view: len(view["guests"]) == 2)

    processes.run("inject", "--cluster", page.url, "--attack", "mimic", "--count", 4)
    victim = compose("ps", "--quiet", "peer").split()[0]
    compose.docker("kill", victim)
    runs = [(await page.search_again(PEERS - 1))["result"] for _ in range(RUNS)]
    print("Probes each:", [run["mean_probes"] for run in runs], "Alone:", runs[0]["solo"])
    for run in runs:
        assert (run["searchers"], run["satisfied"], run["malicious"]) == (PEERS - 1, 1, 4)
        assert run["answers"] > 0
    assert sum(run["mean_probes"] for run in runs) / RUNS < 0.6 * runs[0]["solo"]
    assert processes.json("status", "--home", "host")["answered"] > 0

    compose.docker("start", victim)
    whole = await page.settled(PEERS)
    assert (whole["result"]["searchers"], whole["result"]["satisfied"]) == (PEERS, 1)
    assert online(whole) == online(first)
    assert processes.json("inject", "--cluster", page.url, "--clear")["removed"] == 4
    whole = await page.settled(PEERS)

    compose("restart")
    assert_unchanged(await page.settled(PEERS), whole)
    compose("stop")
    assert {container["State"]["ExitCode"] for container in compose.containers()} == {0}
    compose("down")
    compose("up", "--detach", "--wait")
    assert_unchanged(await page.settled(PEERS), whole)
    assert processes.json("suggest", "--home", "host")


async def test_a_mounted_attack_is_injected_under_latency(compose, tmp_path):
    plug_ins = tmp_path / "plugins"
    plug_ins.mkdir()
    plug_ins.chmod(0o755)
    compose.set(TIPOFF_PLUGINS=str(plug_ins), TIPOFF_NETWORK=mounted.NETWORK, TIPOFF_PEERS="4")
    compose("up", "--build", "--detach", "--wait")
    await compose.page.settled(4)
    mounted.write_attack(plug_ins)  # After the build, so the image cannot have it.
    compose("run", "--rm", "-T", "guest", *mounted.INJECT)
    await mounted.assert_attacked_under_latency(compose.page, 4, tmp_path)


def assert_unchanged(view, before):
    """A peer that had lost its log would have searched again, and so asked and probed more."""
    assert online(view) == online(before)
    assert (view["result"], view["earlier"]) == (before["result"], before["earlier"])
