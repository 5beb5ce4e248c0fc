"""A member's key is lost, and the owner admits another in its place."""

import time

import pytest

from peer.errors import RemoteRefusal, TipoffError
from peer.node import MembershipState, NotAdmitted
from peer.protocol.messages import AskFormer
from tests.support.club import logged, seen_by, tipoff
from tests.support.named import Club
from tests.support.waiting import eventually
from tipoff.app.members import ChooseName, DescribeSuccession
from tipoff.app.ratings import Forget, Rate
from tipoff.app.suggestions import SetMark

DAY = 86400


@pytest.fixture
async def club(swarm):
    return await Club.start(swarm)


async def replace(club, text="ann"):
    invite = await club.swarm.admin.invite_to_replace(text, time.time(), time.time() + 7 * DAY)
    await club.swarm.catch_up()
    return invite


async def held(club, member):
    return member.identity.key in await club.keeper.store.kept.versions()


async def test_days_later_the_new_key_gets_the_name_the_shelf_and_the_profile(club):
    swarm, stars = club.swarm, dict.fromkeys(range(300), 4) | {300: 5, 301: 3, 302: 1}
    ann, bob = await club.member("ann", stars), await club.member("bob")
    await club.call(ann, Rate("p300", "5", note="a favourite"))
    await club.call(ann, Rate("p400", "5", private=True))
    await club.call(ann, SetMark("p401", "seen"))
    before = await seen_by(bob, ann), await club.profile(bob, ann)
    invite = await replace(club)
    assert ann.status().membership is MembershipState.ENDED
    assert (await seen_by(bob, ann), await club.profile(bob, ann)) == (None, None)
    with pytest.raises(TipoffError, match="has that name"):
        await club.call(bob, ChooseName("Ann"))

    swarm.tracker.clock = lambda: time.time() + 6 * DAY
    await swarm.tracker.clean_up()
    await swarm.stop(club.keeper)
    club.keeper = await swarm.join("keeper", keeper=True)
    await club.keeper._shelves.purge()
    new = await swarm.join("new laptop", invite=invite)
    assert "303 ratings" in await club.call(new, DescribeSuccession())
    await swarm.services[new].deliver()
    assert await club.names(bob) == ["Ann"]
    assert (await seen_by(bob, new), await club.profile(bob, new)) == before
    assert (await swarm.admin.find_member("ann")).key == new.identity.key

    await club.call(new, Forget("p300"))
    await swarm.catch_up()
    await club.until_purged(b"a favourite")
    await eventually(lambda: not_held(club, ann))


async def not_held(club, member):
    return not await held(club, member)


async def test_a_member_with_no_name_gets_its_shelf_and_stays_unnamed(club):
    await club.swarm.stop(await club.member("ann", {1: 5, 2: 3}, named=False))
    new = await club.swarm.join("new laptop", invite=await replace(club))
    assert await logged(club.swarm, new) == {"Product 1": (1, "shelf"), "Product 2": (0, "shelf")}
    assert (new.log.profile(), await club.names(club.keeper)) == (None, [])


async def test_only_the_successor_is_given_the_shelf_and_it_waits_for_a_keeper(club):
    swarm, bob = club.swarm, await club.member("bob")
    await swarm.stop(await club.member("ann", {1: 5}))
    invite = await replace(club)
    await swarm.stop(club.keeper)
    new = await swarm.join("new laptop", invite=invite)
    assert "keeps asking" in await club.call(new, DescribeSuccession())
    succession = new.status().last_reply.succession
    await swarm.stop(new)
    await swarm.join("keeper", keeper=True)
    await bob.announce()
    with pytest.raises(RemoteRefusal, match="wrong_identity"):
        await bob._router.request(bob._sync.keepers[0], AskFormer(succession))
    assert list((await swarm.join("new laptop")).log.ratings) == [1]


async def test_what_a_keeper_may_have_missed_the_withdrawal_of_comes_back_private(club):
    swarm, ann = club.swarm, await club.member("ann", {1: 5, 2: 5})
    await swarm.stop(club.keeper)
    await club.call(ann, Forget("p2"))
    await swarm.stop(ann)
    invite = await replace(club)
    await swarm.join("keeper", keeper=True)
    new = await swarm.join("new laptop", invite=invite)
    assert {place for _, place in (await logged(swarm, new)).values()} == {"private"}
    assert len(await new.store.unapproved()) == 2


async def test_a_second_invite_ends_the_first_and_one_that_is_never_used_frees_everything(club):
    swarm, ann, bob = club.swarm, await club.member("ann", {1: 5}), await club.member("bob")
    first, _ = await replace(club), await replace(club, "ANN")
    with pytest.raises(NotAdmitted, match="revoked"):
        await swarm.join("thief", invite=first)
    assert await held(club, ann)
    swarm.tracker.clock = lambda: time.time() + 15 * DAY
    await swarm.tracker.clean_up()
    await swarm.catch_up()
    await eventually(lambda: not_held(club, ann))
    assert (await club.call(bob, ChooseName("Ann"))).name == "Ann"


async def test_a_member_cannot_divert_the_owner_by_showing_anothers_label(club):
    await club.member("ann", named=False)
    await club.call(await club.member("mallory"), ChooseName("Ann"))
    with pytest.raises(TipoffError, match="2 members match"):
        await replace(club)
    assert not (await club.swarm.admin.store.revocations()).lasting


@pytest.mark.slow
async def test_the_command(club):
    swarm = club.swarm
    await swarm.stop(await club.member("ann", {1: 5}))
    await tipoff(swarm, "tracker", "invite", "--replace", "ann", "--uses", "2", status=2)
    made, _ = await tipoff(swarm, "tracker", "invite", "--replace", "ann", "--json")
    try:
        _, err = await tipoff(swarm, "new", "join", made["invite"], "--background")
    finally:
        await tipoff(swarm, "new", "stop")
    assert "Brought back 1 rating" in err
    members, _ = await tipoff(swarm, "tracker", "members", "--json")
    listed = [(it["name"], it["shown_name"], it["state"] == "revoked") for it in members[1:]]
    assert listed == [("ann", "", True), ("ann", "Ann", False)]
