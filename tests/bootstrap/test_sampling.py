import time
from itertools import permutations
from random import Random

import pytest
from msgspec import Raw

from bootstrap.identity import TrackerIdentity
from bootstrap.members import Sampler
from bootstrap.reachability import ExpiryQueue
from peer.protocol.codec import pack
from peer.protocol.messages import Goodbye
from peer.protocol.statements import Contact, Sample
from tests.bootstrap.checks import get, looks_uniform
from tests.support.waiting import eventually


def test_the_statistical_test_notices_a_member_with_double_weight():
    members = list(range(12))
    assert looks_uniform(Random(0).choices(members, k=1200), members)
    assert not looks_uniform(Random(0).choices([0, *members], k=1200), members)


async def test_neither_announcing_often_nor_being_relayed_changes_a_members_odds(swarm, guests):
    members = [await make() for make in (guests.direct, guests.relayed) * 6]
    asker = await guests.direct()
    for _ in range(100):
        await members[0].announce()
    swarm.tracker.members.rng = Random(1)
    drawn = [key for _ in range(400) for key in await asker.sample(3)]
    assert looks_uniform(drawn, [member.key for member in members])


@pytest.mark.parametrize("size", [3, 6], ids=["most of the sampler", "little of the sampler"])
def test_every_ordered_sample_is_equally_likely_after_churn(size):
    keys, sampler, rng = [bytes([number]) for number in range(size + 3)], Sampler(), Random(2)
    for key in keys * 2:
        sampler.put(key, key, None)
    for key in (keys.pop(), keys.pop(0)):
        sampler.discard(key)
    asker = keys.pop(1)
    samples = [sampler.sample(2, asker, None, rng) for _ in range(3000)]
    assert {population for population, _ in samples} == {size}
    drawn = [tuple(contacts) for _, contacts in samples]
    assert looks_uniform(drawn, list(permutations(keys, 2)))


@pytest.mark.parametrize("count", [0, 1, 15, 16, 256])
def test_a_sample_of_encoded_contacts_is_the_same_statement(count):
    tracker = TrackerIdentity(bytes(32))
    contacts = [Contact(number.to_bytes(32), b"card", "address") for number in range(count)]
    signed = tracker.sign_sample(70_000, [Raw(pack(it)) for it in contacts])
    assert signed == tracker.sign(Sample(70_000, contacts))


async def test_members_that_stop_announcing_are_dropped(swarm, guests):
    steady, silent, silent_relayed = [
        await make() for make in (guests.direct, guests.direct, guests.relayed)
    ]
    tracker, asker, start = swarm.tracker, await guests.member(), time.time()
    for share in (0.6, 1.2):
        tracker.clock = lambda share=share: start + share * tracker.session_ttl
        await steady.announce()
        await tracker.clean_up()
    assert await asker.sample() == [steady.key]
    assert set(await asker.sample(offline_too=True)) == {steady.key, silent.key, silent_relayed.key}
    states = [it.state for it in await swarm.admin.list_members(tracker.clock())]
    assert states == ["online", "offline", "offline", "offline"]
    await silent.announce()
    assert set(await asker.sample()) == {steady.key, silent.key}


async def test_a_goodbye_or_a_closed_relay_socket_drops_a_member_at_once(swarm, guests):
    polite, asker = await guests.direct(), await guests.member()
    relayed = await guests.relayed()
    await polite.ask(Goodbye())
    assert await asker.sample() == [relayed.key]
    await guests.tasks.close()
    await eventually(lambda: not swarm.tracker.members.live)


def test_keys_expire_by_time_and_not_by_order_of_arrival():
    queue = ExpiryQueue()
    for key, due in [(b"late", 9), (b"put off", 1), (b"soon", 2), (b"put off", 5), (b"gone", 1)]:
        queue.set(key, due)
    queue.set(b"late", 4)
    queue.discard(b"gone")
    expired = [queue.pop_expired(now) for now in (3, 4, 5, 10)]
    assert expired == [[b"soon"], [b"late"], [b"put off"], []]


async def test_the_longest_standing_lasting_members_are_the_keepers(guests):
    members = [await guests.member(ephemeral=True), *[await guests.member() for _ in range(4)]]
    for member in reversed(members):
        reply = await member.announce(await member.listen(), keeper=True)
    assert [it.key for it in reply.keepers] == [it.key for it in members[1:4]]


async def test_health_and_metrics_describe_the_swarm(swarm, guests):
    await (await guests.direct()).sample()
    await guests.member()
    assert await get(swarm.endpoint, "/healthz") == (200, "ok\n")
    status, text = await get(swarm.endpoint, "/metrics")
    assert status == 200
    assert set(text.splitlines()) >= {
        *("tipoff_members 2.0", "tipoff_live_members 1.0", "tipoff_store_up 1.0"),
        'tipoff_questions_total{kind="AskSample"} 1.0',
        'tipoff_questions_total{kind="Join"} 2.0',
    }
