"""An upgrade from 0.1.0 changes the X25519 key of a member or tracker, but not its signing key."""

import socket
from contextlib import contextmanager
from hashlib import sha512
from types import SimpleNamespace

import pytest

from peer.protocol import identity
from peer.rating import GOOD
from peer.strategies import Ask
from peer.transport.addresses import Endpoint


@contextmanager
def keys_as_in_0_1_0():
    derivation = SimpleNamespace(derive=lambda seed: sha512(seed).digest()[:32])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(identity, "HKDF", lambda *_, **__: derivation)
        yield


@pytest.fixture(params=["direct", "relay"])
def settings(request):
    with socket.socket() as never_listens:
        never_listens.bind(("127.0.0.1", 0))
        closed = Endpoint(*never_listens.getsockname()).url
        yield {"advertise": closed} if request.param == "relay" else {}


async def tip_of(member, asker):
    [answer] = await asker.ask(Ask("tip", members=(member.identity.key,)))
    return answer.tip


async def test_a_member_whose_key_has_changed_costs_others_at_most_one_ask(swarm, settings):
    bob = await swarm.join("bob")
    with keys_as_in_0_1_0():
        before = await swarm.join("ann", **settings)
    await before.record({7: GOOD})
    await bob.record({8: GOOD})
    assert (await tip_of(before, bob), await tip_of(bob, before)) == (7, 8)
    await swarm.stop(before)
    ann = await swarm.join("ann", **settings)
    assert ann.identity.key == before.identity.key
    assert ann.identity.x25519_key != before.identity.x25519_key
    assert await tip_of(bob, ann) == 8
    assert [await tip_of(ann, bob) for _ in range(2)] in ([None, 7], [7, 7])


async def test_members_and_invites_outlast_a_change_of_the_trackers_key(swarm, settings):
    with keys_as_in_0_1_0():
        await swarm.start_tracker()
    old_key, invite = swarm.admin.identity.x25519_key, await swarm.admin.invite()
    ann = await swarm.join("ann", **settings)
    await ann.record({7: GOOD})
    await swarm.stop_tracker()
    await swarm.start_tracker()
    assert swarm.admin.identity.x25519_key != old_key
    await swarm.catch_up()
    assert await tip_of(ann, await swarm.join("bob", invite=invite)) == 7
