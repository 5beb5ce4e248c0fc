import asyncio

import pytest

from peer import limits
from peer.bounded import RateLimiter
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.protocol.link import HELLO, QUESTION
from peer.protocol.messages import Relay
from tests.bootstrap.checks import refused
from tests.support.waiting import eventually


def meddle(tracker, change):
    """Have the tracker pass each answer through `change`, and return all that it saw."""
    deliver, seen = tracker.relay.deliver, []

    async def meddling(member, envelope):
        seen.extend((envelope, await deliver(member, envelope)))
        return change(seen[-1])

    tracker.relay.deliver = meddling
    return seen


async def test_the_relay_cannot_read_what_it_carries(swarm, guests):
    asker, hidden = await guests.relayed(), await guests.relayed()
    seen = meddle(swarm.tracker, lambda answer: answer)
    assert [await asker.tip_by_relay(hidden) for _ in range(2)] == [hidden.says] * 2
    assert len(seen) == 4
    assert not [it for it in seen if b"a tip" in it or b"asktip" in it]


async def test_the_relay_cannot_alter_or_replay_an_answer(swarm, guests):
    asker, hidden = await guests.relayed(), await guests.relayed()
    changes = [bytes, bytes, lambda it: it[:-1] + bytes([it[-1] ^ 1]), lambda _: seen[3]]
    seen = meddle(swarm.tracker, lambda answer: changes.pop(0)(answer))
    for _ in range(2):
        await asker.tip_by_relay(hidden)
    while changes:
        with pytest.raises(ProtocolError):
            await asker.tip_by_relay(hidden)


async def test_the_relay_cannot_answer_in_a_members_place(swarm, guests):
    asker, hidden, stooge = [await guests.relayed() for _ in range(3)]
    deliver = swarm.tracker.relay.deliver
    swarm.tracker.relay.deliver = lambda _, envelope: deliver(stooge.key, envelope)
    with refused(Cause.BAD_SEAL):
        await asker.tip_by_relay(hidden)


async def test_the_relay_serves_only_members_and_says_who_is_away(guests):
    hidden, member, stranger = [
        await make() for make in (guests.relayed, guests.member, guests.stranger)
    ]
    with refused(Cause.NOT_A_MEMBER):
        await stranger.tip_by_relay(hidden)
    with refused("away"):
        await hidden.tip_by_relay(member)


async def test_a_member_that_fills_the_relay_does_not_starve_the_others(guests):
    flooder, asker, hidden = [await guests.relayed() for _ in range(3)]
    junk, held, go_on = QUESTION + b"junk", [], asyncio.Event()

    async def hold_junk(envelope, origin):
        if envelope == junk:
            held.append(envelope)
            await go_on.wait()
        return hidden.gate.receive(envelope, origin)

    hidden.handler = hold_junk
    flood = [asyncio.create_task(flooder.ask(Relay(hidden.key, junk))) for _ in range(300)]
    await eventually(lambda: len(held) + sum(it.done() for it in flood) == len(flood))
    assert len(held) == limits.RELAYS_AT_ONCE
    assert await asker.tip_by_relay(hidden) == hidden.says
    go_on.set()
    results = await asyncio.gather(*flood, return_exceptions=True)
    assert {it.reason for it in results if isinstance(it, RemoteRefusal)} == {Cause.FLOOD}
    assert await flooder.tip_by_relay(hidden) == hidden.says


async def test_one_member_cannot_spend_a_relayed_peers_handshakes(swarm, guests):
    flooder, asker, hidden = [await guests.relayed() for _ in range(3)]
    swarm.tracker.relay.handshakes = RateLimiter((0, 5))
    hidden.gate.hellos.rate = (0, 20)
    flood = (flooder.ask(Relay(hidden.key, HELLO + bytes([it]) * 200)) for it in range(40))
    await asyncio.gather(*flood, return_exceptions=True)
    assert len(hidden.rejected) == 5
    assert await asker.tip_by_relay(hidden) == hidden.says
