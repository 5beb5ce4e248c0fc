"""Each condition has its stated effect on real peers, on real sockets."""

import asyncio
import time
from contextlib import AsyncExitStack
from random import Random
from statistics import fmean, stdev

import pytest
from msgspec.structs import replace

from peer.node import Node, Settings, SharedResources
from peer.rating import GOOD
from peer.strategies import Ask
from tests.support.waiting import eventually
from tipoff.lab.cluster.emulation import Interface, Network
from tipoff.lab.cluster.messages import NetworkState
from tipoff.lab.network import Conditions

TIP = 7


class Emulated(AsyncExitStack):
    """Peers of one process, as a worker holds them. Each has a tip to give."""

    def __init__(self, swarm):
        super().__init__()
        self.swarm = swarm
        self.network = Network()
        self.interfaces = {}
        self._shared = SharedResources(swarm.folder / "catalogue")
        self.push_async_callback(self._shared.close)

    def set(self, partitioned=False, outage=False, away=(), **texts):
        state = NetworkState(Conditions().changed(texts), partitioned=partitioned, outage=outage)
        self.network.update(replace(state, away=frozenset(away)))

    async def join(self, place):
        interface = Interface(self.network, place, self._shared.dialer, 1)
        interface.rng = Random(place)
        await self.enter_async_context(interface)
        folder, resources = self.swarm.folder / str(place), interface.resources(self._shared)
        invite = await self.swarm.admin.invite("test peer")
        running = Node.running(folder, resources, Settings(), invite, interface.surround)
        node = await self.enter_async_context(running)
        node.intercept()  # It deposits nothing, so the only traffic is a test's own.
        await node.record({TIP: GOOD})
        interface.joined()
        self.push_async_callback(interface.leave)
        self.network.places[node.identity.key] = place
        self.interfaces[node] = interface
        return node

    def relayed(self):
        return self.swarm.tracker.questions["Relay"]


@pytest.fixture
async def lab(swarm):
    await swarm.start_tracker()
    async with Emulated(swarm) as lab:
        yield lab


async def hears(asker, member):
    (answer,) = await asker.ask(Ask("tip", members=(member.identity.key,)))
    return answer.tip == TIP


async def seconds_for(work):
    began = time.monotonic()
    await work
    return time.monotonic() - began + 0.002  # A timer may fire a millisecond early.


async def test_latency_delays_members_and_the_tracker_and_too_much_is_a_timeout(lab):
    one, other = await lab.join(0), await lab.join(1)
    assert await hears(one, other)
    lab.set(latency="300ms")
    assert await seconds_for(hears(one, other)) >= 0.3
    assert await seconds_for(one.announce()) >= 0.3
    assert await hears(one, other)
    lab.set(latency="2.5s")
    assert not await hears(one, other)
    assert one.status().rejected == {"timeout": 1}


async def test_a_matrix_gives_each_pair_its_own_round_trip(lab, tmp_path):
    (tmp_path / "rtt.txt").write_text("0 1 1\n1 0 4000\n1 300 0\n")
    nodes = [await lab.join(place) for place in range(3)]
    lab.set(latency=str(tmp_path / "rtt.txt"))
    assert await hears(nodes[1], nodes[0])
    assert await hears(nodes[2], nodes[1])
    assert await seconds_for(hears(nodes[2], nodes[1])) >= 0.3
    assert not await hears(nodes[1], nodes[2])


async def test_jitter_spreads_round_trips(lab):
    one, other = await lab.join(0), await lab.join(1)
    assert await hears(one, other)
    lab.set(latency="300ms", jitter="100ms")
    times = await asyncio.gather(*(seconds_for(hears(one, other)) for _ in range(30)))
    assert max(times) > 0.4
    draws = [lab.network.round_trip(0, 1, Random(each)) for each in range(2000)]
    assert (fmean(draws), stdev(draws)) == pytest.approx((0.3, 0.1), abs=0.01)


async def test_loss_drops_its_share_of_questions_and_the_askers_time_out(lab):
    nodes = [await lab.join(place) for place in range(12)]
    lab.set(loss="0.3")
    pairs = [(one, other) for one in nodes for other in nodes if one is not other]
    lost = (await asyncio.gather(*(hears(*pair) for pair in pairs))).count(False)
    assert lost / len(pairs) == pytest.approx(0.3, abs=0.12)
    assert sum(node.status().rejected["timeout"] for node in nodes) == lost


async def test_nat_makes_its_share_undiallable_and_they_answer_through_the_relay(lab):
    lab.set(nat="0.6")
    nodes = [await lab.join(place) for place in range(10)]
    hidden = [node for node in nodes if node.status().last_reply.route == "relay"]
    assert len(hidden) == 6
    one, other, *_ = (node for node in nodes if node not in hidden)
    assert await hears(one, other)
    assert lab.relayed() == 0
    assert await hears(one, hidden[0])
    assert lab.relayed() == 1


async def test_nat_that_comes_later_closes_open_sockets_and_the_relay_takes_over(lab):
    one, other = await lab.join(0), await lab.join(1)
    for _ in range(4):
        assert await hears(one, other)
    lab.set(nat="1")
    assert not await hears(one, other)
    await other.announce()
    assert other.status().last_reply.route == "relay"
    assert await hears(one, other)


async def test_a_peer_that_is_away_is_silent_both_ways_until_it_returns(lab):
    one, other = await lab.join(0), await lab.join(1)
    lab.set(away={1})
    asking = asyncio.create_task(hears(other, one))
    assert not await hears(one, other)
    assert not asking.done()
    lab.set()
    assert await asking
    one.refresh()
    assert await hears(one, other)


async def test_a_partition_cuts_off_its_share_and_heals(lab):
    nodes = [await lab.join(place) for place in range(10)]
    for node in nodes:
        node.refresh()
        await node.ask(Ask("tip", strangers=9))
    lab.set(partitioned=True, partition_share="0.3")
    await asyncio.gather(*(node.announce() for node in nodes))
    cut = {node for node in nodes if not node.status().tracker_reachable}
    assert len(cut) == 3
    pairs = [(one, other) for one in nodes for other in nodes if one is not other]
    heard = await asyncio.gather(*(hears(*pair) for pair in pairs))
    assert heard == [(one in cut) == (other in cut) for one, other in pairs]

    lab.set(partition_share="0.3")
    for node in nodes:
        await node.announce()
        node.refresh()
    assert all(await asyncio.gather(*(hears(*pair) for pair in pairs)))


async def test_in_an_outage_known_members_answer_and_the_relay_does_not(lab):
    lab.set(nat="0.5")
    places = sorted(range(10), key=lab.network.is_behind_nat)
    asker, direct, hidden = [await lab.join(place) for place in (*places[:2], places[-1])]
    assert await hears(asker, direct)
    assert await hears(asker, hidden)

    lab.set(nat="0.5", outage=True)
    await eventually(lambda: hidden.identity.key not in lab.swarm.tracker.members.live)
    questions = lab.swarm.tracker.questions.total()
    await asker.announce()
    assert not asker.status().tracker_reachable
    assert await hears(asker, direct)
    assert not await hears(asker, hidden)
    assert lab.swarm.tracker.questions.total() == questions

    lab.set(nat="0.5")
    await eventually(lambda: hears(asker, hidden))


async def test_messages_and_bytes_are_those_of_the_envelopes(lab):
    one, other = await lab.join(0), await lab.join(1)
    assert await hears(one, other)
    sizes = []

    def measure(usual, envelope, origin):
        sizes.extend((len(envelope), len(answer := usual(envelope, origin))))
        return answer

    other.intercept(receive=measure)
    interface, address = lab.interfaces[one], other.status().last_reply.detail
    lab.set(outage=True)  # Or an announcement might be counted too.
    await asyncio.sleep(0.2)
    interface.take_traffic()
    assert await hears(one, other)
    await interface.send(address, b"junk")
    assert interface.take_traffic() == (4, sum(sizes))
