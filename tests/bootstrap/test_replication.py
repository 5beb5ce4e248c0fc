"""Several trackers on one real Valkey or Redis server."""

import asyncio
import time
from contextlib import closing, suppress
from itertools import cycle
from random import Random

from msgspec.structs import replace

from bootstrap import limits
from bootstrap.addresses import AddressPolicy, parse_networks
from peer.protocol.invite import Invite
from peer.protocol.messages import Attach, Goodbye
from peer.rating import GOOD
from peer.transport.addresses import Endpoint
from tests.bootstrap.checks import get, looks_uniform, refused, silence
from tests.support.swarm import run_search
from tests.support.waiting import eventually


def live(tracker):
    return set(tracker.members.live)


async def test_samples_are_uniform_over_the_whole_swarm(replica, swarm, guests):
    members = [await make() for make in (guests.direct, guests.relayed) * 5]
    other = await replica()
    assert live(other.tracker) == {it.key for it in members}  # From its first moment.
    members += [await guests.direct(other.endpoint), await guests.relayed(other.endpoint)]
    await eventually(lambda: len(live(swarm.tracker)) == len(members))
    asker = await guests.member(other.endpoint)
    other.tracker.members.rng = Random(3)
    drawn = [key for _ in range(300) for key in await asker.sample(4)]
    assert looks_uniform(drawn, [member.key for member in members])
    assert "tipoff_replicas 2.0" in (await get(other.endpoint, "/metrics"))[1]
    assert set((await swarm.admin.invite()).urls) == {swarm.endpoint.url, other.endpoint.url}


async def test_the_relay_reaches_a_member_on_another_replica(replica, swarm, guests):
    other = await replica()
    here, there = await guests.relayed(), await guests.relayed(other.endpoint)
    await eventually(lambda: len(live(swarm.tracker)) == len(live(other.tracker)) == 2)
    assert await here.tip_by_relay(there) == there.says
    assert await there.tip_by_relay(here) == here.says
    await there.ask(Goodbye())
    with refused("away"):
        await here.tip_by_relay(there)


async def test_a_member_may_announce_to_one_replica_and_attach_to_another(replica, swarm, guests):
    other = await replica()
    other.tracker.clock = lambda: time.time() - 86400
    asker, mover = await guests.member(), await guests.relayed()
    await eventually(lambda: live(other.tracker))
    await mover.connect(other.endpoint)
    await mover.ask(Attach())
    await eventually(lambda: swarm.tracker.members.live[mover.key].replica)
    swarm.tracker.reachability.end_session(mover.key)  # As when the old socket is found dead.
    assert await asker.sample() == [mover.key]
    assert await asker.tip_by_relay(mover) == mover.says


async def test_peers_search_through_a_balancer_that_is_not_sticky(replica, swarm):
    policy = AddressPolicy(proxies=parse_networks(["127.0.0.1"]))  # So that everyone is relayed.
    behind = [await replica(policy=policy) for _ in range(2)]
    turns = cycle(it.endpoint for it in behind)

    async def pipe(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def balance(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*next(turns))
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(balance, "127.0.0.1", 0) as balancer:
        urls = [Endpoint(*balancer.sockets[0].getsockname()).url]
        invite = replace(await swarm.admin.invite(uses=2), urls=urls)
        searcher, adviser = [await swarm.join(invite=invite) for _ in range(2)]
        await adviser.record({617: GOOD})
        await eventually(lambda: all(len(live(it.tracker)) == 2 for it in behind))
        searcher.refresh()
        await run_search(searcher, {617}, budget=50, strategy="paper")
        assert searcher.log.ratings[617].good  # Alone it would expect 500 probes.
        assert searcher.status().counts["answers"]
        assert any(it.tracker.questions["Relay"] for it in behind)
        for node in (searcher, adviser):
            await swarm.stop(node)


async def test_joins_revocations_and_expiries_reach_every_replica(replica, swarm, guests):
    other = await replica()
    outcast, fleeting = await guests.direct(), await guests.member(ephemeral=True)
    members = other.tracker.members.records
    await eventually(lambda: set(members) == {outcast.key, fleeting.key})
    await swarm.admin.store.revoke([outcast.key])
    swarm.tracker.clock = lambda: time.time() + 2 * limits.EPHEMERAL_SECONDS
    await eventually(lambda: not members and not live(other.tracker))


async def test_what_lost_updates_said_is_made_good(replica, swarm, guests, monkeypatch):
    leaver = await guests.direct()
    other = await replica()
    with monkeypatch.context() as patch:
        lost = silence(swarm.tracker, patch)
        await leaver.ask(Goodbye())
        newcomer, offline = await guests.direct(), await guests.member()
        await eventually(lambda: any(offline.key in message for message in lost))
    await eventually(lambda: live(other.tracker) == {newcomer.key})
    await eventually(lambda: offline.key in other.tracker.members.records)


async def test_a_silent_replicas_members_are_kept_only_while_they_may_be_there(
    replica, swarm, guests, monkeypatch
):
    other = await replica()
    direct, _ = await guests.direct(other.endpoint), await guests.relayed(other.endpoint)
    await eventually(lambda: len(live(swarm.tracker)) == 2)
    silence(other.tracker, monkeypatch)
    monkeypatch.setattr(limits, "REPLICA_SILENCE_SECONDS", 0.3)
    await eventually(lambda: live(swarm.tracker) == {direct.key})
    swarm.tracker.clock = lambda: time.time() + 2 * swarm.tracker.session_ttl
    await eventually(lambda: not live(swarm.tracker))
    assert len(swarm.tracker.members.records) == 2


async def test_a_restart_of_the_server_is_survived(replica, valkey, swarm, guests):
    other = await replica()
    here, there = await guests.relayed(), await guests.relayed(other.endpoint)
    late, invite = await guests.stranger(), await swarm.admin.invite()
    await eventually(lambda: len(live(swarm.tracker)) == 2)
    valkey.kill()
    with refused("storage"):
        await late.join(invite)
    assert (await here.announce()).live == 2
    assert await here.sample() == [there.key]
    await asyncio.to_thread(valkey.start)
    await late.join(invite)
    await late.announce(await late.listen())
    everyone = {here.key, there.key, late.key}
    await eventually(lambda: live(other.tracker) == live(swarm.tracker) == everyone)
    assert {it.key for it in await swarm.admin.store.members()} == everyone

    async def relayed():
        answers = await asyncio.gather(here.tip_by_relay(there), return_exceptions=True)
        return answers == [there.says]

    await eventually(relayed)


async def test_killing_a_replica_loses_nothing_and_stops_no_search(valkey, swarm, processes):
    await swarm.start_tracker(store_url=valkey.url)
    swarm.tracker.announce_seconds = (1, 1)
    # It sees no address through its "proxy", so every member is on its relay.
    options = ("--store", valkey.url, "--trusted-proxy", "127.0.0.1")
    doomed = await asyncio.to_thread(processes.tracker, *options)
    urls = Invite.decode(doomed.invite).urls
    assert urls[1:] == [swarm.endpoint.url]
    invite = await swarm.admin.invite(uses=4)
    nodes = [await swarm.join(invite=replace(invite, urls=urls[:1])) for _ in range(4)]
    for number, node in enumerate(nodes):  # Only now do they learn of the other replica.
        await swarm.stop(node)
        nodes[number] = await swarm.join(f"peer{number}", invite=replace(invite, urls=urls))
    searcher, *advisers = nodes
    for node in advisers:
        await node.record({617: GOOD})
    doomed.close()
    seats = swarm.tracker.members.live
    await eventually(lambda: len(seats) == 4 and not any(it.replica for it in seats.values()))
    await run_search(searcher, {617}, budget=50, strategy="paper")
    assert searcher.log.ratings[617].good  # Alone it would expect 500 probes.
    assert searcher.status().counts["answers"]
    assert len(await swarm.admin.store.members()) == 4
