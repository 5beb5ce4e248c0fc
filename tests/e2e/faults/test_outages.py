"""The tracker goes away, peers vanish, and clocks disagree."""

import os
import signal
import socket
from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from peer.node.tracker_sync import retry_delay
from peer.rating import GOOD
from peer.transport.addresses import Endpoint
from tests.support.swarm import run_search
from tests.support.waiting import eventually, wait_until

pytestmark = pytest.mark.slow

WRONG_CLOCK = """
import time
true_time = time.time
time.time = lambda: true_time() + {seconds}
"""


def test_peers_search_and_restart_with_the_tracker_down_and_rejoin_when_it_returns(club):
    club.start_tracker()
    club.join("ann", "ben")
    club.like("ann")
    address = club.status("ben")["tracker"].removeprefix("http://")
    club.tracker.stop(signal.SIGKILL)

    status = club.status("ben")
    assert not status["tracker_reachable"]
    assert "connection refused" in status["tracker_problem"]
    assert "Cannot reach the tracker" in club.peers["ben"].stderr  # Never a silent failure.

    for host in ("ann", "ben"):
        assert club.peers[host].stop() == 0
    club.join("ann", "ben")
    club.assert_finds("ben")

    club.start_tracker(address)
    members = ("members", "--home", "tracker")
    wait_until(lambda: [it["state"] for it in club.processes.json(*members)] == ["online"] * 2)


async def test_a_tracker_that_has_just_restarted_does_not_leave_a_searcher_alone(swarm):
    author, reader = await swarm.join(), await swarm.join()
    await author.record({7: GOOD})
    await swarm.tracker.clean_up()
    await swarm.stop_tracker()
    await swarm.start_tracker()
    await eventually(reader._sync.announce)
    search = await run_search(reader, {7}, budget=50)
    assert search.found == [7]
    assert search.answers > 0


def test_a_swarm_does_not_stampede_a_tracker_that_returns():
    """A thousand peers lose the tracker at the same instant, and it stays away for a minute."""
    rng, arrivals = Random(0), Counter()
    for _ in range(1000):
        now, failures = 0, 0
        while now < 60:
            failures += 1
            now += retry_delay(failures, rng)
        arrivals[int(now)] += 1
    assert max(arrivals.values()) < 100
    assert max(arrivals) <= 90


def test_searches_finish_when_half_the_peers_vanish(club):
    club.start_tracker()
    hosts = [f"peer{number}" for number in range(12)]
    club.join(*hosts)
    club.like(*hosts[:2])
    for number, host in enumerate(hosts[1::2]):
        # A stopped process keeps its port open and says nothing, which is the worse way to go.
        club.peers[host].process.send_signal(signal.SIGKILL if number % 2 else signal.SIGSTOP)
    for host in hosts[2::2]:
        club.assert_finds(host)


def test_clocks_a_day_apart_change_nothing(club, tmp_path):
    def clock(seconds):
        folder = tmp_path / f"clock{seconds}"
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(WRONG_CLOCK.format(seconds=seconds))
        return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}

    club.start_tracker()
    club.invite = club.processes.invite("--ephemeral", "--expires", "1h")  # It has the most times.
    behind = clock(-86400)
    club.join("ann", env=clock(86400))
    club.join("ben", env=behind)
    club.like("ann")
    club.assert_finds("ben", env=behind)


async def test_the_trackers_name_is_resolved_again_after_it_moves(swarm, monkeypatch):
    await swarm.start_tracker()
    ports, resolve = [swarm.endpoint.port], socket.getaddrinfo

    def lookup(host, port, *args, **kwargs):
        named = host == "tracker.test"
        return resolve(
            "127.0.0.1" if named else host, ports[-1] if named else port, *args, **kwargs
        )

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    invite = replace(await swarm.admin.invite(), urls=["http://tracker.test:7465"])
    node = await swarm.join(invite=invite, listen=Endpoint("127.0.0.1", 0))
    await swarm.stop_tracker()
    swarm.endpoint = swarm.endpoint._replace(port=0)
    await swarm.start_tracker()
    ports.append(swarm.endpoint.port)
    await eventually(node._sync.announce)
    assert node.identity.key in swarm.tracker.members.live


async def test_a_kept_socket_to_a_peer_that_has_restarted_costs_no_answer(swarm):
    author, reader = await swarm.join("ann"), await swarm.join()
    await author.record({7: GOOD})
    (contact,) = await reader.sample(1)
    for _ in range(20):
        assert (await reader._client.ask_one(contact, "tip")).tip == 7
    await swarm.stop(author)
    await swarm.join("ann")
    assert (await reader._client.ask_one(contact, "tip")).tip == 7
