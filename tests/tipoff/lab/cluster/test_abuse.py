"""Protocol abuse by real members with real keys is rejected, counted, and costs no probe."""

from contextlib import suppress
from random import Random

import pytest

from peer.errors import Unreachable
from peer.protocol.statements import Contact
from peer.rating import GOOD
from peer.strategies import Answer, Ask
from peer.transport import client
from tests.support.swarm import products, run_search
from tipoff.lab.attacks import Oracle, load_attack
from tipoff.lab.worlds import World

WORLD = World(products(1000), [frozenset({7})])


async def liar(swarm, name):
    attack = load_attack(name)(Oracle(WORLD, {}, [], Random(0)), 0, Random(0))
    await swarm.join(prepare=attack.enter)
    return attack


@pytest.mark.parametrize("what", ["tip", "shelf"])
@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("forge", {"bad_signature"}),
        ("replay", {"bad_seal"}),
        ("garbage", {"malformed", "oversized", "outside_catalogue"}),
    ],
)
async def test_every_abusive_answer_is_rejected_and_counted(swarm, name, causes, what):
    abuser = (await liar(swarm, name)).node.identity.key
    honest = await swarm.join()
    for _ in range(40):
        assert await honest.ask(Ask(what, strangers=1)) == [Answer(abuser)]
    assert causes <= honest.status().rejected.keys()
    assert honest.status().rejected.total() == 40


@pytest.mark.parametrize("name", ["slow", "silent"])
async def test_a_member_that_keeps_us_waiting_costs_one_wait(swarm, name, monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", [3600])
    abuser = (await liar(swarm, name)).node.identity.key
    honest = await swarm.join()
    for _ in range(10):
        assert await honest.ask(Ask("tip", strangers=1)) == [Answer(abuser)]
    assert honest.status().rejected == {"timeout": 1}


@pytest.mark.parametrize(
    ("name", "rejected"),
    [
        ("forge", {"wrong_identity": 1, "bad_signature": 1}),
        ("replay", {"replayed": 1}),
        ("garbage", {"malformed": 1, "oversized": 1}),
    ],
)
async def test_abusive_questions_are_rejected_and_counted(swarm, name, rejected):
    attack, honest = await liar(swarm, name), await swarm.join()
    with suppress(Unreachable):  # An oversized body may be cut off before it is all sent.
        await attack.pester(
            Contact(
                honest.identity.key, honest.identity.certificate, honest.status().last_reply.detail
            )
        )
    assert honest.status().rejected == rejected


@pytest.mark.parametrize("strategy", ["paper", "trust"])
@pytest.mark.parametrize("name", ["forge", "replay", "garbage"])
@pytest.mark.slow
async def test_abuse_costs_no_probe(swarm, name, strategy):
    abusers = {(await liar(swarm, name)).node.identity.key for _ in range(4)}
    await (await swarm.join()).record({7: GOOD})
    events = []
    searcher = await swarm.join(strategy=strategy)
    searcher.observer = events.append
    search = await run_search(searcher, {7})
    assert search.found == [7]
    assert search.probes < 150  # Alone, 500.
    assert not abusers & {getattr(event, "adviser", None) for event in events}
