"""Whatever was acknowledged is still there after SIGKILL, or after the disk has filled."""

import asyncio
import json
import signal
import sqlite3
from contextlib import closing, suppress
from random import Random

import aiohttp
import pytest

from peer.errors import RemoteRefusal, Unreachable
from peer.node import SharedResources
from peer.node.tracker_client import TrackerClient
from peer.protocol.identity import Identity, fingerprint, new_seed
from peer.protocol.invite import Invite
from peer.protocol.messages import Join
from tests.e2e.faults.club import PRODUCTS

pytestmark = pytest.mark.slow

KILLS = 100


def assert_intact(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def kill_during(work, running, acknowledged, rng):
    """At a random moment, once the writes are flowing."""
    before = len(acknowledged)
    working = asyncio.ensure_future(work)
    while len(acknowledged) == before:
        await asyncio.wait([working], timeout=0.005)
        assert not working.done(), working.result()
    await asyncio.sleep(rng.uniform(0, 0.05))
    running.stop(signal.SIGKILL)
    with suppress(aiohttp.ClientError, Unreachable):
        await working


async def keep_rating(control, products, acknowledged):
    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {control['token']}"}
    ) as session:
        for number in products:
            rating = {"product": f"p{number}", "grade": "good" if number % 2 else "bad"}
            async with session.post(f"{control['url']}/api/ratings.rate", json=rating) as reply:
                if reply.status != 200:
                    return (await reply.json())["error"]
            acknowledged[rating["product"]] = rating["grade"] == "good"
    return None


async def keep_joining(invite, folder, acknowledged):
    invite, resources = Invite.decode(invite), SharedResources(folder)
    try:
        for _ in range(PRODUCTS):
            identity = Identity(new_seed(), invite.swarm)
            uplink = TrackerClient(identity, invite.urls, resources)
            await uplink.connect()
            await uplink.ask(Join(invite.secret))
            acknowledged.add(fingerprint(identity.key))
    finally:
        await resources.close()


def control_of(club, host):
    return json.loads((club.processes.folder / host / "peer" / "control.json").read_text())


def logged(club, host):
    return {it["id"]: it["good"] for it in club.tipoff(host, "history")}


def enrolled(club):
    return {it["id"] for it in club.processes.json("members", "--home", "tracker")}


def test_a_killed_peer_comes_back_with_its_identity_and_every_acknowledged_rating(club):
    club.start_tracker()
    rng, products, acknowledged, greetings = Random(0), iter(range(PRODUCTS)), {}, set()
    for _ in range(KILLS):
        club.join("ann")
        peer = club.peers["ann"]
        greetings.add(peer.line("Joined").partition(":")[0])
        work = keep_rating(control_of(club, "ann"), products, acknowledged)
        asyncio.run(kill_during(work, peer, acknowledged, rng))
    assert len(greetings) == 1
    assert logged(club, "ann").items() >= acknowledged.items()
    assert_intact(club.processes.folder / "ann" / "peer" / "log.db")


def test_a_killed_tracker_keeps_every_acknowledged_membership(club):
    club.start_tracker()
    listen = Invite.decode(club.invite).urls[0].removeprefix("http://")
    rng, acknowledged = Random(0), set()
    for _ in range(KILLS):
        work = keep_joining(club.invite, club.processes.folder, acknowledged)
        asyncio.run(kill_during(work, club.tracker, acknowledged, rng))
        club.tracker = club.processes.tracker(listen=listen)
    assert enrolled(club) >= acknowledged
    assert_intact(club.processes.folder / "tracker" / "tracker" / "tracker.db")
    club.join("ann", "ben")
    club.like("ann")
    club.assert_finds("ben")


def test_a_peer_with_a_full_disk_says_so_keeps_answering_and_loses_nothing(small_disk, club):
    fill = small_disk("ann")
    club.start_tracker()
    club.peers["ann"] = club.processes.join("ann", club.invite)
    club.join("ben")
    club.like("ann")
    filler, acknowledged = fill(), {}
    error = asyncio.run(keep_rating(control_of(club, "ann"), range(0, 7000, 2), acknowledged))
    assert "disk" in error
    club.assert_finds("ben")
    club.peers["ann"].stop(signal.SIGKILL)
    filler.unlink()
    assert logged(club, "ann") == {"p7777": True, **acknowledged}
    assert_intact(club.processes.folder / "ann" / "peer" / "log.db")


def test_a_tracker_with_a_full_disk_refuses_joins_keeps_sampling_and_recovers(small_disk, club):
    fill = small_disk("tracker")
    club.start_tracker()
    club.join("ann", "ben")
    club.like("ann")
    filler, acknowledged = fill(), set()
    with pytest.raises(RemoteRefusal, match="storage"):
        asyncio.run(keep_joining(club.invite, club.processes.folder, acknowledged))
    club.assert_finds("ben")
    filler.unlink()
    club.join("cat")
    assert len(enrolled(club) - acknowledged) == 3
    assert enrolled(club) >= acknowledged
    assert_intact(club.processes.folder / "tracker" / "tracker" / "tracker.db")
