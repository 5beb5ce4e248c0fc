import pytest
from msgspec.structs import replace

from peer.errors import TipoffError
from peer.rating import GOOD
from peer.strategies import Ask
from peer.transport.addresses import Endpoint


async def tips(node):
    return [answer.tip for answer in await node.ask(Ask("tip", strangers=8))]


async def test_a_peer_resumes_with_its_key_log_port_and_role(swarm):
    before = await swarm.join("ann", keeper=True, listen=Endpoint("127.0.0.1", 0))
    await before.record({7: GOOD})
    await swarm.stop(before)
    after = await swarm.join("ann")
    assert after.identity.key == before.identity.key
    assert after.log.ratings == {7: GOOD}
    assert after.settings.keeper
    assert await tips(await swarm.join()) == [7]


async def test_shelf_versions_rise_across_a_restart(swarm):
    before = await swarm.join("ann")
    versions = []
    for product in range(3):
        await before.record({product: GOOD})
        versions.append(before._signer.shelf(b"")[0])
    await swarm.stop(before)
    assert (await swarm.join("ann"))._signer.shelf(b"")[0] > max(versions)


async def test_a_revoked_member_can_come_back_only_by_a_new_invite_and_keeps_its_log(swarm):
    await swarm.start_tracker()
    first = await swarm.admin.invite(uses=None)
    before = await swarm.join("ann", invite=first)
    await before.record({7: GOOD})
    await swarm.stop(before)
    await swarm.admin.store.revoke([before.identity.key])
    await swarm.catch_up()
    for invite in (None, first):
        with pytest.raises(TipoffError, match="revoked"):
            await swarm.join("ann", invite=invite)
    after = await swarm.join("ann", invite=await swarm.admin.invite())
    assert after.identity.key != before.identity.key
    assert after.log.ratings == {7: replace(GOOD, private=True)}


async def test_an_invite_to_another_swarm_cannot_take_over_a_home(swarm):
    node = await swarm.join("ann")
    await node.record({7: GOOD})
    await swarm.stop(node)
    other = replace(await swarm.admin.invite(), swarm=bytes(32))
    with pytest.raises(TipoffError, match="--home"):
        await swarm.join("ann", invite=other)
    assert (await swarm.join("ann")).log.ratings == {7: GOOD}


async def test_a_join_that_fails_spends_no_invite(swarm):
    await swarm.start_tracker()
    invite = await swarm.admin.invite()
    with pytest.raises(TipoffError, match="in use"):
        await swarm.join("ann", invite=invite, listen=swarm.endpoint)
    await swarm.stop_tracker()
    with pytest.raises(TipoffError, match="Cannot reach the tracker"):
        await swarm.join("ann", invite=invite)
    await swarm.start_tracker()
    assert (await swarm.join("ann", invite=invite)).status().problem is None
