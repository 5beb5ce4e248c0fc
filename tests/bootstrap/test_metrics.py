"""Who may read /metrics. Docker shows every IPv6 caller as its gateway, a private address."""

import re
from ipaddress import ip_network

import pytest

from bootstrap.addresses import AddressPolicy
from peer.errors import UsageError
from tests.bootstrap.checks import get
from tests.support.paths import ROOT

DEPLOY = ROOT / "deploy"
GATEWAY, PROMETHEUS, PUBLIC = "172.18.0.1", "10.1.2.3", "1.2.3.4"


async def served(swarm):
    """A trusted proxy's header stands in for each caller's address."""
    await swarm.start_tracker(policy=AddressPolicy([ip_network("127.0.0.1")]))
    return [
        caller
        for caller in ("127.0.0.1", GATEWAY, PROMETHEUS, PUBLIC)
        if (await get(swarm.endpoint, "/metrics", {"X-Forwarded-For": caller}))[0] == 200
    ]


@pytest.mark.parametrize("file", ["Dockerfile", "docker-compose.yml"])
async def test_in_docker_the_gateway_is_refused_by_default(swarm, monkeypatch, file):
    default = re.search(r"TIPOFF_METRICS_FROM(?:=|:-)([^\s}]+)", (DEPLOY / file).read_text())
    monkeypatch.setenv("TIPOFF_METRICS_FROM", default[1])
    assert await served(swarm) == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("setting", "callers"),
    [("", ["127.0.0.1", GATEWAY, PROMETHEUS]), ("10.0.0.0/8, 1.2.3.4", [PROMETHEUS, PUBLIC])],
)
async def test_the_operator_chooses_who_may_scrape(swarm, monkeypatch, setting, callers):
    monkeypatch.setenv("TIPOFF_METRICS_FROM", setting)
    assert await served(swarm) == callers


async def test_a_mistyped_network_stops_the_start(swarm, monkeypatch):
    monkeypatch.setenv("TIPOFF_METRICS_FROM", "prometheus")
    with pytest.raises(UsageError, match="TIPOFF_METRICS_FROM"):
        await swarm.start_tracker()
